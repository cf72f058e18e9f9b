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

func TestNodesThatStayNeverLiftTheTargetOverMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 3
		w.begin(3)
		w.Cloud.Fail(steps.Remove, 3, simulation.Fault{Kind: providers.Transient})
		removal := w.remove(1)
		w.Run(time.Second)
		addition := w.add(1)
		w.await(removal, events.ProviderError)
		w.await(addition, "")
		w.settleAt(3, 3)
	})
}

func TestARemovalInDoubtIsNotCalledOff(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Heal, w.Cloud.Lag = true, 10*time.Second
		w.begin(2)
		w.Cloud.Fail(steps.Remove, 1, lostAnswer)
		removal := w.remove(1)
		w.Run(500 * time.Millisecond)
		w.await(w.cancel(removal), "")
		w.equal("target", w.await(removal, events.Cancelled).TargetAfter, 1)
		w.settleAt(1, 2)
	})
}

func TestAnOpenSetKeepsItsSizeWhenAnEarlierRemovalFails(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		w.Cloud.Fail(steps.Remove, 3, simulation.Fault{Kind: providers.Transient})
		w.remove(1)
		w.Run(time.Second)
		w.await(w.set(4), "")
		w.Settle()
		w.equal("machines", len(w.Cloud.Live()), 4)
	})
}

func TestAnOpenSetKeepsItsSizeWhenAForeignNodeJoins(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.Send(events.Request{Action: events.Pause, TTL: 3 * time.Hour})
		id := w.set(3)
		w.Run(time.Second)
		w.Cloud.AddOutside()
		w.Run(3 * time.Hour)
		w.await(id, "")
		w.settleAt(3, 3)
	})
}

func TestAnAddThatForeignNodesCrowdOutEndsPromptly(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 2
		w.begin(1)
		w.Cloud.AddOutside()
		id := w.add(1)
		w.Run(5 * time.Minute)
		w.expect(w.Results[id].ID != "", "a result")
		w.settleAt(2, 2)
	})
}

func TestARefusedCallIsNoReasonToDeleteAForeignNode(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Auth})
		w.Cloud.Fail(steps.Withdraw, 100, simulation.Fault{Kind: providers.Auth})
		w.await(w.add(1), events.Auth)
		w.Run(10 * time.Minute)
		w.Cloud.AddOutside()
		w.Run(10 * time.Minute)
		clear(w.Cloud.Faults)
		w.settleAt(2, 2)
	})
}

func TestASetDoesNotCompleteOnANodeThatFailed(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		m := w.Cloud.AddOutside()
		m.Dud, m.Boots = true, w.Now.Add(20*time.Second)
		id := w.set(2)
		w.Run(time.Hour)
		ready := w.Cloud.Where(func(m *simulation.Machine) bool { return m.Shown(w.Now).State == providers.Ready })
		w.expect(w.Results[id].Outcome == events.Failed || len(ready) == 2, "a failure, or 2 ready nodes")
	})
}

func TestASpareNodeThatBecomesGuardedBlocksItsRemoval(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = time.Minute
		w.begin(1)
		id := w.remove(1)
		w.Run(time.Second)
		w.Cloud.Machine("n1").Guarded = true
		w.await(id, events.Blocked)
		w.settleAt(1, 1)
	})
}

func TestAPausedRequestSitsOutAnOutageOfLists(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ResyncInterval = 5 * time.Minute
		w.begin(0)
		w.Send(events.Request{Action: events.Pause, TTL: 15 * time.Minute})
		id := w.add(1)
		w.Run(time.Second)
		w.Cloud.Fail(simulation.ListCall, w.Settings.Retry.Attempts, simulation.Fault{Kind: providers.Transient})
		w.await(id, "")
		w.settleAt(1, 1)
	})
}

func TestABacklogLongerThanEveryLimitDrains(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Cloud.Fail(simulation.ListCall, 5, simulation.Fault{Kind: providers.Throttled})
	for range settings.MaxOpen + 100 {
		w.set(0)
	}
	last := w.set(1)
	w.begin(0)
	w.await(last, "")
	w.settleAt(1, 1)
	for id := range w.Results {
		w.await(id, "")
	}
}

func TestAnEarlierRemovalThatEndsLateDoesNotUndoASet(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = time.Minute
		w.begin(3)
		removal := w.remove(1)
		w.remove(2)
		w.Run(time.Second)
		w.await(w.set(2), "")
		w.await(w.cancel(removal), "")
		w.settleAt(2, 3)
	})
}

func TestGrowthDoesNotBringBackANodeDeletedOutside(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(2)
		w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
		w.Run(10 * time.Second)
		w.await(w.add(1), "")
		w.settleAt(2, 3)
	})
}

func TestHealKeepsNoBaseThatMaxForbids(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max, w.Settings.Heal = 2, true
		w.begin(2)
		w.Cloud.AddOutside()
		w.settleAt(3, 3)
		w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
		w.settleAt(2, 3)
	})
}

func TestAPauseDoesNotPassAResumeThatWaitedForSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Start()
	w.Serve(false)
	w.add(1)
	w.Send(events.Request{Action: events.Resume})
	w.Run(time.Second)
	w.Cloud.Fail(simulation.ListCall, 1, simulation.Fault{Delay: 5 * time.Second})
	w.Serve(true)
	w.await(w.Send(events.Request{Action: events.Pause}), "")
	w.Run(time.Minute)
	w.equal("pauses", len(w.Record().Demand.Pauses), 2)
}
