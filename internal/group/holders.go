package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

func (r *Record) claimOf(holder Holder) *Claim {
	if holder == theBase {
		return nil
	}
	return find(r.Claims, func(c *Claim) bool { return Holder(c.Serial) == holder })
}

// size is how many nodes a holder should have.
func (r *Record) size(holder Holder) int {
	if holder == theBase {
		return r.Base
	}
	if claim := r.claimOf(holder); claim != nil {
		return claim.Granted
	}
	return 0
}

// held counts the nodes of all holders.
func (r *Record) held() int { return count(r.Nodes, func(n *Node) bool { return n.Use == Held }) }

func (r *Record) warm() int { return count(r.Nodes, func(n *Node) bool { return n.Use == Warm }) }

// shortage is how many nodes a holder lacks.
func (r *Record) shortage(holder Holder) int {
	return r.size(holder) - count(r.Nodes, func(n *Node) bool { return n.heldBy(holder) })
}

// unowned is the part of a holder's shortage that no open request waits for.
func (r *Record) unowned(holder Holder) int {
	unowned := r.shortage(holder)
	for _, open := range r.Open {
		if open.Holder == holder {
			unowned -= open.Want
		}
	}
	return unowned
}

// unownedByHolder is unowned for every holder, in one pass.
func (r *Record) unownedByHolder() map[Holder]int {
	unowned := map[Holder]int{theBase: r.Base}
	for _, claim := range r.Claims {
		unowned[claim.holder()] = claim.Granted
	}
	for _, node := range r.Nodes {
		if node.Use == Held {
			unowned[node.Holder]--
		}
	}
	for _, open := range r.Open {
		unowned[open.Holder] -= open.Want
	}
	return unowned
}

// ceiling is the most nodes that the group may have.
func (r *Record) ceiling() int {
	if bounds := r.Cloud.Bounds; bounds != nil {
		return min(r.Settings.Max, bounds.Max)
	}
	return r.Settings.Max
}

// forfeit takes capacity that will not be delivered out of the target, unless a later request that names the
// holder's size takes it over. It returns that request, if there is one.
func (d *decision) forfeit(holder Holder, n int, after uint64) *Open {
	if heir := d.heir(holder, after); heir != nil {
		heir.Want += n
		heir.Asked += n
		return heir
	}
	if holder == theBase {
		d.Base = max(d.Base-n, min(d.Base, d.Settings.Min))
	} else if claim := d.claimOf(holder); claim != nil {
		claim.Granted -= n
		d.settleClaim(claim)
	}
	// A waiting claim may fit now.
	d.wakeAt(d.now)
	return nil
}

// takeBack lowers by up to n what a holder still waits for, and returns by how much. The caller lowers its size.
// Shortage that nobody waits for goes first, then that of the newest request.
func (d *decision) takeBack(taker *Open, holder Holder, n int) int {
	n = min(n, d.shortage(holder))
	unowned := d.unowned(holder)
	left := n - min(n, unowned)
	if holder == theBase {
		d.Orphaned = min(d.Orphaned, max(unowned-n, 0))
	}
	for i := len(d.Open) - 1; i >= 0 && left > 0; i-- {
		open := d.Open[i]
		if open.Holder != holder || (open.Want == 0 && (!open.absolute() || open.Direction == events.Down)) {
			continue
		}
		taken := min(left, open.Want)
		left -= taken
		if holder == theBase {
			d.Orphaned += open.Want - taken
		}
		open.Want = 0
		d.supersede(open, taker)
	}
	taker.Shed += n
	return n
}

// supersededBy leaves out who sent the later request: a source sees only its own results.
func supersededBy(later *Open) Cause {
	return Cause{events.Superseded, fmt.Sprintf("superseded by the %s at sequence %d", later.Action, later.Sequence)}
}

func (d *decision) supersede(open, by *Open) {
	open.condemn(supersededBy(by))
	d.finish(open)
}

// victims lists the base's nodes that may go, in the order that they would.
func (r *Record) victims() []*Node {
	return inVictimOrder(filter(r.Nodes, func(n *Node) bool { return n.heldBy(theBase) && !n.protected() }))
}

// free takes a node from its holder. It stays warm until scaleDownDelay has passed.
func (d *decision) free(node *Node, open *Open) {
	node.become(Warm, d.at)
	if open != nil {
		node.For, node.Lowered = open.Serial, node.Holder == theBase
	}
}

// joinBase gives the base a node that it did not ask for. The base grows by one, unless it is short and
// either a set has fixed its size or max leaves no room: the node then stands in for one that was to come.
func (d *decision) joinBase(node *Node) {
	fixed := d.heir(theBase, 0) != nil || d.Target() >= d.ceiling()
	waiting := find(d.Open, func(o *Open) bool { return o.Holder == theBase && o.Want > 0 && !o.Atomic })
	switch {
	case fixed && waiting != nil && (node.ready() || waiting.absolute()):
		waiting.Want--
		waiting.Added = append(waiting.Added, node.ID)
	case fixed && d.unowned(theBase) > 0:
	default:
		d.Base++
	}
	d.refill(node, theBase)
}

// refill gives a holder a node outside the usual order.
func (d *decision) refill(node *Node, holder Holder) {
	node.giveTo(holder, d.now)
	if d.Orphaned > 0 {
		d.Orphaned = min(d.Orphaned, max(d.unowned(theBase), 0))
	}
}

// adopt makes strangers part of the base.
func (d *decision) adopt(strangers []*Node) {
	if len(strangers) == 0 {
		return
	}
	for _, node := range strangers {
		d.joinBase(node)
	}
	d.emit(nil, events.Event{
		Kind: events.Drift, Nodes: shown(strangers), Message: fmt.Sprintf("%s appeared from outside and joined the base", plural(len(strangers))),
	})
}

func (r *Record) strangers() []*Node {
	return filter(r.Nodes, func(n *Node) bool { return n.Use == Stranger && !n.going() && !n.Successor })
}

// forget takes nodes out of the record.
func (d *decision) forget(nodes []*Node) {
	if len(nodes) == 0 {
		return
	}
	for _, node := range nodes {
		delete(d.byID, node.ID)
		if d.mem.asked[node.ID].answered {
			delete(d.mem.asked, node.ID)
		}
	}
	d.Nodes = slices.DeleteFunc(d.Nodes, func(n *Node) bool { return d.byID[n.ID] == nil })
}
