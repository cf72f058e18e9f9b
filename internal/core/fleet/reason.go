package fleet

import "github.com/scaler/scaler/pkg/events"

// Reason is why a warm, draining or removing node is to go. Any other has none.
type Reason string

// The reasons.
const (
	Surplus     Reason = "surplus"     // nobody needs it
	Released    Reason = "released"    // its claim shrank or was released
	Expired     Reason = "expired"     // its claim ran out
	Lost        Reason = "lost"        // the cloud took it away
	Shrunk      Reason = "shrunk"      // the base was lowered by a count
	Removed     Reason = "removed"     // a request named it, and the base was lowered for it
	Evicted     Reason = "evicted"     // a request named it, and the base was not
	Rolled      Reason = "rolled"      // it is of an old epoch
	Replaced    Reason = "replaced"    // a replace named it
	Failed      Reason = "failed"      // it was given up before it was put to use
	TimedOut    Reason = "timedOut"    // it was not ready in time
	TooOld      Reason = "tooOld"      // it is older than maxAge
	Unhealthy   Reason = "unhealthy"   // it is silent, stopped or failed
	Done        Reason = "done"        // it has said that its work is over
	Interrupted Reason = "interrupted" // the cloud is taking it back
)

// trait is what follows from a reason.
type trait uint8

const (
	// named: this very node must go. No other goes in its place, and it serves nobody again.
	named trait = 1 << iota
	// lowered: the base takes it back if it stays. No other node that stays joins the base, so no failure turns
	// borrowed capacity into permanent capacity.
	lowered
	// rolled: it has a successor, or is owed one, and counts against maxSurge until it is gone.
	rolled
	// dud: it is made again only once it is gone, lest a broken clean-up pile them up.
	dud
	// unfit: it is the node itself that calls for its removal. No failure puts it back to work, and protections stand.
	unfit
)

// reasons has what follows from each, and what the history calls it.
var reasons = map[Reason]struct {
	traits trait
	cause  events.Cause
}{
	Surplus:     {0, events.CauseSurplus},
	Released:    {0, events.CauseReleased},
	Expired:     {0, events.CauseExpired},
	Lost:        {0, events.CauseOutside},
	Shrunk:      {lowered, events.CauseRequested},
	Removed:     {named | lowered, events.CauseRequested},
	Evicted:     {named, events.CauseRequested},
	Rolled:      {rolled, events.CauseRolled},
	TooOld:      {rolled, events.CauseMaxAge},
	Replaced:    {named | rolled, events.CauseRolled},
	Failed:      {named | dud, events.CauseFailed},
	TimedOut:    {named | dud, events.CauseBootTimeout},
	Unhealthy:   {named | unfit, events.CauseUnhealthy},
	Done:        {named | unfit, events.CauseDone},
	Interrupted: {named | unfit, events.CauseInterrupted},
}

// plainest is the reason that a node gets when a later request changes the traits of the one that it had.
var plainest = map[trait]Reason{0: Surplus, lowered: Shrunk, named | lowered: Removed, named: Evicted, rolled: Rolled, named | rolled: Replaced}

// Named reports whether no other node will do.
func (r Reason) Named() bool { return r.has(named) }

// Lowered reports whether the base was lowered, or kept from rising, for the node to go.
func (r Reason) Lowered() bool { return r.has(lowered) }

// Rolled reports whether a roll set the node going.
func (r Reason) Rolled() bool { return r.has(rolled) }

// Dud reports whether the node was given up before it was put to use.
func (r Reason) Dud() bool { return r.has(dud) }

// Unfit reports whether the node itself calls for its removal.
func (r Reason) Unfit() bool { return r.has(unfit) }

func (r Reason) has(t trait) bool { return r != "" && reasons[r].traits&t != 0 }

func (r Reason) with(t trait) Reason {
	if r.has(t) {
		return r
	}
	return plainest[reasons[r].traits|t]
}

func (r Reason) without(t trait) Reason {
	if !r.has(t) || r.Unfit() {
		return r
	}
	return plainest[reasons[r].traits&^t]
}
