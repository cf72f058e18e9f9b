package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func TestReplaceRollsEveryNodeIntoANewEpoch(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		replace := w.replace()
		w.Run(5 * time.Second)
		w.expect(w.Record().State() == events.StateUpdating, "the group to be updating")
		result := w.await(replace, "")
		w.equal("added", result.AddedCount, 3)
		w.equal("removed", result.RemovedCount, 3)
		w.expectLive("n4", "n5", "n6")
		w.expect(len(w.Record().Fleet.Epochs) == 1 && w.Record().Fleet.Epochs[0].Number == 2, "only epoch 2 to be left")
		w.settleAt(3, 6)
	})
}

func TestARollOntoABrokenImageKeepsTheOldNodes(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.Cloud.BootTime = 24 * time.Hour
		w.await(w.replace(), events.Timeout)
		w.expectLive("n1", "n2")
		w.settleAt(2, 5)
	})
}

func TestARollAtMaxNeedsMaxUnavailable(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 2
		w.begin(2)
		w.await(w.replace(), events.Blocked)
		w.Settings.Rollout.MaxUnavailable = 1
		// The pause ends long after the last list.
		w.Send(events.Request{Action: events.Pause, TTL: time.Minute})
		w.await(w.replace(), "")
		w.settleAt(2, 4)
	})
}

func TestReplaceLeavesProtectedAndClaimedNodes(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.protect("web", "n1")
		w.await(w.claim("ci", "a", 1), "")
		w.equal("removed", w.await(w.replace(), events.Blocked).RemovedCount, 1)
		w.expectLive("n1", "n3", "n4")
		w.settleAt(2, 4)
	})
}

func TestAReplacedNodeThatRefusesTakesItsPlaceBack(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.begin(1)
		w.Cloud.Machine("n1").Says = events.Refused
		w.await(w.replace(), events.Blocked)
		w.settleAt(1, 2)
		w.expectLive("n1")
	})
}

func TestANamedReplaceWaitsForANodeThatIsFreedMeanwhile(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = 10 * time.Minute
		w.begin(2)
		replace := w.replace("n2")
		w.remove(1)
		w.await(replace, "")
		w.expectLive("n1")
	})
}

func TestAutoRollsOnlyWhatScalerMade(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Rollout.Auto = true
		w.begin(1)
		w.await(w.add(1), "")
		w.ChangeSpec()
		w.settleAt(2, 3)
		w.expectLive("n1", "n3")
	})
}

func TestAnAutoRollPassesANodeThatRefusesToGoFirst(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.Settings.Rollout = settings.Rollout{Auto: true, MaxUnavailable: 1, ReadyTimeout: time.Minute}
		w.begin(0)
		w.await(w.set(2), "")
		w.Cloud.Machine("n1").Says = events.Refused
		w.ChangeSpec()
		w.Run(5 * time.Minute)
		w.expectLive("n1", "n3")
		w.Cloud.Machine("n1").Says = events.Drained
		w.settleAt(2, 4)
	})
}

func TestWithoutAutoOldEpochsOnlyGoFirst(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.await(w.add(1), "")
		w.ChangeSpec()
		w.await(w.add(1), "")
		w.settleAt(2, 2)
		w.await(w.remove(1), "")
		w.expectLive("n2")
	})
}

func TestARollOverMaxSendsNoNodeAhead(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Rollout.MaxUnavailable = 1
		w.begin(0)
		w.await(w.set(3), "")
		w.SetMax(2)
		w.await(w.replace(), events.Blocked)
		w.settleAt(3, 3)
	})
}

func TestARollGivesUpASuccessorThatMaxNoLongerAllows(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Rollout.MaxSurge, w.Settings.Rollout.MaxUnavailable = 0, 1
		w.begin(0)
		w.await(w.set(3), "")
		id := w.replace()
		w.Run(time.Second)
		w.SetMax(2)
		w.await(id, "")
		w.settleAt(2, 5)
	})
}

func TestASuccessorThatIsFreedServesTheNextRoll(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.Settings.ScaleDownDelay = time.Minute
		w.begin(1)
		w.Cloud.Machine("n1").Says = events.Draining
		first := w.replace()
		w.Run(30 * time.Second)
		second := w.replace()
		w.await(first, events.Blocked)
		w.Cloud.Machine("n1").Says = events.Drained
		w.await(second, "")
		w.Settle()
	})
}

func TestARollWithNoSurgeStopsAtTheCloudsMinimum(t *testing.T) {
	w := newWorld(t, simulation.Token)
	w.Settings.Rollout.MaxSurge, w.Settings.Rollout.MaxUnavailable = 0, 1
	w.Cloud.Bounds = &providers.Bounds{Min: 1, Max: 5}
	w.begin(1)
	w.await(w.replace(), events.Blocked)
	w.settleAt(1, 1)
}

func TestASuccessorThatAClaimsResultListedStaysWhenTheOldNodeWillNotGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.DrainOverNATS()
	w.begin(0)
	w.await(w.claim("web", "x", 1), "")
	old := w.Cloud.Machine("n1")
	old.Says = events.Draining
	roll := w.Send(events.Request{Action: events.Replace, Source: "web", Nodes: []string{"n1"}})
	w.RunUntil(time.Minute, func() bool { return old.Asks > 0 })
	w.expect(w.await(w.claim("web", "x", 1), "").Nodes[0].ID == "n2", "the renewal to list the successor")
	old.Says = events.Refused
	w.await(roll, events.Blocked)
	old.Says = ""
	w.Run(5 * time.Minute)
	w.expectLive("n2")
}

func TestARollThatKeepsFailingShowsInTheHealth(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Settings.Rollout.Auto = true
	w.begin(0)
	w.await(w.set(2), "")
	w.Cloud.Duds = 1000
	w.ChangeSpec()
	w.expect(w.RunUntil(time.Hour, func() bool { return w.Record().Health().RollFailures > 0 }), "the roll to be failing")
	w.expect(w.RunUntil(time.Hour, func() bool { return w.Record().Health().RollHalted }), "the roll to halt")
	w.Cloud.Duds = 0
	w.await(w.replace(), "")
	w.Run(time.Minute)
	w.expect(w.Record().Health() == events.HealthStatus{}, "nothing to be wrong")
}
