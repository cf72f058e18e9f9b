package cloud

import (
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestStoppedInstancesOfARecyclingGroupAreNoNodes(t *testing.T) {
	onClouds(t, simulators("ess", "ess-desired"), settings{}, func(w *world) {
		w.open(web)
		w.cloud.AddOutside(web, 1)
		stopped := w.cloud.(*ess.Cloud).Recycle(web, 4)
		w.expectCheck(0, `web +main +1 node, 1 ready`, `web +main +warning: .*recycle`)

		w.env.StartWorker()
		w.expectIDs("added", ids(w.do(web, set, "three", 3, completed).Added), stopped[:2])
		w.expectSettled(3, 5)
		w.do(web, set, "one", 1, completed)
		w.do(web, add, "more", 3, completed)
		w.expectSettled(4, 6)
		w.expectTarget(4)
		w.expectNoDrift()
	})
}

func TestANodeThatWasStoppedServesAgainWhenESSStartsIt(t *testing.T) {
	onClouds(t, simulators("ess", "ess-desired"), settings{}, func(w *world) {
		w.open(web)
		cloud := w.cloud.(*ess.Cloud)
		cloud.Recycle(web, 0)
		w.env.StartWorker()
		stopped := w.do(web, set, "three", 3, completed).Added[0].ID
		// A loss during a call passes for one that the cloud will replace.
		w.until("the call's answer", func() bool { return w.status().State == events.StateStable })
		cloud.ScaleIn(web, stopped)
		w.until("the base to fall", func() bool { return w.status().Base == 2 })
		w.expectIDs("claimed", ids(w.do(web, claim, "claim", 1, completed).Nodes), []string{stopped})
		w.expectSettled(3, 3)
		w.do(web, release, "release", 0, completed)
		w.awaitSize(2)
		w.expectSettled(2, 3)
		w.expectTarget(2)
	})
}

func TestAStepBeyondTheLimitOfOneCallIsDelivered(t *testing.T) {
	onClouds(t, simulators("ess", "ess-desired"), settings{}, func(w *world) {
		w.open(web)
		w.env.StartWorker()
		equal(w, "added", w.do(web, add, "add", 510, completed).AddedCount, 510)
		equal(w, "machines ever made", len(w.cloud.History(web).Made), 510)
		equal(w, "the size that the group wants", w.cloud.(*ess.Cloud).Desired(web), 510)
	})
}

func TestAnEmptyRecommendationIsOutOfStock(t *testing.T) {
	start := func() (simkit.Cloud, error) {
		return ess.Start(ess.Options{SoldOutCode: "RecommendEmpty.InstanceTypeNoStock"})
	}
	onClouds(t, []sim.Simulator{{Name: "ess", Start: start}}, settings{attempts: 1}, func(w *world) {
		w.open(web)
		w.cloud.SetStock(web, 0)
		w.env.StartWorker()
		w.do(web, add, "add", 1, events.OutOfStock)
	})
}
