package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/pkg/providers"
)

// finding is an error or a warning, about one of a group's specs or, without a name for it, about the group.
type finding struct {
	spec    string
	err     error
	warning string
}

func (f finding) String() string {
	text := "warning: " + f.warning
	if f.err != nil {
		text = fmt.Sprintf("error (%s): %v", providers.KindOf(f.err), f.err)
	}
	if f.spec == "" {
		return text
	}
	return f.spec + ": " + text
}

// examine lists a group as a worker would, with the first spec that serves, and checks each spec.
// A provider that has no check of its own is asked for a list with each.
func (a *onlineAccount) examine(ctx context.Context, group *config.Group, timeout time.Duration) (list providers.Observation, findings []finding, err error) {
	if a.err != nil {
		return list, nil, a.err
	}
	a.turns <- struct{}{}
	defer func() { <-a.turns }()
	checker, checks := a.provider.(providers.Checker)
	listed := false
	for i, spec := range group.Specs {
		target, name := providers.Group{Name: group.Name, Spec: spec}, "spec"
		if i > 0 {
			name = "fallback " + group.Settings.Specs[i].Label
		}
		var warnings []string
		err := within(ctx, timeout, func(ctx context.Context) (err error) {
			if !listed || !checks {
				seen, err := a.provider.Observe(ctx, target, nil)
				if err != nil {
					return err
				}
				list, listed = seen, true
			}
			if checks {
				warnings, err = checker.Check(ctx, target)
			}
			return err
		})
		if !listed && !providers.ConcernsSpec(err) {
			return list, findings, err
		}
		if err != nil {
			findings = append(findings, finding{spec: name, err: err})
		}
		if err == nil {
			warnings = append(warnings, a.templateFaults(ctx, target, timeout)...)
		}
		for _, warning := range warnings {
			findings = append(findings, finding{spec: name, warning: warning})
		}
	}
	if !listed {
		return list, findings[1:], findings[0].err
	}
	for _, warning := range list.Warnings {
		findings = append(findings, finding{warning: warning})
	}
	return list, findings, nil
}

// templateFaults are only warnings, since a group scales without a template.
func (a *onlineAccount) templateFaults(ctx context.Context, group providers.Group, timeout time.Duration) (warnings []string) {
	templater, offered := a.provider.(providers.Templater)
	if !offered {
		return nil
	}
	var template providers.Template
	if err := within(ctx, timeout, func(ctx context.Context) (err error) {
		template, err = templater.Template(ctx, group)
		return err
	}); err != nil {
		return []string{"the node template cannot be read: " + err.Error()}
	}
	for _, fault := range template.Faults {
		warnings = append(warnings, "the node template: "+fault)
	}
	return warnings
}

func within(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	ctx, cancel := withStopwatch(ctx, timeout)
	defer cancel()
	err := call(ctx)
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", timeout)
	}
	return err
}
