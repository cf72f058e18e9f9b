package simulation

import (
	"slices"

	"github.com/scaler/scaler/internal/group"
)

// checkBooks checks that a record adds up. It is no promise, but it finds a mistake at the decision that makes it.
func (g *Group) checkBooks(r *group.Record) {
	held, wanted := 0, 0
	for _, node := range r.Nodes {
		if node.Use == group.Held {
			held++
		}
		if node.Use == group.Incoming && !g.Cloud.counts() && g.Cloud.Machine(node.ID).foreign && node.NeverReady {
			g.fatalf("node %s passes for scaler's own", node.ID)
		}
		if nodeIn(r, node.ID) != node {
			g.fatalf("node %s is in the record twice", node.ID)
		}
		ended := func(serial uint64) bool {
			return serial != 0 && !slices.ContainsFunc(r.Open, func(o *group.Open) bool { return o.Serial == serial })
		}
		pinned := slices.ContainsFunc(r.Claims, func(c *group.Claim) bool { return c.Pin.Lane == node.For })
		if (ended(node.For) && !pinned) || slices.ContainsFunc(node.Watchers, ended) {
			g.fatalf("node %s names a request that has ended", node.ID)
		}
	}
	for _, open := range r.Open {
		if wanted += open.Want; open.Want < 0 || open.Shed < 0 {
			g.fatalf("request %s has a negative count", open.Key.ID)
		}
	}
	if r.Orphaned < 0 || held+wanted+r.Orphaned > r.Target() {
		g.fatalf("%d held, %d wanted and %d orphaned do not fit a target of %d", held, wanted, r.Orphaned, r.Target())
	}
	if r.Seen && r.Base < r.Settings.Min {
		g.fatalf("the base is under min")
	}
	// A machine that was lost counts until lists agree on it.
	if over := r.Target() - g.highestMax(); over > 0 && over > g.allowance()+count(g.Cloud.Machines, func(m *Machine) bool { return m.lost })+g.minRaised() {
		g.fatalf("the target is over max: %d", r.Target())
	}
	g.checkHolder(r, 0, r.Base)
	for _, claim := range r.Claims {
		if claim.Granted > claim.Count || (claim.Granted < claim.Count) != (claim.Waiting != 0) {
			g.fatalf("claim %s has %d of %d granted, and place %d in the queue", claim.Name, claim.Granted, claim.Count, claim.Waiting)
		}
		g.checkHolder(r, group.Holder(claim.Serial), claim.Granted)
	}
}

// minRaised is how far an edit of min can have lifted the base beside the claims.
func (g *Group) minRaised() int { return min(g.oldMax, editedMin) }

func (g *Group) checkHolder(r *group.Record, holder group.Holder, size int) {
	size -= count(r.Nodes, func(n *group.Node) bool { return n.Use == group.Held && n.Holder == holder })
	for _, open := range r.Open {
		if open.Holder == holder {
			size -= open.Want
		}
	}
	if size < 0 {
		g.fatalf("holder %d holds and wants %d more than its size", holder, -size)
	}
}

// Settle lets the groups come to rest, and checks that each request has a result and each cloud what its record says.
func (w *World) Settle() {
	w.Run(3 * w.groups[0].Settings.ResyncInterval)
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
	if len(r.Open)+len(r.Parked)+len(r.Outbox)+len(r.Steps)+r.Owed.Count > 0 || r.Owed.Begun {
		g.fatalf("work is left in the record")
	}
	size := r.Target()
	if bounds := g.Cloud.Bounds; bounds != nil && size < bounds.Min && len(live) == bounds.Min {
		// The cloud's own minimum keeps a node that nobody needs, and scaler goes on trying to remove it.
		return false
	}
	if size > len(live) && len(live) >= g.ceiling() {
		// Nor can a claim or min be made good over max.
		size = len(live)
	}
	if len(live) != size || len(r.Nodes) != size || (g.Cloud.counts() && g.Cloud.Desired != size) {
		g.fatalf("at rest with a target of %d: %d machines, %d nodes, a count of %d", r.Target(), len(live), len(r.Nodes), g.Cloud.Desired)
	}
	for _, m := range live {
		if node := nodeIn(r, m.ID); node == nil || node.Use != group.Held {
			g.fatalf("nobody holds %s", m.ID)
		}
		if m.cordoned && !m.abandoned {
			g.fatalf("%s stays and was never told so", m.ID)
		}
	}
	if g.Settings.Limits.Nodes != 0 && int(g.Booked.Nodes) != len(live) {
		g.fatalf("%d machines, and %d in the ledger", len(live), g.Booked.Nodes)
	}
	return true
}
