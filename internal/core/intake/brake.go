package intake

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// tooMany refuses a request that would take more nodes than maxRemoval allows, unless it is forced.
func (r *reader) tooMany(open *answers.Open, request events.Request, nodes int) *turn.Cause {
	if limit := r.Settings.MaxRemoval; limit > 0 && nodes > limit && !request.Force {
		return turn.Because(events.Limit, "this %s would take %s, and the group's maxRemoval is %d; if that is meant, send it again with force and a new id",
			open.Action, turn.Nodes(nodes), limit)
	}
	return nil
}

// takenByResize is how many nodes a new size of the base would take. Those that are still booting count too.
func (r *reader) takenByResize(open *answers.Open, size int) int {
	have := min(r.Demand.Base, len(r.Fleet.HeldBy(demand.TheBase))+r.Fleet.Count(fleet.In(fleet.Booting)))
	if open.Absolute() {
		have += len(r.Adoptable())
	}
	return have - size
}

// staying counts the nodes that are not on their way out already.
func staying(nodes []*fleet.Node) int {
	return each.Count(nodes, func(n *fleet.Node) bool { return !n.Leaving() })
}
