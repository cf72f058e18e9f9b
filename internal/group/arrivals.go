package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func (d *decision) absorbGrow(step *Step, receipt providers.GrowReceipt, failure *failure) {
	for _, made := range receipt.Nodes {
		node := d.byID[made.ID]
		switch {
		case node == nil && !slices.ContainsFunc(d.Gone, func(t Tomb) bool { return t.ID == made.ID }):
			node = d.enter(made)
			node.Unlisted = d.now
			d.credit(node, step)
		case node != nil && node.Use == Stranger:
			d.credit(node, step)
		}
	}

	switch {
	case failure == nil:
		step.Answered, step.Quiet, step.Ref, step.Made = true, d.now, receipt.Ref, nil
		if step.outstanding() > 0 {
			d.wantList(d.now)
		}
	case !failure.definite():
		d.resendLater(step, failure)
		if !failure.passing() {
			d.growthFailed(step, failure)
		}
	default:
		step.Answered, step.Failed = true, true
		// A refusal at the door says nothing of an earlier send, whose nodes get settleTime to appear.
		if !step.Doubt {
			d.retract(step)
		} else if failure.kind == providers.OutOfStock || failure.kind == providers.Quota {
			d.writeOff(step, step.outstanding())
		}
		d.growthFailed(step, failure)
	}
	d.discardDuds(receipt.Nodes)
}

// enter adds a node to the record, as a stranger until it is credited.
func (d *decision) enter(seen providers.Node) *Node {
	node := &Node{Use: Stranger, Since: d.now, Epoch: d.epoch().Number}
	node.update(seen)
	d.Nodes, d.byID[node.ID] = append(d.Nodes, node), node
	return node
}

// credit marks a node as scaler's own, made by a step that is open or, if nil, closed.
func (d *decision) credit(node *Node, step *Step) {
	node.become(Incoming, d.now)
	node.NeverReady, node.Spec = true, d.Settings.Specs[0].ID
	if step != nil {
		if step.Got++; !step.Answered && !d.Cloud.Counted {
			step.Made = append(step.Made, node.ID)
		}
		node.For, node.Spec, node.Epoch = step.For, step.Spec.ID, step.Epoch
	}
	d.noteReady(node)
}

func (d *decision) noteReady(node *Node) {
	if node.NeverReady && node.State == providers.Ready {
		node.NeverReady = false
		if node.Since.After(d.Growth.FailedAt) {
			d.Growth = Tries{}
		}
		if node.Since.After(d.SoldOut[node.Spec].Add(-d.Settings.SoldOutTime)) {
			delete(d.SoldOut, node.Spec)
			delete(d.mem.refusals, node.Spec)
		}
	}
}

// discardDuds sets going the new nodes that the provider shows as failed, or that somebody else is removing.
func (d *decision) discardDuds(seen []providers.Node) {
	var duds []*Node
	causes := map[*Node]error{}
	for _, shown := range seen {
		node := d.byID[shown.ID]
		if node == nil || node.Use != Incoming || node.State == providers.Pending || node.State == providers.Ready || node.State == providers.Stopped {
			continue
		}
		if duds, causes[node] = append(duds, node), shown.Err; shown.Err == nil {
			causes[node] = providers.Errorf(providers.Transient, "node %s is %s before it was put to use", node.ID, node.State)
		}
	}
	d.discard(duds, func(dud *Node) *failure { return failureOf(causes[dud]) })
}

// discard gives up on incoming nodes. That counts as one failed try for each lane that they were in,
// with the spec and the cause of the same node: another's cause could mark the wrong spec as sold out.
func (d *decision) discard(nodes []*Node, why func(*Node) *failure) {
	var tries []*Step
	var failures []*failure
	for _, node := range nodes {
		if !slices.ContainsFunc(tries, func(s *Step) bool { return s.For == node.For }) {
			tries = append(tries, &Step{For: node.For, Spec: &Spec{ID: node.Spec}, UpTo: d.Serial, Answered: true})
			failures = append(failures, why(node))
		}
		node.become(Leaving, d.now)
		node.Dud = true
	}
	for i, try := range tries {
		d.growthFailed(try, failures[i])
	}
}

// bootLimit is how long a node that no request waits for may take to become ready.
const bootLimit = 30 * time.Minute

// discardStuck gives up on nodes that never boot. While a request that they may have been made for waits,
// its own timeout decides.
func (d *decision) discardStuck() {
	limit := d.Settings.Rollout.ReadyTimeout
	if len(d.retirees()) == 0 && !slices.ContainsFunc(d.Open, (*Open).rolls) {
		limit = max(limit, bootLimit)
	}
	oldest := find(d.Open, func(o *Open) bool { return o.Want > 0 })
	stuck := filter(d.Nodes, func(n *Node) bool {
		return n.Use == Incoming && !n.ready() && reached(n.Since.Add(limit), d.mem.listed) && (oldest == nil || oldest.Stored.After(n.Since.Add(limit/2)))
	})
	d.discard(stuck, func(node *Node) *failure {
		return &failure{kind: providers.Transient, Cause: Cause{events.Timeout, fmt.Sprintf("node %s was not ready after %s", node.ID, limit)}}
	})
}
