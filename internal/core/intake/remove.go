package intake

import (
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// remove decides a remove, by count or by name.
func (r *reader) remove(open *answers.Open, request events.Request) *turn.Cause {
	if len(request.Nodes) == 0 {
		return r.resize(open, request)
	}
	nodes, cause := r.removable(open, request)
	if cause != nil || len(nodes) == 0 {
		return cause
	}
	if cause := r.Answers.Crowded(); cause != nil {
		return cause
	}
	if node := each.Find(nodes, (*fleet.Node).Unremovable); node != nil {
		if open.Atomic {
			return node.WhyProtected()
		}
		open.Condemn(node.WhyProtected())
	}
	for _, node := range slices.DeleteFunc(nodes, (*fleet.Node).Unremovable) {
		foreign, awaited := node.Foreign(), node.Phase == fleet.Booting && r.Shortage(demand.TheBase) > 0
		lowers := r.Demand.Base > r.Settings.Min && (node.HeldBy(demand.TheBase) || awaited)
		if lowers && awaited {
			r.takeBack(open, demand.TheBase, 1)
		}
		if r.evict(node, open); lowers {
			r.Demand.Base--
		}
		if lowers || foreign {
			r.Fleet.SetLowered(node, true)
		}
	}
	return nil
}

// evict sets a named node going, with no delay. If it was going already, the request only waits for it.
func (r *reader) evict(node *fleet.Node, open *answers.Open) {
	switch {
	case node.Reason == "":
		r.Fleet.Dismiss(node, fleet.Evicted, open.Serial)
		open.Changed = true
	case node.Phase == fleet.Warm && node.For == 0:
		r.Fleet.Reserve(node, open.Serial)
		open.Changed = true
	default:
		r.Fleet.Watch(node, open.Serial)
	}
	r.Fleet.Insist(node)
}
