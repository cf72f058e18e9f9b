package spill

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Conclude gives a result to each claim request that is over.
func Conclude(b *books.Books) {
	for _, open := range slices.Clone(b.Answers.Open) {
		if open.Action != events.Claim {
			continue
		}
		claim, spread := b.Demand.Claim(open.Holder), b.Shares.Of(open.Holder)
		if claim == nil {
			b.Finish(open)
			continue
		}
		ready, asked := spread.Sum((*shares.Share).Ready), spread.Sum((*shares.Share).Asked)
		open.Want = max(min(open.Count, claim.Count)-ready, 0)
		switch {
		case spread.Pending() || spread.Renewed || asked > claim.Count || b.Lists.Listed().Before(open.Stored):
		case !open.Wants(), (open.Doomed() || (claim.Clamp && !b.Wake.Equal(b.Now))) && ready == asked:
			b.Finish(open)
			if claim.Count == 0 {
				b.SettlePooled(open.Holder, (*shares.Share).Ready)
			}
		}
	}
}

// Look asks for a sight of the members now, or arranges to. Awaited is as for plan.List.
func Look(b *books.Books, awaited time.Time) *plan.Look {
	look := &plan.Look{Members: b.Members()}
	// Members are read just after they were asked, while they are delivering, and now and then for lost nodes and for room.
	soonest, often, seldom := b.Settings.PollInterval/500, b.Settings.PollInterval/20, b.Settings.PollInterval/2
	pace := seldom
	for _, spread := range b.Shares.All {
		if spread.Changing() {
			pace = min(max(b.Now.Sub(b.Shares.Asked)/2, soonest), often)
		}
		for _, share := range spread.Shares {
			if len(share.Asks) > 0 {
				look.Results = append(look.Results, events.Key{Group: share.Group, Source: spread.Name.Source, ID: share.Asks[len(share.Asks)-1].ID})
			}
		}
	}
	if len(b.Shares.All) > 0 {
		// However large the members are, reading them takes a small part of the time.
		b.Lists.Want(b.Lists.Tried().Add(max(pace, 3*min(b.Shares.Took, seldom))))
	}
	for _, open := range b.Answers.Open {
		awaited = turn.Latest(awaited, open.Stored)
	}
	var due bool
	if look.Began, due = b.Lists.Begin(awaited, false); !due {
		return nil
	}
	return look
}
