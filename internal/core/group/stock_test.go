package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func withFallbacks(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.AddFallbacks("b", "c", "d")
	w.Cloud.StockOf = map[string]int{"s": 2, "b": 0, "c": 0}
	w.begin(0)
	return w
}

func TestFallbacksAreTriedInOrderAndRemembered(t *testing.T) {
	w := withFallbacks(t)
	w.await(w.add(5), "")
	w.equal("of the spec", w.Cloud.LiveOf("s"), 2)
	w.Crash()
	w.Start()
	clear(w.Cloud.StockOf)
	w.await(w.add(1), "")
	w.equal("of the last fallback", w.Cloud.LiveOf("d"), 4)
	w.Run(w.Settings.SoldOutTime)
	w.await(w.add(1), "")
	w.equal("of the spec, later", w.Cloud.LiveOf("s"), 3)
	w.settleAt(7, 7)
}

func TestOnlyTheSpecOfTheSoldOutDudIsMarked(t *testing.T) {
	w := withFallbacks(t)
	w.Cloud.StockOf, w.Cloud.Duds = map[string]int{"s": 1}, 2
	w.Settings.SoldOutTime = time.Second
	add := w.add(2)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Machines) == 2 })
	ofSpec, ofFallback := w.Cloud.Machines[0], w.Cloud.Machines[1]
	ofFallback.Boots, ofFallback.Why = ofSpec.Boots, providers.Errorf(providers.OutOfStock, "sold out")
	w.RunUntil(time.Minute, func() bool { return w.Node(ofSpec.ID).Reason.Dud() })
	w.expect(w.Record().Steps.SoldOut["s"].Before(w.Now), "the spec to be in stock again")
	w.await(add, "")
}

func TestAtomicTriesEachSpecWhole(t *testing.T) {
	w := withFallbacks(t)
	w.await(w.Send(events.Request{Action: events.Add, Count: 3, Atomic: true}), "")
	w.expectLive("n3", "n4", "n5")
	w.equal("of the last fallback", w.Cloud.LiveOf("d"), 3)
	w.settleAt(3, 5)
}

func TestGrowthFailsWhenEverySpecIsSoldOut(t *testing.T) {
	w := withFallbacks(t)
	w.Cloud.StockOf["d"] = 1
	w.equal("added", w.await(w.add(5), events.OutOfStock).AddedCount, 3)
	w.settleAt(3, 3)
}

func TestAFailureIsToldOnlyOnceTheRestIsWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Counting)
	w.Cloud.Stock, w.Cloud.BootTime = 0, 0
	w.begin(0)
	w.Cloud.Fail(steps.Grow, 1, lostAnswer)
	w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Quota})
	w.await(w.add(5), events.Quota)
	w.equal("the cloud's count", w.Cloud.Desired, 0)
	w.settleAt(0, 0)
}

func TestARequestOverTheAccountsLimitGetsWhatFits(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Template.GPU, w.Settings.Limits, w.Others.GPU = 2, settings.Resources{Nodes: 10, GPU: 16}, 9
		w.begin(1)
		w.await(w.Send(events.Request{Action: events.Add, Count: 3, Atomic: true}), events.Limit)
		w.equal("added", w.await(w.add(3), events.Limit).AddedCount, 2)
		w.await(w.remove(1), "")
		w.settleAt(2, 3)
		w.equal("GPUs in the ledger", int(w.Booked.GPU), 4)
	})
}

func TestALimitOnCPUNeedsTheSizeOfANode(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Limits.MilliCPU = 8000
		w.begin(0)
		w.await(w.add(1), events.Limit)
		w.settleAt(0, 0)
	})
}

func TestNodesMadeAfterABackupServeTheRequestThatItHolds(t *testing.T) {
	t.Parallel()
	for _, since := range []time.Duration{time.Second, time.Minute} {
		w := newWorld(t, simulation.Naming)
		w.begin(3)
		backup := w.Stored()
		add := w.add(2)
		w.Run(since)
		w.Crash()
		w.Restore(backup)
		w.Start()
		w.await(add, "")
		w.settleAt(5, 5)
	}
}

