package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// Ticket is what a result needs to know of its request.
type Ticket struct {
	Key events.Key `json:"key"`
	// ID and Source are left out where the key spells them.
	ID          string        `json:"id,omitempty"`
	Source      string        `json:"source,omitempty"`
	Action      events.Action `json:"action"`
	Sequence    uint64        `json:"sequence"`
	Stored      time.Time     `json:"stored"`
	Fingerprint string        `json:"fingerprint"`
	TraceParent string        `json:"traceParent,omitempty"`
}

func (t *Ticket) id() string     { return cmp.Or(t.ID, t.Key.ID) }
func (t *Ticket) source() string { return cmp.Or(t.Source, t.Key.Source) }

// Countdown is the time that a request has left.
type Countdown struct {
	// Deadline is zero while a pause holds the request; Left then says what remains.
	Deadline time.Time     `json:"deadline,omitzero"`
	Left     time.Duration `json:"left,omitempty"`
	// Fixed is set for an absolute deadline, which no pause moves.
	Fixed bool `json:"fixed,omitempty"`
}

func (c *Countdown) hold(held bool, at time.Time) {
	switch {
	case c.Fixed:
	case held && !c.Deadline.IsZero():
		c.Deadline, c.Left = time.Time{}, c.Deadline.Sub(at)
	case !held && c.Deadline.IsZero():
		c.Deadline, c.Left = at.Add(c.Left), 0
	}
}

func (c *Countdown) over(at time.Time) bool { return reached(c.Deadline, at) }

// reached reports whether a time is set and has come.
func reached(deadline, at time.Time) bool { return !deadline.IsZero() && !deadline.After(at) }

// Parked is a request that was read but cannot be decided yet, for want of a worker that serves the group or of a list.
type Parked struct {
	Ticket
	Countdown
	Request events.Request `json:"request"`
}

// Cause is why something failed.
type Cause struct {
	Reason  events.Reason `json:"reason"`
	Message string        `json:"message"`
}

// Open is a request that is decided and waits for the provider.
type Open struct {
	Ticket
	Countdown
	Serial uint64 `json:"serial"`
	// Direction is the way that it changes the group, if it is one way only.
	Direction events.Direction `json:"direction,omitempty"`
	Holder    Holder           `json:"holder,omitempty"`
	Atomic    bool             `json:"atomic,omitempty"`

	// Want is how many ready nodes it has yet to receive, of Asked. A holder's wants never exceed its shortage.
	Want  int `json:"want,omitempty"`
	Asked int `json:"asked,omitempty"`
	// Count is the size that a claim asks for. Queued is set while that waits for room under max.
	Count  int  `json:"count,omitempty"`
	Queued bool `json:"queued,omitempty"`
	// Before is the epoch before which a replace rolls every node. Vacated counts the nodes that it set going
	// ahead of their successors.
	Before  int `json:"before,omitempty"`
	Vacated int `json:"vacated,omitempty"`
	// Shed is capacity that it took back while that was still on its way. It waits until none of it is left.
	Shed int `json:"shed,omitempty"`

	Changed      bool          `json:"changed,omitempty"`
	TargetBefore int           `json:"targetBefore"`
	TargetAfter  int           `json:"targetAfter"`
	Added        []string      `json:"added,omitempty"`
	Removed      []events.Node `json:"removed,omitempty"`
	RemovedCount int           `json:"removedCount,omitempty"`

	// Attempts counts the provider calls made for it; Failures those that count against retry.attempts.
	Attempts int `json:"attempts,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Verdict is set once it cannot complete. It stays open for the nodes that are still coming or going.
	Verdict Cause `json:"verdict,omitzero"`
	// Told is the hold-up that a waiting event last reported.
	Told string `json:"told,omitempty"`
}

// absolute reports whether the request names its holder's size. Such a request stands behind the earlier ones
// for that holder, and takes over what they fail to get.
func (o *Open) absolute() bool { return o.Action == events.Set || o.Action == events.Claim }

func (o *Open) doomed() bool { return o.Verdict.Reason != "" }

// condemn keeps the first cause.
func (o *Open) condemn(cause Cause) {
	if !o.doomed() {
		o.Verdict = cause
	}
}

// open returns the open request with a serial, or nil.
func (r *Record) open(serial uint64) *Open {
	if i, found := slices.BinarySearchFunc(r.Open, serial, func(o *Open, s uint64) int { return cmp.Compare(o.Serial, s) }); found {
		return r.Open[i]
	}
	return nil
}

// heir returns the first absolute request for a holder after a serial, or nil.
func (r *Record) heir(holder Holder, after uint64) *Open {
	return find(r.Open, func(o *Open) bool { return o.Serial > after && o.Holder == holder && o.absolute() && !o.doomed() })
}

// Pending returns the fingerprint of every request that is read and whose result is not known to be stored.
// Whatever it does not name has either a stored result or none at all. The map has room for so many more.
func (r *Record) Pending(room int) map[events.Key]string {
	pending := make(map[events.Key]string, len(r.Parked)+len(r.Open)+len(r.Outbox)+room)
	for _, parked := range r.Parked {
		pending[parked.Key] = parked.Fingerprint
	}
	for _, open := range r.Open {
		pending[open.Key] = open.Fingerprint
	}
	for i := range r.Outbox {
		pending[r.Outbox[i].Key] = r.Outbox[i].Result.Fingerprint
	}
	return pending
}
