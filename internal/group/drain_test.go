package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func TestANodeGoesOnlyOnceDrainedAndDelaysNoGrowth(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.begin(2)
		w.cloud.machine("n2").says = events.Draining
		remove := w.remove(1)
		w.run(5 * time.Second)
		w.await(w.add(2), "")
		w.crash()
		w.restart()
		w.expectLive("n1", "n2", "n3", "n4")
		w.cloud.machine("n2").says = events.Drained
		w.await(remove, "")
		w.expectLive("n1", "n3", "n4")
		w.equal("asks about n1", w.cloud.machine("n1").asks, 0)
		w.settleAt(3, 4)
	})
}

func TestAnotherNodeGoesForOneThatRefuses(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.begin(3)
		w.cloud.machine("n3").says, w.cloud.machine("n1").says = events.Refused, events.Refused
		w.await(w.remove(1), "")
		w.expectLive("n1", "n3")
		w.await(w.remove(1), events.Blocked)
		w.await(w.removeNodes("n1"), events.Blocked)
		w.settleAt(2, 3)
	})
}

func TestSilenceIsNotConsent(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.begin(1)
		w.cloud.machine("n1").says = silence
		w.await(w.set(0), events.Blocked)
		w.equal("asks, one each pollInterval", w.cloud.machine("n1").asks, 30)
		w.settleAt(1, 1)
	})
}

func TestAFreedNodeThatRefusesIsAskedAgainLater(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.begin(0)
		w.await(w.claim("ci", "a", 1), "")
		w.cloud.machine("n1").says = events.Refused
		w.release("ci", "a")
		w.run(150 * time.Second)
		w.equal("asks", w.cloud.machine("n1").asks, 3)
		w.equal("base", w.record.Base, 0)
		w.cloud.machine("n1").says = events.Drained
		w.settleAt(0, 1)
	})
}

func TestADrainingNodeIsTakenBackAtMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.drainOverNATS()
		w.settings.Max = 1
		w.begin(1)
		w.cloud.machine("n1").says = events.Draining
		remove := w.remove(1)
		w.run(5 * time.Second)
		w.await(w.add(1), "")
		w.await(remove, events.Superseded)
		w.settleAt(1, 1)
	})
}

func TestANodeThatBootsBetweenTwoTriesToRemoveItIsDrained(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.drainOverNATS()
	w.begin(0)
	w.cloud.fail(group.RemoveStep, 5, fault{kind: providers.Throttled})
	w.await(w.send(events.Request{Action: events.Add, Count: 1, Timeout: 8 * time.Second}), events.Timeout)
	w.settleAt(0, 1)
	w.equal("asks", w.cloud.machine("n1").asks, 1)
}

func TestEveryNodeOfALargeRemovalIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.drainOverNATS()
	w.settings.Max, w.settings.PollInterval = 300, latency
	w.begin(300)
	for _, m := range w.cloud.machines {
		m.says = events.Draining
	}
	w.set(0)
	w.runUntil(time.Minute, func() bool { return w.cloud.machines[0].asks+w.cloud.machines[299].asks > 2 })
	w.equal("nodes never asked", len(w.cloud.where(func(m *machine) bool { return m.asks == 0 })), 0)
}
