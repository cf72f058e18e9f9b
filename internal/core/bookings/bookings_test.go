package bookings

import (
	"testing"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/test/rigs/turntest"
)

func TestOnlyTheLedgersVerdictCoversNewNodes(t *testing.T) {
	b, want := New(turntest.New()), Booking{Each: settings.Resources{Nodes: 1}, Count: 3}
	for _, whole := range []bool{false, true} {
		want.Whole = whole
		if covered, refusal := b.Cover(want); covered != 0 || refusal != nil {
			t.Fatalf("with no verdict, %d are covered (%v)", covered, refusal)
		}
		b.Hear(&Booked{Booking: *b.Take(), Granted: 2, Full: "nodes"})
		if covered, refusal := b.Cover(want); (covered == 2) == whole || (refusal != nil) != whole {
			t.Errorf("whole %t: with room for 2 of 3, %d are covered (%v)", whole, covered, refusal)
		}
		b.Take()
	}
}
