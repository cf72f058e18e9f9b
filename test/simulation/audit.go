package simulation

import (
	"bytes"
	"slices"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/pkg/events"
)

// maxTurnsAtOnce is how many decisions at one instant make a busy loop.
const maxTurnsAtOnce = 100

// audit checks a decision before it is saved.
func (k *worker) audit(b *books.Books, input group.Input, effects group.Effects) {
	g := k.w.group(b.Group)
	if g.turns++; !g.lastTurn.Equal(input.Now) {
		g.lastTurn, g.turnsAtOnce = input.Now, 0
	}
	if g.turnsAtOnce++; g.turnsAtOnce > maxTurnsAtOnce {
		g.fatalf("busy loop")
		k.crash()
	}
	r := k.loaded[g]
	if r.Books() != b {
		g.fatalf("%s decides on a record that a live worker owns", k.id)
	}
	// A list from before a move can end after one of the new place.
	if list := input.List; list != nil && !list.Began.Before(r.listed) {
		r.informed, r.listed = list.Err == nil, list.Began
	}
	// One decision can take the first list and a forget, and then only the history shows it.
	left := !b.Seen && (r.seen || len(effects.History) > 0)
	if r.seen = b.Seen; k.dead || !r.current() {
		// This decision cannot be saved.
		return
	}
	g.strayed = g.strayed || (b.Settings != nil && b.Settings.Home != firstHome && !b.Settings.Pool())
	if b.Held {
		g.note("the group is held")
	}
	if left {
		g.startAfresh()
	}
	if effects.Booking != nil && !b.Seen {
		g.unbooked = len(g.Cloud.Machines)
	}
	g.checkBooks(b)
	g.checkShares(b.Demand.Claims())
	g.checkCalls(r.informed, effects.Calls)
	g.checkAsks(effects.Asks)
	if len(effects.Calls) > 0 || (effects.Look != nil && !b.Settings.Pool()) {
		g.checkHome(k.config[g.name].Settings.Home)
	}
	for _, event := range effects.Events {
		if g.events = append(g.events, event); event.Kind == events.Drift {
			g.note("drift: %s", event.Message)
		}
	}
}

// checkAsks judges questions as they are put. One that is overtaken on its way is followed by an undrain, and its answer is not used.
func (g *Group) checkAsks(asks []fleet.Ask) {
	for _, ask := range asks {
		// A connector answers only for its own source's nodes, and lets an unused one go unasked.
		m := g.Cloud.Machine(ask.Node.ID)
		if ask.Action == events.Drain && g.Settings.SingleUse && m.served != "" && g.fresh == 0 && (ask.Unused || m.served != ask.Source+"/"+ask.Claim) {
			g.fatalf("drained for the wrong source: %s, which served %s, for %q", m.ID, m.served, ask.Source)
		}
	}
}

// checkBooks checks that the books add up. It is no promise, but it finds a mistake at the decision that makes it.
func (g *Group) checkBooks(b *books.Books) {
	if b.Settings.Pool() {
		return
	}
	ended := func(serial uint64) bool { return serial != 0 && b.Answers.Get(serial) == nil }
	held, wanted, target := 0, 0, b.Demand.Base
	for _, node := range b.Fleet.All() {
		if node.Phase == fleet.Held {
			held++
		}
		if node.Phase == fleet.Booting && !g.Cloud.counts() && g.Cloud.Machine(node.ID).foreign && node.NeverReady {
			g.fatalf("node %s passes for scaler's own", node.ID)
		}
		if (node.Phase != fleet.Held || !node.Ready()) && !slices.Contains(b.Fleet.Astir(), node) {
			g.fatalf("node %s passes for one at rest", node.ID)
		}
		m := g.Cloud.Machine(node.ID)
		if (node.Reason == fleet.Unhealthy || (node.Reason == fleet.TimedOut && m.token != "" && past(m.Boots, g.w.Now))) && m.Live() && !g.hurt(m) && g.Cloud.surplus == 0 {
			g.fatalf("deleted while healthy: %s goes as %s", m.ID, node.Reason)
		}
		if (ended(node.For) && b.ClaimOfLane(node.For) == nil) || slices.ContainsFunc(node.Watchers, ended) {
			g.fatalf("node %s names a request that has ended", node.ID)
		}
	}
	for _, open := range b.Answers.Open {
		if wanted += open.Want; open.Want < 0 || open.Shed < 0 {
			g.fatalf("request %s has a negative count", open.Key.ID)
		}
	}
	g.checkHolder(b, demand.TheBase, b.Demand.Base)
	for _, claim := range b.Demand.Claims() {
		if target += claim.Granted; claim.Granted > claim.Count || (claim.Granted < claim.Count) != (claim.Place != 0) {
			g.fatalf("claim %s has %d of %d granted, and place %d in the queue", claim.Name, claim.Granted, claim.Count, claim.Place)
		}
		g.checkHolder(b, claim.Holder(), claim.Granted)
	}
	if held != b.Fleet.Held() || target != b.Demand.Target() {
		g.fatalf("%d held of a target of %d are summed up as %d of %d", held, target, b.Fleet.Held(), b.Demand.Target())
	}
	if orphaned := b.Demand.Orphaned; orphaned < 0 || held+wanted+orphaned > target {
		g.fatalf("%d held, %d wanted and %d orphaned do not fit a target of %d", held, wanted, orphaned, target)
	}
	if b.Seen && b.Demand.Base < b.Settings.Min {
		g.fatalf("the base is under min")
	}
	// A machine that was lost counts until lists agree on it, and an edit of min can lift the base beside the claims.
	if over := target - g.highestMax(); over > 0 && over > g.allowance()+each.Count(g.Cloud.Machines, func(m *Machine) bool { return m.lost })+min(g.oldMax, editedMin) {
		g.fatalf("the target is over max: %d", target)
	}
}

func (g *Group) checkHolder(b *books.Books, holder demand.Holder, size int) {
	size -= each.Count(b.Fleet.All(), func(n *fleet.Node) bool { return n.HeldBy(holder) })
	for _, open := range b.Answers.Open {
		if open.Holder == holder {
			size -= open.Want
		}
	}
	if size < 0 {
		g.fatalf("holder %d holds and wants %d more than its size", holder, -size)
	}
}

func (w *World) checkDiscreet(where string, text []byte) {
	if bytes.Contains(text, []byte(secret)) {
		w.Fatalf("Discreet: user data has reached %s: %s", where, text)
	}
	if w.hasTokens && tokenShape.Match(text) {
		w.Fatalf("secret stored: a node's token has reached %s: %s", where, text)
	}
}
