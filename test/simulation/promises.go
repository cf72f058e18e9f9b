package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
)

// The checks in this file go by the requests, the results and the cloud. They do not trust the record.

// promises is what a group's users have been told, and what the checks need to remember.
type promises struct {
	holds []hold
	// sent and arrived number the calls: the last that was signed, and the newest that has reached the cloud.
	sent, arrived int
	hadLateCall   bool
	// oldMax is the highest max that the group had before its present one.
	oldMax int
	// unbooked is how many machines it had when it entered the ledger with no list to go by. They may come on top of
	// the account's limit.
	unbooked int
	// fresh counts the times that the group was moved or forgotten, and so took all that it found for its base.
	fresh int
	// strayed is set once the record has had another home than the first.
	strayed  bool
	unpinned bool
	// plotted is what the plot checks after every change to the cloud.
	plotted func()
}

// hold is a completed claim, protect or pause.
type hold struct {
	request *message
	nodes   []events.Node
	until   time.Time
	// home is where a claim's nodes are.
	home string
}

func (g *Group) publish(key events.Key, result events.Result) {
	g.w.checkDiscreet("a result", []byte(result.Message))
	if first, repeat := g.Results[result.ID]; repeat {
		if first.Sequence != result.Sequence || first.Message != result.Message {
			g.fatalf("Answered: two results for one request: %+v and %+v", first, result)
		}
		return
	}
	g.Results[result.ID] = result
	g.note("result %s: %s %s (%s), target %d to %d", result.ID, result.Outcome, result.Reason, result.Message, result.TargetBefore, result.TargetAfter)

	first := each.Find(g.stream, func(m *message) bool { return m.Key == key })
	if first.Sequence != result.Sequence || first.Fingerprint != result.Fingerprint {
		g.fatalf("Once: %s answers sequence %d, and its id came first at %d", result.ID, result.Sequence, first.Sequence)
	}
	if first.Err != nil && result.Reason != events.Invalid {
		g.fatalf("Answered: %s is malformed, and ends as %q", result.ID, result.Reason)
	}
	if g.Settings.Pool() && !result.DryRun {
		g.checkPooled(first.Request, result)
	} else if !result.DryRun {
		g.checkHonest(first.Request, result, result.Time)
		g.noteHold(first, result)
	}
}

// checkHonest compares a result with the cloud as it was when the result was decided.
func (g *Group) checkHonest(request events.Request, result events.Result, at time.Time) {
	for _, node := range result.Removed {
		if g.Cloud.Machine(node.ID).exists(at) {
			g.fatalf("Honest: %s reports %s as removed, and it exists", result.ID, node.ID)
		}
	}
	if result.Outcome != events.Completed || request.Action == events.Forget {
		return
	}
	for _, node := range slices.Concat(result.Added, result.Nodes) {
		m := g.Cloud.Machine(node.ID)
		if m.given = true; m.Dud || !past(m.Boots, at) {
			g.fatalf("Honest: %s reports %s as ready, and it never was", result.ID, node.ID)
		}
	}
	for _, node := range result.Nodes {
		g.serve(g.Cloud.Machine(node.ID), cmp.Or(request.Owner, request.Source), request.Name)
	}
	if request.Action == events.Claim && request.Name == atomicName {
		g.checkOneSpec(result)
	}
	if request.Action == events.Add && !request.Clamp && result.AddedCount != request.Count {
		g.fatalf("Honest: %s completed with %d of %d nodes", result.ID, result.AddedCount, request.Count)
	}
	if !removes(request) || (request.Action == events.Release && !result.Changed) {
		return
	}
	for _, id := range request.Nodes {
		if m := g.Cloud.Machine(id); m != nil && m.exists(at) {
			g.fatalf("Honest: %s completed, and %s exists", result.ID, id)
		}
	}
}

func removes(request events.Request) bool {
	return request.Action == events.Remove || request.Action == events.Release || request.Action == events.Replace
}

