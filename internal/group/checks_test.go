package group_test

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

func (w *world) node(id string) *group.Node {
	if i := slices.IndexFunc(w.record.Nodes, func(n *group.Node) bool { return n.ID == id }); i >= 0 {
		return w.record.Nodes[i]
	}
	return nil
}

// checkRecord holds what must be so after every decision.
func (w *world) checkRecord(effects group.Effects) {
	r := w.record
	held, wanted := 0, 0
	for _, node := range r.Nodes {
		if node.Use == group.Held {
			held++
		}
		if node.Use == group.Incoming && !w.cloud.counting && w.cloud.machine(node.ID).foreign {
			w.fatalf("node %s passes for scaler's own", node.ID)
		}
		if w.node(node.ID) != node {
			w.fatalf("node %s is in the record twice", node.ID)
		}
		for _, serial := range append([]uint64{node.For}, node.Watchers...) {
			if serial != 0 && !slices.ContainsFunc(r.Open, func(o *group.Open) bool { return o.Serial == serial }) {
				w.fatalf("node %s names a request that has ended", node.ID)
			}
		}
	}
	for _, open := range r.Open {
		if wanted += open.Want; open.Want < 0 || open.Shed < 0 {
			w.fatalf("request %s has a negative count", open.Key.ID)
		}
	}
	if r.Orphaned < 0 || held+wanted+r.Orphaned > r.Target() {
		w.fatalf("%d held, %d wanted and %d orphaned do not fit a target of %d", held, wanted, r.Orphaned, r.Target())
	}
	if r.Seen && r.Base < w.settings.Min {
		w.fatalf("the base is under min")
	}
	w.checkHolders()
	for _, step := range effects.Calls {
		w.checkCall(step)
	}
	if w.always != nil {
		w.always()
	}

	// Only changes from outside can take a group past max. A machine lost outside counts until lists agree on it.
	limit := w.settings.Max + len(w.cloud.where(func(m *machine) bool { return m.foreign }))
	if r.Target() > limit+len(w.cloud.where(func(m *machine) bool { return m.lostOutside })) {
		w.fatalf("the target is over max: %d", r.Target())
	}
	if n := len(w.cloud.where(func(m *machine) bool { return m.exists(w.now) && !m.lostOutside })); n > limit {
		w.fatalf("more machines than max: %d", n)
	}
}

// checkHolders checks the books of the base and of each claim.
func (w *world) checkHolders() {
	r := w.record
	spare := map[group.Holder]int{0: r.Base}
	for _, claim := range r.Claims {
		spare[group.Holder(claim.Serial)] = claim.Granted
		if claim.Granted > claim.Count || (claim.Granted < claim.Count) != (claim.Waiting != 0) {
			w.fatalf("claim %s has %d of %d granted, and place %d in the queue", claim.Name, claim.Granted, claim.Count, claim.Waiting)
		}
	}
	for _, node := range r.Nodes {
		if node.Use == group.Held {
			spare[node.Holder]--
		}
	}
	for _, open := range r.Open {
		spare[open.Holder] -= open.Want
	}
	for holder, n := range spare {
		if n < 0 {
			w.fatalf("holder %d holds and wants %d more than its size", holder, -n)
		}
	}
}

// checkRemoval checks that a node may be deleted.
func (w *world) checkRemoval(node *group.Node) {
	if node.Use != group.Leaving {
		w.fatalf("removing %s, which is %s", node.ID, node.Use)
	}
	if w.settings.Drain.Via != "" && !node.NeverReady && !w.cloud.machine(node.ID).drained {
		w.fatalf("removing %s, which is not drained", node.ID)
	}
	for _, protection := range node.Protections {
		if !node.Dud && !slices.ContainsFunc(w.stream, func(r group.Request) bool {
			return r.Request.Source == protection.Source && removes(r.Request) && slices.Contains(r.Request.Nodes, node.ID)
		}) {
			w.fatalf("removing %s, which %s protects", node.ID, protection.Source)
		}
	}
}

func removes(request events.Request) bool {
	return request.Action == events.Remove || request.Action == events.Release || request.Action == events.Replace
}

func (w *world) checkCall(step group.Step) {
	direction := events.Down
	if step.Kind == group.GrowStep {
		if direction = events.Up; step.Total > w.settings.Max {
			w.fatalf("asked for more than max: %d", step.Total)
		}
		if w.settings.Limits.Nodes != 0 && step.Tries.Failures == 0 && !step.Doubt && int64(step.Total) > w.account.entry.Nodes {
			w.fatalf("asked for %d nodes with %d in the ledger", step.Total, w.account.entry.Nodes)
		}
	}
	if slices.ContainsFunc(w.record.Pauses, func(p group.Pause) bool { return p.Direction == direction }) {
		w.fatalf("a %s call while paused", step.Kind)
	}
	for _, id := range step.IDs {
		if node := w.node(id); node != nil {
			w.checkRemoval(node)
		}
	}
}

