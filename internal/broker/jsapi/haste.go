package jsapi

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// grace is how long a call may stay silent once a stream has a new leader, or the connection a new server. NATS drops
// what it is sent while there is no leader, so the call is probably lost.
const grace = 200 * time.Millisecond

// era lasts from one such change to the next.
type era struct {
	ctx context.Context
	end context.CancelFunc
	// began is zero for a connection's first.
	began time.Time
}

func newEra(began time.Time) *era {
	ctx, end := context.WithCancel(context.Background())
	return &era{ctx, end, began}
}

// hasten leaves the calls under way no more than grace for their next reply.
func (c Conn) hasten() { c.notes().era.Swap(newEra(time.Now())).end() }

// Unsettled reports whether a stream has lately had an election, or the connection has moved. A replica may then lag.
func (c Conn) Unsettled() bool { return time.Since(c.notes().era.Load().began) < time.Minute }

// watchSilence ends a context with nats.ErrTimeout after a patience, or sooner if its call is hastened. Reset the timer
// with each reply.
func (c Conn) watchSilence(ctx context.Context, patience time.Duration) (_ context.Context, _ *time.Timer, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(patience, func() { cancel(nats.ErrTimeout) })
	unwatch := context.AfterFunc(c.notes().era.Load().ctx, func() { silence.Reset(grace) })
	return ctx, silence, func() { unwatch(); silence.Stop(); cancel(nil) }
}

// Within runs a call of nats.go's for at most a patience, and ends it sooner if an election has made its wait vain.
func (c Conn) Within(ctx context.Context, patience time.Duration, call func(context.Context) error) error {
	ctx, _, done := c.watchSilence(ctx, patience)
	defer done()
	// Without a deadline, nats.go would set its own.
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := call(bounded)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, nats.ErrTimeout) {
		return context.DeadlineExceeded
	}
	return c.explainClosed(err)
}
