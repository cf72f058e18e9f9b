package scenario

import (
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestFirstSightRemovesNothingEvenAboveMax(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.Add("web", 5)
		w.start("web: {max: 3}")
		w.expectTarget(5)
		w.do("add", `"action":"add","count":1`, events.OutOfBounds)
		w.settle()
		w.expectNoWrites()
		w.do("remove", `"action":"remove","count":1`, completed)
		w.expectSettled(4, 5)
	})
}

func TestFirstSightMakesMinGood(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.Add("web", 1)
		w.start("web: {min: 3}")
		w.awaitNodes(3)
		w.expectSettled(3, 3)
	})
}

func TestOutsideChangesMoveTheBase(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		w.do("grow", `"action":"set","size":3`, completed)
		w.awaitStable()
		lost := w.nodes()[:1]
		w.cloud.Delete(lost...)
		w.expectIDs("reported lost", ids(w.awaitEvent(events.Drift).Nodes), lost)
		w.expectTarget(2)

		w.cloud.Add("web", 2)
		w.until("a second drift event", func() bool { return len(w.progress(events.Drift)) == 2 })
		w.expectTarget(4)
		w.expectSettled(4, 5)
	})
}

func TestALostNodeIsReplacedForHealOrMin(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"heal: true", "min: 3"} {
		t.Run(setting, func(t *testing.T) {
			onEachCloud(t, func(w *world) {
				w.start("web: {" + setting + "}")
				w.do("grow", `"action":"set","size":3`, completed)
				w.awaitStable()
				w.cloud.Delete(w.nodes()[0])
				w.awaitEvent(events.Drift)
				w.awaitNodes(3)
				w.expectTarget(3)
				w.expectSettled(3, 4)
			})
		})
	}
}

func TestALateAnswerDoesNotBringBackALostNode(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	answer := w.inject(fakecloud.Grow, fakecloud.Fault{After: true, Hold: true, Times: 1})
	w.start("web: {}")
	w.cloud.Delete(w.do("grow", `"action":"set","size":2`, completed).Added[0].ID)
	w.awaitEvent(events.Drift)

	answer.Lift()
	w.awaitStable()
	added := w.do("add", `"action":"add","count":1`, completed).Added
	w.expectSettled(2, 3)
	w.expectIDs("added", ids(added), w.nodes()[1:])
	equal(w, "removals", len(w.cloud.Calls("web", fakecloud.Remove)), 0)
}

func TestNoDriftIsAdoptedWhileAStepIsOpen(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	create := w.inject(fakecloud.Grow, fakecloud.Fault{Hold: true})
	w.start("web: {}")
	w.send("add", `"action":"add","count":1`)
	w.awaitHeld(create)
	w.cloud.Add("web", 1)
	w.settle()
	equal(w, "drift events", len(w.progress(events.Drift)), 0)
	create.Lift()
	w.await("add", completed)
	w.awaitEvent(events.Drift)
	w.expectTarget(2)
	w.expectSettled(2, 2)
}
