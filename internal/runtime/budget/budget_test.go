package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

var must = storetest.Must

func limitOf(perSecond float64, burst int) func() providers.RateLimit {
	return func() providers.RateLimit { return providers.RateLimit{PerSecond: perSecond, Burst: burst} }
}

// workers share a server, each on a connection of its own.
func workers(t *testing.T, count int) []*Budgets {
	t.Parallel()
	server, _ := storetest.Start(t)
	all := make([]*Budgets, count)
	for i := range all {
		all[i] = New(storetest.Connect(t, server.URL()), time.Now)
		t.Cleanup(all[i].Close)
	}
	return all
}

func admit(ctx context.Context, b *Budgets, group string, limit func() providers.RateLimit) error {
	ctx, _ = WithCall(ctx, group)
	return b.Admit(ctx, "a", limit)
}

func locked[T any](b *Budgets, read func(*account) T) T {
	a := b.account("a")
	a.mu.Lock()
	defer a.mu.Unlock()
	return read(a)
}

func awaitWaiting(t *testing.T, b *Budgets, group string, count int) {
	storetest.Eventually(t, "requests to wait", func() bool {
		return locked(b, func(a *account) bool { return len(a.queue.waiters[group]) >= count })
	})
}

func swaps(t *testing.T, b *Budgets) uint64 {
	record, err := b.store.Load(t.Context(), store.Budgets, "a")
	must(t, err)
	return record.Revision.Sequence
}

func throttled(hint time.Duration) error {
	return &providers.Error{Kind: providers.Throttled, RetryAfter: hint}
}

func TestNoStretchOfTimeExceedsRateAndBurst(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := providers.RateLimit{PerSecond: 0.5 + 19*random.Float64(), Burst: 2 + random.IntN(20)}
		var l ledger
		var sent []time.Time
		now := time.Unix(1e9, 0)
		for range 40 {
			now = now.Add(time.Duration(random.ExpFloat64() * float64(time.Second)))
			for _, s := range l.take(now, limit, 1+random.IntN(5), time.Duration(random.IntN(100))*time.Millisecond) {
				sent = append(sent, []time.Time{s.opens, s.closes}[random.IntN(2)])
			}
		}
		slices.SortFunc(sent, time.Time.Compare)
		for i := range sent {
			for j := i; j < len(sent); j++ {
				if span := sent[j].Sub(sent[i]); float64(j-i+1) > float64(limit.Burst)+limit.PerSecond*span.Seconds()+0.001 {
					t.Fatalf("seed %d: %d requests in %s under %+v", seed, j-i+1, span, limit)
				}
			}
		}
	}
}

func TestLedgerOutlivesAClockSetBackAndExtremeLimits(t *testing.T) {
	now := time.Unix(1e9, 0)
	var l ledger
	l.take(now.Add(time.Hour), limitOf(1, 1)(), 1, 0)
	if wait := l.take(now, limitOf(1, 1)(), 1, 0)[0].opens.Sub(now); wait != time.Second {
		t.Errorf("waits %s after the clock was set back, want 1s", wait)
	}
	for _, limit := range []providers.RateLimit{{PerSecond: 1e-300, Burst: 1 << 31}, {PerSecond: 1e300, Burst: 1}} {
		if s := new(ledger).take(now, limit, 1, 0)[0]; s.opens.After(now) || !s.closes.After(now) {
			t.Errorf("%+v: the first slot is %v", limit, s)
		}
	}
}

func TestRateHoldsAcrossWorkers(t *testing.T) {
	for _, count := range []int{1, 8} {
		t.Run(strconv.Itoa(count), func(t *testing.T) {
			const perSecond, burst, groups, each = 50, 10, 10, 10
			all, began := workers(t, count), time.Now()
			var admitted atomic.Int64
			var running sync.WaitGroup
			for i := range groups * each {
				running.Go(func() {
					err := admit(t.Context(), all[i%groups%count], strconv.Itoa(i%groups), limitOf(perSecond, burst))
					if n := admitted.Add(1); err != nil || float64(n) > burst+perSecond*time.Since(began).Seconds() {
						t.Errorf("request %d went after %s: %v", n, time.Since(began), err)
					}
				})
			}
			running.Wait()
			t.Logf("%d requests in %s and %d swaps", groups*each, time.Since(began), swaps(t, all[0]))
		})
	}
}

func TestAFloodStarvesNoOtherGroup(t *testing.T) {
	all, limit := workers(t, 2), limitOf(10, 2)
	ctx, cancel := context.WithCancel(t.Context())
	var flood sync.WaitGroup
	defer flood.Wait()
	defer cancel()
	var admitted atomic.Int64
	for range 1000 {
		flood.Go(func() {
			if admit(ctx, all[0], "flood", limit) == nil {
				admitted.Add(1)
			}
		})
	}
	awaitWaiting(t, all[0], "flood", 500)
	for i, b := range all {
		before := admitted.Load()
		must(t, admit(ctx, b, "quiet", limit))
		if ahead := admitted.Load() - before; ahead > 50 {
			t.Errorf("on worker %d, %d of the flood went first", i, ahead)
		}
	}
}

