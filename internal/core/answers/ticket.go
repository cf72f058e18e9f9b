package answers

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Message is one message of the requests stream.
type Message struct {
	events.Envelope
	Sequence    uint64
	Stored      time.Time
	Fingerprint string
	// Ended is set if the results stream answers its key, and EndedAs is that result's fingerprint.
	Ended   bool
	EndedAs string
}

// Ticket is what a result needs to know of its request.
type Ticket struct {
	Key events.Key `json:"key"`
	// SpelledID and SpelledSource are left out where the key spells them.
	SpelledID     string        `json:"id,omitempty"`
	SpelledSource string        `json:"source,omitempty"`
	Action        events.Action `json:"action"`
	Sequence      uint64        `json:"sequence"`
	Stored        time.Time     `json:"stored"`
	Fingerprint   string        `json:"fingerprint"`
	TraceParent   string        `json:"traceParent,omitempty"`
}

// Ticket stands for the message from now on.
func (m *Message) Ticket() Ticket {
	ticket := Ticket{
		Key: m.Key, Action: m.Request.Action, Sequence: m.Sequence, Stored: m.Stored, Fingerprint: m.Fingerprint, TraceParent: m.TraceParent,
	}
	if id := m.Request.ResultID(); id != m.Key.ID {
		ticket.SpelledID = id
	}
	if m.Request.Source != m.Key.Source {
		ticket.SpelledSource = m.Request.Source
	}
	return ticket
}

// ID is the request's id as its sender wrote it.
func (t *Ticket) ID() string { return cmp.Or(t.SpelledID, t.Key.ID) }

// Source is the request's source as its sender wrote it.
func (t *Ticket) Source() string { return cmp.Or(t.SpelledSource, t.Key.Source) }

// About makes an event one about this request.
func (t *Ticket) About(event events.Event) events.Event {
	event.ID, event.Source = t.ID(), t.Source()
	return event
}

// Countdown is the time that a request has left.
type Countdown struct {
	// Deadline is zero while a pause holds the request; Left then says what remains.
	Deadline time.Time     `json:"deadline,omitzero"`
	Left     time.Duration `json:"left,omitempty"`
	// Fixed is set for an absolute deadline, which no pause moves.
	Fixed bool `json:"fixed,omitempty"`
}

// Hold stops the countdown at a time, or lets it run on.
func (c *Countdown) Hold(held bool, at time.Time) {
	switch {
	case c.Fixed:
	case held && !c.Deadline.IsZero():
		c.Deadline, c.Left = time.Time{}, c.Deadline.Sub(at)
	case !held && c.Deadline.IsZero():
		c.Deadline, c.Left = at.Add(c.Left), 0
	}
}

// Extend gives the request more time.
func (c *Countdown) Extend(by time.Duration) {
	if c.Deadline.IsZero() {
		c.Left += by
	} else {
		c.Deadline = c.Deadline.Add(by)
	}
}

// Over reports whether the time has run out by then.
func (c *Countdown) Over(at time.Time) bool { return turn.Reached(c.Deadline, at) }

// Undecided is a request that has been read. The record keeps one that cannot be decided yet, for want of a worker
// that serves the group or of a list.
type Undecided struct {
	Ticket
	Countdown
	Request events.Request `json:"request"`
}

// UnmarshalJSON reads the request as it was stored, without the checks that a sender's has to pass. It has passed
// them, and storing it can make it longer than they allow.
func (u *Undecided) UnmarshalJSON(data []byte) error {
	type unchecked events.Request
	var stored struct {
		Ticket
		Countdown
		Request struct {
			unchecked
			TTL, Timeout providers.Duration
		}
	}
	err := json.Unmarshal(data, &stored)
	*u = Undecided{stored.Ticket, stored.Countdown, events.Request(stored.Request.unchecked)}
	u.Request.TTL, u.Request.Timeout = time.Duration(stored.Request.TTL), time.Duration(stored.Request.Timeout)
	return err
}
