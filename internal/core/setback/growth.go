package setback

import (
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Try is one attempt to make nodes for a lane.
type Try struct {
	Lane uint64
	Spec string
	// UpTo is the newest request that it was made for.
	UpTo uint64
	// Step is nil if the failure showed only afterwards, or before there was one.
	Step *steps.Step
}

// TryOf is a step as a try.
func TryOf(step *steps.Step) Try { return Try{step.Lane, step.Spec.ID, step.UpTo, step} }

// GrowthFailed counts a failed try against the requests that it leaves short, and gives up on those that have had enough.
func GrowthFailed(b *books.Books, try Try, failure *turn.Failure) {
	b.Note(failure.Cause)
	if failure.OfSpec {
		switch fallback := b.Steps.Refused(try.Spec, failure); {
		case b.Demand.PinnedSpec(b.ClaimOfLane(try.Lane)) != nil:
		case fallback:
			b.TellRetry(b.ServedBy(&steps.Step{Kind: steps.Grow, Lane: try.Lane}), failure, b.Now)
			return
		default:
			failure = b.Steps.Mildest(failure)
		}
	}
	tries := b.TriesOf(try.Lane)
	b.BackOff(&tries, failure)
	b.SetTries(try.Lane, tries)
	if try.Step != nil && !try.Step.Answered {
		tries = try.Step.Tries
	}

	var retried []*answers.Open
	spent := func(failures int) bool { return failure.Fatal() || failures >= b.Settings.Retry.Attempts }
	left := b.EachUncovered(try.Lane, try.Step, func(open *answers.Open, missing int) {
		if open.Serial > try.UpTo {
			return
		}
		giveUp := spent(open.Failures + 1)
		if open.Failures++; b.ForPool(open) {
			// The pool would ask the next member, for machines that this one may have made.
			giveUp = try.Step == nil || !try.Step.Doubt || try.Step.Outstanding() == 0
		}
		if giveUp {
			GiveUp(b, open, missing, &failure.Cause)
		} else {
			retried = append(retried, open)
		}
	})
	if try.Lane == books.SharedLane && spent(b.Steps.Growth.Failures) {
		dropped := min(b.Demand.Orphaned, max(b.Unawaited(demand.TheBase)-left, 0))
		b.Demand.Orphaned -= dropped
		b.Forfeit(demand.TheBase, dropped, b.Answers.Serial)
	}
	retried = append(retried, successorFailed(b, try.Lane, failure)...)
	if len(retried) > 0 || b.Need(try.Lane) > b.Supply(try.Lane, try.Step) {
		b.TellRetry(retried, failure, tries.NextTry)
	}
}

// GiveUp takes what a request will not get out of the target. It stays open for the nodes that are on their way.
func GiveUp(b *books.Books, open *answers.Open, missing int, cause *turn.Cause) {
	if open.Atomic {
		missing = open.Want
		open.Shed += b.Supply(open.Serial, nil)
		b.Relane(open.Serial, books.SharedLane)
	}
	open.Condemn(cause)
	b.Demand.Refuse(open.Holder, cause)
	open.Want, open.Queued = open.Want-missing, false
	if heir := b.Forfeit(open.Holder, missing, open.Serial); heir != nil {
		// The heir has waited through the same failures; this last one is counted when its turn comes.
		heir.Failures, heir.Attempts = max(heir.Failures, open.Failures-1), max(heir.Attempts, open.Attempts)
	}
}

// Discard gives up on booting nodes. That counts as one failed try for each lane that they were in,
// with the spec and the cause of the same node: another's cause could mark the wrong spec as sold out.
func Discard(b *books.Books, nodes []*fleet.Node, reason fleet.Reason, why func(*fleet.Node) *turn.Failure) {
	var tries []Try
	var failures []*turn.Failure
	for _, node := range nodes {
		if !slices.ContainsFunc(tries, func(t Try) bool { return t.Lane == node.For }) {
			tries, failures = append(tries, Try{Lane: node.For, Spec: node.Spec, UpTo: b.Answers.Serial}), append(failures, why(node))
		}
		b.Fleet.Dismiss(node, reason, 0)
	}
	for i, try := range tries {
		GrowthFailed(b, try, failures[i])
	}
	for _, node := range nodes {
		if failure := why(node); failure.Kind != providers.OutOfStock && failure.Kind != providers.Quota {
			b.BootFailed(node, failure.Cause)
		}
	}
}
