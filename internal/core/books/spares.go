package books

import (
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
)

// SparesWanted is how many spares the group is to keep, in the room that the target leaves.
func (b *Books) SparesWanted() int {
	if !b.Seen {
		return 0
	}
	return max(min(max(b.Settings.Spares, b.Demand.Spares), b.Ceiling()-b.Demand.Target()), 0)
}

// Spares lists those that count, and the outdated ones, which stay only until their successors are ready.
func (b *Books) Spares() (fresh, outdated []*fleet.Node) {
	roll := b.Roll()
	for _, node := range b.Fleet.Astir() {
		switch {
		case node.Phase != fleet.Spare:
		case roll.Outdated(node):
			outdated = append(outdated, node)
		default:
			fresh = append(fresh, node)
		}
	}
	return fresh, outdated
}

// SparesLacking is how many more spares are wanted.
func (b *Books) SparesLacking() int {
	wanted := b.SparesWanted()
	if wanted == 0 {
		return 0
	}
	fresh, _ := b.Spares()
	return max(wanted-len(fresh), 0)
}

// SpareStatus counts the spares that are wanted, and those that a claim could have now.
func (b *Books) SpareStatus() events.SpareStatus {
	return events.SpareStatus{Wanted: b.SparesWanted(), Ready: b.Fleet.Count(func(n *fleet.Node) bool { return n.Phase == fleet.Spare && n.Ready() })}
}
