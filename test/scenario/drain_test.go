package scenario

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

const drained = "web: {drain: {via: nats}}"

// responder answers drain requests, and remembers them.
type responder struct {
	mu      sync.Mutex
	usual   events.DrainStatus
	answers map[string]events.DrainStatus
	heard   map[events.DrainAction][]string
}

func (w *world) respond(usual events.DrainStatus) *responder {
	w.t.Helper()
	r := &responder{usual: usual, answers: map[string]events.DrainStatus{}, heard: map[events.DrainAction][]string{}}
	_, err := w.env.Conn.Subscribe(namespace.DrainSubject(w.group), func(message *nats.Msg) {
		var request events.DrainRequest
		if err := json.Unmarshal(message.Data, &request); err != nil {
			w.t.Errorf("a drain request does not parse: %v", err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if id := request.Node.ID; !slices.Contains(r.heard[request.Action], id) {
			r.heard[request.Action] = append(r.heard[request.Action], id)
		}
		status, special := r.answers[request.Node.ID]
		if !special {
			status = r.usual
		}
		_ = message.Respond(fmt.Appendf(nil, `{"status":%q}`, status))
	})
	w.must(err)
	w.must(w.env.Conn.Flush())
	return r
}

func (r *responder) answer(id string, status events.DrainStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[id] = status
}

func (r *responder) asked(action events.DrainAction) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.heard[action])
}

func (w *world) awaitAsked(r *responder, action events.DrainAction) string {
	w.t.Helper()
	w.until("a node to be asked to "+string(action), func() bool { return len(r.asked(action)) > 0 })
	return r.asked(action)[0]
}

func TestOnlyUnprotectedNodesGoAndByID(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		w.do("grow", `"action":"set","size":4`, completed)
		nodes := w.nodes()
		w.as("default", events.Request{Action: events.Protect, Nodes: []string{nodes[0], nodes[3]}}, completed)

		blocked := w.do("shrink", `"action":"set","size":0`, events.Blocked)
		w.expectIDs("removed", ids(blocked.Removed), nodes[1:3])
		w.expectIDs("deleted", w.cloud.History(w.group).Deleted, nodes[1:3])
		equal(w, "the target", blocked.TargetAfter, 2)
		w.as("other", events.Request{Action: events.Unprotect, Nodes: nodes[:1]}, events.Forbidden)

		w.as("default", events.Request{Action: events.Unprotect, Nodes: nodes[:1]}, completed)
		w.expectIDs("removed", ids(w.do("again", `"action":"remove","count":1`, completed).Removed), nodes[:1])
		w.expectSettled(1, 4)
	})
}

func TestANodeGoesOnlyAfterAPositiveAnswer(t *testing.T) {
	onEachCloud(t, func(w *world) {
		r := w.respond(events.Draining)
		w.start(drained)
		w.do("grow", `"action":"set","size":2`, completed)
		w.send("shrink", `"action":"remove","count":1`)
		busy := w.awaitAsked(r, events.Drain)
		w.expectSettled(2, 2)

		r.answer(busy, events.Refused)
		equal(w, "the node put back in service", w.awaitAsked(r, events.Undrain), busy)
		w.until("another to be asked", func() bool { return len(r.asked(events.Drain)) == 2 })
		w.expectSettled(2, 2)
		r.answer(r.asked(events.Drain)[1], events.Drained)
		w.await("shrink", completed)
		w.expectIDs("left", w.nodes(), []string{busy})
	})
}

func TestSilenceAndRefusalAreNoConsent(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {drain: {via: nats}}, silent: {drain: {via: nats, timeout: 200ms}}")
	r := w.respond(events.Refused)
	for _, w := range []*world{w, w.in("silent")} {
		w.do("grow", `"action":"set","size":2`, completed)
		equal(w, "the target", w.do("shrink", `"action":"remove","count":1`, events.Blocked).TargetAfter, 2)
		w.expectSettled(2, 2)
	}
	w.until("both nodes to be put back in service", func() bool { return len(r.asked(events.Undrain)) == 2 })
}

func TestASuccessorDeletesTheNodeThatWasDrained(t *testing.T) {
	onEachCloud(t, func(w *world) {
		r := w.respond(events.Drained)
		doomed := w.startMortal(drained)
		w.do("grow", `"action":"set","size":3`, completed)
		deletion := w.inject(fakecloud.Remove, fakecloud.Fault{Hold: true})
		w.send("shrink", `"action":"remove","count":1`)
		w.awaitHeld(deletion)
		doomed.kill()
		w.until("the call to end with its worker", func() bool { return deletion.Held() == 0 })
		deletion.Lift()

		w.start(drained)
		w.expectIDs("removed", ids(w.await("shrink", completed).Removed), r.asked(events.Drain))
		w.expectIDs("deleted", w.cloud.History(w.group).Deleted, r.asked(events.Drain))
		w.expectSettled(2, 3)
	})
}

func TestTheCloudsMinimumRefusesBeforeAnyDrain(t *testing.T) {
	w := newWorld(t, fakecloud.Counting)
	r := w.respond(events.Drained)
	w.start(drained)
	w.do("grow", `"action":"set","size":2`, completed)
	w.cloud.SetBounds(w.group, providers.Bounds{Min: 2, Max: 10})
	w.do("by-count", `"action":"remove","count":1`, events.OutOfBounds)
	w.do("by-name", removing(w.nodes()[0]), events.Blocked)
	w.expectSettled(2, 2)
	w.expectTarget(2)
	equal(w, "nodes asked to drain", len(r.asked(events.Drain)), 0)
}

func TestADrainedNodeThatTheCloudKeepsReturnsToService(t *testing.T) {
	onEachCloud(t, func(w *world) {
		r := w.respond(events.Drained)
		w.start(drained)
		w.do("grow", `"action":"set","size":1`, completed)
		w.cloud.RefuseDeletes(providers.Errorf(providers.Permanent, "not now"), w.nodes()...)
		equal(w, "the target", w.do("shrink", `"action":"set","size":0`, events.ProviderError).TargetAfter, 1)
		equal(w, "the node put back in service", w.awaitAsked(r, events.Undrain), w.nodes()[0])
		w.expectSettled(1, 1)
	})
}

func TestADrainNeverDelaysGrowth(t *testing.T) {
	onEachCloud(t, func(w *world) {
		r := w.respond(events.Draining)
		w.start(drained)
		w.do("grow", `"action":"set","size":1`, completed)
		w.send("shrink", `"action":"remove","count":1`)
		busy := w.awaitAsked(r, events.Drain)
		w.do("add", `"action":"add","count":5`, completed)
		w.expectOpen("shrink")

		// At max there is no room for a successor, so the node is taken back.
		w.do("fill", `"action":"add","count":5`, completed)
		w.await("shrink", events.Superseded)
		equal(w, "the node put back in service", w.awaitAsked(r, events.Undrain), busy)
		w.expectSettled(10, 10)
	})
}
