package budget

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/providers"
)

// pauses have subjects of their own, so that listening for them does not bring every swap of every ledger.
const pauses = store.Budgets + ".pause"

const (
	firstPause = 250 * time.Millisecond
	maxPause   = 30 * time.Second
	maxHint    = time.Hour
	// maxStrikes is where the pause reaches maxPause.
	maxStrikes = 8
	// calm is how long after a pause the next one starts small again.
	calm = 2 * time.Minute
)

// pause is the time for which an account sends nothing, on NATS's clock.
type pause struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
	// Strikes grows with each pause that did not help.
	Strikes int `json:"strikes"`
}

// next is the pause after a call was throttled. Calls that were under way together count as one.
func (p pause) next(now time.Time, hint time.Duration, recovered bool) pause {
	switch {
	case now.Before(p.Until):
		if hint <= 0 {
			return p
		}
	case now.Sub(p.Until) > calm:
		p.Strikes = 1
	case recovered:
		p.Strikes = max(p.Strikes/2, 1)
	default:
		p.Strikes = min(p.Strikes+1, maxStrikes)
	}
	if hint <= 0 {
		policy := backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstPause), backoff.WithMaxInterval(maxPause),
			backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0))
		for range p.Strikes {
			hint = policy.NextBackOff()
		}
	}
	p.At, p.Until = now, now.Add(min(hint, maxHint))
	return p
}

// left is what remains of the pause: no more than its length, should the clock have been set back.
func (p pause) left(now time.Time) time.Duration {
	return min(p.Until.Sub(now), p.Until.Sub(p.At), maxHint)
}

// adopt takes on a pause if it ends later than the one that is known. The lock is held.
func (a *account) adopt(p pause) bool {
	now := a.budgets.now()
	resume := time.Now().Add(p.left(now))
	if p.Until.Equal(a.pause.Until) || !resume.After(a.resume) {
		return false
	}
	a.pause, a.resume, a.recovered = p, resume, false
	return true
}

// Report takes in how a provider call ended. A Throttled error pauses the account here at once, and then on every
// worker; the error is why those could not be told.
func (b *Budgets) Report(ctx context.Context, name string, outcome error) error {
	if outcome != nil && providers.KindOf(outcome) != providers.Throttled {
		return nil
	}
	a := b.account(name)
	a.mu.Lock()
	left := time.Until(a.resume)
	if outcome == nil {
		a.recovered = a.recovered || left <= 0
		a.mu.Unlock()
		return nil
	}
	now, known := b.now(), a.pause
	if !a.resume.IsZero() {
		known.Until = now.Add(left)
	}
	p := known.next(now, providers.RetryAfter(outcome), a.recovered)
	longer := p.Until.After(known.Until) && a.adopt(p)
	a.mu.Unlock()
	if !longer {
		return nil
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), jsapi.Timeout)
	defer cancel()
	return update(ctx, b.store, pauses, name, func(stored *pause) time.Duration {
		if now := b.now(); stored.At.Sub(now) <= clockJump && !p.Until.After(stored.Until) {
			return 0
		}
		*stored = p
		return p.Until.Sub(p.At)
	})
}

// AwaitResume waits while the account is paused. Its errors are Busy.
func (b *Budgets) AwaitResume(ctx context.Context, name string) error {
	b.catchUp(ctx)
	for a := b.account(name); ; {
		a.mu.Lock()
		left := time.Until(a.resume)
		a.mu.Unlock()
		if left <= 0 {
			return nil
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return providers.Errorf(providers.Busy, "waiting while the cloud throttles account %s: %w", name, ctx.Err())
		}
	}
}

// catchUp listens for pauses on their way to the stream, and reads those that began while this worker was not
// connected. If it fails the caller goes on, at the price of being throttled itself, and the next one tries again.
func (b *Budgets) catchUp(ctx context.Context) {
	connection := b.store.Conn.Stats().Reconnects + 1
	if b.caughtUp.Load() == connection {
		return
	}
	done := b.catchingUp.DoChan("", func() (any, error) {
		if err := b.listen(); err != nil {
			return nil, err
		}
		records, err := b.store.LoadAll(context.WithoutCancel(ctx), pauses)
		for _, record := range records {
			b.hear(record.Name, record.Data)
		}
		if err == nil {
			b.caughtUp.Store(connection)
		}
		return nil, err
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (b *Budgets) listen() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscription == nil && !b.closed {
		b.subscription, err = b.store.Conn.Subscribe(b.store.Subject(pauses, "*"), func(message *nats.Msg) {
			b.hear(strings.TrimPrefix(message.Subject, b.store.Subject(pauses, "")), message.Data)
		})
	}
	return err
}

func (b *Budgets) hear(name string, data []byte) {
	var p pause
	if json.Unmarshal(data, &p) == nil {
		a := b.account(name)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.adopt(p)
	}
}
