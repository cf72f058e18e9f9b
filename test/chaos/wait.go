package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// patience bounds each wait. It only has to tell slow from never.
	patience = 3 * time.Minute
	// tryTime bounds one exchange with NATS.
	tryTime = 3 * time.Second
)

var errNotYet = errors.New("it did not happen")

// insist tries until it succeeds, or patience runs out.
func insist(ctx context.Context, what string, try func(context.Context) error) error {
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(500*time.Millisecond), backoff.WithMaxElapsedTime(patience),
	)
	err := backoff.Retry(func() error {
		bounded, cancel := context.WithTimeout(ctx, tryTime)
		defer cancel()
		return try(bounded)
	}, backoff.WithContext(policy, ctx))
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func await(ctx context.Context, what string, holds func() bool) error {
	return insist(ctx, "wait for "+what, func(context.Context) error {
		if !holds() {
			return errNotYet
		}
		return nil
	})
}

// keepUp reads again and again until ctx ends.
func keepUp(ctx context.Context, gap time.Duration, read func(context.Context) error) {
	for ; ctx.Err() == nil; pause(ctx, gap) {
		bounded, cancel := context.WithTimeout(ctx, tryTime)
		_ = read(bounded) // It fails while NATS is away.
		cancel()
	}
}

// pause ends early if ctx does.
func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// crew runs jobs side by side, and keeps all their errors.
type crew struct {
	running sync.WaitGroup
	mu      sync.Mutex
	err     error
}

func (c *crew) start(job func() error) {
	c.running.Go(func() {
		err := job()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.err = errors.Join(c.err, err)
	})
}

func (c *crew) wait() error {
	c.running.Wait()
	return c.err
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func toss(random *rand.Rand) bool { return random.IntN(2) == 0 }
