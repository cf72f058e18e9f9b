package setback

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// RemovalFailed counts a failed try for each node, and keeps those that have had enough.
func RemovalFailed(b *books.Books, nodes []*fleet.Node, failure *turn.Failure) {
	b.Fleet.NoteUnsent(nodes)
	Keep(b, CountFailure(b, nodes, failure), failure.Cause)
}

// CountFailure counts a failed try to remove each node, and returns those that have no try left.
func CountFailure(b *books.Books, nodes []*fleet.Node, failure *turn.Failure) (spent []*fleet.Node) {
	b.Note(failure.Cause)
	var retried []*answers.Open
	var nextTry time.Time
	for _, node := range nodes {
		if !node.Leaving() || node.State == providers.Removing {
			continue
		}
		tries := node.Removal
		if failure.Passing() {
			tries.NextTry = b.Now.Add(max(b.Settings.PollInterval, failure.Hint))
		} else if b.BackOff(&tries, failure); failure.Fatal() || tries.Failures >= b.Settings.Retry.Attempts {
			tries.Failures, spent = b.Settings.Retry.Attempts, append(spent, node)
		} else {
			nextTry = tries.NextTry
			if open := b.Answers.Get(node.For); open != nil && !slices.Contains(retried, open) {
				retried = append(retried, open)
			}
		}
		b.Fleet.Rebuff(node, tries)
	}
	if !nextTry.IsZero() {
		b.TellRetry(retried, failure, nextTry)
	}
	return spent
}

// Keep ends the removal of nodes, except those that lists no longer show: they are about to prove gone.
func Keep(b *books.Books, nodes []*fleet.Node, cause turn.Cause) {
	for _, node := range slices.DeleteFunc(nodes, (*fleet.Node).Vanished) {
		Stay(b, node, turn.Because(cause.Reason, "node %s stays: %s", node.ID, cause.Message))
	}
}

// PassOver keeps a node that may not go. Unless that very node was meant, another goes in its place: one of the
// claim that has shrunk, or else one of the base's.
func PassOver(b *books.Books, node *fleet.Node, cause *turn.Cause) {
	// Those that have refused this request, or lately if there is none, are not asked again.
	since := b.Now.Add(-coolDown(b))
	if open := b.Answers.Get(node.For); open != nil {
		since = open.Stored
	}
	// A node that a claim gave back is swapped only for being busy: the base is not made to pay for its protection.
	anyWillDo := node.Reason.Lowered() || (node.Ready() && !node.Reason.Rolled() && !node.Protected() && !b.Roll().Outdated(node))
	willing := func(n *fleet.Node) bool { return n.Refused.Before(since) }
	var other *fleet.Node
	if node.Reason == fleet.Released && node.Ready() && !node.Protected() {
		other = each.Find(b.Fleet.Victims(node.Holder), willing)
	}
	if other == nil && anyWillDo && !node.Reason.Named() && !b.Fleet.Spent(node) {
		other = each.Find(b.Fleet.Victims(demand.TheBase), willing)
	}
	if other == nil {
		Stay(b, node, cause)
		return
	}
	for _, serial := range node.Watchers {
		b.Answers.Get(serial).Condemn(cause)
	}
	b.Fleet.Swap(node, other)
	b.Again()
}

// Stay ends the removal of a node, and fails the requests that wait for it.
func Stay(b *books.Books, node *fleet.Node, cause *turn.Cause) {
	for _, open := range b.Answers.Open {
		// A later set has promised a size that the group will not have.
		promised := node.Reason.Lowered() && open.Serial > node.For && open.Action == events.Set && open.Direction != events.Up
		if promised || open.Serial == node.For || slices.Contains(node.Watchers, open.Serial) {
			open.Condemn(cause)
		}
	}
	if node.Awaited() && !node.Reason.Dud() {
		restore(b, node)
		return
	}
	// Nobody asked for this removal, so nobody would ask again: it is tried again by itself, after a while.
	b.Note(*cause)
	leaveStep(b, node)
	if node.Reason.Rolled() && b.Unawaited(node.Holder) > 0 {
		// It went ahead of its successor.
		b.Refill(node, node.Holder)
	}
	putOff(b, node)
}

// restore returns a node that was going to the holder that still lacks it, or to the base that was lowered for it.
// Any other is still to go.
func restore(b *books.Books, node *fleet.Node) {
	leaveStep(b, node)
	lowered := node.Reason.Lowered()
	if open := b.Answers.Get(node.For); open != nil && open.Atomic && open.Direction == events.Up && lowered {
		// The request could not take its own nodes back, so its result must name them.
		open.Added = append(open.Added, node.ID)
	}
	switch {
	case node.Reason.Unfit():
		putOff(b, node)
	case !lowered && b.Unawaited(node.Holder) > 0:
		b.Refill(node, node.Holder)
	case node.Reason.Rolled() && unswap(b, node):
		b.Again()
	case !lowered:
		putOff(b, node)
	case b.Short() > 0 && b.Demand.Target() >= b.Ceiling() && !b.Fleet.Spent(node):
		// Its room has been promised to somebody who still waits, so it stands in for the node that would have come.
		b.Fleet.Reuse(node)
		b.Again()
	default:
		b.JoinBase(node)
	}
}

func putOff(b *books.Books, node *fleet.Node) {
	b.Fleet.PutOff(node, b.Now.Add(coolDown(b)))
	b.Again()
}

// coolDown is how long a node that would not go is left alone, when no request waits for it.
func coolDown(b *books.Books) time.Duration {
	return max(b.Settings.Retry.Max, b.Settings.PollInterval)
}

// leaveStep drops the step that would remove a node that stays. Its other nodes get a new one.
func leaveStep(b *books.Books, node *fleet.Node) {
	b.Steps.DropWhere(func(s *steps.Step) bool { return slices.Contains(s.IDs, node.ID) })
}
