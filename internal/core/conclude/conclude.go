// Package conclude is the stage that ends the requests which have nothing left to wait for, and tells of the others.
package conclude

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Requests gives a result to each open request that is over.
func Requests(b *books.Books) {
	if len(b.Answers.Open) == 0 {
		return
	}
	p, owed := b.Progress(), b.Steps.Owed
	surplus := b.Lacking(books.SharedLane) < 0 || (owed.Count > 0 && owed.Withdrawn.IsZero())
	// Nothing may trickle in after a failure, so its result waits for the first try at withdrawing the rest.
	withdrawing := owed.Tries.Failures == 0 && b.Withdrawing()
	growing, shrinking := map[demand.Holder]bool{}, map[demand.Holder]bool{}
	for _, open := range slices.Clone(b.Answers.Open) {
		if !surplus {
			open.Shed = 0
		}
		grows, shrinks := open.Wants(), open.Shed > 0 || p.Going[open.Serial] > 0
		behind := open.Absolute() && !open.Doomed() &&
			(growing[open.Holder] || p.Unsettled[open.Holder] > 0 || (shrinking[open.Holder] && open.Direction != events.Up))
		growing[open.Holder], shrinking[open.Holder] = growing[open.Holder] || grows, shrinking[open.Holder] || shrinks

		switch {
		case open.Action == events.Replace && !rollIsOver(b, open):
		case grows || shrinks || behind || open.Queued:
		case !open.Doomed() && b.Lists.Listed().Before(open.Stored):
			// Completed means that the provider shows it so, and not by a list from before the request.
		case withdrawing && open.Doomed() && open.Asked > len(open.Added):
		default:
			if node := p.Failed[open.Holder]; node != nil && open.Absolute() {
				open.Condemn(turn.Because(events.ProviderError, "node %s has failed; remove or replace it by name", node.ID))
			}
			b.Finish(open)
		}
	}
}

// rollIsOver reports whether a roll has nothing left to do, and fails it if it had to leave old nodes.
func rollIsOver(b *books.Books, open *answers.Open) bool {
	if open.Doomed() {
		b.ReleaseRetirees(open)
		return true
	}
	open.Vacated = min(open.Vacated, max(b.Unawaited(demand.TheBase), 0))
	left, kept := b.RollLeft(open)
	if left > 0 || open.Vacated > 0 {
		return false
	}
	if kept > 0 && !b.Fleet.Any(func(n *fleet.Node) bool { return n.For == open.Serial }) {
		// Nothing went wrong with the new machines, so rollout.auto may carry on.
		open.Before = 0
		open.Condemn(turn.Because(events.Blocked, "%s of older epochs may not go: protected, or held by a claim", turn.Nodes(kept)))
	}
	return true
}

// poolPatience is how long a pool waits for a member whose provider hangs.
const poolPatience = 30 * time.Second

// Unlistable ends the requests that cannot begin because lists fail. Those whose nodes are on their way sit an outage out.
func Unlistable(b *books.Books) {
	for _, open := range b.Answers.Where(func(o *answers.Open) bool {
		return o.Attempts == 0 && o.Wants() && b.Lists.Listed().Before(o.Stored) && b.ForPool(o) && b.Come(o.Stored.Add(poolPatience))
	}) {
		setback.Abort(b, open, turn.Because(events.ProviderError, "its provider has not listed it in %s", poolPatience))
	}
	failure := b.Lists.Failure()
	if failure == nil {
		return
	}
	// These have no use for a list yet.
	delayed := map[uint64]bool{}
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.Phase == fleet.Warm && b.ColdAt(n).After(b.Now) }) {
		delayed[node.For] = true
	}
	for _, open := range slices.Clone(b.Answers.Open) {
		if !delayed[open.Serial] && !b.Demand.Paused(open.Direction) && b.Lists.BrokenFor(open.Stored, b.ForPool(open)) && (open.Attempts == 0 || failure.Fatal()) {
			setback.Abort(b, open, &failure.Cause)
		}
	}
}
