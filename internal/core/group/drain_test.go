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

func TestANodeGoesOnlyOnceDrainedAndDelaysNoGrowth(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.begin(2)
		w.Cloud.Machine("n2").Says = events.Draining
		remove := w.remove(1)
		w.Run(5 * time.Second)
		w.await(w.add(2), "")
		w.Crash()
		w.Start()
		w.expectLive("n1", "n2", "n3", "n4")
		w.Cloud.Machine("n2").Says = events.Drained
		w.await(remove, "")
		w.expectLive("n1", "n3", "n4")
		w.equal("asks about n1", w.Cloud.Machine("n1").Asks, 0)
		w.settleAt(3, 4)
	})
}

func TestAnotherNodeGoesForOneThatRefuses(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.begin(3)
		w.Cloud.Machine("n3").Says, w.Cloud.Machine("n1").Says = events.Refused, events.Refused
		w.await(w.remove(1), "")
		w.expectLive("n1", "n3")
		w.await(w.remove(1), events.Blocked)
		w.await(w.removeNodes("n1"), events.Blocked)
		w.settleAt(2, 3)
	})
}

func TestARefusalCountsForNothingOnceTheCloudIsTakingTheNode(t *testing.T) {
	for name, deleteTime := range map[string]time.Duration{"shown as removing": time.Minute, "no longer shown": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			onBothClouds(t, func(w *world) {
				w.DrainOverNATS()
				w.Settings.ResyncInterval, w.Cloud.DeleteTime = time.Second, deleteTime
				w.begin(3)
				m := w.Cloud.Machine("n3")
				m.Says, m.Slow = events.Refused, 4*time.Second
				remove := w.remove(1)
				w.Run(time.Second)
				w.Cloud.DeleteOutside(m)
				w.await(remove, "")
				w.Run(2 * time.Minute)
				w.settleAt(2, 3)
			})
		})
	}
}

func TestSilenceIsNotConsent(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.begin(1)
		w.Cloud.Machine("n1").Says = simulation.Silence
		w.await(w.set(0), events.Blocked)
		w.equal("asks, one each pollInterval", w.Cloud.Machine("n1").Asks, 30)
		w.settleAt(1, 1)
	})
}

func TestAFreedNodeThatRefusesIsAskedAgainLater(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.begin(0)
		w.await(w.claim("ci", "a", 1), "")
		w.Cloud.Machine("n1").Says = events.Refused
		w.release("ci", "a")
		w.Run(150 * time.Second)
		w.equal("asks", w.Cloud.Machine("n1").Asks, 3)
		w.equal("base", w.Record().Demand.Base, 0)
		w.Cloud.Machine("n1").Says = events.Drained
		w.settleAt(0, 1)
	})
}

func TestADrainingNodeIsTakenBackAtMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.DrainOverNATS()
		w.Settings.Max = 1
		w.begin(1)
		w.Cloud.Machine("n1").Says = events.Draining
		remove := w.remove(1)
		w.Run(5 * time.Second)
		w.await(w.add(1), "")
		w.await(remove, events.Superseded)
		w.settleAt(1, 1)
	})
}

func TestANodeThatBootsBetweenTwoTriesToRemoveItIsDrained(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.DrainOverNATS()
	w.begin(0)
	w.Cloud.Fail(steps.Remove, 5, simulation.Fault{Kind: providers.Throttled})
	w.await(w.Send(events.Request{Action: events.Add, Count: 1, Timeout: 8 * time.Second}), events.Timeout)
	w.settleAt(0, 1)
	w.equal("asks", w.Cloud.Machine("n1").Asks, 1)
}

func TestEveryNodeOfALargeRemovalIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.DrainOverNATS()
	w.Settings.Max, w.Settings.PollInterval = 300, simulation.Latency
	w.begin(300)
	for _, m := range w.Cloud.Machines {
		m.Says = events.Draining
	}
	w.set(0)
	w.RunUntil(time.Minute, func() bool { return w.Cloud.Machines[0].Asks+w.Cloud.Machines[299].Asks > 2 })
	w.equal("nodes never asked", len(w.Cloud.Where(func(m *simulation.Machine) bool { return m.Asks == 0 })), 0)
}

func TestACordonIsLiftedHoweverLongTheClusterIsAway(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Drain = settings.Drain{Via: settings.Kubernetes, Timeout: time.Minute}
	w.begin(1)
	m := w.Cloud.Machine("n1")
	m.Says = events.Draining
	id := w.remove(1)
	w.Run(time.Second)
	m.Unreachable = true
	w.await(id, events.Blocked)
	w.Run(10 * time.Minute)
	m.Unreachable = false
	w.settleAt(1, 1)
}

func TestASetDoesNotWaitForEverForANodeThatItsClusterHasLost(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Readiness = settings.Kubernetes
	w.begin(2)
	w.Cloud.Machine("n1").Boots = w.Now.Add(24 * time.Hour)
	w.await(w.set(2), "")
	w.equal("ready", w.Record().Fleet.Serving(), 1)
	w.settleAt(2, 2)
}

func TestAnUndrainIsGivenUpOnlyAfterATryThatIsLate(t *testing.T) {
	for _, heard := range []bool{true, false} {
		w := newWorld(t, simulation.Naming)
		w.DrainOverNATS()
		w.begin(1)
		m := w.Cloud.Machine("n1")
		m.Says = events.Draining
		id := w.remove(1)
		w.Run(time.Second)
		m.Unreachable = true
		w.await(id, events.Blocked)
		w.Serve(false)
		w.Run(10 * time.Minute)
		m.Unreachable = !heard
		w.Serve(true)
		w.Run(time.Minute + 2*w.Settings.PollInterval)
		w.expect(!w.Record().Engaged(), "the undrain to be over")
		if heard {
			w.settleAt(1, 1)
		}
	}
}
