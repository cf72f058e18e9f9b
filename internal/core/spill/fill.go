package spill

import (
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// fill adds what a claim lacks to the sizes of the first members that can deliver it.
func (a *asker) fill(spread *shares.Spread, lacking int, sizes map[string]int) {
	round := &spread.Round
	if next := round.Tries.NextTry; !next.IsZero() && a.Come(next) {
		round.Refusals, round.Tries.NextTry = nil, time.Time{}
		a.Shares.Keep(spread, true)
	}
	full, skipped := false, false
	for _, group := range a.Settings.Members {
		member, share := a.Shares.Members[group], spread.Share(group)
		_, hasRefused := round.Refusals[group]
		room := member.Room - a.promised[group]
		switch {
		case lacking == 0:
			return
		case hasRefused, spread.Atomic && slices.ContainsFunc(spread.Shares, func(s *shares.Share) bool { return s != share && s.Most() > 0 }):
		case share != nil && (share.Releasing() || !a.Come(share.NextAsk)):
			// It is this member's turn, as soon as it can be asked.
			return
		case member.Fault != "":
			refused(a.Books, spread, group, turn.Cause{Reason: events.ProviderError, Message: member.Fault})
			a.Shares.Keep(spread, true)
		case room <= 0 || (spread.Atomic && room < lacking):
			full = true
			passOver(a.Books, group, turn.Cause{Reason: events.OutOfBounds, Message: "no room is left under its max"})
		case member.SoldOut.After(a.Now) && !round.Thorough:
			skipped = true
			if was := a.Shares.PassedOver[group]; was == nil || was.Reason != events.OutOfStock {
				passOver(a.Books, group, turn.Cause{Reason: events.OutOfStock, Message: "all its specs are marked sold out"})
			}
		default:
			n := min(lacking, room)
			a.shareOf(spread, group)
			sizes[group], a.promised[group], lacking, full = sizes[group]+n, a.promised[group]+n, lacking-n, full || n < lacking
			delete(a.Shares.PassedOver, group)
			a.noteAttempt(spread)
		}
	}
	switch {
	case lacking == 0:
	case skipped:
		round.Thorough = true
		a.Shares.Keep(spread, true)
		a.Again()
	case len(round.Refusals) > 0 && round.Tries.NextTry.IsZero():
		a.roundFailed(spread, full, sizes)
	}
}

func (a *asker) noteAttempt(spread *shares.Spread) {
	for _, open := range a.waiting(spread) {
		open.Attempts++
	}
}

func (a *asker) waiting(spread *shares.Spread) []*answers.Open {
	return a.Answers.Where(func(o *answers.Open) bool { return o.Holder == spread.Holder && o.Wants() && !o.Doomed() })
}

// roundFailed backs off once every member has had its turn, and gives up for the requests that have had enough. Those
// that find every member merely full wait for room.
func (a *asker) roundFailed(spread *shares.Spread, full bool, sizes map[string]int) {
	failure, hopeless := &turn.Failure{Kind: providers.Transient}, !full
	var why []string
	for _, group := range a.Settings.Members {
		cause, refused := spread.Round.Refusals[group]
		if !refused {
			continue
		}
		final := slices.Contains([]events.Reason{events.Forbidden, events.Invalid, events.Limit, events.Quota, events.Auth}, cause.Reason)
		if cause.Reason != events.OutOfBounds && (failure.Reason == "" || (hopeless && !final)) {
			failure.Reason = cause.Reason
		}
		why, hopeless = append(why, group+": "+cause.Message), hopeless && final
	}
	failure.Message = strings.Join(why, "; ")
	a.BackOff(&spread.Round.Tries, failure)
	a.WakeAt(spread.Round.Tries.NextTry)
	a.Shares.Keep(spread, true)
	if failure.Reason == "" || a.Demand.Claim(spread.Holder).Clamp {
		return
	}
	placed, spent := 0, false
	for _, size := range sizes {
		placed += size
	}
	var retried []*answers.Open
	for _, open := range a.waiting(spread) {
		if open.Count <= placed {
			continue
		}
		if open.Failures++; hopeless || open.Failures >= a.Settings.Retry.Attempts {
			open.Condemn(&failure.Cause)
			spent = true
		} else {
			retried = append(retried, open)
		}
	}
	if !spent || len(retried) > 0 {
		a.TellRetry(retried, failure, spread.Round.Tries.NextTry)
	}
	if spent {
		a.SettlePooled(spread.Holder, func(s *shares.Share) int { return sizes[s.Group] })
	}
}