// checkResult compares a new result with the cloud.
func (w *world) checkResult(result events.Result) {
	if result.DryRun {
		return
	}
	for _, node := range result.Removed {
		if w.cloud.machine(node.ID).exists(w.now) {
			w.fatalf("%s reports %s as removed, and it exists", result.ID, node.ID)
		}
	}
	if result.Outcome != events.Completed {
		return
	}
	for _, node := range result.Added {
		if m := w.cloud.machine(node.ID); m.dud || !past(m.boots, w.now) {
			w.fatalf("%s reports %s as ready, and it never was", result.ID, node.ID)
		}
	}
	request := w.stream[result.Sequence-1].Request
	if request.Action == events.Add && !request.Clamp && result.AddedCount != request.Count {
		w.fatalf("%s completed with %d of %d nodes", result.ID, result.AddedCount, request.Count)
	}
	if !removes(request) || (request.Action == events.Release && !result.Changed) {
		return
	}
	for _, id := range request.Nodes {
		if len(w.cloud.where(func(m *machine) bool { return m.id == id && m.exists(w.now) })) > 0 {
			w.fatalf("%s completed, and %s exists", result.ID, id)
		}
	}
}

// await waits for a request's result. A reason of "" means that it must complete.
func (w *world) await(id string, reason events.Reason) events.Result {
	w.t.Helper()
	if !w.runUntil(20*time.Minute, func() bool { return w.results[id].ID != "" }) {
		w.fatalf("request %s hangs", id)
	}
	result := w.results[id]
	if result.Reason != reason {
		w.fatalf("request %s ended with reason %q, want %q", id, result.Reason, reason)
	}
	return result
}

// settle lets the group come to rest, and checks that the record and the cloud then agree.
func (w *world) settle() {
	w.t.Helper()
	w.run(3 * time.Hour)
	for _, request := range w.stream {
		if w.results[request.Key.ID].ID == "" {
			w.fatalf("request %s never ended", request.Key.ID)
		}
	}
	r, live := w.record, w.cloud.live()
	if len(r.Open)+len(r.Parked)+len(r.Outbox)+len(r.Steps)+r.Owed.Count > 0 {
		w.fatalf("work is left in the record")
	}
	if len(live) != r.Target() || len(r.Nodes) != r.Target() || (w.cloud.counting && w.cloud.desired != r.Target()) {
		w.fatalf("at rest with a target of %d: %d machines, %d nodes, a count of %d", r.Target(), len(live), len(r.Nodes), w.cloud.desired)
	}
	for _, m := range live {
		if node := w.node(m.id); node == nil || node.Use != group.Held {
			w.fatalf("nobody holds %s", m.id)
		}
		if m.cordoned {
			w.fatalf("%s stays and was never told so", m.id)
		}
	}
	if w.settings.Limits.Nodes != 0 {
		w.equal("nodes in the ledger", int(w.account.entry.Nodes), len(live))
	}
	turns := w.turns
	if w.run(w.settings.ResyncInterval); w.turns-turns > 4 {
		w.fatalf("an idle group took %d turns for one list", w.turns-turns)
	}
}

// settleAt also checks how many machines there are, and how many there ever were.
func (w *world) settleAt(size, ever int) {
	w.t.Helper()
	w.settle()
	w.equal("machines", len(w.cloud.live()), size)
	w.equal("machines ever made", len(w.cloud.machines), ever)
}

func (w *world) equal(what string, got, want int) {
	w.t.Helper()
	if got != want {
		w.fatalf("%s: got %d, want %d", what, got, want)
	}
}

func (w *world) expect(so bool, what string) {
	w.t.Helper()
	if !so {
		w.fatalf("expected %s", what)
	}
}

func (w *world) eventsOf(kind events.Kind) int {
	return len(slices.DeleteFunc(slices.Clone(w.events), func(e events.Event) bool { return e.Kind != kind }))
}

func (w *world) set(size int) string { return w.send(events.Request{Action: events.Set, Size: size}) }
func (w *world) add(n int) string    { return w.send(events.Request{Action: events.Add, Count: n}) }
func (w *world) remove(n int) string { return w.send(events.Request{Action: events.Remove, Count: n}) }

func (w *world) removeNodes(names ...string) string {
	return w.send(events.Request{Action: events.Remove, Nodes: names})
}

func (w *world) cancel(id string) string {
	return w.send(events.Request{Action: events.Cancel, Request: id})
}
