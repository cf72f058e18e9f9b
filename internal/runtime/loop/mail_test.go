package loop

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/hear"
)

func TestAnAnswerFromBeforeAMoveDoesNotHideTheOneThatIsAwaited(t *testing.T) {
	for _, order := range [][]int64{{1, 2}, {2, 1}} {
		var mail group.Input
		for _, n := range order {
			listed(&hear.Listing{Began: time.Unix(n, 0)})(&mail)
			booked(&bookings.Booked{Booking: bookings.Booking{Number: uint64(n)}})(&mail)
		}
		if mail.List.Began.Unix() != 2 || mail.Booked.Number != 2 {
			t.Errorf("after %v the mail has list %d and booking %d", order, mail.List.Began.Unix(), mail.Booked.Number)
		}
	}
}
