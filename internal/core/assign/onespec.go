package assign

import (
	"cmp"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
)

// takeWhole finds all the nodes that an atomic request wants, of one spec, or none.
func takeWhole(b *books.Books, open *answers.Open, reserved, pool []*fleet.Node) (taken, rest []*fleet.Node) {
	pinned := b.Demand.PinnedSpec(b.Demand.Claim(open.Holder))
	if pinned != nil && cmp.Or(b.SpecBegun(open.Serial), pinned.ID) != pinned.ID {
		// Another request has pinned the claim since this one began.
		b.Relane(open.Serial, books.SharedLane)
		b.Again()
		reserved = nil
	}
	if len(reserved) >= open.Want {
		return reserved[:open.Want], pool
	}
	bySpec := map[string][]*fleet.Node{}
	for _, node := range ofSpec(pool, pinned) {
		if bySpec[node.Spec] = append(bySpec[node.Spec], node); len(bySpec[node.Spec]) == open.Want {
			taken = bySpec[node.Spec]
			return taken, slices.DeleteFunc(pool, func(n *fleet.Node) bool { return slices.Contains(taken, n) })
		}
	}
	return nil, pool
}

// repair gives pinned claims the ready nodes of their specs, and returns what is left of the pool.
func repair(b *books.Books, reserved map[uint64][]*fleet.Node, pool []*fleet.Node) []*fleet.Node {
	for _, r := range b.Repairs() {
		fitting := append(reserved[r.Claim.Pin.Lane], ofSpec(pool, b.Demand.PinnedSpec(r.Claim))...)
		n := min(r.Lacking, len(fitting))
		for _, node := range fitting[:n] {
			hand(b, node, r.Claim.Holder(), nil)
		}
		if succeed(b, r.Retirees, fitting[n:]); n > 0 {
			b.SetTries(r.Claim.Pin.Lane, turn.Tries{})
		}
		pool = slices.DeleteFunc(pool, func(n *fleet.Node) bool { return n.Phase == fleet.Held || n.Leaving() })
	}
	return pool
}

// ofSpec is the nodes of one spec, or all for nil.
func ofSpec(nodes []*fleet.Node, spec *settings.Spec) []*fleet.Node {
	return each.Filter(nodes, func(n *fleet.Node) bool { return spec == nil || n.Spec == spec.ID })
}

// closeLanes gives the shared lane what is on its way for claims that no longer need it.
func closeLanes(b *books.Books) {
	needed := map[uint64]bool{}
	for _, r := range b.Repairs() {
		needed[r.Claim.Pin.Lane] = true
	}
	closed := func(lane uint64) bool { return lane != books.SharedLane && !needed[lane] && !b.Whole(lane) }
	for _, claim := range b.Demand.Pinned() {
		if claim.Pin.Tries.Failures > 0 && closed(claim.Pin.Lane) {
			b.SetTries(claim.Pin.Lane, turn.Tries{})
		}
	}
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.Phase == fleet.Booting && closed(n.For) }) {
		b.Fleet.Reserve(node, books.SharedLane)
	}
	for _, step := range b.Steps.All {
		if closed(step.Lane) {
			step.Lane = books.SharedLane
		}
	}
}
