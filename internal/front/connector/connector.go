package connector

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// claimName is that of the one claim that a connector keeps.
	claimName = "runners"
	// callTimeout bounds one read of scaler or of a CI system, and one request's sending.
	callTimeout = 30 * time.Second
)

// Connector keeps nothing that a restart would miss: scaler has the machines, and the CI system the jobs and runners.
// So any number may run with the same settings.
type Connector struct {
	Settings
	system System
	scaler *client.Client
	log    zerolog.Logger

	status  *Shared[events.Status]
	prompts chan struct{}
	idle    idleClock
	// surplus is set while the claim is known to be larger than the demand.
	surplus atomic.Bool
}

// New contacts nothing.
func New(settings Settings, system System, scaler *client.Client, log zerolog.Logger) *Connector {
	return &Connector{
		Settings: settings, system: system, scaler: scaler, log: log, prompts: make(chan struct{}, 1),
		status: Share(func(ctx context.Context) (events.Status, error) { return scaler.Status(ctx, settings.Group) }),
	}
}

// Prompt has the demand read now.
func (c *Connector) Prompt() {
	select {
	case c.prompts <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, or until NATS refuses it a subject. It leaves the claim and the runners to the next.
func (c *Connector) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { c.keepClaim(ctx) })
	running.Go(func() { c.keepTidy(ctx) })
	return Answer(ctx, c.Settings, c.scaler, c.bootstrap, c.drain)
}

// Check names what is wrong with the CI system's settings and with the group's.
func (c *Connector) Check(ctx context.Context) error {
	status, err := c.status.Get(ctx)
	if err == nil {
		err = errors.Join(c.checkGroups(ctx, status), c.checkRights(ctx, status))
	}
	return errors.Join(c.system.Check(ctx), aboutGroup(c.Group, err))
}

// trouble logs a fault when it begins, changes and ends, and not each time that it is met.
type trouble struct {
	log        zerolog.Logger
	what, last string
	loggedAt   time.Time
}

func (t *trouble) note(ctx context.Context, err error) {
	// Faults often differ only in a port or an id.
	const gap = 10 * time.Second
	switch {
	case ctx.Err() != nil:
	case err == nil && t.last != "":
		t.last = ""
		t.log.Info().Msg("can " + t.what + " again")
	case err != nil && err.Error() != t.last && time.Since(t.loggedAt) >= gap:
		t.last, t.loggedAt = err.Error(), time.Now()
		t.log.Warn().Err(err).Msg("cannot " + t.what)
	}
}

// Sleep reports whether a time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
