// Package setback has what follows when something does not work out: a try to grow fails, a node will not go, a request
// is cut short. Each takes back exactly what did not happen, so that nothing trickles in or out later.
package setback

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Abort ends a request now, and takes back whatever of it has not happened.
func Abort(b *books.Books, open *answers.Open, cause *turn.Cause) {
	if open.Condemn(cause); b.Settings.Pool() {
		b.SettlePooled(open.Holder, (*shares.Share).Ready)
		b.Finish(open)
		return
	}
	if want := open.Want; want > 0 {
		open.Want = 0
		b.Demand.Refuse(open.Holder, cause)
		b.Forfeit(open.Holder, want, open.Serial)
	}
	if open.Queued {
		open.Queued = false
		b.Settle(open.Holder)
	}
	heir, removals := b.Answers.Heir(demand.TheBase, open.Serial), b.Steps.Removals()
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.For == open.Serial && n.Phase != fleet.Booting }) {
		step := removals[node.ID]
		tooLate := node.Going() || (node.Leaving() && node.Vanished()) || (step != nil && (b.Steps.Flying(step) || step.Doubt))
		neverWanted := node.Reason.Dud() || open.Direction == events.Up || (node.Phase == fleet.Warm && !node.Reason.Lowered())
		switch {
		case len(node.Watchers) > 0:
			b.Fleet.PassOn(node)
		case heir != nil && node.Reason.Lowered():
			b.Fleet.Reserve(node, heir.Serial)
		case tooLate, neverWanted:
		default:
			// Only its sender's second thoughts let a named node be used again.
			if cause.Reason == events.Cancelled {
				b.Fleet.Relent(node)
			}
			restore(b, node)
		}
	}
	b.Finish(open)
}
