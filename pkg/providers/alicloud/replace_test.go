package alicloud

import (
	"fmt"
	"slices"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
)

func TestInstancesThatESSTookFirstAreAbsent(t *testing.T) {
	t.Parallel()
	r := newRig(t, ess.Options{DesiredCapacity: true})
	existing := r.AddOutside(web, 4)
	r.Interrupt(web, existing[0])
	r.SetDeleteTime(never)
	r.Interrupt(web, existing[1])
	receipt, err := r.p.Remove(t.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: existing[:3]})
	r.expect("", err)
	if !slices.Equal(receipt.Absent, existing[:2]) {
		t.Errorf("%v are absent, want %v", receipt.Absent, existing[:2])
	}
	r.expectLife(6, 3)
}

func TestALaunchAheadIsExcessAndFillsNoStep(t *testing.T) {
	t.Parallel()
	for _, desired := range []bool{false, true} {
		t.Run(fmt.Sprint("desired capacity ", desired), func(t *testing.T) {
			r := newRig(t, ess.Options{DesiredCapacity: desired})
			expectExcess := func(want int) {
				t.Helper()
				if got := r.observe().Ahead; got != want {
					t.Errorf("the excess is %d, want %d", got, want)
				}
			}
			finish := r.LaunchAhead(web, r.AddOutside(web, 2)[0])
			expectExcess(1)
			expectExcess(1)
			step := providers.GrowStep{Key: "grow", Count: 1, Total: 3}
			r.grow(providers.Busy, step)
			r.SetDeleteTime(never)
			finish()
			expectExcess(0)
			r.Finish(web)
			r.SetBootTime(never)
			r.grow("", resent(step))
			expectExcess(0)
			r.expectLife(4, 1)
		})
	}
}

func TestALaunchAheadIsExcessForAsLongAsAListShowsBothInstances(t *testing.T) {
	t.Parallel()
	r := newRig(t, ess.Options{})
	finish := r.LaunchAhead(web, r.AddOutside(web, 2)[0])
	r.before(named("DescribeScalingActivities"), finish)
	for _, want := range []int{1, 0} {
		if seen := r.observe(); len(seen.Nodes) != 2+want || seen.Ahead != want {
			t.Errorf("%d of %d nodes are ahead, want %d beside 2", seen.Ahead, len(seen.Nodes), want)
		}
	}
}

func TestALaunchAheadIsExcessFromTheFirstListThatShowsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, ess.Options{DesiredCapacity: true})
	old := r.AddOutside(web, 2)[0]
	r.before(named("DescribeScalingInstances"), func() { r.LaunchAhead(web, old) })
	if seen := r.observe(); len(seen.Nodes) != 3 || seen.Ahead != 1 {
		t.Errorf("%d of %d nodes are ahead, want 1 of 3", seen.Ahead, len(seen.Nodes))
	}
}

func TestAScaleInAmidAListPromisesNoReplacement(t *testing.T) {
	t.Parallel()
	for _, desired := range []bool{false, true} {
		r := newRig(t, ess.Options{DesiredCapacity: desired})
		taken := r.AddOutside(web, 3)[0]
		r.before(named("DescribeScalingInstances"), func() { r.ScaleIn(web, taken) })
		if seen := r.observe(); len(seen.Nodes) != 2 || seen.Undelivered != 0 {
			t.Errorf("desired capacity %v: %d nodes and %d undelivered, want 2 and none", desired, len(seen.Nodes), seen.Undelivered)
		}
	}
}
