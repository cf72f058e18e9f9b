package simulation

import (
	"errors"
	"slices"

	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/settings"
)

// book is the account's ledger, as internal/runtime/ledger keeps it.
func (g *Group) book(record string, booking bookings.Booking) (booked bookings.Booked) {
	booked = bookings.Booked{Booking: booking}
	if record == g.bookedBy && booking.Number < g.booking {
		booked.Err = errors.New("a later booking stands")
		return booked
	}
	g.Booked, g.booking, g.bookedBy = booking.Have, booking.Number, record
	defer func() { g.Booked = booked.Entry() }()
	if booking.Count == 0 {
		return booked
	}
	if slices.ContainsFunc(g.w.groups, func(other *Group) bool { return other.limited() && other.booking == 0 }) {
		booked.Err = errors.New("another group has no entry yet")
		return booked
	}
	used := g.w.Others
	for _, other := range g.w.groups {
		used = used.Plus(1, other.Booked)
	}
	room, limit := g.Settings.Limits.Room(used, booking.Each)
	if booked.Granted = min(room, booking.Count); room < booking.Count {
		if booked.Full = limit; booking.Whole {
			booked.Granted = 0
		}
	}
	g.note("ledger: has %d, gets %d of %d", booking.Have.Nodes, booked.Granted, booking.Count)
	return booked
}

func (g *Group) limited() bool { return g.Settings.Limits != settings.Resources{} }
