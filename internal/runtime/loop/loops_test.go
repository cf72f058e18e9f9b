package loop

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
)

// stoppedClock fires no timer.
type stoppedClock struct{ Clock }

func (stoppedClock) Now() time.Time { return time.Time{} }

func (stoppedClock) AfterFunc(time.Duration, func()) func() bool { return nil }

type forgetfulMeter struct{ Meter }

func (forgetfulMeter) Forget(string) {}

// The simulation cannot put a delivery between a turn's last look at its inbox and the loop's end.
func TestAnIdleLoopStaysForARequestThatComesWhileItLingers(t *testing.T) {
	s := New(t.Context(), Parts{Clock: stoppedClock{}, Meter: forgetfulMeter{}}, 0)
	l := &Loop{s: s, Name: Name{"g", "g"}, ctx: t.Context(), cancel: func() {}}
	s.loops[l.Group] = l
	l.linger()
	s.Route(l.Name, store.Request{Sequence: 1})
	if s.remove(l, true) {
		t.Error("the loop has ended, and nothing will start another for its request")
	}
}
