package answers

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

func TestARequestIsPendingUntilItsResultIsStored(t *testing.T) {
	key := events.NewKey("g", "ci", "r1")
	open := &Open{Ticket: Ticket{Key: key, Fingerprint: "f"}, Serial: 1, Asked: 3, Added: []string{"n1", "n2"}}
	a := &Answers{Open: []*Open{open}}
	open.Condemn(turn.Because(events.OutOfStock, "sold out"))
	open.Condemn(turn.Because(events.Timeout, "too late"))
	result := a.End(open, nil, 1, 0, time.Time{})
	if result.Reason != events.OutOfStock || result.Message != "1 of 3 nodes delivered: sold out" || len(a.Open) != 0 {
		t.Errorf("the result is %+v, and %d are open", result, len(a.Open))
	}
	if a.Stored = []events.Key{key}; a.Pending(0)[key] != "f" {
		t.Error("it is forgotten before the decision ends")
	}
	if a.DropStored(); len(a.Pending(0)) != 0 {
		t.Error("it is never forgotten")
	}
}