func TestGivingUpIsBusyAndLeavesTheSlotToTheNext(t *testing.T) {
	b, limit := workers(t, 1)[0], limitOf(0.001, 3)
	storetest.Eventually(t, "a slot in the future", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_ = admit(ctx, b, "g", limit)
		return locked(b, func(a *account) bool { return len(a.slots) == 1 && time.Until(a.slots[0].opens) > time.Minute })
	})
	before := swaps(t, b)
	for range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		ctx, call := WithCall(ctx, "g")
		err := b.Admit(ctx, "a", limit)
		cancel()
		if providers.KindOf(err) != providers.Busy || !errors.Is(err, context.DeadlineExceeded) || !call.OnlyWaited() {
			t.Fatalf("got %v", err)
		}
	}
	if after := swaps(t, b); after != before {
		t.Errorf("callers that gave up took %d more slots", after-before)
	}
}

func TestSlotsHeldThroughAFreezeAreNotSpent(t *testing.T) {
	b, limit := workers(t, 1)[0], limitOf(1000, 1000)
	past := time.Now().Add(-time.Second)
	locked(b, func(a *account) bool {
		a.slots, a.takenAt = slices.Repeat([]slot{{past, past}}, 5), limit()
		return true
	})
	must(t, admit(t.Context(), b, "g", limit))
	if swaps(t, b) == 0 {
		t.Error("a slot that had closed was used")
	}
}

func TestANewLimitReachesThoseWhoWait(t *testing.T) {
	b := workers(t, 1)[0]
	var current atomic.Value
	current.Store(providers.RateLimit{PerSecond: 0.0001, Burst: 1})
	limit := func() providers.RateLimit { return current.Load().(providers.RateLimit) }
	done := make(chan error)
	for range 3 {
		go func() { done <- admit(t.Context(), b, "g", limit) }()
	}
	storetest.Eventually(t, "a slot hours away", func() bool {
		return locked(b, func(a *account) bool { return len(a.slots) > 0 && time.Until(a.slots[0].opens) > time.Hour })
	})
	current.Store(providers.RateLimit{PerSecond: 100, Burst: 10})
	for range 3 {
		must(t, <-done)
	}
}

func TestCost(t *testing.T) {
	b := workers(t, 1)[0]
	must(t, admit(t.Context(), b, "g", limitOf(0, 0)))
	before := b.store.Conn.Stats().OutMsgs
	for range 100 {
		must(t, b.AwaitResume(t.Context(), "a"))
		must(t, admit(t.Context(), b, "g", limitOf(0, 0)))
		must(t, b.Report(t.Context(), "a", nil))
	}
	if sent := b.store.Conn.Stats().OutMsgs - before; sent > 0 {
		t.Errorf("an account with no limit sent %d messages", sent)
	}
	for range 2000 {
		must(t, admit(t.Context(), b, "g", limitOf(5000, 5000)))
	}
	if n := swaps(t, b); n > 400 {
		t.Errorf("2000 requests took %d swaps", n)
	}
	t.Logf("2000 requests took %d swaps", swaps(t, b))
}

func TestThrottlingPausesEveryWorker(t *testing.T) {
	all := workers(t, 3)
	reporter, listening, late := all[0], all[1], all[2]
	must(t, listening.AwaitResume(t.Context(), "a"))
	must(t, reporter.Report(t.Context(), "a", throttled(30*time.Minute)))
	must(t, reporter.Report(t.Context(), "a", throttled(time.Millisecond)))
	storetest.Eventually(t, "the pause to be heard", func() bool {
		return locked(listening, func(a *account) bool { return time.Until(a.resume) > 20*time.Minute })
	})
	for i, b := range []*Budgets{reporter, listening, late} {
		must(t, b.Admit(t.Context(), "other", limitOf(0, 0)))
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		for _, err := range []error{admit(ctx, b, "g", limitOf(0, 0)), b.AwaitResume(ctx, "a")} {
			if providers.KindOf(err) != providers.Busy {
				t.Errorf("worker %d: got %v", i, err)
			}
		}
		cancel()
	}

	began := time.Now()
	must(t, reporter.Report(t.Context(), "brief", throttled(0)))
	must(t, reporter.Admit(t.Context(), "brief", limitOf(100, 100)))
	if waited := time.Since(began); waited < firstPause {
		t.Errorf("resumed after %s", waited)
	}
}

func TestPausesGrowUntilTheyHelp(t *testing.T) {
	now := time.Unix(1e9, 0)
	var p pause
	for i, step := range []struct {
		after, hint time.Duration
		recovered   bool
		want        time.Duration
	}{
		{want: firstPause},
		{after: -time.Millisecond, want: time.Millisecond},
		{want: 2 * firstPause},
		{want: 4 * firstPause},
		{hint: 7 * time.Second, want: 7 * time.Second},
		{recovered: true, want: 2 * firstPause},
		{after: 2 * calm, want: firstPause},
		{hint: 100 * time.Hour, want: maxHint},
	} {
		now = now.Add(step.after)
		p = p.next(now, step.hint, step.recovered)
		if got := p.Until.Sub(now); got != step.want {
			t.Errorf("step %d: paused for %s, want %s", i, got, step.want)
		}
		now = p.Until
	}
}

func TestWithoutNATSNothingIsAdmitted(t *testing.T) {
	b := workers(t, 1)[0]
	b.store.Conn.Close()
	if err := admit(t.Context(), b, "g", limitOf(10, 10)); providers.KindOf(err) != providers.Busy {
		t.Errorf("got %v", err)
	}
}
