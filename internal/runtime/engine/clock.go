package engine

import (
	"context"
	crand "crypto/rand"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
)

// realClock is NATS's time, with the Go runtime's timers and goroutines.
type realClock struct{ *clock.Clock }

func (realClock) AfterFunc(wait time.Duration, do func()) func() bool {
	return time.AfterFunc(wait, do).Stop
}

func (realClock) Go(task func()) { go task() }

func (realClock) Seed() uint64 { return rand.Uint64() }

func (realClock) Secret(into []byte) { _, _ = crand.Read(into) }

func (realClock) Backoff() backoff.BackOff { return jsapi.Backoff() }

func (realClock) Sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
