package alicloud

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestRemoveInBatchesSurvivesALostReply(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		r.SetDeleteTime(never)
		going := r.AddOutside(web, 48)[3:]
		r.Inject(simkit.Fault{On: simkit.Delete, Do: simkit.LoseReply})
		r.remove(providers.Unknown, "first", going...)
		refused := r.remove("", "first", going...)
		for try := 0; len(refused) > 0 && try < 2; try++ {
			for _, err := range refused {
				r.expect(providers.Busy, err)
			}
			r.Finish(web)
			refused = r.remove("", strconv.Itoa(try), slices.Collect(maps.Keys(refused))...)
		}
		r.remove("", "again", going...)
		r.expectLife(48, 45)
	})
}

func TestRemoveDoesNotTrustAListThatMissesARemoval(t *testing.T) {
	r := newRig(t, otherReadings(true))
	r.SetDeleteTime(never)
	id := r.AddOutside(web, 3)[0]
	r.SetListLag(20 * time.Millisecond)
	for len(r.observe().Nodes) < 3 {
		time.Sleep(time.Millisecond)
	}
	for try := 0; try == 0 || r.observe().Nodes[0].State != providers.Removing; try++ {
		r.remove("", strconv.Itoa(try), id)
	}
	r.expectLife(3, 1)
}

func TestRemoveSaysWhichNodesStay(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		ids := r.AddOutside(web, 3)
		r.Protect(web, ids[0], true)
		refused := r.remove("", "protected", ids[:2]...)
		r.expect(providers.Permanent, refused[ids[0]])
		r.expect("", refused[ids[1]])

		_ = r.SetBounds(web, providers.Bounds{Min: 2, Max: 5})
		r.expect(providers.Permanent, r.remove("", "minimum", ids[2])[ids[2]])
		r.expectLife(3, 1)
	})
}

func TestADefiniteErrorInALaterBatchLeavesTheEarlierOneStanding(t *testing.T) {
	r := newRig(t, ess.Options{DesiredCapacity: true})
	ids := r.AddOutside(web, 25)
	r.before(func(simkit.Call) bool { return r.sent("RemoveInstances") == 2 }, func() { r.Refuse("RemoveInstances", http.StatusForbidden, "Forbidden.RAM") })
	if refused := slices.Sorted(maps.Keys(r.remove("", "all", ids...))); !slices.Equal(refused, ids[20:]) {
		t.Errorf("refused %v, want %v", refused, ids[20:])
	}
	r.expectLife(25, 20)
}

func TestRemoveABootingInstance(t *testing.T) {
	eachESS(t, func(t *testing.T, options ess.Options) {
		r := newRig(t, options)
		r.SetBootTime(never)
		r.grow("", three)
		id := r.Inventory(web)[0]
		refusal := r.remove("", "early", id)[id]
		if !options.DesiredCapacity || options.KeepPending {
			r.expect(providers.Busy, refusal)
			r.Finish(web)
			refusal = r.remove("", "later", id)[id]
		}
		r.expect("", refusal)
		r.expectLife(3, 1)
	})
}

// shortOfOne has two instances and wants three.
func shortOfOne(t *testing.T) *rig {
	r := newRig(t, ess.Options{DesiredCapacity: true})
	r.SetStock(web, 2)
	r.grow("", three)
	return r
}

// withdrawCalls is how many requests a Withdraw that lowers the capacity makes.
const withdrawCalls = 8

func TestWithdrawCostsNoInstanceWheneverStockReturns(t *testing.T) {
	t.Parallel()
	for n := 1; n <= withdrawCalls; n++ {
		r := shortOfOne(t)
		earlier := len(r.Calls())
		r.before(func(simkit.Call) bool { return len(r.Calls()) == earlier+n }, func() { r.SetStock(web, simkit.Unlimited) })
		r.withdraw("", 2)
		// Stock that is back before launches are suspended, in the third request, gets its instance.
		if n <= 3 {
			r.expectLife(3, 0)
		} else {
			r.expectLife(2, 0)
		}
		if r.ScaleOutSuspended(web) {
			t.Errorf("request %d: the group is left suspended", n)
		}
	}
}

func TestTheNextStepLiftsTheHoldOfAnInterruptedWithdraw(t *testing.T) {
	t.Parallel()
	for skip := range withdrawCalls {
		for _, growNext := range []bool{false, true} {
			r := shortOfOne(t)
			r.Inject(simkit.Fault{Do: simkit.LoseReply, Skip: skip})
			r.withdraw(providers.Unknown, 2)
			r.p = r.open(r.Account())
			size := 2
			if growNext {
				size = 4
				r.SetStock(web, simkit.Unlimited)
				r.grow("", providers.GrowStep{Key: "next", Count: 2, Total: size})
			} else {
				r.withdraw("", size)
			}
			r.expectLife(size, 0)
			if g, err := r.p.read(t.Context(), r.group); err != nil || g.held() || g.suspended(scaleOut) {
				t.Errorf("after losing reply %d the hold stays (%v)", skip+1, err)
			}
		}
	}
}

func TestWithdrawKeepsAnOperatorsSuspension(t *testing.T) {
	r := shortOfOne(t)
	r.SuspendScaleOut(web, true)
	r.withdraw("", 0)
	r.expectLife(2, 0)
	if !r.ScaleOutSuspended(web) {
		t.Error("the suspension was lifted")
	}
}

func TestWithdrawWritesNothingToAGroupWithoutADesiredCapacity(t *testing.T) {
	r := newRig(t, ess.Options{})
	r.AddOutside(web, 2)
	r.withdraw("", 0)
	if writes := simkit.Count(r.Calls(), simkit.Write); writes != 0 {
		t.Errorf("%d writes", writes)
	}
}
