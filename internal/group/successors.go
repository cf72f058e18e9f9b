package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// A counting cloud launches a machine for each that it loses, unless its count was lowered too. So a new machine is
// somebody else's only if the count rose for it. Any other is a successor: it stays a stranger, which nobody adopts,
// until its predecessor is known to be lost, and then takes that one's place.

// aheadLimit is how long a successor waits for the cloud to take its predecessor away.
const aheadLimit = 2 * time.Hour

// lost reports whether a node is going, or missing, though no call of scaler's has lowered the count for it.
func (n *Node) lost() bool {
	return n.Use != Stranger && n.Accepted.IsZero() && (n.State == providers.Removing || n.vanished())
}

func (n *Node) succeeds() bool { return n.Successor && !n.going() }

func (r *Record) successors() []*Node { return filter(r.Nodes, (*Node).succeeds) }

// vacancies is how many more successors a list leaves room for, besides what the cloud owes.
func (r *Record) vacancies(observation *providers.Observation) int {
	return count(r.Nodes, (*Node).lost) + observation.Ahead - observation.Undelivered - len(r.successors())
}

// settleLosses finds what became of the place of each node that a counting cloud has lost.
func (d *decision) settleLosses(observation *providers.Observation) {
	if !d.Cloud.Counted {
		return
	}
	owed := d.outstanding() + d.Owed.Count
	d.mem.excess, d.mem.promised = observation.Ahead, max(observation.Undelivered-owed, 0)
	vacancies := d.vacancies(observation) + min(owed, observation.Undelivered)
	for _, node := range slices.Backward(d.successors()) {
		if vacancies < 0 || reached(node.Since.Add(aheadLimit), d.now) {
			d.absorb(node)
			vacancies++
		}
	}

	steps, lost := d.removalSteps(), filter(d.Nodes, (*Node).lost)
	if d.mem.excess > 0 || len(d.successors()) > 0 || (len(lost) > 0 && d.mayBeReplacing()) {
		d.refresh(&d.Cloud.Replacing)
	}
	for _, node := range lost {
		switch step := steps[node.ID]; {
		case node.State != providers.Removing && !d.settled(node.Missing):
		case step != nil:
			// The answer will tell who removed it.
		case node.Use != Held || !d.Cloud.Replacing.IsZero():
			d.replaceLost(node)
		}
		// A held node that nothing replaces is drift.
	}
	if !d.Cloud.Replacing.IsZero() && d.settled(d.Cloud.Replacing) {
		d.Cloud.Replacing = time.Time{}
	}
}

// absorb settles a successor that the count has risen to take in. It is somebody else's only if no call of scaler's
// can have done that.
func (d *decision) absorb(node *Node) {
	switch step := d.oldestOutstanding(); {
	case step != nil:
		d.credit(node, step)
	case d.Owed.Count > 0 || d.calledAround(node):
		d.Owed.Count = max(d.Owed.Count-1, 0)
		d.credit(node, nil)
	default:
		node.become(Stranger, d.now)
	}
}

// calledAround reports whether a call of scaler's may have moved the count for a new node.
func (d *decision) calledAround(node *Node) bool {
	return !d.mem.called.Before(node.Since.Add(-d.Settings.SettleTime))
}

// mayBeReplacing reports whether the cloud has launched, or may yet launch, a machine that no call of scaler's explains.
func (d *decision) mayBeReplacing() bool {
	return d.mem.promised > 0 || d.Owed.Count > 0 ||
		d.supply(sharedLane, nil) > d.demand(sharedLane) ||
		slices.ContainsFunc(d.Steps, func(s *Step) bool { return s.Kind == GrowStep && s.Doubt && !s.Answered })
}

// replaceLost gives a lost node's place to its successor. If that has yet to come, the cloud owes it, and whoever
// lacks a node by then gets it.
func (d *decision) replaceLost(node *Node) {
	switch successors := d.successors(); {
	case len(successors) <= d.mem.excess:
		d.owe(1)
		d.mem.promised = max(d.mem.promised-1, 0)
	case node.Use == Held:
		successors[0].giveTo(node.Holder, d.now)
		if successors[0].Spec = node.Spec; node.Spec != "" {
			successors[0].Spec = d.Settings.Specs[0].ID
		}
	default:
		d.credit(successors[0], nil)
	}
	if node.Use != Incoming {
		node.Use = Leaving
	}
	node.Accepted = d.now
}

// countToRaise is the count that a step builds on. A node that lists have lost may have left the count too, so it is
// in it only if the cloud is about to replace it.
func (d *decision) countToRaise() int {
	successors := len(d.successors())
	unreplaced := max(count(d.Nodes, (*Node).lost)-successors, 0)
	return d.cloudCount() - count(d.Nodes, func(n *Node) bool { return n.vanished() && !n.going() }) +
		min(d.mem.promised, unreplaced) - min(d.mem.excess, successors)
}

// awaitsVerdict reports whether a node must stay in the record, gone or not, until its place is accounted for.
func (d *decision) awaitsVerdict(node *Node) bool {
	return d.Cloud.Counted && node.Use != Held && node.lost()
}
