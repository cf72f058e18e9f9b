package intake

import (
	"cmp"
	"fmt"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// replace decides a roll.
func (r *reader) replace(open *answers.Open, request events.Request) *turn.Cause {
	if cause := r.Answers.Crowded(); cause != nil {
		return cause
	}
	if len(request.Nodes) == 0 {
		return r.replaceAll(open, request)
	}
	nodes, cause := r.removable(open, request)
	if cause != nil {
		return cause
	}
	if node := each.Find(nodes, (*fleet.Node).Unremovable); node != nil {
		return node.WhyProtected()
	}
	if node := each.Find(nodes, (*fleet.Node).Succeeds); node != nil {
		return turn.Because(events.Blocked, "the cloud has just launched node %s in place of another; it can be replaced once it has taken over", node.ID)
	}
	for _, node := range nodes {
		if node.Phase != fleet.Held {
			// Whoever needs its capacity is short already, and gets a new node.
			r.evict(node, open)
		} else if r.Fleet.Mark(node, open.Serial); len(node.Retire) == 1 {
			open.Changed = true
		}
	}
	return nil
}

// replaceAll rolls the nodes of older epochs or, if there are none, all into a new one.
func (r *reader) replaceAll(open *answers.Open, request events.Request) *turn.Cause {
	if len(r.Fleet.All())+r.Steps.Outstanding() == 0 {
		return nil
	}
	current := r.Fleet.Epoch()
	old := staying(each.Filter(r.Fleet.All(), func(n *fleet.Node) bool { return n.Epoch < current.Number }))
	if cause := r.tooMany(open, request, cmp.Or(old, staying(r.Fleet.All()))); cause != nil {
		return cause
	}
	if old == 0 {
		r.Fleet.OpenEpoch(current.Revision, fmt.Sprintf("replace %q", open.ID()))
		current = r.Fleet.Epoch()
	}
	open.Before, open.Changed, current.Halted, current.Failures = current.Number, true, false, 0
	return nil
}
