package connector

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

func TestAnOlderStatusDoesNotEraseWhatIsKnownOfAMachine(t *testing.T) {
	for what, known := range map[string]idleness{"given a runner": {hadRunner: true}, "undrained": {expired: true}} {
		var clock idleClock
		clock.set("new", known)
		if names := clock.overdue(nil, nil, time.Hour, true); len(names) != 0 {
			t.Errorf("%s: %v is overdue, though not held", what, names)
		}
		held := map[string]events.Node{"new": {}}
		clock.overdue(held, nil, time.Hour, true)
		if names := clock.overdue(held, nil, time.Hour, true); !slices.Equal(names, []string{"new"}) {
			t.Errorf("%s, and in no list of runners since: overdue are %v", what, names)
		}

		for range 2 {
			clock.overdue(nil, nil, time.Hour, true)
		}
		if len(clock.machines) != 0 {
			t.Errorf("%s, and gone: %v is remembered", what, clock.machines)
		}
	}
}
