package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func withFallbacks(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t, false)
	w.addFallbacks("b", "c", "d")
	w.cloud.stockOf = map[string]int{"s": 2, "b": 0, "c": 0}
	w.begin(0)
	return w
}

func TestFallbacksAreTriedInOrderAndRemembered(t *testing.T) {
	w := withFallbacks(t)
	w.await(w.add(5), "")
	w.equal("of the spec", w.cloud.liveOf("s"), 2)
	w.crash()
	w.restart()
	clear(w.cloud.stockOf)
	w.await(w.add(1), "")
	w.equal("of the last fallback", w.cloud.liveOf("d"), 4)
	w.run(w.settings.SoldOutTime)
	w.await(w.add(1), "")
	w.equal("of the spec, later", w.cloud.liveOf("s"), 3)
	w.settleAt(7, 7)
}

func TestAtomicTriesEachSpecWhole(t *testing.T) {
	w := withFallbacks(t)
	w.await(w.send(events.Request{Action: events.Add, Count: 3, Atomic: true}), "")
	w.expectLive("n3", "n4", "n5")
	w.equal("of the last fallback", w.cloud.liveOf("d"), 3)
	w.settleAt(3, 5)
}

func TestGrowthFailsWhenEverySpecIsSoldOut(t *testing.T) {
	w := withFallbacks(t)
	w.cloud.stockOf["d"] = 1
	w.equal("added", w.await(w.add(5), events.OutOfStock).AddedCount, 3)
	w.settleAt(3, 3)
}

func TestAFailureIsToldOnlyOnceTheRestIsWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.cloud.stock, w.cloud.bootTime = 0, 0
	w.begin(0)
	w.cloud.fail(group.GrowStep, 1, fault{providers.Unknown, true})
	w.cloud.fail(group.GrowStep, 1, fault{kind: providers.Quota})
	w.await(w.add(5), events.Quota)
	w.equal("the cloud's count", w.cloud.desired, 0)
	w.settleAt(0, 0)
}

func TestARequestOverTheAccountsLimitGetsWhatFits(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Template.GPU, w.settings.Limits, w.account.others.GPU = 2, group.Resources{Nodes: 10, GPU: 16}, 9
		w.begin(1)
		w.await(w.send(events.Request{Action: events.Add, Count: 3, Atomic: true}), events.Limit)
		w.equal("added", w.await(w.add(3), events.Limit).AddedCount, 2)
		w.await(w.remove(1), "")
		w.settleAt(2, 3)
		w.equal("GPUs in the ledger", int(w.account.entry.GPU), 4)
	})
}

func TestALimitOnCPUNeedsTheSizeOfANode(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Limits.MilliCPU = 8000
		w.begin(0)
		w.await(w.add(1), events.Limit)
		w.settleAt(0, 0)
	})
}

func TestNodesMadeAfterABackupServeTheRequestThatItHolds(t *testing.T) {
	t.Parallel()
	for _, since := range []time.Duration{time.Second, time.Minute} {
		w := newWorld(t, false)
		w.begin(3)
		backup := w.stored
		add := w.add(2)
		w.run(since)
		w.crash()
		w.stored = backup
		clear(w.results)
		w.restart()
		w.await(add, "")
		w.settleAt(5, 5)
	}
}

func TestNodesGivenUpBeforeAnyListDoNotCostSettleTime(t *testing.T) {
	w := withFallbacks(t)
	w.cloud.bootTime, w.cloud.deleteTime = 0, 0
	began := w.now
	w.await(w.send(events.Request{Action: events.Add, Count: 3, Atomic: true}), "")
	if took := w.now.Sub(began); took >= w.settings.SettleTime {
		w.fatalf("the request took %s", took)
	}
}
