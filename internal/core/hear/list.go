package hear

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Listing is the answer to a request for a list.
type Listing struct {
	Began       time.Time
	Observation providers.Observation
	// Sight is a pool's, in place of that.
	Sight shares.Sight
	Err   error
}

// List brings the books up to date with a complete list, if there is one.
func List(b *books.Books, listing *Listing) {
	if listing == nil {
		return
	}
	failure := turn.FailureOf(listing.Err)
	if !b.Lists.End(listing.Began, failure) {
		return
	}
	if failure != nil {
		if len(b.Answers.Open)+len(b.Answers.Undecided) > 0 {
			b.TellRetry(nil, failure, b.Lists.Retry)
		}
		return
	}
	list := &listing.Observation
	if b.Cloud.Bounds = list.Bounds; !b.Seen {
		firstSight(b, list)
	}
	followRevision(b, list)

	Interruptions(b, list.Interrupted)
	lostBefore := b.Fleet.Where((*fleet.Node).Lost)
	sight := b.Fleet.See(list.Nodes, listing.Began)
	for _, node := range sight.Booted {
		b.Steps.Booted(node.Spec, node.Since)
	}
	fresh := enter(b, sight.Fresh)
	doubtRemovals(b)
	noteAbsences(b, sight.Absent)
	trace(b, fresh, list)
	discardDuds(b, sight.Troubled)
	followSteps(b, list)
	settleLosses(b, list, lostBefore)
	settleOwed(b, list.Undelivered)
	settleDrift(b)
	discardStuck(b)
}

// firstSight takes what the provider shows as the base.
func firstSight(b *books.Books, list *providers.Observation) {
	b.Fleet.OpenEpoch(list.Revision, "the group moved")
	for _, seen := range list.Nodes {
		if b.Fleet.Node(seen.ID) == nil {
			b.Fleet.Enter(seen)
		}
	}
	for _, left := range b.Left {
		for _, node := range b.Fleet.Nodes(left.IDs) {
			if left.Home == b.Settings.Home && node.Foreign() && !node.Going() {
				b.Fleet.FreeUsed(node)
			}
		}
	}
	b.Left = slices.DeleteFunc(b.Left, func(left books.Left) bool { return left.Home == b.Settings.Home })
	// A counting cloud is about to take as many away as it has launched ahead.
	victims := fleet.InVictimOrder(each.Filter(b.Adoptable(), func(n *fleet.Node) bool { return !n.Protected() }))
	for _, node := range victims[:min(list.Ahead, len(victims))] {
		b.Fleet.Regard(node, fleet.Successor)
	}
	for _, node := range b.Adoptable() {
		b.Fleet.Give(node, demand.TheBase)
		b.Demand.Base++
	}
	b.Seen, b.Demand.Base = true, max(b.Demand.Base, b.Settings.Min)
}

// followRevision opens an epoch if the cloud now makes the group's machines from something else.
func followRevision(b *books.Books, list *providers.Observation) {
	switch current := b.Fleet.Epoch(); {
	case list.Revision == "" || list.Revision == current.Revision || !b.Setup.Agreed:
	case current.Revision == "":
		current.Revision = list.Revision
	default:
		b.Fleet.OpenEpoch(list.Revision, "the cloud now makes machines from "+turn.Clip(list.Revision))
		b.Cloud.Templates = nil
	}
	b.Fleet.Epoch().Details = list.Details
}

// enter adds the nodes that were not known, and returns those whose maker is still to be traced.
//
// A node from a step that this record has not made yet shows that the record is from a backup. The nodes that it does
// not know are then in use, not surplus: under a new id they count as foreign.
func enter(b *books.Books, unknown []providers.Node) (fresh []providers.Node) {
	if len(unknown) == 0 {
		return nil
	}
	echoes, restored := map[string]time.Time{}, false
	for _, tomb := range slices.Backward(b.Fleet.Tombs) {
		if b.Lists.Shows(tomb.At) {
			break
		}
		echoes[tomb.ID] = tomb.At
	}
	for _, seen := range unknown {
		_, future := b.Steps.Made(seen.Step)
		switch buried, echo := echoes[seen.ID]; {
		case b.Fleet.Node(seen.ID) != nil:
		case future:
			b.Fleet.Regard(b.Fleet.Enter(seen), fleet.Recovered)
			restored = true
		case echo:
			// A lagging list can show a removed node again. Only a later one can tell that it is really back.
			b.Lists.Settled(buried)
		default:
			b.Fleet.Enter(seen)
			fresh = append(fresh, seen)
		}
	}
	if restored {
		b.Steps.RenewID()
	}
	return fresh
}