func (g *Group) noteHold(sent *message, result events.Result) {
	request := sent.Request
	switch {
	case result.Outcome != events.Completed:
	case request.Action == events.Claim:
		g.holds = append(g.holds, hold{sent, result.Nodes, result.ExpiresAt, g.Record().Settings.Home})
	case request.Action == events.Protect, request.Action == events.Pause:
		h := hold{request: sent, until: sent.Stored.Add(request.TTL)}
		for _, id := range request.Nodes {
			h.nodes = append(h.nodes, events.Node{ID: id})
		}
		g.holds = append(g.holds, h)
	}
}

// covers reports whether a hold is about a machine, or for nil about calls in a direction, and nothing that was
// sent can have ended it.
func (g *Group) covers(h hold, m *Machine, direction events.Direction) bool {
	held := h.request.Request
	held.Source = cmp.Or(held.Owner, held.Source)
	if past(h.until, g.w.Now) || (held.Action == events.Pause) != (m == nil) {
		return false
	}
	if held.Action == events.Protect && m.abandoned {
		return false
	}
	if m == nil && held.Direction != "" && held.Direction != direction {
		return false
	}
	if m != nil && !slices.ContainsFunc(h.nodes, func(n events.Node) bool { return n.ID == m.ID }) {
		return false
	}
	return !slices.ContainsFunc(g.stream, func(sent *message) bool {
		r, later := sent.Request, sent.Sequence > h.request.Sequence
		r.Source = cmp.Or(r.Owner, r.Source)
		switch {
		case r.DryRun || sent.Key == h.request.Key:
			return false
		case r.Action == events.Forget && m != nil:
			return later
		case m == nil:
			return later && (r.Action == events.Resume || (r.Action == events.Pause && r.Source == held.Source))
		case removes(r) && slices.Contains(r.Nodes, m.ID) && (r.Source == held.Source || !later):
			return true
		case !later || r.Source != held.Source:
			return false
		case held.Action == events.Claim:
			return r.Name == held.Name && (r.Action == events.Release || g.shrinks(sent) || sent.Stored.Add(r.TTL).Before(h.until))
		}
		return slices.Contains(r.Nodes, m.ID)
	})
}

// shrinks reports whether an earlier request gave a claim more nodes than this one does.
func (g *Group) shrinks(claim *message) bool {
	return slices.ContainsFunc(g.stream, func(r *message) bool {
		return r.Sequence <= claim.Sequence && r.Request.Source == claim.Request.Source && r.Request.Name == claim.Request.Name && r.Request.Count > claim.Request.Count
	})
}

// checkCalls checks the calls of a decision, before they are saved.
func (g *Group) checkCalls(informed bool, calls []plan.Call) {
	for _, step := range calls {
		if !informed {
			g.fatalf("Careful: a %s call with no good list", step.Kind)
		}
		direction := events.Down
		switch step.Kind {
		case steps.Grow:
			if direction = events.Up; step.Total > g.highestMax() {
				g.fatalf("Careful: asked for %d nodes, which is more than max", step.Total)
			}
		case steps.Withdraw:
			if working := each.Count(g.Cloud.Machines, func(m *Machine) bool { return m.given && m.Live() && !m.foreign }); step.Total < working {
				g.fatalf("Careful: lowering the count to %d with %d machines at work", step.Total, working)
			}
		case steps.Remove:
			for _, id := range step.IDs {
				g.checkRemoval(g.Cloud.Machine(id))
			}
		}
		for _, h := range g.holds {
			if g.covers(h, nil, direction) {
				g.fatalf("Careful: a %s call during the pause of %s", step.Kind, h.request.Key.ID)
			}
		}
	}
}

// checkHome fails if a worker turns to another place than the one where a live claim has its nodes.
func (g *Group) checkHome(home string) {
	for _, h := range g.holds {
		if h.home != "" && h.home != home && slices.ContainsFunc(g.Cloud.Machines, func(m *Machine) bool { return m.Live() && g.covers(h, m, "") }) {
			g.fatalf("Accounted: a call to %s, while the claim of %s has nodes in %s", home, h.request.Key.ID, h.home)
		}
	}
}

