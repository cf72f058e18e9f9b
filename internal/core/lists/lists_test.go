package lists

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/test/rigs/turntest"
)

func list(t *testing.T, l *Lists, after time.Duration, failure *turn.Failure) {
	t.Helper()
	l.t.Now = l.t.Now.Add(after)
	if began, due := l.Begin(time.Time{}, false); !due || !l.End(began, failure) {
		t.Fatalf("no list is due after %s", after)
	}
}

func TestAChangeSettlesOnlyWithAListAfterSettleTime(t *testing.T) {
	l := New(turntest.New())
	list(t, l, 0, nil)
	// Until the takeover, somebody else may have been making changes.
	longAgo := l.t.Now.Add(-time.Hour)
	if _, due := l.Begin(time.Time{}, false); due || l.Settled(longAgo) {
		t.Error("the first list settles it, or another is due at once")
	}
	if list(t, l, 31*time.Second, nil); !l.Settled(longAgo) {
		t.Error("a list after settleTime does not settle it")
	}
}

func TestNothingIsDoneOnAFailedList(t *testing.T) {
	l := New(turntest.New())
	stored := l.t.Now
	for tries := 1; tries <= 2; tries++ {
		if list(t, l, time.Minute, turn.Transient("down")); l.Fresh() || l.BrokenFor(stored, false) != (tries == 2) {
			t.Errorf("after %d failures, fresh: %t, broken: %t", tries, l.Fresh(), l.BrokenFor(stored, false))
		}
	}
	if list(t, l, time.Minute, nil); !l.Fresh() || l.t.LastError != nil {
		t.Error("a good list does not end the failure")
	}
}
