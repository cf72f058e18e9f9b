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
func (r *reader) permit(open *answers.Open, request events.Request) *turn.Cause {
	source := open.Source()
	if request.Owner != "" && !r.Settings.Admin(source) {
		return turn.Because(events.Forbidden, "only the group's admins may name an owner, and source %q is not one", source)
	}
	// A pool must be able to end a share whose source has since lost its rights.
	if r.Settings.Allows(source, open.Action) || (request.Pool != "" && open.Action == events.Release && len(request.Nodes) == 0) {
		return r.notForPools(request)
	}
	if _, listed := r.Settings.Sources[source]; listed {
		return turn.Because(events.Forbidden, "source %q may not %s", source, open.Action)
	}
	hint := r.nearest(source, func() []string { return slices.Sorted(maps.Keys(r.Settings.Sources)) })
	return turn.Because(events.Forbidden, "the group's sources do not list %q%s", source, hint)
}

// ownerOf is the source that a request acts for.
func ownerOf(open *answers.Open, request events.Request) string {
	return cmp.Or(request.Owner, open.Source())
}

// removable finds the nodes that a request would remove, which it may not if they are another source's, or too many.
func (r *reader) removable(open *answers.Open, request events.Request) ([]*fleet.Node, *turn.Cause) {
	nodes, cause := r.Fleet.Resolve(request.Nodes, true)
	for _, node := range nodes {
		cause = cmp.Or(cause, r.heldAgainst(open.Source(), node))
	}
	return nodes, cmp.Or(cause, r.tooMany(open, request, staying(nodes)))
}

// heldAgainst forbids a source that is no admin to remove a node that another claims or protects.
func (r *reader) heldAgainst(source string, node *fleet.Node) *turn.Cause {
	if r.Settings.Admin(source) {
		return nil
	}
	return cmp.Or(r.claimedAgainst(source, node), node.ProtectedAgainst(source))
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
	case claim == nil, r.Settings.Admin(source):
	case claim.Scheduled && !r.Settings.Allows(source, events.Remove):
		return turn.Because(events.Forbidden, "schedule %q holds node %s, and source %q may not remove", claim.Name, node.ID, source)
	case !claim.Scheduled && claim.Source != source:
		return turn.Because(events.Forbidden, "another source's claim holds node %s", node.ID)
	}
	return nil
}
