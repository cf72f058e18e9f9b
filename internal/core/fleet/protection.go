package fleet

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxProtections counts each source's on each node.
const maxProtections = 2 * settings.MaxNodes

// Protection is one source's wish that a node stay.
type Protection struct {
	Source string    `json:"source"`
	Until  time.Time `json:"until,omitzero"`
}

// Protected reports whether the cloud or any source wants the node to stay.
func (n *Node) Protected() bool { return n.Guarded || len(n.Protections) > 0 }

// MustStay is Protected, except that naming a node overrides the namer's own protection.
func (n *Node) MustStay() bool {
	return n.Guarded || (len(n.Protections) > 0 && (!n.Reason.Named() || n.Reason.Unfit()))
}

// Unremovable reports whether the cloud would refuse to remove the node.
func (n *Node) Unremovable() bool { return n.Guarded && !n.Going() }

// ProtectedBy reports whether a source protects the node.
func (n *Node) ProtectedBy(source string) bool {
	return slices.ContainsFunc(n.Protections, func(p Protection) bool { return p.Source == source })
}

// ProtectedAgainst forbids a source to name a node that another protects.
func (n *Node) ProtectedAgainst(source string) *turn.Cause {
	if slices.ContainsFunc(n.Protections, func(p Protection) bool { return p.Source != source }) {
		return turn.Because(events.Forbidden, "another source protects node %s", n.ID)
	}
	return nil
}

// WhyProtected is the cause of a removal that the node's protection blocks.
func (n *Node) WhyProtected() *turn.Cause {
	if n.Guarded {
		return turn.Because(events.Blocked, "the cloud protects node %s against removal", n.ID)
	}
	return turn.Because(events.Blocked, "node %s is protected", n.ID)
}

// Protect gives nodes a protection, in place of any from the same source.
func (f *Fleet) Protect(nodes []*Node, protection Protection) (changed bool, refusal *turn.Cause) {
	total := each.Count(nodes, func(n *Node) bool { return !n.ProtectedBy(protection.Source) })
	for _, n := range f.astir {
		total += len(n.Protections)
	}
	if total > maxProtections {
		return false, turn.Because(events.Limit, "the group would have more than %d protections", maxProtections)
	}
	for _, n := range nodes {
		changed = changed || !slices.ContainsFunc(n.Protections, func(p Protection) bool {
			return p.Source == protection.Source && p.Until.Equal(protection.Until)
		})
		n.Protections = append(slices.DeleteFunc(n.Protections, func(p Protection) bool { return p.Source == protection.Source }), protection)
		f.touch(n)
	}
	return changed, nil
}

// Unprotect lifts the nodes' protections that match, and reports whether there were any.
func (f *Fleet) Unprotect(nodes []*Node, match func(Protection) bool) (changed bool) {
	for _, n := range nodes {
		if slices.ContainsFunc(n.Protections, match) {
			n.Protections, changed = slices.DeleteFunc(n.Protections, match), true
			f.touch(n)
		}
	}
	return changed
}
