package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/base/fence"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/budget"
	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// outside is the configuration, the clouds and the cluster, as a session's loops use them.
type outside struct{ *session }

func (o outside) Local(group string) *config.Group { return o.accounts.Load().Config.Groups[group] }

func (o outside) Link(group string, recorded *settings.Settings) (accounts.Link, bool) {
	return o.accounts.Load().Link(group, recorded)
}

func (o outside) Call(ctx context.Context, call telemetry.Call, timeout time.Duration, do func(context.Context) error) error {
	// A paused account waits here, where it holds none of the places that other accounts need.
	patience, giveUp := context.WithTimeout(ctx, timeout)
	defer giveUp()
	if err := o.budgets.AwaitResume(patience, call.Account); err != nil {
		return err
	}
	release, err := take(ctx, o.callPlaces)
	if err != nil {
		return err
	}
	defer release()
	if err := o.fence(ctx); err != nil {
		return err
	}

	traced, done := o.Telemetry.StartCall(ctx, call)
	bounded, cancel := context.WithTimeout(fence.With(traced, o.fence), timeout)
	defer cancel()
	metered, meter := budget.WithCall(bounded, call.Group)
	// However the provider wrapped the gate's error, a call that got no budget has sent nothing.
	if err = do(metered); providers.KindOf(err) == providers.Unknown && meter.OnlyWaited() {
		err = &providers.Error{Kind: providers.Busy, Err: err}
	}
	o.Report(ctx, call.Account, err)
	if done(err); err != nil && ctx.Err() == nil {
		o.Logger.Warn().Str("group", call.Group).Str("call", call.Name).Str("kind", string(providers.KindOf(err))).Err(err).Msg("provider call failed")
	}
	return err
}

// Report tells the account's budget how a call ended, so that throttling slows every group and worker.
func (o outside) Report(ctx context.Context, account string, outcome error) {
	if err := o.budgets.Report(ctx, account, outcome); err != nil {
		o.Logger.Warn().Str("account", account).Err(err).Msg("cannot tell the other workers that the account is throttled")
	}
}

// maxDrainCommands is how many of a group's run at once: fewer than are asked for, as each takes the worker's memory.
const maxDrainCommands = 32

func (o outside) Ask(ctx context.Context, group string, ask fleet.Ask, how settings.Drain) (events.DrainReply, error) {
	if how.Via == settings.Command {
		places, _ := o.commandPlaces.LoadOrStore(group, make(chan struct{}, maxDrainCommands))
		release, err := take(ctx, places.(chan struct{}))
		if err != nil {
			return events.DrainReply{}, err
		}
		defer release()
	}
	request, local := events.DrainRequest{
		Action: ask.Action, Group: group, Node: ask.Node,
		Source: ask.Source, Claim: ask.Claim, Pool: ask.Pool, Cause: ask.Cause, Unused: ask.Unused,
	}, o.Local(group)
	switch err := o.fence(ctx); {
	case err != nil:
		return events.DrainReply{}, err
	// Like a spec's private fields, the hook is this worker's own even while others differ, as when its secret is rotated.
	case how.Hook != "" && (local == nil || local.Settings.Drain.Via != how.Via):
		return events.DrainReply{}, fmt.Errorf("the workers last agreed on drain.via: %s, which this worker's configuration does not have", how.Via)
	case how.Via == settings.HTTP:
		return drain.Post(ctx, local.DrainURL, request, how.Timeout)
	case how.Via == settings.Command:
		return drain.Run(ctx, local.DrainCommand, request, how.Timeout)
	case how.Via != settings.Kubernetes:
		return drain.NATS{Conn: o.Store.Conn.Conn, Namespace: o.Store.Namespace}.Ask(ctx, request)
	case o.Cluster == nil:
		return events.DrainReply{}, drain.ErrNoCluster
	case ask.Action == events.Undrain:
		return events.DrainReply{}, o.Cluster.Undrain(ctx, ask.Node)
	case ask.Action == fleet.Deregister:
		return events.DrainReply{}, o.Cluster.Forget(ctx, ask.Node)
	case !how.KeepLocalStorage:
		return o.Cluster.Drain(ctx, ask.Node)
	}
	keeper, able := o.Cluster.(drain.StorageKeeper)
	if !able {
		return events.DrainReply{}, errors.New("drain.keepLocalStorage needs a Cluster that has the method DrainUnlessLocalStorage")
	}
	return keeper.DrainUnlessLocalStorage(ctx, ask.Node)
}

func (o outside) Joined(ctx context.Context, providerIDs []string) (map[string]bool, error) {
	if o.Cluster == nil {
		return nil, drain.ErrNoCluster
	}
	return o.Cluster.Ready(ctx, providerIDs)
}

// Book begins only while the lease holds, and ends only with the session, since its swap may carry other groups' bookings too.
func (o outside) Book(recorded *settings.Settings, request ledger.Request) bookings.Booked {
	if err := o.fence(o.ctx); err != nil {
		return bookings.Booked{Booking: request.Booking, Err: err}
	}
	open := o.accounts.Load()
	account := ledger.Account{Name: recorded.Account, Limits: recorded.Limits, Groups: open.GroupsOf(recorded.Account)}
	return open.Ledger.Book(o.ctx, o.Store, account, request)
}
