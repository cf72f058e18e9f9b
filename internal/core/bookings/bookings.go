// Package bookings keeps a group's side of its account's ledger. A group starts no step that its entry there does not
// cover, so no race between groups can pass a limit.
package bookings

import (
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
)

// Booking tells the ledger what a group uses, and asks for room for more nodes.
type Booking struct {
	// Number rises with each booking and is saved before it is sent. The ledger ignores one that is late.
	Number uint64
	Have   settings.Resources
	// Up to Count more nodes of the size of Each are wanted; with Whole, all or none.
	Each  settings.Resources
	Count int
	Whole bool
	// Owed of those may come whatever the answer.
	Owed int
}

// Booked answers a Booking.
type Booked struct {
	Booking
	// Granted is how many of the nodes the ledger now holds for the group.
	Granted int
	// Full names the limit that kept that below Count.
	Full string
	// Absent then names the groups that count against it without being configured in the account.
	Absent []string
	// Err is set if there is no verdict yet.
	Err error
}

// Entry is what the ledger holds for the group after this answer.
func (b *Booked) Entry() settings.Resources { return b.Have.Plus(max(b.Granted, b.Owed), b.Each) }

// Bookings is what a group's worker knows of its entry.
type Bookings struct {
	// Count numbers the bookings of the record that ID names. Both outlast a move, so that the ledger can tell a late
	// booking from before one.
	ID    string `json:"bookedAs,omitempty"`
	Count uint64 `json:"bookings,omitempty"`

	t *turn.Turn
	// entry is no more than what the ledger holds, once known is set.
	entry          settings.Resources
	known, waiting bool
	// verdict counts only in the decision that hears it. Room that a lost node leaves in the entry is not granted: the
	// entry may have been over the limit.
	verdict Booked
	retryAt time.Time
	unsent  *Booking
}

// New knows no entry.
func New(t *turn.Turn) *Bookings { return &Bookings{t: t} }

// Clear forgets the entry.
func (b *Bookings) Clear() { *b = Bookings{ID: b.ID, Count: b.Count, t: b.t} }

// Hear takes in the ledger's answer.
func (b *Bookings) Hear(booked *Booked) {
	if booked == nil || !b.waiting || booked.Number != b.Count {
		return
	}
	if b.waiting = false; booked.Err != nil {
		b.Pause()
		return
	}
	b.entry, b.known, b.verdict = booked.Entry(), true, *booked
}

// Pause makes no booking for a while.
func (b *Bookings) Pause() {
	b.retryAt = b.t.Now.Add(b.t.Settings.PollInterval)
	b.t.WakeAt(b.retryAt)
}

// Cover returns how many of the nodes that a booking asks for the entry covers. If too few, it sends the booking,
// or returns the ledger's refusal of it.
func (b *Bookings) Cover(want Booking) (covered int, refusal *Booked) {
	if b.waiting || !b.t.Come(b.retryAt) {
		return 0, nil
	}
	if b.known {
		covered, _ = b.entry.AsLimit().Room(want.Have, want.Each)
		covered = min(covered, b.verdict.Granted)
	}
	switch verdict := &b.verdict; {
	case covered >= want.Count:
		return want.Count, nil
	case verdict.Full == "" || verdict.Each != want.Each || (verdict.Whole && want.Count < verdict.Count):
		b.send(want)
		return 0, nil
	case covered > 0 && !want.Whole:
		return covered, nil
	}
	return 0, &b.verdict
}

// Keep brings the entry into line with what the group uses.
func (b *Bookings) Keep(usage settings.Resources) {
	if !b.waiting && b.t.Come(b.retryAt) && (!b.known || usage != b.entry) {
		b.send(Booking{Have: usage})
	}
}

// Take ends a decision, and returns its booking, if it has one. That must be answered.
func (b *Bookings) Take() (unsent *Booking) {
	unsent, b.unsent, b.verdict = b.unsent, nil, Booked{}
	return unsent
}

func (b *Bookings) send(booking Booking) {
	b.Count++
	booking.Number = b.Count
	b.unsent, b.waiting, b.known = &booking, true, false
}
