package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Removed nodes are remembered for tombLife, up to maxTombs of them, and always for settleTime.
const (
	tombLife = time.Hour
	maxTombs = events.MaxNamedNodes
)

func (d *decision) nodesOf(step *Step) []*Node {
	nodes := make([]*Node, 0, len(step.IDs))
	for _, id := range step.IDs {
		if node := d.byID[id]; node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// removalSteps maps each node in an unanswered step to that step.
func (r *Record) removalSteps() map[string]*Step {
	steps := map[string]*Step{}
	for _, step := range r.Steps {
		for _, id := range step.IDs {
			steps[id] = step
		}
	}
	return steps
}

// remove starts a step for the leaving nodes that are not in one.
func (d *decision) remove() {
	if d.paused(events.Down) {
		return
	}
	sent := d.removalSteps()
	due := filter(d.Nodes, func(n *Node) bool {
		return n.Use == Leaving && !n.going() && !d.awaitsVerdict(n) && sent[n.ID] == nil && d.come(n.Removal.NextTry) && d.lookedFor(n)
	})
	// A drain is begun only on a fresh list, so that the cloud's own refusals come first.
	if slices.ContainsFunc(due, func(n *Node) bool { return !n.draining() }) && !d.listIsFresh() {
		due = filter(due, (*Node).draining)
	}
	slices.SortStableFunc(due, func(a, b *Node) int { return falseFirst(a.Drain.Since.IsZero(), b.Drain.Since.IsZero()) })
	due = d.allowedToGo(due, len(sent))
	// Only maxAsks are asked about at once, so they take turns.
	slices.SortStableFunc(due, func(a, b *Node) int { return d.mem.asked[a.ID].at.Compare(d.mem.asked[b.ID].at) })
	due = filter(due, d.drained)
	if len(due) == 0 || !d.mayStart(RemoveStep) {
		return
	}
	step := &Step{Kind: RemoveStep}
	for _, node := range due {
		step.IDs = append(step.IDs, node.ID)
	}
	d.start(step)
}

// lookedFor reports whether a list has had the chance to show a node, and asks for one if not. The absence of a
// node that no list ever showed proves nothing until settleTime has passed, which would hold its request that long.
func (d *decision) lookedFor(node *Node) bool {
	if node.Unlisted.IsZero() || !node.Missing.IsZero() {
		return true
	}
	d.wantList(node.Unlisted)
	return false
}

// allowedToGo keeps back the nodes that the cloud would refuse to remove.
func (d *decision) allowedToGo(due []*Node, inSteps int) []*Node {
	spare := len(due)
	if bounds := d.Cloud.Bounds; bounds != nil {
		spare = d.cloudCount() - inSteps - bounds.Min
	}
	return filter(due, func(node *Node) bool {
		switch {
		case node.mustStay():
			d.passOver(node, protectedCause(node))
		case spare > 0:
			spare--
			return true
		case node.vanished():
			// It is about to prove gone.
		case d.Target() < d.Cloud.Bounds.Min, node.Replaced && d.demand(sharedLane)+d.supply(sharedLane, nil) == 0:
			d.stay(node, Cause{events.Blocked, fmt.Sprintf("the cloud's own minimum of %s forbids the removal", plural(d.Cloud.Bounds.Min))})
		}
		// Otherwise it waits: its replacement will lift the cloud's count.
		return false
	})
}

// passOver keeps a node that may not go. Unless that very node was meant, one of the base's goes in its place.
func (d *decision) passOver(node *Node, cause Cause) {
	// Those that have refused this request, or lately if there is none, are not asked again.
	since := d.now.Add(-d.coolDown())
	if open := d.open(node.For); open != nil {
		since = open.Stored
	}
	others := filter(d.victims(), func(n *Node) bool { return n.Refused.Before(since) })
	// A node that a claim gave back is swapped only for being busy: the base is not made to pay for its protection.
	anyWillDo := node.Lowered || (node.ready() && !node.Replaced && !node.Dud && !node.protected() && !d.outdated(node))
	if node.Named || !anyWillDo || len(others) == 0 {
		d.stay(node, cause)
		return
	}
	for _, serial := range node.Watchers {
		d.open(serial).condemn(cause)
	}
	other := others[0]
	other.become(Warm, node.Since)
	other.For, other.Lowered = node.For, node.Lowered
	node.giveTo(theBase, d.now)
	d.wakeAt(d.now)
}

// coolDown is how long a node that would not go is left alone, when no request waits for it.
func (d *decision) coolDown() time.Duration {
	return max(d.Settings.Retry.Max, d.Settings.PollInterval)
}

func (d *decision) absorbRemove(step *Step, receipt providers.RemoveReceipt, failure *failure) {
	d.wantList(d.now)
	nodes := d.nodesOf(step)
	if failure != nil && !failure.definite() {
		d.resendLater(step, failure)
	}
	switch {
	case failure != nil && failure.passing():
		return
	case failure != nil && step.Doubt:
		// The nodes may be gone, so nobody is told that they stay, or given them, until a list can tell.
		if spent := d.countFailure(nodes, failure); failure.definite() || len(spent) > 0 {
			step.Failed, step.Verdict = true, failure.Cause
		}
		return
	}
	d.dropStep(step)
	if failure != nil {
		d.removalFailed(nodes, failure)
		return
	}
	absent := make(map[string]bool, len(receipt.Absent))
	for _, id := range receipt.Absent {
		absent[id] = true
	}
	for _, node := range nodes {
		if refusal := receipt.Refused[node.ID]; refusal != nil {
			d.removalFailed([]*Node{node}, failureOf(refusal))
		} else if d.Cloud.Counted && absent[node.ID] && node.Accepted.IsZero() {
			d.replaceLost(node)
		} else if node.Use == Leaving {
			node.Accepted = d.now
		}
	}
}

// closeRemoval drops a step that is known to do nothing more, and keeps those of its nodes that have had enough tries.
func (d *decision) closeRemoval(step *Step) {
	d.dropStep(step)
	d.keep(filter(d.nodesOf(step), func(n *Node) bool {
		return step.Failed && n.Use == Leaving && !n.going() && n.Removal.Failures >= d.Settings.Retry.Attempts
	}), step.Verdict)
}

// removalFailed counts a failed try for each node, and keeps those that have had enough.
func (d *decision) removalFailed(nodes []*Node, failure *failure) {
	d.keep(d.countFailure(nodes, failure), failure.Cause)
}

// keep ends the removal of nodes, except those that lists no longer show: they are about to prove gone.
func (d *decision) keep(nodes []*Node, cause Cause) {
	for _, node := range slices.DeleteFunc(nodes, (*Node).vanished) {
		d.stay(node, Cause{cause.Reason, fmt.Sprintf("node %s stays: %s", node.ID, cause.Message)})
	}
}

// countFailure counts a failed try for each node, and returns those that have no try left.
func (d *decision) countFailure(nodes []*Node, failure *failure) (spent []*Node) {
	d.noteFailure(failure)
	var retried []*Open
	var nextTry time.Time
	for _, node := range nodes {
		if node.Use != Leaving || node.State == providers.Removing {
			continue
		}
		node.Accepted = time.Time{}
		if failure.passing() {
			node.Removal.NextTry = d.now.Add(max(d.Settings.PollInterval, failure.hint))
			continue
		}
		d.backOff(&node.Removal, failure)
		if failure.fatal() || node.Removal.Failures >= d.Settings.Retry.Attempts {
			node.Removal.Failures, spent = d.Settings.Retry.Attempts, append(spent, node)
			continue
		}
		nextTry = node.Removal.NextTry
		if open := d.open(node.For); open != nil && !slices.Contains(retried, open) {
			retried = append(retried, open)
		}
	}
	if !nextTry.IsZero() {
		d.tellRetry(retried, failure, nextTry)
	}
	return spent
}

// stay ends the removal of a node, and fails the requests that wait for it.
func (d *decision) stay(node *Node, cause Cause) {
	asked := node.awaited()
	d.roll = nil
	for _, serial := range append(slices.Clone(node.Watchers), node.For) {
		if open := d.open(serial); open != nil {
			open.condemn(cause)
		}
	}
	if node.Lowered {
		// They promised a size that the group will not have.
		for _, open := range d.Open {
			if open.Serial > node.For && open.Action == events.Set && open.Direction != events.Up {
				open.condemn(cause)
			}
		}
	}
	if asked && !node.Dud {
		d.restore(node)
		return
	}

	// Nobody asked for this removal, so nobody would ask again: it is tried again by itself, after a while.
	d.LastError = &events.ErrorStatus{Reason: cause.Reason, Message: cause.Message, At: d.now}
	d.leaveStep(node)
	d.putOff(node)
}

// putOff leaves a node alone for a while, as surplus or, if it went ahead of its successor, back in its place.
// One that was named serves nobody else meanwhile.
func (d *decision) putOff(node *Node) {
	switch replaced, named := node.Replaced, node.Named; {
	case replaced && d.unowned(node.Holder) > 0:
		d.refill(node, node.Holder)
	case node.ready() && !node.Dud && !named:
		node.become(Warm, node.Since)
		node.Replaced = replaced
	default:
		node.become(Leaving, node.Since)
		node.Replaced, node.Named = replaced, named
	}
	node.Removal.NextTry = d.now.Add(d.coolDown())
	d.wakeAt(d.now)
}

// restore returns a node that was going to the holder that still lacks it, or to the base that was lowered for it.
// Any other stays surplus: no failure turns borrowed capacity into permanent capacity.
func (d *decision) restore(node *Node) {
	d.leaveStep(node)
	if open := d.open(node.For); open != nil && open.Atomic && open.Direction == events.Up && node.Lowered {
		// The request could not take its own nodes back, so its result must name them.
		open.Added = append(open.Added, node.ID)
	}
	switch {
	case !node.Lowered && d.unowned(node.Holder) > 0:
		d.refill(node, node.Holder)
	case node.Replaced && d.unswap(node):
		d.wakeAt(d.now)
	case !node.Lowered:
		d.putOff(node)
	case d.Target() > d.held() && d.Target() >= d.ceiling():
		// Its room has been promised to somebody who still waits, so it stands in for the node that would have come.
		use := Incoming
		if node.ready() {
			use = Warm
		}
		node.become(use, d.now)
		d.wakeAt(d.now)
	default:
		d.joinBase(node)
	}
}

// leaveStep drops the step that would remove a node that stays. Its other nodes get a new one.
func (d *decision) leaveStep(node *Node) {
	d.Steps = slices.DeleteFunc(d.Steps, func(s *Step) bool { return slices.Contains(s.IDs, node.ID) })
}

// bury records that nodes which were set going are gone.
func (d *decision) bury(nodes []*Node) {
	for _, node := range nodes {
		tomb := Tomb{ID: node.ID, ProviderID: node.ProviderID, At: d.now, Registered: d.Settings.Drain.Via == Kubernetes}
		if node.Name != node.ID {
			tomb.Name = node.Name
		}
		d.Gone = append(d.Gone, tomb)
		d.departed[node.For] = append(d.departed[node.For], node)
		if open := d.open(node.For); open != nil {
			if open.RemovedCount++; len(open.Removed) < events.MaxListedNodes {
				open.Removed = append(open.Removed, node.Node)
			}
		}
	}
	d.forget(nodes)
	d.Steps = slices.DeleteFunc(d.Steps, func(s *Step) bool { return s.Kind == RemoveStep && !d.flying(s) && len(d.nodesOf(s)) == 0 })

	for len(d.Gone) > 0 {
		age := d.now.Sub(d.Gone[0].At)
		if age <= d.Settings.SettleTime || (age <= tombLife && (len(d.Gone) <= maxTombs || d.Gone[0].Registered)) {
			break
		}
		d.Gone = d.Gone[1:]
	}
}
