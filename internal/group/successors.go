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

func (r *Record) successors() []*Node {
	return filter(r.Nodes, func(n *Node) bool { return n.Successor })
}

// vacancies is how many more successors a list leaves room for, besides what the cloud owes.
func (r *Record) vacancies(observation *providers.Observation) int {
	return count(r.Nodes, (*Node).lost) + observation.Excess - observation.Undelivered - len(r.successors())
}

// settleLosses finds what became of the place of each node that a counting cloud has lost.
func (d *decision) settleLosses(observation *providers.Observation) {
	if !d.Cloud.Counted {
		return
	}
	owed := d.outstanding() + d.Owed.Count
	d.mem.excess, d.mem.promised = observation.Excess, max(observation.Undelivered-owed, 0)
	vacancies := d.vacancies(observation) + owed
	for _, node := range slices.Backward(d.successors()) {
		if vacancies < 0 || node.going() || reached(node.Since.Add(aheadLimit), d.now) {
			node.Successor, node.Since, vacancies = false, d.now, vacancies+1
		}
	}

	steps := d.removalSteps()
	for _, node := range filter(d.Nodes, (*Node).lost) {
		switch step := steps[node.ID]; {
		case node.State != providers.Removing && !d.settled(node.Missing):
		case mayHaveRemoved(node, step):
			node.Accepted = d.now
		case step != nil:
			// The answer will tell who removed it.
		case node.Use != Held || d.mem.promised > 0 || len(d.successors()) > 0:
			d.replaceLost(node)
		}
		// A held node that nothing replaces is drift.
	}
}

// mayHaveRemoved reports whether a call of scaler's that seemed to fail could be why a node went. Its step may be nil.
func mayHaveRemoved(node *Node, step *Step) bool {
	return node.Removal.Failures > 0 || (step != nil && (step.Doubt || step.Tries.Failures > 0))
}

// replaceLost gives a lost node's place to its successor. If that has yet to come, the cloud owes it, and whoever
// lacks a node by then gets it.
func (d *decision) replaceLost(node *Node) {
	switch successor := find(d.Nodes, func(n *Node) bool { return n.Successor }); {
	case successor == nil:
		d.owe(1)
		d.mem.promised = max(d.mem.promised-1, 0)
	case node.Use == Held:
		successor.giveTo(node.Holder, d.now)
		if successor.Spec = node.Spec; node.Spec != "" {
			successor.Spec = d.Settings.Specs[0].ID
		}
	default:
		d.credit(successor, nil)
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
