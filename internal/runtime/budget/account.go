package budget

import (
	"context"
	"sync"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/providers"
)

const (
	// A worker takes at most horizon's worth of slots at a time: all that its death wastes, or another waits behind.
	horizon = time.Second
	// A worker that uses slots quickly takes up to stock's worth before they are asked for, to save swaps.
	stock = 100 * time.Millisecond
	// recheck is how soon a new limit reaches those who wait.
	recheck = 200 * time.Millisecond
	// reserveTimeout outlasts the election of a stream's leader.
	reserveTimeout = 15 * time.Second
)

// account is a worker's share of one budget. Its slots belong to no request until they open,
// so one that gives up leaves its slot to the next.
type account struct {
	budgets *Budgets
	name    string

	mu          sync.Mutex
	queue       queue
	dispatching bool
	limit       func() providers.RateLimit

	// slots are on the local monotonic clock, and were taken under takenAt.
	slots   []slot
	takenAt providers.RateLimit
	// used counts the slots of the last batch that were used, the latest at lastUsed.
	used     int
	lastUsed time.Time
	// lead is how long the last swap took. Without it a slow NATS would bring only slots that have closed.
	lead time.Duration

	pause pause
	// resume is the end of the pause on the local clock.
	resume time.Time
	// recovered is set once a call has succeeded since the pause.
	recovered bool
}

func (a *account) wait(ctx context.Context, group string, limit func() providers.RateLimit) error {
	for ctx.Err() == nil {
		a.mu.Lock()
		if limit().PerSecond <= 0 && !time.Now().Before(a.resume) {
			a.mu.Unlock()
			return nil
		}
		w := &waiter{group: group, answer: make(chan grant, 1)}
		a.limit = limit
		a.queue.push(w)
		if !a.dispatching {
			a.dispatching = true
			go a.dispatch()
		}
		a.mu.Unlock()

		select {
		case g := <-w.answer:
			// The process may have stood still since the grant.
			if g.closes.IsZero() || !time.Now().After(g.closes) {
				return g.err
			}
		case <-ctx.Done():
			a.mu.Lock()
			a.queue.remove(w)
			a.mu.Unlock()
		}
	}
	return ctx.Err()
}

// dispatch runs for as long as any request waits.
func (a *account) dispatch() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.queue.groups() > 0 {
		now, limit := time.Now(), a.limit()
		switch {
		case now.Before(a.resume):
			a.sleepUntil(a.resume)
		case limit.PerSecond <= 0:
			a.queue.serveAll(grant{})
		case len(a.slots) == 0 || limit != a.takenAt:
			if err := a.reserve(limit, a.batch(now, limit)); err != nil {
				a.queue.serveAll(grant{err: err})
			}
		case now.After(a.slots[0].closes):
			a.slots = a.slots[1:]
		case now.Before(a.slots[0].opens):
			a.sleepUntil(a.slots[0].opens)
		default:
			a.queue.serve(grant{closes: a.slots[0].closes})
			a.slots, a.used, a.lastUsed = a.slots[1:], a.used+1, now
		}
	}
	a.dispatching = false
}

func (a *account) sleepUntil(t time.Time) {
	a.mu.Unlock()
	defer a.mu.Lock()
	time.Sleep(min(time.Until(t), recheck))
}

// batch is how many slots to take: one for each group that waits, so that groups take turns across workers too.
func (a *account) batch(now time.Time, limit providers.RateLimit) int {
	count := min(float64(a.queue.groups()), limit.PerSecond*horizon.Seconds())
	if now.Sub(a.lastUsed) < stock {
		count = max(count, min(float64(2*a.used), limit.PerSecond*stock.Seconds()))
	}
	return max(int(count), 1)
}

// reserve replaces the slots with new ones from the ledger. It lets go of the lock meanwhile.
func (a *account) reserve(limit providers.RateLimit, count int) error {
	lead := a.lead
	a.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), reserveTimeout)
	defer cancel()
	var (
		slots []slot
		local time.Time
	)
	err := update(ctx, a.budgets.store, store.Budgets, a.name, func(l *ledger) time.Duration {
		local = time.Now()
		now := a.budgets.now()
		slots = l.take(now, limit, count, lead)
		for i, s := range slots {
			slots[i] = slot{opens: local.Add(s.opens.Sub(now)), closes: local.Add(s.closes.Sub(now))}
		}
		return l.Last.Sub(now) + l.Interval
	})
	a.mu.Lock()
	if err == nil {
		a.slots, a.takenAt, a.used, a.lead = slots, limit, 0, min(time.Since(local), jsapi.Timeout)
	}
	return err
}
