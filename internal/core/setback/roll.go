package setback

import (
	"cmp"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxRollDuds is how many new nodes in a row may miss readyTimeout before a roll stops. Each takes that long.
const maxRollDuds = 3

// successorFailed counts a failed try against the rolls that wait on a lane, and returns those that go on.
func successorFailed(b *books.Books, lane uint64, failure *turn.Failure) (retried []*answers.Open) {
	spent := func(failures int) bool {
		return failure.Fatal() || failures >= b.Settings.Retry.Attempts || (failure.Reason == events.Timeout && failures >= maxRollDuds)
	}
	rolls := b.Answers.Where((*answers.Open).Rolls)
	_, oldSpares := b.Spares()
	if claim := b.ClaimOfLane(lane); claim != nil && !b.Whole(lane) {
		rolls = slices.DeleteFunc(rolls, func(o *answers.Open) bool {
			return !slices.ContainsFunc(b.Fleet.HeldBy(claim.Holder()), func(n *fleet.Node) bool { return slices.Contains(n.Retire, o.Serial) })
		})
	} else if lane != books.SharedLane || (len(b.Retirees())+len(oldSpares) == 0 && b.Answers.First(func(o *answers.Open) bool { return o.Vacated > 0 }) == nil) {
		return nil
	}
	for _, open := range rolls {
		if open.Failures++; spent(open.Failures) {
			StopRoll(b, open, &failure.Cause)
		} else {
			retried = append(retried, open)
		}
	}
	if epoch := b.Fleet.Epoch(); lane == books.SharedLane && b.Settings.Rollout.Auto && !epoch.Halted {
		epoch.Failures++
		epoch.Halted = spent(epoch.Failures)
	}
	return retried
}

// StopRoll fails a roll. The old nodes stay; the request stays open until the new ones that are not needed are gone.
func StopRoll(b *books.Books, open *answers.Open, cause *turn.Cause) {
	open.Condemn(cause)
	b.ReleaseRetirees(open)
	open.Vacated, open.Shed = 0, max(-b.Lacking(books.SharedLane), 0)
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.Reason.Dud() && n.For == 0 }) {
		b.Fleet.Reserve(node, open.Serial)
	}
}

// unswap gives a rolled node that stays its place back, and frees its successor. It reports whether it could.
func unswap(b *books.Books, node *fleet.Node) bool {
	claim := b.Demand.Claim(node.Holder)
	successors := each.Filter(b.Fleet.HeldBy(node.Holder), func(n *fleet.Node) bool {
		return !n.Protected() && n.Epoch >= node.Epoch && n.Spec != "" && (claim == nil || n.Since.After(claim.Listed))
	})
	if len(successors) == 0 {
		return false
	}
	newest := slices.MaxFunc(successors, func(a, b *fleet.Node) int { return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), a.Since.Compare(b.Since)) })
	b.Fleet.Free(newest, fleet.Surplus, b.At, 0)
	b.Fleet.Give(node, node.Holder)
	return true
}
