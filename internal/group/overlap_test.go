package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func TestNodesThatStayNeverLiftTheTargetOverMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Max = 3
		w.begin(3)
		w.cloud.fail(group.RemoveStep, 3, fault{kind: providers.Transient})
		removal := w.remove(1)
		w.run(time.Second)
		addition := w.add(1)
		w.await(removal, events.ProviderError)
		w.await(addition, "")
		w.settleAt(3, 3)
	})
}

func TestARemovalInDoubtIsNotCalledOff(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Heal, w.cloud.lag = true, 10*time.Second
		w.begin(2)
		w.cloud.fail(group.RemoveStep, 1, fault{providers.Unknown, true})
		removal := w.remove(1)
		w.run(500 * time.Millisecond)
		w.await(w.cancel(removal), "")
		w.equal("target", w.await(removal, events.Cancelled).TargetAfter, 1)
		w.settleAt(1, 2)
	})
}

func TestAnOpenSetKeepsItsSizeWhenAnEarlierRemovalFails(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		w.cloud.fail(group.RemoveStep, 3, fault{kind: providers.Transient})
		w.remove(1)
		w.run(time.Second)
		w.await(w.set(4), "")
		w.settle()
		w.equal("machines", len(w.cloud.live()), 4)
	})
}

func TestAnOpenSetKeepsItsSizeWhenAStrangerJoins(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.send(events.Request{Action: events.Pause, TTL: 3 * time.Hour})
		id := w.set(3)
		w.run(time.Second)
		w.cloud.addOutside()
		w.run(3 * time.Hour)
		w.await(id, "")
		w.settleAt(3, 3)
	})
}

func TestAnAddThatStrangersCrowdOutEndsPromptly(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Max = 2
		w.begin(1)
		w.cloud.addOutside()
		id := w.add(1)
		w.run(5 * time.Minute)
		w.expect(w.results[id].ID != "", "a result")
		w.settleAt(2, 2)
	})
}

func TestARefusedCallIsNoReasonToDeleteAStranger(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.cloud.fail(group.GrowStep, 1, fault{kind: providers.Auth})
		w.cloud.fail(group.WithdrawStep, 100, fault{kind: providers.Auth})
		w.await(w.add(1), events.Auth)
		w.run(10 * time.Minute)
		w.cloud.addOutside()
		w.run(10 * time.Minute)
		clear(w.cloud.faults)
		w.settleAt(2, 2)
	})
}

func TestASetDoesNotCompleteOnANodeThatFailed(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		m := w.cloud.addOutside()
		m.dud, m.boots = true, w.now.Add(20*time.Second)
		id := w.set(2)
		w.run(time.Hour)
		ready := w.cloud.where(func(m *machine) bool { return m.shown(w.now).State == providers.Ready })
		w.expect(w.results[id].Outcome == events.Failed || len(ready) == 2, "a failure, or 2 ready nodes")
	})
}

func TestAWarmNodeThatBecomesGuardedBlocksItsRemoval(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.ScaleDownDelay = time.Minute
		w.begin(1)
		id := w.remove(1)
		w.run(time.Second)
		w.cloud.machine("n1").guarded = true
		w.await(id, events.Blocked)
		w.settleAt(1, 1)
	})
}

func TestAPausedRequestSitsOutAnOutageOfLists(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.ResyncInterval = 5 * time.Minute
		w.begin(0)
		w.send(events.Request{Action: events.Pause, TTL: 15 * time.Minute})
		id := w.add(1)
		w.run(time.Second)
		w.cloud.fail(listCall, w.settings.Retry.Attempts, fault{kind: providers.Transient})
		w.await(id, "")
		w.settleAt(1, 1)
	})
}

func TestABacklogLongerThanEveryLimitDrains(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.cloud.fail(listCall, 5, fault{kind: providers.Throttled})
	for range group.MaxWaiting + 100 {
		w.set(0)
	}
	last := w.set(1)
	w.begin(0)
	w.await(last, "")
	w.settleAt(1, 1)
	for id := range w.results {
		w.await(id, "")
	}
}

func TestAnEarlierRemovalThatEndsLateDoesNotUndoASet(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.ScaleDownDelay = time.Minute
		w.begin(3)
		removal := w.remove(1)
		w.remove(2)
		w.run(time.Second)
		w.await(w.set(2), "")
		w.await(w.cancel(removal), "")
		w.settleAt(2, 3)
	})
}

func TestGrowthDoesNotBringBackANodeDeletedOutside(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.cloud.deleteOutside(w.cloud.machine("n1"))
		w.run(10 * time.Second)
		w.await(w.add(1), "")
		w.settleAt(2, 3)
	})
}

func TestHealKeepsNoBaseThatMaxForbids(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.settings.Max, w.settings.Heal = 2, true
		w.begin(2)
		w.cloud.addOutside()
		w.settleAt(3, 3)
		w.cloud.deleteOutside(w.cloud.machine("n1"))
		w.settleAt(2, 3)
	})
}