// doubtRemovals counts it as a failure when a removal was accepted and has not happened.
func doubtRemovals(b *books.Books) {
	lingering := b.Fleet.Where(func(n *fleet.Node) bool {
		return n.Phase == fleet.Removing && b.Fleet.Listed(n) && n.State != providers.Removing && b.Lists.Settled(n.Accepted.Add(b.Settings.PollInterval))
	})
	if len(lingering) > 0 {
		setback.RemovalFailed(b, lingering, turn.Transient("the provider accepted the removal but still shows the node"))
	}
}

func noteAbsences(b *books.Books, absent []*fleet.Node) {
	var gone, passed []*fleet.Node
	for _, node := range absent {
		switch {
		case node.Foreign():
			passed = append(passed, node)
		case node.Leaving() && node.Going() && !b.AwaitsVerdict(node) && (node.Unlisted.IsZero() || b.Lists.Settled(node.Unlisted)):
			gone = append(gone, node)
		default:
			b.Fleet.Miss(node)
		}
	}
	b.Fleet.Forget(passed)
	bury(b, gone)
}

// bury tells the requests that waited for nodes to go that they have.
func bury(b *books.Books, nodes []*fleet.Node) {
	for _, node := range nodes {
		b.Departed[node.For] = append(b.Departed[node.For], node)
		if open := b.Answers.Get(node.For); open != nil {
			open.NoteRemoved(node.Node)
		}
	}
	b.Fleet.Bury(nodes)
	b.Steps.DropWhere(func(s *steps.Step) bool {
		return s.Kind == steps.Remove && !b.Steps.Flying(s) && !b.Steps.Contested(s) && len(b.Fleet.Nodes(s.IDs)) == 0
	})
}

// trace finds out which new nodes are scaler's own, and which a counting cloud launched in place of others.
func trace(b *books.Books, fresh []providers.Node, list *providers.Observation) {
	places := 0
	if b.Cloud.Counted && len(fresh) > 0 {
		// A step's node that is going when it is first seen leaves a place too, though it is not yet known to be lost.
		places = vacancies(b, list) + each.Count(fresh, func(n providers.Node) bool { return n.State == providers.Removing && b.Steps.Get(n.Step) != nil })
	}
	for _, seen := range fresh {
		node, step := b.Fleet.Node(seen.ID), b.Steps.Get(seen.Step)
		own, _ := b.Steps.Made(seen.Step)
		own = own || step != nil
		if b.Cloud.Counted && !node.Going() && (step == nil || step.Outstanding() == 0) {
			// The cloud keeps one count, so any new node settles the oldest call on it.
			switch oldest := b.Steps.Unfinished(); {
			case oldest != nil && (list.Ahead == 0 || places <= 0):
				if step, own = oldest, true; places > 0 && (!step.Answered || step.Failed) {
					// The call may have done nothing, and this be the cloud's own replacement. The loss is then no drift.
					b.Refresh(&b.Cloud.Replacing)
				}
			case places > 0:
				b.Fleet.Regard(node, fleet.Successor)
				places, own = places-1, false
			case b.Steps.Collect(1) == 1, (list.Ahead > 0 || !b.Cloud.Replacing.IsZero()) && b.Steps.BusyAround(node.Since):
				own = true
			}
		}
		if own && step == nil && node.Going() {
			b.Fleet.Accept(node)
		} else if own {
			credit(b, node, step, seen.Slot)
		}
	}
}
