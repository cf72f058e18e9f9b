package intake

import (
	"cmp"
	"maps"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// permit says why a source may not send an action, if it may not.
func (r *reader) permit(open *answers.Open) *turn.Cause {
	source := open.Source()
	if r.Settings.Allows(source, open.Action) {
		return nil
	}
	if _, listed := r.Settings.Sources[source]; listed {
		return turn.Because(events.Forbidden, "source %q may not %s", source, open.Action)
	}
	hint := r.nearest(source, func() []string { return slices.Sorted(maps.Keys(r.Settings.Sources)) })
	return turn.Because(events.Forbidden, "the group's sources do not list %q%s", source, hint)
}

// removable finds the nodes that a request would remove, which it may not if they are another source's.
func (r *reader) removable(open *answers.Open, names []string) ([]*fleet.Node, *turn.Cause) {
	nodes, cause := r.Fleet.Resolve(names, true)
	for _, node := range nodes {
		cause = cmp.Or(cause, r.claimedAgainst(open.Source(), node), node.ProtectedAgainst(open.Source()))
	}
	return nodes, cause
}

// claimOn returns the claim that holds a node or that it is reserved for, or nil.
func (r *reader) claimOn(node *fleet.Node) *demand.Claim {
	if node.Phase == fleet.Held {
		return r.Demand.Claim(node.Holder)
	}
	if waiter := r.Answers.Get(node.For); node.Phase == fleet.Booting && waiter != nil {
		return r.Demand.Claim(waiter.Holder)
	}
	return nil
}

// claimedAgainst forbids naming another source's node. A schedule's are for those who may shrink the group anyway.
func (r *reader) claimedAgainst(source string, node *fleet.Node) *turn.Cause {
	switch claim := r.claimOn(node); {
	case claim == nil:
	case claim.Scheduled && !r.Settings.Allows(source, events.Remove):
		return turn.Because(events.Forbidden, "schedule %q holds node %s, and source %q may not remove", claim.Name, node.ID, source)
	case !claim.Scheduled && claim.Source != source:
		return turn.Because(events.Forbidden, "another source's claim holds node %s", node.ID)
	}
	return nil
}