func TestNodesGivenUpBeforeAnyListDoNotCostSettleTime(t *testing.T) {
	w := withFallbacks(t)
	w.Cloud.BootTime, w.Cloud.DeleteTime = 0, 0
	began := w.Now
	w.await(w.Send(events.Request{Action: events.Add, Count: 3, Atomic: true}), "")
	if took := w.Now.Sub(began); took >= w.Settings.SettleTime {
		w.Fatalf("the request took %s", took)
	}
}

func TestAFailedNodeThatTheCloudsMinimumKeepsIsReplacedFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Token)
	w.Cloud.Bounds, w.Cloud.Duds = &providers.Bounds{Min: 1, Max: 5}, 1
	w.begin(0)
	w.await(w.add(1), "")
	w.settleAt(1, 2)
}

func TestAnAtomicRequestThatTheCloudsMinimumLeavesNoRoomFailsAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Token)
	w.Settings.Min, w.Cloud.Bounds = 1, &providers.Bounds{Min: 1, Max: 3}
	w.begin(1)
	w.await(w.Send(events.Request{Action: events.Pause}), "")
	w.removeNodes("n1")
	set := w.Send(events.Request{Action: events.Set, Size: 3, Atomic: true})
	w.Send(events.Request{Action: events.Resume})
	w.await(set, events.OutOfBounds)
}

func TestALostNodeIsNotMadeGoodOverTheAccountsLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Settings.Heal, w.Settings.Limits.Nodes = true, 2
	w.begin(3)
	w.Cloud.DeleteOutside(w.Cloud.Machine("n3"))
	w.Run(2 * w.Settings.ResyncInterval)
	w.equal("machines ever made", len(w.Cloud.Machines), 3)
}

func TestTwoAtomicRequestsDoNotWaitForEachOtherAtTheCloudsMinimum(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Token)
	w.Cloud.Bounds = &providers.Bounds{Min: 3, Max: 4}
	w.begin(3)
	w.await(w.Send(events.Request{Action: events.Pause}), "")
	w.removeNodes("n1", "n2", "n3")
	first := w.Send(events.Request{Action: events.Add, Count: 2, Atomic: true})
	w.Send(events.Request{Action: events.Add, Count: 2, Atomic: true})
	w.Send(events.Request{Action: events.Resume})
	w.await(first, events.OutOfBounds)
}

func TestRoomThatAClampedClaimGetsMeanwhileIsFilledFromItsOneSpec(t *testing.T) {
	w := withFallbacks(t)
	w.SetMax(3)
	w.await(w.claim("web", "other", 1), "")
	claim := w.Send(events.Request{Action: events.Claim, Name: "z", Count: 3, Atomic: true, Clamp: true})
	w.Run(time.Second)
	w.release("web", "other")
	w.await(claim, "")
	w.Run(10 * time.Minute)
	w.equal("of the last fallback", w.Cloud.LiveOf("d"), 3)
	w.Settle()
}

func TestARefusedBookingKeepsWhatTheCloudOwes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Counting)
	w.Settings.Limits.Nodes, w.Cloud.Stock = 2, 0
	w.begin(0)
	w.Cloud.Fail(steps.Withdraw, 3, simulation.Fault{Kind: providers.Transient})
	w.Send(events.Request{Action: events.Add, Count: 2, Timeout: 2 * time.Second})
	w.Run(time.Second)
	w.Send(events.Request{Action: events.Add, Count: 3, Atomic: true, Timeout: time.Minute})
	w.Run(time.Second / 2)
	w.Send(events.Request{Action: events.Add, Count: 3, Atomic: true})
	w.RunUntil(time.Minute, func() bool { return int(w.Booked.Nodes) < w.Cloud.Desired })
	w.expect(int(w.Booked.Nodes) >= w.Cloud.Desired, "the ledger to cover the cloud's count")
}
