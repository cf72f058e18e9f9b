package loop

import (
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/hear"
)

// The mail has room for one list and one booking. A group that has moved may have two of each under way, and waits
// for ever unless it gets the later, whichever of them is answered last.

func listed(listing *hear.Listing) func(*group.Input) {
	return func(mail *group.Input) {
		if mail.List == nil || !listing.Began.Before(mail.List.Began) {
			mail.List = listing
		}
	}
}

func booked(answer *bookings.Booked) func(*group.Input) {
	return func(mail *group.Input) {
		if mail.Booked == nil || answer.Number > mail.Booked.Number {
			mail.Booked = answer
		}
	}
}
