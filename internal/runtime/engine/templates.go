package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/fleet"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/providers"
)

// templateRetry is the least time between two askings for templates.
const templateRetry = 30 * time.Second

// fetchTemplates asks the provider, in the background, when the record lacks a spec's template. Since tags change and
// releases tell more, it also asks at the start of a tenure, and with every other list of an idle group.
func (l *loop) fetchTemplates(t *tenure, link fleet.Link, setup group.Setup) {
	templater, offered := link.Provider.(providers.Templater)
	now := time.Now()
	if !offered || !t.record.Seen || t.record.Held || now.Before(t.nextTemplate) {
		return
	}
	specs := setup.Settings.Specs
	lacking := slices.ContainsFunc(specs, func(s group.Spec) bool { _, have := t.record.Cloud.Templates[s.ID]; return !have })
	if !lacking && now.Before(t.templatesExpire) {
		return
	}
	t.nextTemplate, t.templatesExpire = now.Add(templateRetry), now.Add(setup.Settings.ResyncInterval).Add(setup.Settings.ResyncInterval)
	known := maps.Clone(t.record.Cloud.Templates)
	go func() {
		templates := map[string]providers.Template{}
		for _, spec := range specs {
			// A failure is logged, and leaves the spec's template as it is until the next try.
			_ = l.invoke(t.ctx, link, setup.Settings.CallTimeout, telemetry.Call{Name: "template"}, func(ctx context.Context) error {
				template, err := templater.Template(ctx, link.Group(spec))
				if err == nil {
					templates[spec.ID] = template
				}
				return err
			})
			for _, fault := range templates[spec.ID].Faults {
				if !slices.Contains(known[spec.ID].Faults, fault) {
					l.log(zerolog.WarnLevel).Msg("the node template: " + fault)
				}
			}
		}
		l.post(t, func(mail *group.Input) { mail.Templates = templates })
	}()
}
