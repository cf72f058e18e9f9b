package engine

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/budget"
	"github.com/scaler/scaler/internal/runtime/fleet"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/providers"
)

// invoke makes one provider call, within the worker's cap on calls and only while its lease holds.
func (l *loop) invoke(ctx context.Context, link fleet.Link, timeout time.Duration, call telemetry.Call, do func(context.Context) error) (err error) {
	// A paused account waits here, where it holds none of the slots that other accounts need.
	patience, giveUp := context.WithTimeout(ctx, timeout)
	err = l.s.budgets.AwaitResume(patience, link.Account.Name)
	giveUp()
	if err != nil {
		return err
	}
	if slots := l.s.callSlots; slots != nil {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := l.s.fence(ctx); err != nil {
		return err
	}

	call.Account, call.Group = link.Account.Name, l.token
	traced, done := l.s.Telemetry.StartCall(ctx, call)
	bounded, cancel := context.WithTimeout(traced, timeout)
	defer cancel()
	defer func() {
		// The panic's value may quote anything that the provider held, so only its place is logged.
		if recover() != nil {
			l.log(zerolog.ErrorLevel).Bytes("stack", debug.Stack()).Msg("the provider panicked")
			err = errors.New("the provider panicked; the worker's log says where")
		}
		done(err)
		if err != nil && ctx.Err() == nil {
			l.log(zerolog.WarnLevel).Str("call", call.Name).Str("kind", string(providers.KindOf(err))).Err(err).Msg("provider call failed")
		}
	}()
	metered, meter := budget.WithCall(bounded, l.token)
	err = do(metered)
	// However the provider wrapped the gate's error, a call that got no budget has sent nothing.
	if providers.KindOf(err) == providers.Unknown && meter.OnlyWaited() {
		err = &providers.Error{Kind: providers.Busy, Err: err}
	}
	l.report(ctx, link, err)
	return err
}

// report tells the account's budget how a call ended, so that throttling slows every group and worker.
func (l *loop) report(ctx context.Context, link fleet.Link, outcome error) {
	if err := l.s.budgets.Report(ctx, link.Account.Name, outcome); err != nil {
		l.log(zerolog.WarnLevel).Err(err).Msg("cannot tell the other workers that the account is throttled")
	}
}

// observe lists the group in the background. No goroutine that calls a provider is waited for,
// so one that ignores its context holds nothing up.
func (l *loop) observe(t *tenure, link fleet.Link, request *group.Observe) {
	settings := t.record.Settings
	go func() {
		list := &group.List{Began: request.Began}
		list.Err = l.invoke(t.ctx, link, settings.CallTimeout, telemetry.Call{Name: "observe"}, func(ctx context.Context) (err error) {
			for _, spec := range settings.Specs {
				list.Observation, err = link.Provider.Observe(ctx, link.Group(spec), request.Following)
				if !providers.ConcernsSpec(err) {
					break
				}
			}
			return err
		})
		if list.Err == nil {
			l.warnOf(list.Observation.Warnings)
		}
		if list.Err == nil && settings.Readiness == group.Kubernetes {
			list.Observation.Nodes, list.Err = l.askReadiness(t.ctx, list.Observation.Nodes)
		}
		l.post(t, func(mail *group.Input) { mail.List = list })
	}()
}

// warnOf logs the provider's warnings that its last list did not have.
func (l *loop) warnOf(warnings []string) {
	last := l.warned.Swap(&warnings)
	for _, warning := range warnings {
		if last == nil || !slices.Contains(*last, warning) {
			l.log(zerolog.WarnLevel).Str("detail", warning).Msg("the provider warns")
		}
	}
}

// call sends a saved step in the background.
func (l *loop) call(t *tenure, link fleet.Link, step group.Step) {
	settings := t.record.Settings
	spec := settings.Specs[0]
	if step.Spec != nil {
		spec = *step.Spec
	}
	entry := l.log(zerolog.InfoLevel).Str("step", step.Key).Int("count", step.Count+len(step.IDs))
	if step.Cause != nil {
		entry = entry.Str("id", step.Cause.Key.ID)
	}
	entry.Str("call", string(step.Kind)).Msg("calling the provider")

	t.calls++
	go func() {
		answer, target := group.Answer{Key: step.Key}, link.Group(spec)
		answer.Err = l.invoke(t.ctx, link, settings.CallTimeout, telemetry.Call{Name: string(step.Kind), Step: &step}, func(ctx context.Context) (err error) {
			switch withdrawer, counted := link.Provider.(providers.Withdrawer); {
			case step.Kind == group.GrowStep:
				answer.Grown, err = link.Provider.Grow(ctx, target, step.Grow())
			case step.Kind == group.RemoveStep:
				answer.Removed, err = link.Provider.Remove(ctx, target, providers.RemoveStep{Key: step.Key, IDs: slices.Clone(step.IDs)})
				for _, refusal := range answer.Removed.Refused {
					l.report(ctx, link, refusal)
				}
			case counted:
				err = withdrawer.Withdraw(ctx, target, providers.WithdrawStep{Key: step.Key, Total: step.Total})
			}
			return err
		})
		if settings.Readiness == group.Kubernetes {
			// The next list tells which have joined. A receipt must not wait for the cluster, or be lost with it.
			answer.Grown.Nodes = pendingUnless(nil, answer.Grown.Nodes)
		}
		l.post(t, func(mail *group.Input) { mail.Answers = append(mail.Answers, answer) })
	}()
}
