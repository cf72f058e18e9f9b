package group

import (
	"cmp"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// assign gives the ready nodes that nobody holds to whoever lacks them: the oldest open request first,
// then the claims and the base.
func (d *decision) assign() {
	if !d.Seen {
		return
	}
	d.grant()
	d.reclaimDraining()
	pool, reserved := d.spareNodes(), map[uint64][]*Node{}
	for _, node := range d.Nodes {
		if node.Use == Incoming && node.For != sharedLane && node.ready() {
			reserved[node.For] = append(reserved[node.For], node)
		}
	}
	for _, open := range filter(d.Open, func(o *Open) bool { return o.Want > 0 }) {
		// Taking a warm node can end another request.
		if d.open(open.Serial) == nil {
			continue
		}
		var taken []*Node
		if open.Atomic {
			taken, pool = d.takeWhole(open, reserved[open.Serial], pool)
		} else {
			n := min(open.Want, len(pool))
			taken, pool = pool[:n], pool[n:]
		}
		open.Want -= len(taken)
		for _, node := range taken {
			open.Added = append(open.Added, node.ID)
			d.hand(node, open.Holder, open)
		}
		if open.Atomic && open.Holder != theBase && len(taken) > 0 {
			d.pin(d.claimOf(open.Holder))
		}
	}
	if pool = d.repair(reserved, pool); len(pool) > 0 {
		pool = d.fillUnowned(pool)
		d.succeed(filter(d.retirees(), func(n *Node) bool { return d.pinnedSpec(d.claimOf(n.Holder)) == nil }), pool)
	}
	d.closeLanes()
}

// spareNodes lists the nodes to give out, best first: new ones, then warm ones that no request waits to see gone.
func (d *decision) spareNodes() []*Node {
	pool := filter(d.Nodes, func(n *Node) bool {
		return n.ready() && ((n.Use == Warm && !d.outdated(n)) || (n.Use == Incoming && n.For == 0) || n.Recovered)
	})
	slices.SortStableFunc(pool, func(a, b *Node) int {
		return cmp.Or(
			falseFirst(a.Use == Warm, b.Use == Warm), falseFirst(a.For != 0, b.For != 0), cmp.Compare(b.Epoch, a.Epoch), a.Refused.Compare(b.Refused),
		)
	})
	return pool
}

// takeWhole finds all the nodes that an atomic request wants, of one spec, or none.
func (d *decision) takeWhole(open *Open, reserved, pool []*Node) (taken, rest []*Node) {
	pinned := d.pinnedSpec(d.claimOf(open.Holder))
	if begun := d.specOf(open.Serial); pinned != nil && begun != "" && begun != pinned.ID {
		// Another request has pinned the claim since this one began.
		d.unreserve(open.Serial)
		d.wakeAt(d.now)
		reserved = nil
	}
	if len(reserved) >= open.Want {
		return reserved[:open.Want], pool
	}
	bySpec := map[string][]*Node{}
	for _, node := range ofSpec(pool, pinned) {
		if bySpec[node.Spec] = append(bySpec[node.Spec], node); len(bySpec[node.Spec]) == open.Want {
			taken = bySpec[node.Spec]
			return taken, slices.DeleteFunc(pool, func(n *Node) bool { return slices.Contains(taken, n) })
		}
	}
	return nil, pool
}

// fillUnowned makes good the shortage that no request waits for, and returns the nodes that are left.
func (d *decision) fillUnowned(pool []*Node) []*Node {
	lacking := d.unownedByHolder()
	holders := make([]Holder, 0, len(d.Claims)+1)
	for _, claim := range d.Claims {
		if d.pinnedSpec(claim) == nil {
			holders = append(holders, claim.holder())
		}
	}
	for _, holder := range append(holders, theBase) {
		for ; lacking[holder] > 0 && len(pool) > 0; lacking[holder]-- {
			var roll *Open
			if holder == theBase {
				roll = find(d.Open, func(o *Open) bool { return o.Vacated > 0 })
			}
			if roll != nil {
				roll.Vacated, roll.Added, roll.Failures = roll.Vacated-1, append(roll.Added, pool[0].ID), 0
			}
			d.hand(pool[0], holder, roll)
			pool = pool[1:]
		}
	}
	d.Orphaned = min(d.Orphaned, max(lacking[theBase], 0))
	return pool
}

// hand gives a node to a holder, for an open request or none.
func (d *decision) hand(node *Node, holder Holder, taker *Open) {
	waiter := d.open(node.For)
	if node.Use == Incoming {
		serial := uint64(0)
		if taker != nil {
			serial = taker.Serial
		}
		d.arrived[serial], waiter = append(d.arrived[serial], node), nil
	}
	node.giveTo(holder, d.now)
	switch {
	case waiter == nil || waiter == taker || waiter.Action == events.Replace:
	case taker != nil && taker.Serial > waiter.Serial:
		d.Orphaned += waiter.Want
		waiter.Want = 0
		d.supersede(waiter, taker)
	default:
		// The node stands in for one that was on its way, and that one is what goes instead.
		waiter.Shed++
	}
}
