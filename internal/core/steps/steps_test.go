package steps

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/turntest"
)

func TestCallsWaitForEachOtherAsTheirCloudNeeds(t *testing.T) {
	for _, counted := range []bool{false, true} {
		s := New(turntest.New())
		s.t.Cloud.Counted = counted
		s.Send(s.Start(&Step{Kind: Grow, Expect: 1}), 0)
		if s.MayStart(Grow) || s.MayStart(Remove) == counted {
			t.Errorf("counted %t: beside a create, another may start: %t; a removal: %t", counted, s.MayStart(Grow), s.MayStart(Remove))
		}
		if s.t.Now = s.t.Now.Add(time.Minute); s.MayStart(Grow) == counted {
			t.Errorf("counted %t: beside a slow create, another may start: %t", counted, counted)
		}
	}
}

func TestKeysTellThisRecordsStepsFromOthers(t *testing.T) {
	s := New(turntest.New())
	s.TakeOver()
	backup := s.Clone(s.t)
	key := s.Start(&Step{Kind: Grow}).Key
	if own, future := s.Made(key); !own || future {
		t.Errorf("its own step is own: %t, and yet to be made: %t", own, future)
	}
	if _, future := backup.Made(key); !future {
		t.Error("a backup does not notice a later step")
	}
	s.Clear()
	if own, _ := s.Made(key); own {
		t.Error("a step from before a move is still its own")
	}
}

func TestSpecsAreTriedInRounds(t *testing.T) {
	s, soldOut := New(turntest.New()), turn.FailureOf(providers.Errorf(providers.OutOfStock, "none"))
	if !s.Refused("a", soldOut) || s.Preferred() != 1 {
		t.Error("the fallback is not tried at once")
	}
	if s.t.Now = s.t.Now.Add(time.Second); s.Refused("b", soldOut) || s.Preferred() != 0 {
		t.Error("a new round does not wait, or does not begin with the spec that was tried longest ago")
	}
}
