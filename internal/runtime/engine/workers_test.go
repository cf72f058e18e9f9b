package engine

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/natscluster"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestGroupsMoveToAJoiningWorkerMidCall(t *testing.T) {
	r := newRig(t)
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("g", i))
	}
	yaml := configOf(plainAccount, "max: 5", names...)
	resume := r.cloud.stallGrows()
	r.start(yaml)
	for _, name := range names {
		r.send(name, add(name, 2))
	}
	r.awaitGrows(len(names))

	joiner := r.start(yaml)
	moved := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !joiner.has(name) })
	if len(moved) == 0 {
		t.Fatal("the new worker was given no group")
	}
	for _, name := range moved {
		eventually(t, name+" to move", func() bool { return r.record(name).Owner == joiner.id() })
	}
	resume()
	for _, name := range names {
		r.expect(name, "")
		r.expectSize(name, 2)
	}
}

func TestAWorkerThatLostItsLeaseStopsCallingAndRejoins(t *testing.T) {
	r := newRig(t)
	link := storetest.NewProxy(t, r.url)
	resume := r.cloud.stallGrows()
	w := r.startAt(link.URL, shortLease, oneGroup)
	r.send("g", add("before", 1))
	r.awaitGrows(1)
	lapsed := w.session.Load()

	link.Sent.Hold()
	eventually(t, "the lease to lapse", func() bool { return lapsed.ctx.Err() != nil && !lapsed.lease.Valid() })
	if err := w.fence(t.Context()); providers.KindOf(err) != providers.Busy || w.Ready() {
		t.Errorf("without a lease, the fence says %v and ready is %t", err, w.Ready())
	}
	// A worker that wakes from a freeze has contexts that are not cancelled yet.
	_ = outside{lapsed}.Call(t.Context(), telemetry.Call{Account: "a"}, time.Minute, func(context.Context) error {
		t.Error("a call began without a lease")
		return nil
	})
	resume()
	r.send("g", add("during", 1))
	if r.cloud.size("g") != 0 {
		t.Error("a call outlived its lease")
	}
	link.Sent.Release()

	r.expect("before", "")
	r.expect("during", "")
	r.expectSize("g", 2)
}

func TestSettleTimeStartsAgainOnTakeover(t *testing.T) {
	r := newRig(t)
	const settleTime = 500 * time.Millisecond
	yaml := configOf(fmt.Sprint("provider: keyless, settleTime: ", settleTime), "max: 5", "g")
	resume := r.cloud.stallGrows()
	w := r.startAt(r.url, shortLease, yaml)
	r.send("g", add("one", 1))
	r.awaitGrows(1)
	dead := w.id()
	w.kill()
	resume()
	eventually(t, "the lease to run out", func() bool {
		view, err := membership.Read(t.Context(), r.store, time.Now())
		return err == nil && !view.Live(dead)
	})

	began := time.Now()
	r.start(yaml)
	r.expect("one", "")
	r.expectSize("g", 1)
	calls := r.cloud.growCalls()
	if last := calls[len(calls)-1]; last.Key != calls[0].Key || !last.Resend || last.at.Sub(began) < settleTime {
		t.Errorf("step %s was followed by %+v, %s after the takeover", calls[0].Key, last.GrowStep, last.at.Sub(began))
	}
}

func TestAWorkerThatDoesNotServeAGroupDoesNotKeepIt(t *testing.T) {
	r := newRig(t)
	yaml := configOf(plainAccount, "min: 1, max: 5", "g")
	resume := r.cloud.stallGrows()
	first := r.start(yaml)
	r.awaitGrows(1)
	first.stop()
	resume()

	r.start(configOf(plainAccount, "max: 5", "other"))
	r.start(yaml)
	r.send("g", add("one", 1))
	r.expect("one", "")
	eventually(t, "the node for min, which the add does not wait for", func() bool { return r.cloud.size("g") >= 2 })
	r.expectSize("g", 2)
}

func TestAGroupIsLetGoBetweenALostSwapAndTheNextLoad(t *testing.T) {
	r := newRig(t)
	r.cloud.stallGrows()
	w := r.start(oneGroup)
	r.send("g", add("one", 1))
	r.awaitGrows(1)
	owned := r.load("g").Data
	_, err := r.store.Put(t.Context(), store.Groups, "g", []byte("{"), 0)
	must(t, err)
	r.send("g", add("two", 1))
	r.awaitLog("it is damaged")

	s := w.session.Load()
	s.setRoster(membership.Roster{{ID: "another"}})
	_, err = r.store.Put(t.Context(), store.Groups, "g", owned, 0)
	must(t, err)
	eventually(t, "the owner to be cleared", func() bool { return r.record("g").Owner == "" })
}

func TestAnOwnerThatTheRosterLacksIsLookedUp(t *testing.T) {
	r := newRig(t)
	owner, w := r.start(configOf(plainAccount, "max: 5", "other")), r.start(oneGroup)
	eventually(t, "both to be known", func() bool { return w.sees(2) && r.record("g").Seen })
	s := w.session.Load()
	s.setRoster(slices.DeleteFunc(slices.Clone(s.loops.Roster()), func(m membership.Member) bool { return m.ID != w.id() }))
	r.rewrite("g", func(b *books.Books) { b.Owner = owner.id() })
	r.send("g", add("one", 1))
	r.awaitLog("another live worker has calls under way")
	if r.cloud.size("g") != 0 {
		t.Error("a live worker's group counts as free")
	}
	owner.stop()
	r.expect("one", "")
}

