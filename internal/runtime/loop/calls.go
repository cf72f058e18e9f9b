package loop

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/providers"
)

// templateRetry is the least time between two askings for templates.
const templateRetry = 30 * time.Second

// invoke makes one provider call.
func (l *Loop) invoke(ctx context.Context, applied *settings.Settings, call telemetry.Call, do func(context.Context) error) error {
	call.Account, call.Group = applied.Account, l.Group
	return l.s.Outside.Call(ctx, call, applied.CallTimeout, func(ctx context.Context) (err error) {
		defer func() {
			// The panic's value may quote anything that the provider held, so only its place is logged.
			if recover() != nil {
				l.log(zerolog.ErrorLevel).Bytes("stack", debug.Stack()).Msg("the provider panicked")
				err = errors.New("the provider panicked; the worker's log says where")
			}
		}()
		return do(ctx)
	})
}

// list lists the group in the background.
func (l *Loop) list(t *tenure, link accounts.Link, look *plan.Look) {
	applied := t.Settings
	if applied.Pool() {
		l.sight(t, look)
		return
	}
	l.s.Clock.Go(func() {
		listing := &hear.Listing{Began: look.Began}
		listing.Err = l.invoke(t.ctx, applied, telemetry.Call{Name: "observe"}, func(ctx context.Context) (err error) {
			for _, spec := range applied.Specs {
				if listing.Observation, err = link.Provider.Observe(ctx, link.Group(spec), look.Following); !providers.ConcernsSpec(err) {
					break
				}
			}
			return err
		})
		if listing.Err == nil {
			l.warnOf(listing.Observation.Warnings)
		}
		if listing.Err == nil && applied.Readiness == settings.Kubernetes {
			listing.Observation.Nodes, listing.Err = l.askReadiness(t.ctx, listing.Observation.Nodes)
		}
		l.post(t, listed(listing))
	})
}

// warnOf logs the provider's warnings that its last list did not have.
func (l *Loop) warnOf(warnings []string) {
	last := l.warned.Swap(&warnings)
	for _, warning := range warnings {
		if last == nil || !slices.Contains(*last, warning) {
			l.log(zerolog.WarnLevel).Str("detail", warning).Msg("the provider warns")
		}
	}
}

// call sends a saved step in the background.
func (l *Loop) call(t *tenure, link accounts.Link, call plan.Call) {
	applied := t.Settings
	entry := l.log(zerolog.InfoLevel).Str("step", call.Key).Int("count", call.Count+len(call.IDs))
	if call.For != nil {
		entry = entry.Str("id", call.For.Key.ID)
	}
	entry.Str("call", string(call.Kind)).Msg("calling the provider")

	t.calls++
	l.s.Clock.Go(func() {
		receipt, target := hear.Receipt{Key: call.Key}, link.Group(*cmp.Or(call.Spec, &applied.Specs[0]))
		receipt.Err = l.invoke(t.ctx, applied, telemetry.Call{Name: string(call.Kind), Step: &call}, func(ctx context.Context) (err error) {
			switch withdrawer, counted := link.Provider.(providers.Withdrawer); {
			case call.Kind == steps.Grow:
				growth := call.Growth()
				growth.CheckIn = call.CheckIn
				receipt.Grown, err = link.Provider.Grow(ctx, target, growth)
			case call.Kind == steps.Remove:
				receipt.Removed, err = link.Provider.Remove(ctx, target, providers.RemoveStep{Key: call.Key, IDs: slices.Clone(call.IDs)})
				for _, refusal := range receipt.Removed.Refused {
					l.s.Outside.Report(ctx, applied.Account, refusal)
				}
			case counted:
				err = withdrawer.Withdraw(ctx, target, providers.WithdrawStep{Key: call.Key, Total: call.Total})
			}
			return err
		})
		if applied.Readiness == settings.Kubernetes {
			// The next list tells which have joined. A receipt must not wait for the cluster, or be lost with it.
			receipt.Grown.Nodes = pendingUnless(nil, receipt.Grown.Nodes)
		}
		l.post(t, func(mail *group.Input) { mail.Receipts = append(mail.Receipts, receipt) })
	})
}

// book sends a saved booking to the account's ledger, in the background.
func (l *Loop) book(t *tenure, booking bookings.Booking) {
	applied, request := t.Settings, ledger.Request{Group: l.Group, Record: t.Bookings.ID, Booking: booking}
	l.s.Clock.Go(func() {
		answer := l.s.Outside.Book(applied, request)
		if answer.Err != nil && t.ctx.Err() == nil {
			l.log(zerolog.InfoLevel).Err(answer.Err).Msg("waiting for the account's limits")
		}
		l.post(t, booked(&answer))
	})
}

// fetchTemplates asks the provider, in the background, when the record lacks a spec's template. Since tags change and
// releases tell more, it also asks at the start of a tenure, and with every other list of an idle group.
func (l *Loop) fetchTemplates(t *tenure, link accounts.Link) {
	templater, offered := link.Provider.(providers.Templater)
	if !offered || !t.Seen || t.Held || t.Now.Before(t.nextTemplate) {
		return
	}
	applied, known := t.Settings, t.Cloud.Templates
	lacking := slices.ContainsFunc(applied.Specs, func(s settings.Spec) bool { _, have := known[s.ID]; return !have })
	if !lacking && t.Now.Before(t.templatesExpire) {
		return
	}
	t.nextTemplate, t.templatesExpire = t.Now.Add(templateRetry), t.Now.Add(applied.ResyncInterval).Add(applied.ResyncInterval)
	l.s.Clock.Go(func() {
		templates := map[string]providers.Template{}
		for _, spec := range applied.Specs {
			// A failure is logged, and leaves the spec's template as it is until the next try.
			_ = l.invoke(t.ctx, applied, telemetry.Call{Name: "template"}, func(ctx context.Context) error {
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
	})
}
