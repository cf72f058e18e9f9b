package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Sight is what a list changed.
type Sight struct {
	// Fresh were not known. Booted are scaler's own, and ready for the first time.
	Fresh  []providers.Node
	Booted []*Node
	// Troubled are neither pending, ready nor stopped.
	Troubled []providers.Node
	// Absent are known, and the list should have shown them.
	Absent []*Node
}

// Enter adds a node that a list shows, as foreign until it is credited or adopted.
func (f *Fleet) Enter(seen providers.Node) *Node {
	n := &Node{Phase: Foreign, Since: f.t.Now, Epoch: f.Epoch().Number, shown: f.lists}
	n.Node, n.State, n.Guarded = described(&seen), seen.State, seen.Protected
	n.noteFirstSight(&seen, f.t.Now)
	f.Load([]*Node{n})
	f.touch(n)
	return n
}

// EnterUnlisted is Enter for a node that a receipt names.
func (f *Fleet) EnterUnlisted(made providers.Node) *Node {
	n := f.Enter(made)
	n.Unlisted = f.t.Now
	return n
}

// See brings the known nodes up to date with a complete list that began at a time.
func (f *Fleet) See(list []providers.Node, began time.Time) (sight Sight) {
	f.lists++
	known, last := 0, &Node{}
	for i := range list {
		seen := &list[i]
		// Lists keep their order, which saves looking most nodes up.
		if next := last.next; next == nil || next.rank == 0 || next.ID != seen.ID {
			last.next = f.byID[seen.ID]
		}
		if seen.State != providers.Ready && seen.State != providers.Pending && seen.State != providers.Stopped {
			sight.Troubled = append(sight.Troubled, *seen)
		}
		n := last.next
		if n == nil {
			sight.Fresh = append(sight.Fresh, *seen)
			continue
		}
		if n.shown != f.lists {
			known++
		}
		if n.shown, last = f.lists, n; !n.asShown(seen) && f.update(n, seen, began) {
			sight.Booted = append(sight.Booted, n)
		}
	}
	if known < len(f.all) {
		sight.Absent = each.Filter(f.all, func(n *Node) bool { return !f.Listed(n) && !n.Unlisted.After(began) })
	}
	return sight
}

// Listed reports whether the last list had a node.
func (f *Fleet) Listed(n *Node) bool { return n.shown == f.lists }

// Miss notes that a list lacks a node.
func (f *Fleet) Miss(n *Node) {
	if n.Missing.IsZero() {
		n.Missing = f.t.Now
		f.touch(n)
	}
}

// asShown reports whether a list has nothing to add to what is known of a ready node.
func (n *Node) asShown(seen *providers.Node) bool {
	return n.State == providers.Ready && seen.State == providers.Ready && n.Guarded == seen.Protected && !n.NeverReady && !n.Born().IsZero() &&
		n.Missing.IsZero() && n.Unlisted.IsZero() && n.Name == seen.Name && n.ProviderID == seen.ProviderID && n.Zone == seen.Zone &&
		n.InstanceType == seen.InstanceType && n.CreatedAt.Equal(seen.CreatedAt) && slices.Equal(n.Addresses, seen.Addresses)
}

func (f *Fleet) update(n *Node, seen *providers.Node, began time.Time) (booted bool) {
	// A list that began before the receipt knows no better than the receipt did.
	if !n.Unlisted.After(began) {
		f.tally(n, -1)
		n.Node, n.State, n.Guarded = described(seen), seen.State, seen.Protected
		f.tally(n, 1)
		n.noteFirstSight(seen, f.t.Now)
		n.holdBack()
		f.noteUnready(n)
		f.noteAiling(n)
		if n.Fading = turn.Earliest(n.Fading, f.t.Now); n.State != providers.Removing {
			n.Fading = time.Time{}
		}
	}
	booted = n.NeverReady && n.State == providers.Ready
	if n.Unlisted, n.Missing = (time.Time{}), (time.Time{}); booted {
		f.booted(n)
	}
	f.touch(n)
	return booted
}

// booted notes that one of scaler's own nodes is ready for the first time.
func (f *Fleet) booted(n *Node) {
	if n.NeverReady = false; !n.Stretch.IsZero() {
		f.tell(n, events.HistoryEntry{Kind: events.ChangeReady}, f.t.Now)
	}
}

func (n *Node) noteFirstSight(seen *providers.Node, now time.Time) {
	// JSON holds no number that is not finite.
	if n.Price == 0 && seen.Price > 0 && seen.Price <= math.MaxFloat64 {
		n.Price = seen.Price
	}
	if n.Born().IsZero() {
		n.FirstSeen = now
	}
}

func described(seen *providers.Node) events.Node {
	node := events.Node{
		ID: seen.ID, Name: seen.Name, ProviderID: seen.ProviderID, Addresses: seen.Addresses,
		Zone: seen.Zone, InstanceType: seen.InstanceType, CreatedAt: seen.CreatedAt.UTC(),
	}
	if year := node.CreatedAt.Year(); year < 0 || year > 9999 {
		// JSON cannot hold it, and the record could not be saved.
		node.CreatedAt = time.Time{}
	}
	return node
}

// noteUnready counts a held or spare node as stopped once its cluster has found it not ready for readyTimeout. It may never
// be ready again, and every set would wait for it.
func (f *Fleet) noteUnready(n *Node) {
	switch {
	case f.t.Settings.Readiness == "" || (n.Phase != Held && n.Phase != Spare) || n.State != providers.Pending:
		n.Unready = time.Time{}
	case n.Unready.IsZero():
		n.Unready = f.t.Now
	case turn.Reached(n.Unready.Add(f.t.Settings.Rollout.ReadyTimeout), f.t.Now):
		n.State = providers.Stopped
	}
}