func TestTheLastAgreedSettingsApplyDuringARollingUpdate(t *testing.T) {
	r := newRig(t)
	original := configOf(plainAccount, "max: 20, resyncInterval: 20ms, spec: {image: a}", "g")
	old := r.start(original)
	r.send("g", set("first", 1))
	r.expect("first", "")
	// Workers join until one with the new settings has the group.
	updated := configOf(plainAccount, "max: 10, resyncInterval: 20ms, spec: {image: b}", "g")
	for joiner := r.start(updated); !joiner.has("g"); joiner = r.start(updated) {
		joiner.stop()
		// The old worker's id may be hard to outrank, so it gets another too.
		old.stop()
		old = r.start(original)
	}
	eventually(t, "the old worker to see the new", func() bool { return old.sees(2) })
	r.send("g", set("during", 15))
	r.expect("during", "")
	r.cloud.with(func() { r.cloud.nodes["g"] = append(r.cloud.nodes["g"], providers.Node{ID: "stranger"}) })
	lists := r.cloud.listCount()
	eventually(t, "lists well past settleTime", func() bool { return r.cloud.listCount() > lists+10 })
	if record := r.record("g"); record.Demand.Base != 15 || record.Settings.Max != 20 || len(record.Fleet.Epochs) != 1 {
		t.Fatalf("while workers disagree: base %d, max %d, %d epochs", record.Demand.Base, record.Settings.Max, len(record.Fleet.Epochs))
	}

	old.stop()
	eventually(t, "the new settings", func() bool { return r.record("g").Settings.Max == 10 })
	r.send("g", set("after", 17))
	r.expect("after", events.OutOfBounds)
}

func TestAnotherAccountIsFirstSight(t *testing.T) {
	r := newRig(t)
	w := r.start(configOf(plainAccount+", region: east", "max: 5", "g"))
	r.send("g", set("east", 1))
	r.expect("east", "")
	w.stop()

	r.cloud.with(func() { r.cloud.nodes["g"] = []providers.Node{{ID: "a"}, {ID: "b"}, {ID: "c"}} })
	r.start(configOf(plainAccount+", region: west", "max: 5", "g"))
	r.send("g", add("west", 1))
	if result := r.expect("west", ""); result.TargetBefore != 3 {
		t.Errorf("the base began at %d, want 3", result.TargetBefore)
	}
	r.expectSize("g", 4)
}

func TestASaveThatTimesOutAndLandsIsAppliedOnce(t *testing.T) {
	r := newRig(t)
	r.unheard = true
	link := storetest.NewProxy(t, r.url)
	resume := r.cloud.stallGrows()
	w := r.startAt(link.URL, longLease, oneGroup)
	r.send("g", add("one", 2))
	r.awaitGrows(1)

	saves, err := r.store.Conn.SubscribeSync(r.store.Subject(store.Groups, "g"))
	must(t, err)
	must(t, r.store.Conn.Flush())
	link.Received.Hold()
	resume()
	seen := map[string]int{}
	eventually(t, "a save to be sent again", func() bool {
		message, err := saves.NextMsg(time.Second)
		if err != nil {
			return false
		}
		seen[message.Header.Get("Scaler-Writer")]++
		return seen[message.Header.Get("Scaler-Writer")] > 1
	})
	link.Received.Release()
	r.expect("one", "")
	r.expectSize("g", 2)
	if calls := r.cloud.growCalls(); len(calls) != 1 || !w.Ready() {
		t.Errorf("%d grow calls, want 1; ready is %t", len(calls), w.Ready())
	}
}

func TestAClusterCarriesOnWithoutItsStreamLeader(t *testing.T) {
	t.Parallel()
	cluster, err := natscluster.Start(t.TempDir(), zerolog.Nop())
	must(t, err)
	t.Cleanup(cluster.Stop)
	r := rigOn(t, cluster.URL(), storetest.Connect(t, cluster.URL()))
	r.start(oneGroup)
	r.start(oneGroup)

	streams := []string{r.store.StateStream(), r.store.Namespace.RequestsStream(), r.store.Namespace.ResultsStream()}
	for i, stream := range streams {
		before, after := fmt.Sprint("before-", i), fmt.Sprint("after-", i)
		r.cloud.with(func() { r.cloud.booting = true })
		r.insist(add(before, 2))
		eventually(t, "the nodes to be made", func() bool { return r.cloud.size("g") == 5*i+2 })

		leader := cluster.Servers[r.leaderOf(stream)]
		leader.Stop()
		r.cloud.with(func() { r.cloud.booting = false })
		r.insist(add(before, 2))
		r.insist(add(after, 3))
		r.expect(before, "")
		r.expect(after, "")
		r.expectSize("g", 5*(i+1))
		r.expectResults(2 * (i + 1))
		must(t, leader.Restart())
		must(t, cluster.WaitReady())
	}
}

// insist sends a request for group g until it is acknowledged.
func (r *rig) insist(body string) {
	r.t.Helper()
	eventually(r.t, "the request to be stored", func() bool {
		_, err := jsapi.Publish(r.t.Context(), r.store.Conn, &nats.Msg{Subject: "scale.request.g", Data: []byte(body)})
		return err == nil
	})
}

// leaderOf returns the index of a stream's leader, once the stream has two followers that are up to date.
func (r *rig) leaderOf(stream string) (index int) {
	r.t.Helper()
	eventually(r.t, "three replicas of "+stream, func() bool {
		info, err := r.store.Info(r.t.Context(), stream)
		if err != nil || info.Cluster == nil {
			return false
		}
		_, err = fmt.Sscanf(info.Cluster.Leader, "n%d", &index)
		followers := info.Cluster.Replicas
		return err == nil && len(followers) == 2 && followers[0].Current && followers[1].Current
	})
	return index
}
