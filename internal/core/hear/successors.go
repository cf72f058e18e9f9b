package hear

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// A counting cloud launches a machine for each that it loses, unless its count was lowered too. So a new machine is
// somebody else's only if the count rose for it. Any other is a successor: nobody adopts it, and it takes its
// predecessor's place once that is known to be lost.

// aheadLimit is how long a successor waits for the cloud to take its predecessor away.
const aheadLimit = 2 * time.Hour

// vacancies is how many more successors a list leaves room for, besides what the cloud owes.
func vacancies(b *books.Books, list *providers.Observation) int {
	return b.Fleet.Count((*fleet.Node).Lost) + list.Ahead - list.Undelivered - b.Fleet.Count((*fleet.Node).Succeeds)
}

// settleLosses finds what became of the place of each node that a counting cloud has lost.
func settleLosses(b *books.Books, list *providers.Observation, lostBefore []*fleet.Node) {
	if !b.Cloud.Counted {
		return
	}
	owed := b.Steps.Outstanding() + b.Steps.Owed.Count
	b.Ahead, b.Promised = list.Ahead, max(list.Undelivered-owed, 0)
	places := vacancies(b, list) + min(owed, list.Undelivered)
	for _, node := range slices.Backward(b.Fleet.Where((*fleet.Node).Succeeds)) {
		if places < 0 || turn.Reached(node.Since.Add(aheadLimit), b.Now) {
			absorb(b, node)
			places++
		}
	}

	removals, lost := b.Steps.Removals(), b.Fleet.Where((*fleet.Node).Lost)
	news := slices.ContainsFunc(lost, func(n *fleet.Node) bool { _, known := each.Search(lostBefore, n.Rank()); return !known })
	if b.Ahead > 0 || b.Fleet.Any((*fleet.Node).Succeeds) || (len(lost) > 0 && mayBeReplacing(b, news)) {
		b.Refresh(&b.Cloud.Replacing)
	}
	for _, node := range lost {
		switch {
		case node.State != providers.Removing && !b.Lists.Settled(node.Missing):
		case removals[node.ID] != nil:
			// The answer will tell who removed it.
		case node.Phase != fleet.Held || !b.Cloud.Replacing.IsZero():
			replaceLost(b, node)
		}
		// A held node that nothing replaces is drift.
	}
	for _, doubt := range []*time.Time{&b.Cloud.Replacing, &b.Cloud.Withdrawn} {
		if !doubt.IsZero() && b.Lists.Settled(*doubt) {
			*doubt = time.Time{}
		}
	}
}

// absorb settles a successor that the count has risen to take in. It is somebody else's only if no call of scaler's
// can have done that.
func absorb(b *books.Books, node *fleet.Node) {
	if step := b.Steps.Unfinished(); step != nil || b.Steps.Collect(1) == 1 || b.Steps.BusyAround(node.Since) {
		credit(b, node, step, 0)
	} else {
		b.Fleet.Regard(node, fleet.Foreign)
	}
}

// mayBeReplacing reports whether the cloud may have launched, or may yet launch, a machine that no call of scaler's
// explains. A call that has not succeeded explains none. Nor, if the list has news of a loss, does one that it need not show yet.
func mayBeReplacing(b *books.Books, news bool) bool {
	return b.Promised > 0 || b.Steps.Owed.Count > 0 || !b.Cloud.Withdrawn.IsZero() || b.Lacking(books.SharedLane) < 0 ||
		b.Steps.First(func(s *steps.Step) bool {
			return s.Kind == steps.Grow && (!s.Answered || (s.Failed && s.Outstanding() > 0) || (news && !b.Lists.Shows(s.Began)))
		}) != nil
}

// replaceLost gives a lost node's place to its successor. If that has yet to come, the cloud owes it, and whoever
// lacks a node by then gets it.
func replaceLost(b *books.Books, node *fleet.Node) {
	switch successors := b.Fleet.Where((*fleet.Node).Succeeds); {
	case len(successors) <= b.Ahead:
		b.Steps.Owe(1)
		b.Promised = max(b.Promised-1, 0)
	case node.Phase == fleet.Held:
		if b.Fleet.Give(successors[0], node.Holder); node.Spec != "" {
			b.Fleet.Label(successors[0], b.Settings.Specs[0].ID, successors[0].Epoch)
		}
	default:
		credit(b, successors[0], nil, 0)
	}
	// One that never served counts as a failed try, when drift is settled.
	if node.Phase != fleet.Booting {
		b.Fleet.Accept(node)
	}
}
