package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// stalls are the states in which a request for two nodes can be held up.
var stalls = map[string]func(*world) (reached func() bool, lift func()){
	"the group cannot be listed": func(w *world) (func() bool, func()) { return holding(w, fakecloud.Observe, false) },
	"the call has not arrived":   func(w *world) (func() bool, func()) { return holding(w, fakecloud.Grow, false) },
	"the call is not answered": func(w *world) (func() bool, func()) {
		// Nodes that a list shows ready would complete the request, answered or not.
		w.cloud.SetBootTime(fakecloud.Manual)
		return holding(w, fakecloud.Grow, true)
	},
	"the call is throttled": func(w *world) (func() bool, func()) {
		script := w.inject(fakecloud.Grow, fakecloud.Fault{Err: providers.Errorf(providers.Throttled, "slow down")})
		return func() bool { return script.Returned() > 0 }, script.Lift
	},
	"the nodes are booting": func(w *world) (func() bool, func()) {
		w.cloud.SetBootTime(fakecloud.Manual)
		return func() bool { return len(w.nodes()) == 2 }, func() { w.cloud.SetBootTime(0) }
	},
}

func holding(w *world, op fakecloud.Op, after bool) (reached func() bool, lift func()) {
	script := w.inject(op, fakecloud.Fault{Hold: true, After: after})
	return func() bool { return script.Held() > 0 }, script.Lift
}

func TestCancelWorksInEveryState(t *testing.T) {
	t.Parallel()
	for name, stall := range stalls {
		t.Run(name, func(t *testing.T) {
			onEachCloud(t, func(w *world) {
				reached, lift := stall(w)
				w.start("web: {}")
				w.send("add", `"action":"add","count":2`)
				w.until("the request to be held up", reached)
				equal(w, "the cancel changed", w.do("cancel", `"action":"cancel","request":"add"`, completed).Changed, true)
				lift()
				result := w.await("add", events.Cancelled)
				w.settle()
				w.awaitNodes(result.AddedCount)
				w.expectTarget(result.AddedCount)
				w.expectIDs("left behind", w.nodes(), ids(result.Added))
			})
		})
	}
}

func TestADeadlineEndsARequestInEveryState(t *testing.T) {
	t.Parallel()
	for name, stall := range stalls {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			_, lift := stall(w)
			w.start("web: {}")
			w.send("add", `"action":"add","count":2,"timeout":"500ms"`)
			// It expires if it has not begun, as may happen in any state on a slow machine.
			if result := w.awaitResults(1)[0]; result.Reason != events.Expired {
				w.expectReason(result, events.Timeout)
			}
			lift()
			w.settle()
			w.awaitNodes(0)
			w.expectTarget(0)
		})
	}
}

func TestCancelKeepsWhatWasDelivered(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetBootTime(fakecloud.Manual)
		w.start("web: {}")
		w.send("add", `"action":"add","count":3`)
		ready := w.awaitNodes(3)[2:]
		w.cloud.Boot(ready...)
		w.awaitEvent(events.NodeReady)
		w.send("foreign", `"action":"cancel","request":"add","source":"other"`)
		w.expectOpen("add")

		w.do("cancel", `"action":"cancel","request":"add"`, completed)
		w.expectIDs("added", ids(w.await("add", events.Cancelled).Added), ready)
		w.expectIDs("nodes", w.awaitNodes(1), ready)
		equal(w, "a second cancel changed", w.do("again", `"action":"cancel","request":"add"`, completed).Changed, false)
		w.expectSettled(1, 3)
	})
}

func TestPauseHoldsChangesAndTimeoutsUntilResume(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	w.do("pause", `"action":"pause"`, completed)
	w.send("timeout", `"action":"add","count":2,"timeout":"2s"`)
	w.send("deadline", fmt.Sprintf(`"action":"add","count":1,"deadline":%q`, time.Now().Add(2500*time.Millisecond).Format(time.RFC3339Nano)))
	if result := w.awaitResults(2)[1]; result.ID != "deadline" || result.Reason != events.Timeout && result.Reason != events.Expired {
		t.Fatalf("under a pause only a deadline runs out, but got %+v", result)
	}
	w.expectNoWrites()
	w.do("resume", `"action":"resume"`, completed)
	w.await("timeout", completed)
	w.expectSettled(2, 2)
}

func TestAPauseHoldsOnlyItsDirection(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	nodes := w.cloud.Add("web", 2)
	w.start("web: {}")
	w.do("pause", `"action":"pause","direction":"down"`, completed)
	w.do("add", `"action":"add","count":1`, completed)
	w.send("remove", removing(nodes[0]))
	w.do("resume-up", `"action":"resume","direction":"up"`, completed)
	w.expectSettled(3, 3)
	w.do("resume-down", `"action":"resume","direction":"down"`, completed)
	w.await("remove", completed)
	w.expectSettled(2, 3)
}

func TestAPauseEndsAfterItsTTL(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	sent := time.Now()
	w.send("pause", `"action":"pause","ttl":"500ms"`)
	w.do("add", `"action":"add","count":1`, completed)
	if waited := w.cloud.Calls("web", fakecloud.Grow)[0].At.Sub(sent); waited < 450*time.Millisecond {
		t.Fatalf("the pause held for only %s", waited)
	}
}

func TestAPassedDeadlineMakesNoCall(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	const late = `,"deadline":"2001-01-01T00:00:00Z"`
	w.do("add", `"action":"add","count":1`+late, events.Expired)
	w.do("resume", `"action":"resume"`+late, completed)
	w.do("cancel", `"action":"cancel","request":"add"`+late, completed)
	w.settle()
	w.expectNoWrites()
}

func TestALaterRequestSupersedesGrowth(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetBootTime(fakecloud.Manual)
		w.start("web: {}")
		w.send("five", `"action":"set","size":5`)
		w.awaitNodes(5)
		w.send("two", `"action":"set","size":2`)
		w.await("five", events.Superseded)
		left := w.awaitNodes(2)
		w.expectOpen("two")
		w.cloud.Boot(left...)
		equal(w, "the target", w.await("two", completed).TargetAfter, 2)
		w.expectSettled(2, 5)
	})
}

func TestGrowthSupersedesARemovalThatWasNotSent(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.Add("web", 3)
	w.start("web: {}")
	w.do("pause", `"action":"pause"`, completed)
	w.send("down", `"action":"remove","count":2`)
	w.send("up", `"action":"add","count":2`)
	w.await("down", events.Superseded)
	w.do("resume", `"action":"resume"`, completed)
	w.await("up", completed)
	w.expectSettled(3, 3)
	w.expectNoWrites()
}

func TestWaitsOverlapAndTheOldestRequestIsServedFirst(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetBootTime(fakecloud.Manual)
		w.start("web: {}")
		w.send("older", `"action":"add","count":1`)
		w.awaitNodes(1)
		w.send("newer", `"action":"add","count":1`)
		nodes := w.awaitNodes(2)
		w.cloud.Boot(nodes[1])
		w.expectIDs("the older's", ids(w.await("older", completed).Added), nodes[1:])
		w.expectOpen("newer")
		w.cloud.Boot(nodes[0])
		w.expectIDs("the newer's", ids(w.await("newer", completed).Added), nodes[:1])
	})
}
