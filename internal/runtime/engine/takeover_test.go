package engine

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// awaitBeats lets time pass by a worker's heartbeats, so that it stretches on a slow machine.
func (r *rig) awaitBeats(w worker, n int) {
	r.t.Helper()
	beats, err := r.store.Conn.SubscribeSync(r.store.Subject(store.Workers, w.id()))
	must(r.t, err)
	defer func() { _ = beats.Unsubscribe() }()
	eventually(r.t, fmt.Sprint(n, " heartbeats"), func() bool { pending, _, _ := beats.Pending(); return pending >= n })
}

// startMidCall starts a worker whose call for the request "one" hangs until resume is called.
func (r *rig) startMidCall(url, yaml string) (w worker, resume func()) {
	resume = r.cloud.stallGrows()
	w = r.startAt(url, longLease, yaml)
	r.send("g", add("one", 1))
	r.awaitGrows(1)
	r.awaitBeats(w, 2)
	return w, resume
}

// expectFenced checks that a worker whose heartbeat is overdue starts no call.
func (r *rig) expectFenced(w worker) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := w.fence(ctx); providers.KindOf(err) != providers.Busy {
		r.t.Errorf("the fence says %v", err)
	}
}

func TestAKilledWorkersStepIsResentWithinItsLease(t *testing.T) {
	r := newRig(t)
	w, resume := r.startMidCall(r.url, oneGroup)
	w.kill()
	resume()
	r.start(oneGroup)
	r.expect("one", "")
	r.expectSize("g", 1)
	if calls := r.cloud.growCalls(); len(calls) != 2 || calls[1].Key != calls[0].Key || !calls[1].Resend {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestAKeylessCloudGetsNewStepsButNoResendWithinTheLease(t *testing.T) {
	r := newRig(t)
	yaml := configOf("provider: keyless, settleTime: 10ms", "max: 5", "g")
	w, resume := r.startMidCall(r.url, yaml)
	w.kill()
	resume()
	next := r.start(yaml)
	r.send("g", add("two", 1))
	r.awaitGrows(2)
	r.awaitBeats(next, 2)
	if calls := r.cloud.growCalls(); len(calls) != 2 || calls[1].Key == calls[0].Key {
		t.Errorf("the calls were %+v", calls)
	}
	// The wait must outlast this worker too.
	if left := time.Until(r.record("g").Steps.All[0].Quiet); left < longLease/2 || left > longLease+time.Minute {
		t.Errorf("the record has the step wait for %s", left)
	}
}

func TestAWorkerThatIsWronglyThoughtDeadStartsNothingAndRejoins(t *testing.T) {
	r := newRig(t)
	link := storetest.NewProxy(t, r.url)
	w, resume := r.startMidCall(link.URL, oneGroup)
	ousted := w.id()
	link.Received.Hold()
	must(t, w.Store.Conn.ForceReconnect())

	next := r.start(oneGroup)
	r.awaitGrows(2)
	r.expectFenced(w)
	// Both sends of the step now take effect.
	resume()
	r.expect("one", "")
	link.Received.Release()
	r.awaitLog("found this one out of reach")
	eventually(t, "it to rejoin", func() bool {
		return w.Ready() && w.sees(2) && next.sees(2) && !next.session.Load().loops.Roster().Live(ousted)
	})
	// Groups that nobody has loaded since must still learn of its lease.
	if _, lapses, err := next.session.Load().lease.Alive(t.Context(), ousted); err != nil || lapses.IsZero() {
		t.Errorf("the mark of its ousting is gone: %v", err)
	}
	r.send("g", add("two", 1))
	r.expect("two", "")
	r.expectSize("g", 2)
}

func TestOnlyAWorkerThatListenedAndHasNoConnectionIsOusted(t *testing.T) {
	r := newRig(t)
	link := storetest.NewProxy(t, r.url)
	slow, resume := r.startMidCall(link.URL, oneGroup)
	id := slow.id()
	// Like the first release, this one neither listens nor names a term.
	_, err := membership.Join(t.Context(), membership.Options{
		Store: r.store, Clock: &clock.Clock{}, ID: "released", Lease: longLease, Catalog: func() membership.Catalog { return membership.Catalog{} },
	})
	must(t, err)
	other := r.start(configOf(plainAccount, "max: 5", "other"))

	link.Sent.Hold()
	eventually(t, "its term to end", func() bool { return !slow.session.Load().lease.Sure() })
	r.expectFenced(slow)
	// Were this save sent, it would arrive once the link is back.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := (fencedStore{slow.Store, slow.session.Load().lease}).Swap(ctx, store.Usages, "fenced", store.Revision{}, []byte("{}"), 0); err == nil {
		t.Error("a save went through")
	}
	r.awaitBeats(other, 4)
	if roster := other.session.Load().loops.Roster(); !roster.Live(id) || !roster.Live("released") {
		t.Errorf("the roster is %v", roster)
	}
	link.Sent.Release()
	resume()
	r.expect("one", "")
	saved, err := r.store.Names(t.Context(), store.Usages)
	if slow.id() != id || len(r.cloud.growCalls()) != 1 || slices.Contains(saved, "fenced") || err != nil {
		t.Errorf("%s is now %s, after %d calls and saves of %v: %v", id, slow.id(), len(r.cloud.growCalls()), saved, err)
	}
}
