package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// Check names all that would keep a node from getting its machine, or from giving it back. It changes nothing.
func (c *Cluster) Check(ctx context.Context) error {
	var faults []error
	var groups []string
	err := c.step(ctx, func(v *view) error {
		for _, program := range []string{"ResumeProgram", "SuspendProgram", "ResumeFailProgram"} {
			if v.config[program] == "(null)" {
				faults = append(faults, fmt.Errorf("slurm.conf sets no %s", program))
			}
		}
		var unmapped, unshown []string
		for name, node := range v.nodes {
			if node.cloud && c.Settings.groupOf[name] == "" {
				unmapped = append(unmapped, name)
			}
		}
		for name := range c.Settings.groupOf {
			if !v.nodes[name].cloud {
				unshown = append(unshown, name)
			}
		}
		groups = v.groups
		faults = append(faults, v.strays(),
			about(unmapped, "cloud nodes of no group: add them to nodes"),
			about(unshown, "in nodes, but not shown as cloud nodes: slurm.conf needs State=CLOUD for them, and PrivateData=cloud"))
		return v.unread
	})
	if err != nil {
		return errors.Join(append(faults, err)...)
	}
	for _, group := range slices.Compact(slices.Sorted(maps.Values(c.Settings.Nodes))) {
		if !slices.Contains(groups, group) {
			faults = append(faults, fmt.Errorf("nodes: unknown group %q; the workers have %v", group, groups))
		} else if err := c.rehearse(ctx, group); err != nil {
			faults = append(faults, fmt.Errorf("group %s: %w", group, err))
		}
	}
	return errors.Join(faults...)
}

// rehearse learns by dry runs whether the source may claim and release.
func (c *Cluster) rehearse(ctx context.Context, group string) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	for _, request := range []events.Request{{Action: events.Claim, Count: 1}, {Action: events.Release}} {
		request.Source, request.Name, request.DryRun = c.Settings.Source, "slurm-check", true
		result, err := c.Scaler.Do(ctx, group, request)
		if err != nil {
			return fmt.Errorf("a dry run of %s: %w", request.Action, err)
		}
		if result.Reason == events.Forbidden || result.Reason == events.Invalid || result.Reason == events.UnknownGroup {
			return fmt.Errorf("%s: %s", result.Reason, result.Message)
		}
	}
	return nil
}
