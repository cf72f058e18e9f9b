package intake

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// resize decides set, add, and remove by count.
func (r *reader) resize(open *answers.Open, request events.Request) *turn.Cause {
	size, cause := r.Demand.BaseFor(request)
	if cause == nil {
		cause = r.tooMany(open, request, r.takenByResize(open, size))
	}
	if cause == nil && (size != r.Demand.Base || (open.Absolute() && !r.settledAt(demand.TheBase))) {
		cause = r.Answers.Crowded()
	}
	if cause != nil {
		return cause
	}
	if open.Absolute() {
		// Left for drift to adopt, they would come on top of the size that was asked for.
		r.Adopt(r.Adoptable())
	}
	switch base := r.Demand.Base; {
	case size > base:
		open.Direction, open.Want, r.Demand.Base = events.Up, size-base, size
	case size < base:
		open.Direction = events.Down
		if cause := r.lowerBase(open, base-size); cause != nil {
			return cause
		}
	}
	if open.Absolute() {
		r.takeOnLeftovers(open)
	}
	open.Asked = open.Want
	return nil
}

// lowerBase takes back what is still to come, then frees nodes.
func (r *reader) lowerBase(open *answers.Open, n int) *turn.Cause {
	var victims []*fleet.Node
	if toFree := n - r.Shortage(demand.TheBase); toFree > 0 {
		victims = r.Fleet.Victims(demand.TheBase)
		if kept := toFree - len(victims); kept > 0 {
			cause := turn.Because(events.Blocked, "%d of %s may go; the rest are protected", n-kept, turn.Nodes(n))
			if open.Atomic {
				return cause
			}
			open.Condemn(cause)
		}
		victims = victims[:min(toFree, len(victims))]
	}
	taken := r.takeBack(open, demand.TheBase, n)
	open.Shed, r.Demand.Base = open.Shed+taken, r.Demand.Base-taken-len(victims)
	for _, node := range victims {
		r.Fleet.Free(node, fleet.Shrunk, r.At, open.Serial)
	}
	return nil
}

// takeBack lowers by up to n what a holder still waits for, and returns by how much. The caller lowers its size.
// Shortage that nobody waits for goes first, then that of the newest request.
func (r *reader) takeBack(taker *answers.Open, holder demand.Holder, n int) int {
	n = min(n, r.Shortage(holder))
	unawaited := r.Unawaited(holder)
	left := n - min(n, unawaited)
	if holder == demand.TheBase {
		r.Demand.Orphaned = min(r.Demand.Orphaned, max(unawaited-n, 0))
	}
	for i := len(r.Answers.Open) - 1; i >= 0 && left > 0; i-- {
		open := r.Answers.Open[i]
		if open.Holder != holder || (!open.Wants() && (!open.Absolute() || open.Direction == events.Down)) {
			continue
		}
		taken := min(left, open.Want)
		if left -= taken; holder == demand.TheBase {
			r.Demand.Orphaned += open.Want - taken
		}
		r.Fail(open, taker.Supersedes())
	}
	return n
}

// takeOnLeftovers makes a set answer for what earlier requests left under way when they ended.
func (r *reader) takeOnLeftovers(open *answers.Open) {
	open.Want, r.Demand.Orphaned = r.Unawaited(demand.TheBase), 0
	for _, node := range r.Fleet.Where(func(n *fleet.Node) bool { return n.Reason.Lowered() }) {
		switch {
		case open.Direction == events.Up && node.Phase == fleet.Warm:
			// The new size stands, whatever becomes of the request that freed this node.
			r.Fleet.SetLowered(node, false)
		case open.Direction != events.Up && node.For == 0:
			r.Fleet.Reserve(node, open.Serial)
		}
	}
}
