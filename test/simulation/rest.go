package simulation

import (
	"slices"

	"github.com/scaler/scaler/internal/core/fleet"
)

// Settle lets the groups come to rest, and checks that each request has a result and each cloud what its record says.
func (w *World) Settle() {
	w.Run(w.groups[0].Settings.ResyncInterval)
	if slices.ContainsFunc(w.groups, func(g *Group) bool { g.flush(); return g.unnoticed.Sequence != 0 && g.unnoticed == g.revision() }) {
		w.Crash()
		w.addWorker()
	}
	w.Run(2 * w.groups[0].Settings.ResyncInterval)
	var idle []*Group
	for _, g := range w.groups {
		if g.turns = 0; g.checkAtRest() {
			idle = append(idle, g)
		}
	}
	w.Run(w.groups[0].Settings.ResyncInterval)
	for _, g := range idle {
		if g.turns > 6 {
			g.fatalf("an idle group took %d turns for one list", g.turns)
		}
	}
}

// checkAtRest reports whether the group has nothing at all left to do.
func (g *Group) checkAtRest() (idle bool) {
	for _, request := range g.stream {
		if g.Results[request.Key.ID].ID == "" {
			g.fatalf("Answered: request %s never ended", request.Key.ID)
		}
	}
	r, live := g.Record(), g.Cloud.Live()
	if len(r.Answers.Pending(0))+len(r.Steps.All)+r.Steps.Owed.Count > 0 || r.Steps.Owed.Begun {
		g.fatalf("work is left in the record")
	}
	if len(r.Shares.All) > len(r.Demand.Claims()) {
		g.fatalf("shares are left in the record")
	}
	size := r.Demand.Target()
	if g.Settings.Pool() {
		g.checkHistory()
		return size == 0
	}
	spares := max(min(g.Settings.Spares, g.ceiling()-size), 0)
	size += spares
	if kept := r.Fleet.Count(fleet.In(fleet.Spare)); kept != spares {
		g.fatalf("at rest with %d spares, where %d are wanted", kept, spares)
	}
	if bounds := g.Cloud.Bounds; bounds != nil && size < bounds.Min && len(live) == bounds.Min {
		// The cloud's own minimum keeps a node that nobody needs, and scaler goes on trying to remove it.
		return false
	}
	if size > len(live) && len(live) >= g.ceiling() {
		// Nor can a claim or min be made good over max.
		size = len(live)
	}
	if len(live) != size || len(r.Fleet.All()) != size || (g.Cloud.counts() && g.Cloud.Desired != size) {
		g.fatalf("at rest with a target of %d: %d machines, %d nodes, a count of %d", r.Demand.Target(), len(live), len(r.Fleet.All()), g.Cloud.Desired)
	}
	for _, m := range live {
		if node := r.Fleet.Node(m.ID); node == nil || (node.Phase != fleet.Held && node.Phase != fleet.Spare) {
			g.fatalf("nobody holds %s", m.ID)
		}
		if m.cordoned && !m.abandoned {
			g.fatalf("%s stays and was never told so", m.ID)
		}
	}
	g.checkHistory()
	if g.Settings.Limits.Nodes != 0 && int(g.Booked.Nodes) != len(live) {
		g.fatalf("%d machines, and %d in the ledger", len(live), g.Booked.Nodes)
	}
	return true
}
