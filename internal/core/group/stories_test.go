package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func TestSetAddAndRemoveMoveTheBase(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.equal("added by set", w.await(w.set(3), "").AddedCount, 2)
		w.equal("target after add", w.await(w.add(1), "").TargetAfter, 4)
		w.expect(w.await(w.remove(1), "").Removed[0].ID == "n4", "the newest node to go")
		w.expect(!w.await(w.set(3), "").Changed, "no change")
		w.settleAt(3, 4)
	})
}

func TestBoundsRefuseOrClamp(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Min, w.Settings.Max = 1, 3
		w.begin(2)
		w.await(w.set(4), events.OutOfBounds)
		w.await(w.add(2), events.OutOfBounds)
		w.await(w.remove(2), events.OutOfBounds)
		w.await(w.Send(events.Request{Action: events.Add, Count: 9, Clamp: true}), "")
		w.settleAt(3, 3)
	})
}

func TestFirstSightRemovesNothingAboveMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 1
		for range 3 {
			w.Cloud.AddOutside()
		}
		w.begin(0)
		w.settleAt(3, 3)
	})
}

func TestARepeatTakesEffectOnce(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		request := events.Request{ID: "job", Action: events.Add, Count: 2}
		w.Send(request)
		w.await(w.Send(request), "")
		w.Run(time.Second)
		w.Send(request)
		request.Count = 5
		w.Send(request)
		w.settleAt(2, 2)
		w.equal("conflicts", w.EventsOf(events.Conflict), 1)
	})
}

func TestADryRunCallsNobody(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.equal("would add", w.await(w.Send(events.Request{Action: events.Set, Size: 5, DryRun: true}), "").AddedCount, 3)
		w.equal("would remove", w.await(w.Send(events.Request{Action: events.Set, DryRun: true}), "").RemovedCount, 2)
		w.settleAt(2, 2)
	})
}

func TestNamedNodesGoAtOnceAndLowerTheBaseOnce(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = time.Hour
		w.begin(3)
		first, second := w.removeNodes("n1"), w.removeNodes("host-n1")
		w.expect(w.await(first, "").Changed, "the first to change the group")
		w.expect(!w.await(second, "").Changed, "the second to change nothing")
		w.expect(!w.await(w.removeNodes("n1"), "").Changed, "a late one to change nothing")
		w.await(w.removeNodes("n2", "nobody"), events.UnknownNode)
		w.settleAt(2, 3)
	})
}

func TestANamedNodeThatMinNeedsIsReplaced(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Min, w.Settings.Max = 2, 2
		w.begin(2)
		w.await(w.removeNodes("n1"), "")
		w.settleAt(2, 3)
	})
}

func TestUnreadyNodesGoFirstAndGuardedOnesNever(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		w.Cloud.Machine("n1").Stopped, w.Cloud.Machine("n3").Guarded = true, true
		w.expect(w.await(w.remove(1), "").Removed[0].ID == "n1", "the stopped node to go")
		w.equal("removed", w.await(w.set(0), events.Blocked).RemovedCount, 1)
		w.settleAt(1, 3)
	})
}

func TestSpareNodesServeTheNextRequest(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = 10 * time.Minute
		w.begin(2)
		removal := w.remove(2)
		w.Run(time.Minute)
		w.await(w.add(1), "")
		w.await(removal, events.Superseded)
		w.equal("machines during the delay", len(w.Cloud.Live()), 2)
		w.settleAt(1, 2)
	})
}

func TestFailedGrowthLeavesTheTarget(t *testing.T) {
	t.Parallel()
	for atomic, kept := range map[bool]int{false: 2, true: 0} {
		w := newWorld(t, simulation.Naming)
		w.Cloud.Stock = 2
		w.begin(0)
		result := w.await(w.Send(events.Request{Action: events.Add, Count: 3, Atomic: atomic}), events.OutOfStock)
		w.equal("added", result.AddedCount, kept)
		w.equal("tries", w.Cloud.Calls[steps.Grow], w.Settings.Retry.Attempts)
		w.equal("machines at the result", len(w.Cloud.Live()), kept)
		w.Cloud.Stock = 10
		w.settleAt(kept, 2)
	}
}

func TestUndeliveredCapacityIsWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Counting)
	w.Cloud.Stock = 2
	w.begin(0)
	w.equal("added", w.await(w.Send(events.Request{Action: events.Add, Count: 3, Timeout: time.Minute}), events.Timeout).AddedCount, 2)
	w.Run(5 * time.Second)
	w.Cloud.Stock = 10
	w.Cloud.Fill()
	w.settleAt(2, 2)
}

func TestANodeThatFailsToBootIsReplaced(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Cloud.Duds = 1
		w.begin(0)
		w.await(w.add(2), "")
		w.settleAt(2, 3)
	})
}

func TestAFailedRemovalReturnsToTheBase(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: providers.Auth})
		w.equal("target", w.await(w.remove(1), events.Auth).TargetAfter, 2)
		w.settleAt(2, 2)
	})
}

func TestALaterRequestSupersedesAndCancelWithdraws(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		first := w.add(3)
		w.Run(5 * time.Second)
		w.await(w.set(1), "")
		w.await(first, events.Superseded)
		second := w.add(2)
		w.Run(5 * time.Second)
		w.await(w.cancel(second), "")
		w.await(second, events.Cancelled)
		w.settleAt(1, 5)
	})
}

func TestTimeoutStandsStillWhilePaused(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.Send(events.Request{Action: events.Pause, TTL: 10 * time.Minute})
		patient := w.Send(events.Request{Action: events.Add, Count: 1, Timeout: time.Minute})
		w.await(w.Send(events.Request{Action: events.Add, Count: 1, Deadline: w.Now.Add(time.Minute)}), events.Timeout)
		w.await(patient, "")
		w.settleAt(1, 1)
	})
}

func TestARequestNotBegunInTimeExpires(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.Crash()
		id := w.add(1)
		w.Run(time.Hour)
		w.Start()
		w.await(id, events.Expired)
		w.settleAt(0, 0)
	})
}

func TestAUndecidedRequestSurvivesACrash(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Cloud.Fail(simulation.ListCall, 10, simulation.Fault{Kind: providers.Throttled})
		w.begin(0)
		id := w.Send(events.Request{Action: events.Add, Count: 2, Atomic: true, Reason: "für \"x\"", Timeout: 90500 * time.Millisecond})
		w.Run(3 * time.Second)
		w.equal("undecided", len(w.Record().Answers.Undecided), 1)
		w.Crash()
		w.Start()
		w.await(id, "")
		w.settleAt(2, 2)
	})
}

func TestOutsideChangesMoveTheBaseOnceSettled(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Min, w.Settings.ResyncInterval = 2, 5*time.Minute
		w.begin(2)
		w.Cloud.AddOutside()
		w.RunUntil(time.Hour, func() bool { return w.Node("n3") != nil })
		w.Run(w.Settings.SettleTime - time.Second)
		w.equal("base before settleTime", w.Record().Demand.Base, 2)
		w.settleAt(3, 3)
		w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
		w.Cloud.DeleteOutside(w.Cloud.Machine("n2"))
		w.settleAt(2, 4)
		w.equal("drift events", w.EventsOf(events.Drift), 2)
	})
}

func TestASetThatOnlyUndoesAnAdoptionWaitsForTheNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.begin(1)
	w.await(w.protect("", "n1"), "")
	w.Cloud.AddOutside()
	w.equal("removed", w.await(w.set(0), events.Blocked).RemovedCount, 1)
	w.expectLive("n1")
}
