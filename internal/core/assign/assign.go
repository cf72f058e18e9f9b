// Package assign is the stage that gives ready nodes to the holders that lack them.
package assign

import (
	"cmp"
	"maps"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
)

// Nodes gives out the ready nodes that nobody holds: to the oldest open request first, then to the claims and the base,
// then as successors in a roll. What is left may become spares.
func Nodes(b *books.Books) {
	if !b.Seen {
		return
	}
	b.ShrinkShares()
	b.Grant()
	reclaim(b)
	pool, reserved := available(b)
	for _, open := range b.Answers.Where((*answers.Open).Wants) {
		// Taking a warm node can end another request.
		if b.Answers.Get(open.Serial) != nil {
			pool = serve(b, open, reserved[open.Serial], pool)
		}
	}
	if pool = repair(b, reserved, pool); len(pool) > 0 {
		pool = fill(b, pool)
		succeed(b, each.Filter(b.Retirees(), func(n *fleet.Node) bool { return b.Demand.PinnedSpec(b.Demand.Claim(n.Holder)) == nil }), pool)
	}
	keepSpares(b, pool)
	closeLanes(b)
}

// reclaim takes back nodes whose drain keeps the group from growing under max.
func reclaim(b *books.Books) {
	roll := b.Roll()
	draining := b.Fleet.Where(func(n *fleet.Node) bool {
		return n.AwaitsConsent() && n.Ready() && n.Phase == fleet.Draining && !n.Reason.Named() && !n.Reason.Rolled() &&
			!roll.Outdated(n) && !b.Fleet.Spent(n)
	})
	if len(draining) == 0 {
		return
	}
	lacking := b.Lacking(books.SharedLane) - b.Surge() - b.SparesLacking() - b.Fleet.Count(b.Usable)
	for _, node := range draining[:min(max(lacking-max(b.Room(), 0), 0), len(draining))] {
		b.Fleet.Reclaim(node)
	}
}

// available lists the nodes that anybody may have, best first: new ones, then spares and warm ones that no request
// waits to see gone. It also lists those that lanes have reserved.
func available(b *books.Books) (pool []*fleet.Node, reserved map[uint64][]*fleet.Node) {
	roll, reserved := b.Roll(), map[uint64][]*fleet.Node{}
	for _, node := range b.Fleet.Astir() {
		switch {
		case !node.Ready():
		case node.BootingIn(books.SharedLane), node.Phase == fleet.Recovered, b.Usable(node) && !roll.Outdated(node),
			node.Phase == fleet.Spare && !roll.Rolls(node):
			pool = append(pool, node)
		case node.Phase == fleet.Booting:
			reserved[node.For] = append(reserved[node.For], node)
		}
	}
	slices.SortStableFunc(pool, func(a, b *fleet.Node) int {
		return cmp.Or(
			each.FalseFirst(a.Phase == fleet.Warm || a.Phase == fleet.Spare, b.Phase == fleet.Warm || b.Phase == fleet.Spare),
			each.FalseFirst(a.For != 0, b.For != 0), each.FalseFirst(a.Aged, b.Aged),
			cmp.Compare(b.Epoch, a.Epoch), a.Refused.Compare(b.Refused),
		)
	})
	return pool, reserved
}

// serve gives a request what it wants, as far as it can, and returns what is left of the pool.
func serve(b *books.Books, open *answers.Open, reserved, pool []*fleet.Node) []*fleet.Node {
	var taken []*fleet.Node
	if open.Atomic {
		taken, pool = takeWhole(b, open, reserved, pool)
	} else {
		n := min(open.Want, len(pool))
		taken, pool = pool[:n], pool[n:]
	}
	open.Want -= len(taken)
	for _, node := range taken {
		open.Added = append(open.Added, node.ID)
		hand(b, node, open.Holder, open)
	}
	if open.Atomic && open.Holder != demand.TheBase && len(taken) > 0 {
		b.Pin(b.Demand.Claim(open.Holder))
	}
	return pool
}

// fill makes good the shortage that no request waits for, and returns what is left of the pool.
func fill(b *books.Books, pool []*fleet.Node) []*fleet.Node {
	lacking := b.AllUnawaited()
	// A claim that is about to be pinned must not get nodes of another spec first.
	for _, open := range b.Answers.Open {
		if open.Atomic && open.Wants() && open.Holder != demand.TheBase {
			delete(lacking, open.Holder)
		}
	}
	claims := each.Filter(slices.Sorted(maps.Keys(lacking)), func(h demand.Holder) bool {
		return h != demand.TheBase && b.Demand.PinnedSpec(b.Demand.Claim(h)) == nil
	})
	for _, holder := range append(claims, demand.TheBase) {
		for ; lacking[holder] > 0 && len(pool) > 0; lacking[holder]-- {
			roll := b.Answers.First(func(o *answers.Open) bool { return holder == demand.TheBase && o.Vacated > 0 })
			if roll != nil {
				roll.Vacated, roll.Added, roll.Failures = roll.Vacated-1, append(roll.Added, pool[0].ID), 0
			}
			hand(b, pool[0], holder, roll)
			pool = pool[1:]
		}
	}
	b.Demand.Orphaned = min(b.Demand.Orphaned, max(lacking[demand.TheBase], 0))
	return pool
}

// succeed swaps retirees for the ready nodes that nobody else needed.
func succeed(b *books.Books, retirees, pool []*fleet.Node) {
	if b.Demand.Paused(events.Down) {
		return
	}
	for _, node := range pool {
		switch {
		case len(retirees) == 0:
			return
		case node.Epoch == b.Fleet.Epoch().Number && !node.Aged:
			open := b.Retire(retirees[0])
			if open != nil {
				open.Added, open.Failures = append(open.Added, node.ID), 0
			}
			hand(b, node, retirees[0].Holder, open)
			retirees, b.Fleet.Epoch().Failures = retirees[1:], 0
		case node.Phase == fleet.Booting:
			// It would pass for the successor that is on its way, and kept warm it would pass maxSurge.
			b.Fleet.Dismiss(node, fleet.Surplus, 0)
		}
	}
}

// hand gives a node to a holder, for an open request or none.
func hand(b *books.Books, node *fleet.Node, holder demand.Holder, taker *answers.Open) {
	defer b.ActFor(taker)()
	waiter := b.Answers.Get(node.For)
	if node.Phase == fleet.Booting {
		serial := uint64(0)
		if taker != nil {
			serial = taker.Serial
		}
		b.Arrived[serial], waiter = append(b.Arrived[serial], node), nil
	}
	b.Fleet.Give(node, holder)
	switch {
	case waiter == nil || waiter == taker || waiter.Action == events.Replace:
	case taker != nil && taker.Serial > waiter.Serial:
		if waiter.Holder == demand.TheBase {
			b.Demand.Orphaned += waiter.Want
		}
		b.Fail(waiter, taker.Supersedes())
	default:
		// The node stands in for one that was on its way, and that one is what goes instead.
		waiter.Shed++
	}
}
