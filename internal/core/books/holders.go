package books

import (
	"maps"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Grant gives queued claims their room, and shares it among the requests that were queued for each.
func (b *Books) Grant() {
	if !b.Seen {
		return
	}
	granted := b.Demand.Grant()
	if len(granted) == 0 {
		return
	}
	grants := make(map[demand.Holder]*demand.Grant, len(granted))
	for i := range granted {
		grants[granted[i].Holder] = &granted[i]
	}
	for _, open := range b.Answers.Open {
		if grant := grants[open.Holder]; grant != nil && open.Queued {
			more := max(min(open.Count, grant.To)-grant.From, 0)
			open.Want, open.Asked, grant.From = open.Want+more, open.Asked+more, grant.From+more
			open.Queued, open.TargetAfter = open.Count > grant.To, grant.Target
		}
	}
}

// Forfeit takes capacity that will not be delivered out of the target, unless a request after a serial that names the
// holder's size takes it over. It returns that request, if there is one.
func (b *Books) Forfeit(holder demand.Holder, n int, after uint64) *answers.Open {
	if heir := b.Answers.Heir(holder, after); heir != nil {
		heir.Want, heir.Asked = heir.Want+n, heir.Asked+n
		return heir
	}
	b.Demand.Shrink(holder, n)
	b.Settle(holder)
	// A queued claim may fit now.
	b.Again()
	return nil
}

// Settle leaves a holder that is a claim with what it has been granted and what its open requests still wait for.
// One that is left with nothing ends, unless a pool has yet to read it.
func (b *Books) Settle(holder demand.Holder) {
	claim := b.Demand.Claim(holder)
	if claim == nil {
		return
	}
	count, wanted := claim.Granted, false
	for _, open := range b.Answers.Open {
		if open.Holder == holder && !open.Doomed() {
			if wanted = true; open.Queued || claim.Clamp {
				count = max(count, open.Count)
			}
		}
	}
	if b.Demand.Resize(claim, count, b.Answers.Serial); count == 0 && !wanted && claim.Share.Pool == "" {
		b.Demand.Drop(claim)
	}
}

// ShrinkShares takes the nodes that pools' shares have lost out of them. Each pool makes those good, from its first member that can.
func (b *Books) ShrinkShares() {
	lacking := b.AllUnawaited()
	for _, holder := range slices.Sorted(maps.Keys(lacking)) {
		if claim := b.Demand.Claim(holder); claim != nil && claim.Share.Pool != "" && lacking[holder] > 0 {
			b.Demand.Resize(claim, claim.Count-lacking[holder], 0)
		}
	}
}

// JoinBase gives the base a node that it did not ask for. The base grows by one, unless it is short and
// either a set has fixed its size or max leaves no room: the node then stands in for one that was to come.
func (b *Books) JoinBase(node *fleet.Node) {
	fixed := b.Answers.Heir(demand.TheBase, 0) != nil || b.Demand.Target() >= b.Ceiling()
	waiting := b.Answers.First(func(o *answers.Open) bool { return o.Holder == demand.TheBase && o.Wants() && !o.Atomic })
	switch {
	case fixed && waiting != nil && (node.Ready() || waiting.Absolute()):
		waiting.Want, waiting.Added = waiting.Want-1, append(waiting.Added, node.ID)
	case fixed && b.Unawaited(demand.TheBase) > 0:
	default:
		b.Demand.Base++
	}
	b.Refill(node, demand.TheBase)
}

// Refill gives a holder a node outside the usual order.
func (b *Books) Refill(node *fleet.Node, holder demand.Holder) {
	if b.Fleet.Give(node, holder); b.Demand.Orphaned > 0 {
		b.Demand.Orphaned = min(b.Demand.Orphaned, max(b.Unawaited(demand.TheBase), 0))
	}
}

// Adoptable lists the foreign nodes that could join the base.
func (b *Books) Adoptable() []*fleet.Node {
	return b.Fleet.Where(func(n *fleet.Node) bool { return n.Foreign() && n.Phase != fleet.Successor && !n.Going() })
}

// Adopt makes foreign nodes part of the base.
func (b *Books) Adopt(nodes []*fleet.Node) {
	if len(nodes) == 0 {
		return
	}
	for _, node := range nodes {
		b.JoinBase(node)
	}
	b.Emit(events.Event{Kind: events.Drift, Nodes: fleet.Shown(nodes), Message: turn.Nodes(len(nodes)) + " appeared from outside and joined the base"})
}