// startAfresh lets go of what nobody promises across a move: the drains and the calls that were under way.
func (g *Group) startAfresh() {
	g.note("the record starts afresh")
	g.fresh++
	for _, m := range g.Cloud.Machines {
		m.abandoned = true
	}
}

// checkOneSpec fails if a claim that was only ever atomic has nodes of two specs.
func (g *Group) checkOneSpec(result events.Result) {
	specs := map[string]bool{}
	for _, node := range result.Added {
		// A claim is not pinned to a spec that was edited while its first nodes booted.
		g.unpinned = g.unpinned || g.Settings.Spec(g.Cloud.Machine(node.ID).spec) == nil
	}
	for _, node := range result.Nodes {
		specs[strings.TrimRight(g.Cloud.Machine(node.ID).spec, "'")] = true
	}
	if delete(specs, ""); len(specs) > 1 && !g.unpinned {
		g.fatalf("Honest: the atomic claim of %s has nodes of the specs %v", result.ID, specs)
	}
}

func (g *Group) checkRemoval(m *Machine) {
	if !m.given || !m.Live() {
		return
	}
	// The twin that a late call makes can have the same token.
	done := slices.ContainsFunc(g.Cloud.Machines, func(twin *Machine) bool { return twin.saidDone && twin.token == m.token })
	unfit := done || m.warned || (g.hurt(m) && g.Settings.MaxUnhealthy != nil)
	if g.Settings.Drain.Via != "" && !m.drained && !unfit {
		g.fatalf("Careful: removing %s, which is not drained", m.ID)
	}
	for _, h := range g.holds {
		if claim := h.request.Request.Action == events.Claim; g.covers(h, m, "") && (!claim || (!unfit && !g.swapped(h, m))) {
			g.fatalf("Careful: removing %s, which the %s of %s holds", m.ID, h.request.Request.Action, h.request.Key.ID)
		}
	}
}

// swapped reports whether a claim's node may have agreed to go in place of one that the claim gave back.
func (g *Group) swapped(h hold, m *Machine) bool {
	held := h.request.Request
	return m.drained && slices.ContainsFunc(g.stream, func(r *message) bool {
		return r.Request.Action == events.Claim && r.Request.Source == held.Source && r.Request.Name == held.Name && g.shrinks(r)
	})
}

func (g *Group) ceiling() int {
	if bounds := g.Cloud.Bounds; bounds != nil {
		return min(g.Settings.Max, bounds.Max)
	}
	return g.Settings.Max
}

func (g *Group) highestMax() int { return max(g.Settings.Max, g.oldMax) }

// allowance is how many machines scaler is not to blame for: those from outside, those of late calls, and those of
// the calls that a move cut off.
func (g *Group) allowance() int {
	return g.Cloud.surplus + g.fresh*g.highestMax() + each.Count(g.Cloud.Machines, func(m *Machine) bool { return m.foreign })
}

// billed counts the machines that exist. One that was lost or replaced is not scaler's to wait for.
func (g *Group) billed() int {
	return each.Count(g.Cloud.Machines, func(m *Machine) bool { return m.exists(g.w.Now) && !m.lost && !m.replaced })
}

// checkSize runs after every change to the cloud.
func (g *Group) checkSize() {
	if n := g.billed(); n > g.highestMax()+g.allowance() {
		g.fatalf("Careful: %d machines, which is more than max", n)
	}
	if limit := int(g.Settings.Limits.Nodes); limit != 0 {
		used := 0
		for _, other := range g.w.groups {
			used += other.billed() - other.allowance() - other.unbooked
		}
		if used > limit {
			g.fatalf("Careful: %d machines in an account that is limited to %d", used, limit)
		}
	}
	if g.plotted != nil {
		g.plotted()
	}
}
