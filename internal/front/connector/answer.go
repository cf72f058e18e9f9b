package connector

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// memberInterval is how soon a pool's new member is noticed.
const memberInterval = 10 * time.Second

// Answer gives a source's machines their bootstrap data and answers their drains, until ctx ends or NATS refuses a subject.
// It also lets go those that nobody has held, since nobody else would. Others answer for their own.
func Answer(
	ctx context.Context, settings Settings, scaler *client.Client,
	bootstrap func(context.Context, events.BootstrapRequest) ([]byte, error), drain func(context.Context, events.DrainRequest) events.DrainReply,
) error {
	responders, ctx := errgroup.WithContext(ctx)
	responders.Go(func() error {
		return scaler.ServeBootstrap(ctx, settings.Group, settings.Name, func(ctx context.Context, request events.BootstrapRequest) ([]byte, error) {
			data, err := bootstrap(ctx, request)
			return append([]byte(settings.Kind+"\n"), data...), err
		})
	})
	decide := func(ctx context.Context, request events.DrainRequest) events.DrainReply {
		switch {
		case request.Unused:
			return events.DrainReply{Status: events.Drained}
		case request.Source == settings.Name && cmp.Or(request.Pool, request.Group) == settings.Group:
			return drain(ctx, request)
		}
		return events.DrainReply{}
	}
	// A group that has left the pool may still have machines of ours, so none is dropped.
	served := map[string]bool{}
	for wait := time.Duration(0); Sleep(ctx, wait); {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		status, err := scaler.Status(bounded, settings.Group)
		// Until a worker has read its settings, a pool looks like a group.
		if cancel(); err != nil || !status.Served || status.State == events.StatePending {
			wait = time.Second
		} else {
			wait = memberInterval
		}
		for _, group := range groupsOf(status) {
			if err == nil && !served[group] {
				served[group] = true
				responders.Go(func() error { return scaler.ServeDrain(ctx, group, decide) })
			}
		}
	}
	if err := responders.Wait(); err != nil {
		return fmt.Errorf("%w; let this NATS user subscribe to it and reply (allow_responses), then restart the gateway", err)
	}
	return nil
}
