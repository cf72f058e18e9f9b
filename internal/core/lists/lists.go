// Package lists knows when a group was listed, what its lists can be trusted to show, and when to list it again.
package lists

import (
	"time"

	"github.com/scaler/scaler/internal/core/turn"
)

// patience is how long a request is held back for a fresh list before it is decided on what the record knows.
const patience = 2 * time.Second

// Lists starts empty after every load, but for Retry. That is what makes settleTime start again on a takeover.
type Lists struct {
	// Retry is when a failed list is tried again. It is zero while lists succeed.
	Retry time.Time `json:"nextList,omitzero"`

	t          *turn.Turn
	listing    time.Time // when the list under way began
	tried      time.Time // when the last list that was answered began
	triedUntil time.Time // and when it ended
	listed     time.Time // when the last good list began
	wanted     time.Time // a list that begins at this time or later is needed
	tries      turn.Tries
	failure    *turn.Failure
}

// New has seen no list.
func New(t *turn.Turn) *Lists { return &Lists{t: t} }

// Clone is a copy in another turn.
func (l Lists) Clone(t *turn.Turn) *Lists {
	l.t = t
	return &l
}

// Listed is when the last good list began.
func (l *Lists) Listed() time.Time { return l.listed }

// Tried is when the last list that was answered began.
func (l *Lists) Tried() time.Time { return l.tried }

// Failure is why lists fail, if they do and not for a passing reason.
func (l *Lists) Failure() *turn.Failure { return l.failure }

// Want asks for a list that begins at a time or later, unless there has been one.
func (l *Lists) Want(from time.Time) {
	if !l.listed.Before(from) {
		return
	}
	if !l.wanted.After(l.listed) {
		l.wanted = time.Time{}
	}
	l.wanted = turn.Earliest(l.wanted, from)
}

// Shows reports whether the last list began more than settleTime after a time, and so shows all that had happened by then.
func (l *Lists) Shows(at time.Time) bool { return l.listed.After(at.Add(l.t.Settings.SettleTime)) }

// Settled is Shows, counted from the takeover at the earliest. If it is too soon, it asks for that list.
func (l *Lists) Settled(at time.Time) bool {
	at = turn.Latest(at, l.t.Since)
	if l.Shows(at) {
		return true
	}
	l.Want(at.Add(l.t.Settings.SettleTime + time.Millisecond))
	return false
}

// Fresh reports whether the last list is good and recent enough to act on. If not, it asks for another.
func (l *Lists) Fresh() bool {
	good := !l.listed.IsZero() && l.listed.Equal(l.tried)
	if good && l.t.Now.Sub(l.triedUntil) <= max(l.t.Settings.PollInterval, time.Second) {
		return true
	}
	if l.listing.IsZero() {
		l.Want(l.t.Now)
	}
	return false
}

// BrokenFor reports whether a request stored at a time has had its share of tries to list the group. A hasty one has had
// that with the first.
func (l *Lists) BrokenFor(stored time.Time, hasty bool) bool {
	return l.failure != nil && !l.tried.Before(stored) && (hasty || l.failure.Fatal() || l.tries.Failures >= l.t.Settings.Retry.Attempts)
}

// DecideAt returns when a request that needs a list should be decided at the latest: now, if a list has been
// tried since it was stored or if waiting for one is no use.
func (l *Lists) DecideAt(stored, now time.Time) time.Time {
	if !l.tried.Before(stored) || l.failure != nil {
		return now
	}
	from := turn.Earliest(turn.Latest(stored, turn.Earliest(l.t.Since, now)), l.listing)
	return turn.Latest(from.Add(patience), now)
}

// Begin starts a list if one is due, and returns the time that tells it from the one before. Otherwise it arranges
// to be asked again. Newest is when the last request that waits for a list was stored.
func (l *Lists) Begin(newest time.Time, changing bool) (began time.Time, due bool) {
	if !l.listing.IsZero() || !l.t.Come(l.next(newest.After(l.tried), changing)) {
		return time.Time{}, false
	}
	l.listing = turn.Latest(l.t.Now, l.tried.Add(time.Nanosecond))
	return l.listing, true
}

func (l *Lists) next(asked, changing bool) time.Time {
	switch {
	case l.tried.IsZero():
		return l.t.Now
	case l.failure != nil && asked:
		// A new request gets a try of its own, without waiting out a long backoff.
		return turn.Earliest(l.tries.NextTry, l.triedUntil.Add(max(l.t.Settings.Retry.Initial, l.failure.Hint)))
	case !l.tries.NextTry.IsZero():
		return l.tries.NextTry
	case asked:
		return l.t.Now
	}
	next := l.triedUntil.Add(l.t.Settings.ResyncInterval)
	if changing {
		next = l.triedUntil.Add(l.t.Settings.PollInterval)
	}
	if l.wanted.After(l.listed) {
		next = turn.Earliest(next, l.wanted)
	}
	return next
}

// End takes the outcome of a list, and reports whether it is the one that was under way.
func (l *Lists) End(began time.Time, failure *turn.Failure) bool {
	if !began.Equal(l.listing) {
		return false
	}
	l.listing, l.tried, l.triedUntil = time.Time{}, began, l.t.Now
	switch {
	case failure == nil:
		if !l.Retry.IsZero() {
			l.t.LastError = nil
		}
		l.listed, l.tries, l.failure = began, turn.Tries{}, nil
	case failure.Passing():
		l.t.Note(failure.Cause)
		l.tries.NextTry = l.t.Now.Add(l.t.Delay(l.tries.Failures+1, failure))
	default:
		l.t.Note(failure.Cause)
		l.t.BackOff(&l.tries, failure)
		l.failure = failure
	}
	l.Retry = l.tries.NextTry
	return true
}
