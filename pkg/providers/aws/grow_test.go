package aws

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// before runs do once, just before the first such action has its effect.
func (r *rig) before(action string, do func()) {
	once := sync.OnceFunc(do)
	r.SetHook(func(call simkit.Call, moment simkit.Moment) {
		if call.Name == action && moment == simkit.BeforeEffect {
			once()
		}
	})
}

// delay holds up a send's request, as a frozen worker would, and returns the function that lets it land.
func (r *rig) delay(kind simkit.Kind, send func(frozen *rig) error) (land func()) {
	r.t.Helper()
	frozen, done := *r, make(chan error, 1)
	held := r.Inject(simkit.Fault{On: kind, Do: simkit.HoldBefore})
	go func() { done <- send(&frozen) }()
	r.until("the request to be held", func() bool { return held.Hits() > 0 })
	r.restart()
	return func() {
		held.Release()
		proctest.Must(r.t, <-done)
	}
}

func TestALateTotalCostsAnInstanceOnlyWithoutProtection(t *testing.T) {
	t.Parallel()
	for _, guarded := range []bool{true, false} {
		r := newRig(t)
		if !guarded {
			r.unguarded()
		}
		oldest := r.AddOutside(web, 2)
		land := r.delay(simkit.Create, func(frozen *rig) error {
			_, err := frozen.tryGrow(1, 3)
			return err
		})
		r.grow(3, 5)
		land()
		if !guarded {
			r.expect(3, oldest...)
			continue
		}
		r.expect(3)

		// The next steps close the gap between the instances and the desired capacity.
		r.remove(oldest[0])
		r.expect(3, oldest[0])
		r.grow(1, 5)
		r.expect(5, oldest[0])
		equal(t, "instances ever made", len(r.History(web).Made), 6)
	}
}

func TestInstancesAddedBetweenReadAndWriteSurvive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AddOutside(web, 2)
	r.before("SetDesiredCapacity", func() { r.AddOutside(web, 4) })
	r.grow(1, 3)
	r.expect(3)
}

func TestGrowingJustAfterARemovalIsNotFooledByALaggingRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 3)
	r.SetReadLag(100 * time.Millisecond)
	r.remove(existing[0])
	r.grow(1, 3)
	r.expect(3, existing[0])
}

func TestAnOperatorsProtectionIsKeptApartFromOurs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 90)
	theirs := existing[:30]
	for _, id := range theirs {
		r.Protect(web, id, true)
	}
	// A crash at each of the guard's calls leaves no flag of ours that looks like theirs.
	for _, action := range []string{"CreateOrUpdateTags", "UpdateAutoScalingGroup", "SetInstanceProtection"} {
		r.Inject(simkit.Fault{Name: action, Do: simkit.LoseReply})
		_, err := r.tryGrow(2, 92)
		expectKind(t, err, providers.Unknown)
		r.restart()
		same(t, "protected after "+action, r.nodes(protected), theirs)
	}
	r.grow(2, 92)
	same(t, "protected", r.nodes(protected), theirs)
	expectKind(t, r.tryRemove(theirs[0]), providers.Permanent)

	// Once the operator lifts a flag, it is ours to set.
	r.Protect(web, theirs[0], false)
	r.grow(1, 93)
	same(t, "protected after one was lifted", r.nodes(protected), theirs[1:])
	g, err := r.p.read(t.Context(), r.group)
	proctest.Must(t, err)
	equal(t, "flags set", g.count(func(i instance) bool { return i.protected }), 93)
	r.remove(theirs[0], existing[89])
	r.expect(91, theirs[0], existing[89])
}

func TestFlagsThatSomebodyElseManagesAreLeftAlone(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*rig){
		"by the spec":           (*rig).unguarded,
		"by the group's choice": func(r *rig) { r.SetBornProtected(web, true) },
	} {
		r := newRig(t)
		setUp(r)
		r.grow(2, 2)
		made := r.Inventory(web)
		r.Protect(web, made[0], false)
		r.Protect(web, made[1], true)
		r.grow(0, 2)
		same(t, name+": protected", r.nodes(protected), made[1:])
		r.remove(made[0])
		equal(t, name+": calls about protection", r.sent("SetInstanceProtection")+r.sent("UpdateAutoScalingGroup"), 0)
	}
}

func TestGrowRespectsTheGroupsMaximumAndSuspension(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proctest.Must(t, r.SetBounds(web, providers.Bounds{Max: 2}))
	_, err := r.tryGrow(3, 3)
	expectKind(t, err, providers.Transient)
	r.Suspend(web, launchProcess, true)
	_, err = r.tryGrow(1, 1)
	expectKind(t, err, providers.Permanent)
	equal(t, "writes", simkit.Count(r.Calls(), simkit.Write), 0)
}

func TestAFailedLaunchEndsItsStepWithTheRightKind(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]providers.Kind{
		"We currently do not have sufficient p5.48xlarge capacity in the Availability Zone you requested.": providers.OutOfStock,
		"Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity.":             providers.OutOfStock,
		"You have requested more vCPU capacity than your current vCPU limit of 32 allows.":                 providers.Quota,
		"You are not authorized to perform this operation.":                                                providers.Auth,
		"The image id '[ami-0abc]' does not exist.":                                                        providers.Permanent,
		"Your requested instance type is not supported in your requested Availability Zone.":               providers.Transient,
		"Request limit exceeded.": providers.Transient,
		"Something new.":          providers.Transient,
	} {
		r := newRig(t)
		r.FailLaunches(web, message)
		seen := r.observe(r.grow(2, 2))
		if len(seen.Ended) != 1 || !strings.Contains(seen.Ended[0].Err.Error(), message) {
			t.Fatalf("%q ended %+v", message, seen.Ended)
		}
		equal(t, message, providers.KindOf(seen.Ended[0].Err), want)
		equal(t, "undelivered", seen.Undelivered, 2)
	}
}

func TestAnEndingCountsInstancesThatAreNotDescribedYet(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetListLag(time.Hour)
	r.SetStock(web, 3)
	first, second := r.grow(2, 2), r.grow(3, 5)
	seen := r.observe(first, second)
	if len(seen.Ended) != 1 || seen.Ended[0].Key != second.Step.Key || seen.Ended[0].Made != 1 {
		t.Errorf("ended %+v, want the second step alone, with one made", seen.Ended)
	}
}

func TestAnEndingCountsLaunchesBeyondTheFirstPageOfActivities(t *testing.T) {
	t.Parallel()
	const launched = maxActivities + 30
	r := newRig(t)
	r.SetListLag(time.Hour)
	r.SetStock(web, launched)
	if ended := r.observe(r.grow(launched+5, launched+5)).Ended; len(ended) != 1 || ended[0].Made != launched {
		t.Errorf("ended %+v, want %d made", ended, launched)
	}
}

func TestAFailureFromBeforeAStepIsNotItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.FailLaunches(web, "The image id does not exist.")
	r.grow(1, 1)
	proctest.Must(t, r.withdraw(0))
	r.FailLaunches(web, "")
	// The group is slow to start on the new capacity.
	r.before("SetDesiredCapacity", func() { r.Suspend(web, launchProcess, true) })
	step := r.grow(1, 1)
	g, err := r.p.read(t.Context(), r.group)
	proctest.Must(t, err)
	g.SuspendedProcesses = nil
	ended, err := r.p.stalled(t.Context(), g, []providers.Followed{step})
	proctest.Must(t, err)
	equal(t, "endings", len(ended), 0)
}
