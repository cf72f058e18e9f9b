// Package spill has a pool's stages: it hears how its shares stand, asks its members for what its claims lack, and ends requests.
package spill

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// refusedPause is how long a member that has refused a request outright is not sent the next.
const refusedPause = 5 * time.Second

// Hear brings the shares up to date with a sight of the members that began at a time.
func Hear(b *books.Books, began time.Time, sight shares.Sight, err error) {
	if failure := turn.FailureOf(err); !b.Lists.End(began, failure) || failure != nil {
		return
	}
	b.Shares.Members, b.Shares.Took = sight.Members, b.Now.Sub(began)
	for spread := range current(b) {
		for _, share := range slices.Clone(spread.Shares) {
			if member, read := sight.Members[share.Group]; read && member.Fault == "" {
				follow(b, spread, share, member, sight.Results)
			}
		}
	}
}

// current yields the spreads whose name no older one has. A member knows only the name, so the others wait their turn.
func current(b *books.Books) func(func(*shares.Spread) bool) {
	return func(yield func(*shares.Spread) bool) {
		taken := make(map[shares.Name]bool, len(b.Shares.All))
		for _, spread := range slices.Clone(b.Shares.All) {
			if !taken[spread.Name] && !yield(spread) {
				return
			}
			taken[spread.Name] = taken[spread.Name] || b.Shares.Of(spread.Holder) != nil
		}
	}
}

func follow(b *books.Books, spread *shares.Spread, share *shares.Share, member shares.Member, results map[string]events.Result) {
	seen, exists := member.Claims[spread.Name]
	changed := share.Count != seen.Count || share.Held != len(seen.Nodes)
	share.Count, share.Held = seen.Count, len(seen.Nodes)
	if done := seen.Done - share.Done; done > 0 {
		share.Done, changed = seen.Done, true
		takeDone(b, spread, share, done)
	}
	if len(share.Asks) > 0 {
		last := share.Asks[len(share.Asks)-1]
		switch result, answered := results[last.ID]; {
		case seen.Ask == last.ID:
			share.Asks, changed = nil, true
		case answered:
			share.Asks, changed = nil, true
			answer(b, spread, share, last, result)
		}
	}
	if len(share.Asks) == 0 && seen.Refusal != nil && share.Heeded != seen.Ask {
		share.Heeded, changed = seen.Ask, true
		refused(b, spread, share.Group, *seen.Refusal)
	}
	if !exists && len(share.Asks) == 0 {
		spread.Shares, changed = slices.DeleteFunc(spread.Shares, func(s *shares.Share) bool { return s == share }), true
	}
	if changed {
		b.Shares.Keep(spread, true)
	}
}

// takeDone shrinks a claim by the nodes that have said that they are done, as the member has its share.
func takeDone(b *books.Books, spread *shares.Spread, share *shares.Share, done int) {
	for i := range share.Asks {
		// It stays a claim, since it was sent as one.
		share.Asks[i].Count = max(share.Asks[i].Count-done, min(share.Asks[i].Count, 1))
	}
	claim, awaited := b.Demand.Claim(spread.Holder), false
	if claim == nil {
		return
	}
	for _, open := range b.Answers.Open {
		if open.Holder == spread.Holder {
			open.Count, awaited = max(open.Count-done, 0), true
		}
	}
	if b.Demand.Fix(claim, max(claim.Count-done, 0)); claim.Count == 0 && !awaited {
		b.Demand.Drop(claim)
	}
}

// answer takes in the result of a request that has left no mark on the member's claim: a release, or one that was refused.
func answer(b *books.Books, spread *shares.Spread, share *shares.Share, ask shares.Ask, result events.Result) {
	failed, cause := result.Outcome == events.Failed, turn.Cause{Reason: result.Reason, Message: turn.Clip(result.Message)}
	if failed {
		share.NextAsk = b.Now.Add(refusedPause)
	}
	if ask.Count > 0 {
		if failed {
			refused(b, spread, share.Group, cause)
		}
		return
	}
	open := b.Answers.Get(spread.Ending.For)
	if open == nil || len(spread.Ending.Nodes) == 0 {
		return
	}
	for _, node := range result.Removed {
		node.Group = share.Group
		open.NoteRemoved(node)
	}
	open.RemovedCount += result.RemovedCount - len(result.Removed)
	if spread.Ending.Known = spread.Ending.Known || (!failed && ask.Named); failed && result.Reason != events.UnknownNode {
		open.Condemn(turn.Because(cause.Reason, "%s: %s", share.Group, cause.Message))
	}
}

func refused(b *books.Books, spread *shares.Spread, group string, cause turn.Cause) {
	if spread.Round.Refusals == nil {
		spread.Round.Refusals = map[string]turn.Cause{}
	}
	spread.Round.Refusals[group] = cause
	passOver(b, group, cause)
}

// passOver has status say why a member did not deliver. What a member says of one source is that source's business.
func passOver(b *books.Books, group string, cause turn.Cause) {
	if cause.Reason == events.Forbidden || cause.Reason == events.Limit {
		cause.Message = "it refused a claim, by its sources or its limits"
	}
	if was := b.Shares.PassedOver[group]; was != nil && was.Reason == cause.Reason && was.Message == cause.Message {
		return
	}
	if b.Shares.PassedOver == nil {
		b.Shares.PassedOver = map[string]*events.ErrorStatus{}
	}
	b.Shares.PassedOver[group] = &events.ErrorStatus{Reason: cause.Reason, Message: cause.Message, At: b.Now}
}
