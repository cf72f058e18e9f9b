package jsapi

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Backoff paces calls to a NATS that is away. It never gives up, and notices a return within a second.
func Backoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(600*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
}
