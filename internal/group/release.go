package group

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// release ends a claim, whatever else becomes of the request, and removes the nodes that it names with no delay.
// It needs no list: a source knows its nodes from results, and those came from the record.
func (d *decision) release(open *Open, request events.Request) *Cause {
	claim := d.claimNamed(open.source(), request.Name)
	if claim == nil && len(request.Nodes) > 0 && len(d.Open) >= 2*MaxWaiting {
		return d.crowded()
	}
	nodes, cause := d.resolve(request.Nodes, true)
	nodes = slices.DeleteFunc(nodes, func(node *Node) bool {
		objection := d.notToRelease(open, claim, node)
		cause = cmp.Or(cause, objection)
		return objection != nil
	})
	if claim != nil {
		open.Changed = true
		d.endClaim(claim, supersededBy(open))
	}
	if cause != nil {
		if open.condemn(*cause); open.Atomic {
			return nil
		}
	}
	for _, node := range nodes {
		d.evict(node, open)
	}
	return nil
}

// notToRelease says why a release must leave a node alone, if it must. Its claim is nil if that has ended.
func (d *decision) notToRelease(open *Open, claim *Claim, node *Node) *Cause {
	if cause := cmp.Or(d.claimedByOther(open, node), protectedByOther(open, node)); cause != nil {
		return cause
	}
	forbid := func(why string) *Cause {
		return &Cause{events.Forbidden, fmt.Sprintf("node %s stays: %s", node.ID, why)}
	}
	holder := d.claimOn(node)
	// Releases before this one did not note the source of a freed node.
	wasOwn := node.Use == Warm && (node.Source == open.source() || (node.Source == "" && node.Holder != theBase))
	switch {
	case node.heldBy(theBase) || node.Use == Stranger:
		return forbid("it is the base's, which only a remove lowers")
	case holder != nil && holder != claim && !holder.Scheduled:
		return forbid(fmt.Sprintf("claim %q holds it now", holder.Name))
	case holder == nil && claim == nil && node.Use != Leaving && !wasOwn:
		return forbid(fmt.Sprintf("source %q has no such claim, and was not the last to hold the node", open.source()))
	case node.Guarded && !node.going():
		return new(protectedCause(node))
	}
	return nil
}
