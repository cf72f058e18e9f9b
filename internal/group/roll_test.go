package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

func TestReplaceRollsEveryNodeIntoANewEpoch(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		replace := w.replace()
		w.run(5 * time.Second)
		w.expect(w.record.State() == events.StateUpdating, "the group to be updating")
		result := w.await(replace, "")
		w.equal("added", result.AddedCount, 3)
		w.equal("removed", result.RemovedCount, 3)
		w.expectLive("n4", "n5", "n6")
		w.expect(len(w.record.Epochs) == 1 && w.record.Epochs[0].Number == 2, "only epoch 2 to be left")
		w.settleAt(3, 6)
	})
}

func TestARollOntoABrokenImageKeepsTheOldNodes(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.cloud.bootTime = 24 * time.Hour
		w.await(w.replace(), events.Timeout)
		w.expectLive("n1", "n2")
		w.settleAt(2, 5)
	})
}

func TestARollAtMaxNeedsMaxUnavailable(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Max = 2
		w.begin(2)
		w.await(w.replace(), events.Blocked)
		w.settings.Rollout.MaxUnavailable = 1
		// The pause ends long after the last list.
		w.send(events.Request{Action: events.Pause, TTL: time.Minute})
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
		w.drainOverNATS()
		w.begin(1)
		w.cloud.machine("n1").says = events.Refused
		w.await(w.replace(), events.Blocked)
		w.settleAt(1, 2)
		w.expectLive("n1")
	})
}

func TestANamedReplaceWaitsForANodeThatIsFreedMeanwhile(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.ScaleDownDelay = 10 * time.Minute
		w.begin(2)
		replace := w.replace("n2")
		w.remove(1)
		w.await(replace, "")
		w.expectLive("n1")
	})
}

func TestAutoRollsOnlyWhatScalerMade(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Rollout.Auto = true
		w.begin(1)
		w.await(w.add(1), "")
		w.changeSpec()
		w.settleAt(2, 3)
		w.expectLive("n1", "n3")
	})
}

func TestAnAutoRollPassesANodeThatRefusesToGoFirst(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.settings.Rollout = group.Rollout{Auto: true, MaxUnavailable: 1, ReadyTimeout: time.Minute}
		w.begin(0)
		w.await(w.set(2), "")
		w.cloud.machine("n1").says = events.Refused
		w.changeSpec()
		w.run(5 * time.Minute)
		w.expectLive("n1", "n3")
		w.cloud.machine("n1").says = events.Drained
		w.settleAt(2, 4)
	})
}

func TestWithoutAutoOldEpochsOnlyGoFirst(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.await(w.add(1), "")
		w.changeSpec()
		w.await(w.add(1), "")
		w.settleAt(2, 2)
		w.await(w.remove(1), "")
		w.expectLive("n2")
	})
}
