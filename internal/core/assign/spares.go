package assign

import (
	"slices"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
)

// keepSpares brings the spares to the number that is wanted, from the ready nodes that nobody else has needed.
func keepSpares(b *books.Books, pool []*fleet.Node) {
	fresh, outdated := b.Spares()
	lacking, roll := b.SparesWanted()-len(fresh), b.Roll()
	for _, node := range pool {
		fit := node.Phase == fleet.Booting || (node.Phase == fleet.Warm && !node.Awaited() && !node.Stuck())
		if lacking > 0 && fit && !roll.Outdated(node) {
			if node.Phase == fleet.Booting {
				b.Arrived[0] = append(b.Arrived[0], node)
			}
			b.Fleet.Keep(node)
			lacking--
		}
	}

	// An outdated spare goes ahead of its successor only if max leaves no room for both.
	going := len(outdated) - max(lacking, 0)
	if len(outdated) > 0 {
		passing := b.Fleet.Count(func(n *fleet.Node) bool { return n.Reason != "" && !n.Protected() })
		going = min(max(going, min(b.Lacking(books.SharedLane)-b.Room()-passing, b.Lacking(books.SharedLane)), 0), len(outdated))
	}
	for _, node := range slices.Concat(fleet.ProtectedLast(fresh)[:max(-lacking, 0)], fleet.ProtectedLast(outdated)[:max(going, 0)]) {
		b.Fleet.Free(node, fleet.Surplus, b.Now, 0)
	}
}
