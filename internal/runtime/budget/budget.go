// Package budget keeps all workers within each account's API rate, and holds an account back once its cloud
// throttles it.
package budget

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/providers"
)

// recordLife is how long a record outlives the last time that it names.
const recordLife = 10 * time.Minute

// Budgets is one worker's view of every account's budget.
type Budgets struct {
	store *store.Store
	now   func() time.Time

	catchingUp singleflight.Group
	// caughtUp is one more than the connection's count of reconnects when the pauses were last read.
	caughtUp atomic.Uint64

	mu           sync.Mutex
	accounts     map[string]*account
	subscription *nats.Subscription
	closed       bool
}

// New contacts nothing. Now tells the time on NATS's clock.
func New(s *store.Store, now func() time.Time) *Budgets {
	return &Budgets{store: s, now: now, accounts: map[string]*account{}}
}

// Close stops listening to the other workers.
func (b *Budgets) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	if b.subscription != nil {
		_ = b.subscription.Unsubscribe()
	}
}

func (b *Budgets) account(name string) *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.accounts[name] == nil {
		b.accounts[name] = &account{budgets: b, name: name}
	}
	return b.accounts[name]
}

// Admit waits for one request's share of an account's budget. Limit is asked again during the wait, so a new
// configuration reaches those who wait already. Its errors are Busy.
func (b *Budgets) Admit(ctx context.Context, name string, limit func() providers.RateLimit) error {
	call, _ := ctx.Value(callKey{}).(*Call)
	if call == nil {
		call = new(Call)
	}
	call.asked.Store(true)
	b.catchUp(ctx)
	if err := b.account(name).wait(ctx, call.group, limit); err != nil {
		return providers.Errorf(providers.Busy, "waiting for the API budget of account %s: %w", name, err)
	}
	call.admitted.Store(true)
	return nil
}

// Call is one provider call, which may make many requests.
type Call struct {
	group           string
	asked, admitted atomic.Bool
}

type callKey struct{}

// WithCall marks the requests under the returned context as a group's. Groups take turns.
func WithCall(ctx context.Context, group string) (context.Context, *Call) {
	call := &Call{group: group}
	return context.WithValue(ctx, callKey{}, call), call
}

// OnlyWaited reports whether the call asked for budget and got none, and so has sent nothing.
func (c *Call) OnlyWaited() bool { return c.asked.Load() && !c.admitted.Load() }

// update changes a record by compare-and-swap, trying until ctx ends. Change returns how long the record matters,
// or zero to leave it as it is. A record that cannot be read counts as empty: it holds nothing that lasts.
func update[R any](ctx context.Context, s *store.Store, kind store.Kind, name string, change func(*R) time.Duration) error {
	var last error
	err := backoff.RetryNotify(func() error {
		for {
			stored, err := s.Load(ctx, kind, name)
			if err != nil && s.Conn.IsClosed() {
				return backoff.Permanent(err)
			}
			if err != nil {
				return err
			}
			var record R
			if json.Unmarshal(stored.Data, &record) != nil {
				record = *new(R)
			}
			matters := change(&record)
			if matters <= 0 {
				return nil
			}
			data, err := json.Marshal(record)
			if err != nil {
				return backoff.Permanent(err)
			}
			// Losing means that another worker got on, so there is nothing to back off from.
			if _, err := s.Swap(ctx, kind, name, stored.Revision, data, (matters + recordLife).Round(time.Second)); !errors.Is(err, store.ErrLost) {
				return err
			}
		}
	}, backoff.WithContext(jsapi.Backoff(), ctx), func(err error, _ time.Duration) { last = err })
	if err != nil && last != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return err
}
