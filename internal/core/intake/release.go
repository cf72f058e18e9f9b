package intake

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// release ends a claim, whatever else becomes of the request, and removes the nodes that it names with no delay.
// It needs no list: a source knows its nodes from results, and those came from the record.
func (r *reader) release(open *answers.Open, request events.Request) *turn.Cause {
	source := ownerOf(open, request)
	claim, why := r.Demand.Named(source, request.Name, request.Pool), fleet.Released
	if r.Settings.Pool() {
		return r.gather(open, claim, request)
	}
	if request.Pool != "" && request.Reason == string(events.CauseExpired) {
		why = fleet.Expired
	}
	if claim == nil && len(request.Nodes) > 0 && len(r.Answers.Open) >= 2*settings.MaxOpen {
		return r.Answers.Crowded()
	}
	nodes, cause := r.Fleet.Resolve(request.Nodes, true)
	nodes = slices.DeleteFunc(nodes, func(node *fleet.Node) bool {
		objection := r.notToRelease(source, claim, node)
		cause = cmp.Or(cause, objection)
		return objection != nil
	})
	if open.Changed = claim != nil; open.Changed {
		r.endClaim(claim, why, open.Supersedes())
	}
	if cause != nil {
		if open.Condemn(cause); open.Atomic {
			return nil
		}
	}
	for _, node := range nodes {
		r.evict(node, open)
	}
	r.ifUnchanged(func() string {
		return fmt.Sprintf("source %q has no claim %q%s", source, request.Name, r.nearestClaim(source, request.Name))
	})
	return nil
}

// notToRelease says why a release must leave a node alone, if it must. Its claim is nil if that has ended.
func (r *reader) notToRelease(source string, claim *demand.Claim, node *fleet.Node) *turn.Cause {
	if cause := r.heldAgainst(source, node); cause != nil {
		return cause
	}
	holder := r.claimOn(node)
	// A record of format 1 may not have the source of a freed node.
	wasOwn := (node.Phase == fleet.Warm || node.Phase == fleet.Spare) && (node.Source == source || (node.Source == "" && node.Holder != demand.TheBase))
	switch {
	case node.HeldBy(demand.TheBase) || node.Foreign():
		return turn.Because(events.Forbidden, "node %s stays: it is the base's, which only a remove lowers", node.ID)
	case holder != nil && holder != claim && holder.Share.Pool != "":
		return turn.Because(events.Forbidden, "node %s stays: claim %q of pool %s holds it now", node.ID, holder.Name, holder.Share.Pool)
	case holder != nil && holder != claim && !holder.Scheduled:
		return turn.Because(events.Forbidden, "node %s stays: claim %q holds it now", node.ID, holder.Name)
	case holder == nil && claim == nil && !node.Leaving() && !wasOwn:
		return turn.Because(events.Forbidden, "node %s stays: source %q has no such claim, and was not the last to hold the node", node.ID, source)
	case node.Unremovable():
		return node.WhyProtected()
	}
	return nil
}
