package scenario

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestAWorkerKilledAfterTheCloudAcceptsDoublesNothing(t *testing.T) {
	onEachCloud(t, func(w *world) {
		create := w.inject(fakecloud.Grow, fakecloud.Fault{Hold: true, After: true})
		doomed := w.startMortal("web: {}")
		w.send("add", `"action":"add","count":3`)
		w.awaitHeld(create)
		doomed.kill()
		create.Lift()

		w.start("web: {}")
		w.expectIDs("added", ids(w.await("add", completed).Added), w.nodes())
		w.expectSettled(3, 3)
		w.awaitResults(1)
	})
}

func TestNoCreateWithoutASavedStep(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	w.expectTarget(0)
	w.awaitResults(1)

	// The stream refuses a record with a step, and the worker's tries show in the traffic.
	makeRoom := storetest.FillState(t, store.New(jsapi.Conn{Conn: w.env.Conn}, events.DefaultNamespace), "web")
	writes := w.overhear("scale.state.group.web")
	w.send("add", `"action":"add","count":2`)
	w.until("several refused writes", func() bool { return len(writes()) >= 3 })
	w.expectNoWrites()

	makeRoom()
	w.await("add", completed)
	w.expectSettled(2, 2)
}

// crashWithAStepSaved stops the worker and the broker after an add's step is saved and before the cloud gets it.
// The cloud throttles creates until the script is lifted.
func crashWithAStepSaved(w *world, fields string) *fakecloud.Script {
	w.t.Helper()
	create := w.inject(fakecloud.Grow, fakecloud.Fault{Hold: true})
	throttle := w.inject(fakecloud.Grow, fakecloud.Fault{Err: providers.Errorf(providers.Throttled, "slow down")})
	doomed := w.startMortal("web: {}")
	w.send("add", `"action":"add","count":2`+fields)
	w.awaitHeld(create)
	doomed.kill()
	create.Lift()
	w.env.RestartServer()
	w.start("web: {}")
	return throttle
}

func TestASavedStepIsSentAfterEverythingRestarts(t *testing.T) {
	onEachCloud(t, func(w *world) {
		crashWithAStepSaved(w, "").Lift()
		w.await("add", completed)
		w.expectSettled(2, 2)
	})
}

func TestASavedStepEndsByItsDeadlineAfterEverythingRestarts(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	throttle := crashWithAStepSaved(w, `,"timeout":"4s"`)
	w.await("add", events.Timeout)
	throttle.Lift()
	w.settle()
	w.awaitNodes(0)
	w.expectTarget(0)
}

func TestASavedStepCanBeCancelledAfterEverythingRestarts(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	throttle := crashWithAStepSaved(w, "")
	w.do("cancel", `"action":"cancel","request":"add"`, completed)
	w.await("add", events.Cancelled)
	throttle.Lift()
	w.settle()
	w.awaitNodes(0)
	w.expectTarget(0)
}

func TestARequestThatLapsesWithNoWorkerExpires(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	first := w.start("web: {}")
	w.expectTarget(0)
	first.stop()
	const timeout = 300 * time.Millisecond
	w.send("brief", `"action":"add","count":2,"timeout":"`+timeout.String()+`"`)
	time.Sleep(timeout)

	w.start("web: {}")
	w.await("brief", events.Expired)
	w.settle()
	w.expectNoWrites()
}

// freezeMidCreate freezes a worker whose create is on its way, and has another one finish the request.
// wake lets the late call land and the worker carry on, and returns when it has rejoined.
func freezeMidCreate(w *world) (wake func()) {
	w.t.Helper()
	late := w.inject(fakecloud.Grow, fakecloud.Fault{Times: 1, Hold: true, IgnoreContext: true})
	sleeper := w.startMortal("web: {}")
	w.send("add", `"action":"add","count":3`)
	w.awaitHeld(late)
	thaw := w.freeze(sleeper)
	successor := w.start("web: {}")
	w.expectIDs("added", ids(w.await("add", completed).Added), w.nodes())
	return func() {
		w.t.Helper()
		late.Lift()
		thaw()
		w.until("the late call to land", func() bool { return late.Returned() == 1 })
		w.settle()
		successor.stop()
		w.barrier()
	}
}

func TestAWokenWorkerChangesNothing(t *testing.T) {
	onEachCloud(t, func(w *world) {
		wake := freezeMidCreate(w)
		w.do("more", `"action":"add","count":1`, completed)
		wake()
		w.expectSettled(4, 4)
		w.awaitResults(3)
		w.expectTarget(4)
	})
}

func TestALateCreateOfARemovedNodeIsSurplus(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	wake := freezeMidCreate(w)
	w.do("fewer", `"action":"remove","count":1`, completed)
	kept := w.nodes()
	wake()
	w.expectIDs("nodes", w.awaitNodes(2), kept)
	w.expectTarget(2)
	w.expectSettled(2, 4)
}
