package books

import (
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxRetryEvents is how many requests hear of one failed call. The rest can read it in the group's status.
const maxRetryEvents = 100

// Finish puts a request's result in the outbox, and returns it there.
func (b *Books) Finish(open *answers.Open) *events.Result {
	if b.Settings.Pool() && open.Action == events.Claim {
		return b.finishPooled(open)
	}
	if b.Answers.Get(open.Serial) != nil {
		b.detach(open)
	}
	added := b.Fleet.Nodes(open.Added)
	if open.Doomed() {
		added = each.Filter(added, fleet.In(fleet.Held))
	}
	result := b.Answers.End(open, fleet.Shown(added), len(added), b.Demand.Target(), b.Now)
	if open.Action == events.Claim {
		b.describeClaim(open, result)
	}
	return result
}

// Fail ends a request whose part in the target somebody else has settled.
func (b *Books) Fail(open *answers.Open, cause *turn.Cause) {
	open.Want = 0
	open.Condemn(cause)
	b.Finish(open)
}

// detach lets go of the nodes and steps that name a request.
func (b *Books) detach(open *answers.Open) {
	if open.Atomic {
		b.Relane(open.Serial, SharedLane)
	}
	if open.Action == events.Replace {
		b.ReleaseRetirees(open)
		// Its successors are no longer needed.
		b.Again()
	}
	b.Fleet.Detach(open.Serial)
}

// describeClaim adds to a claim's result all that it holds.
func (b *Books) describeClaim(open *answers.Open, result *events.Result) {
	result.Nodes = []events.Node{}
	claim := b.Demand.Claim(open.Holder)
	if claim == nil {
		return
	}
	held := b.Fleet.HeldBy(open.Holder)
	result.Nodes, result.NodeCount, result.ExpiresAt = fleet.Shown(held), len(held), claim.ExpiresAt
	b.Demand.NoteListed(claim)
	if claim.Clamp && claim.Granted < claim.Count && !open.Doomed() {
		result.Message += fmt.Sprintf("; the claim has room for %d of %s, and grows as more appears", claim.Granted, turn.Nodes(claim.Count))
	}
}

// TellRetry announces that something is tried again: for some requests, or else for the group.
func (b *Books) TellRetry(requests []*answers.Open, failure *turn.Failure, nextTry time.Time) {
	event := events.Event{Kind: events.Retrying, Reason: failure.Reason, Message: failure.Message, NextTry: nextTry}
	if len(requests) == 0 {
		b.Emit(event)
	}
	for _, open := range requests[:min(len(requests), maxRetryEvents)] {
		event.Attempt = open.Attempts
		b.Emit(open.About(event))
	}
}
