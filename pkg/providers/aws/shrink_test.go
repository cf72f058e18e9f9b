package aws

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const terminateAction = "TerminateInstanceInAutoScalingGroup"

func TestASuccessorWithLaggingReadsDoesNotDecrementAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetDeleteTime(time.Hour)
	existing := r.AddOutside(web, 4)
	r.SetReadLag(150 * time.Millisecond)
	r.Inject(simkit.Fault{On: simkit.Delete, Do: simkit.LoseReply})
	expectKind(t, r.tryRemove(existing[2], existing[3]), providers.Unknown)
	r.restart()
	r.remove(existing[2], existing[3])
	r.expect(2, existing[2:]...)
	equal(t, "terminations", r.sent(terminateAction), 2)
}

func TestAnUnansweredTerminationGetsSettleTimeToLand(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.account.SettleTime = time.Hour
	r.restart()
	existing := r.AddOutside(web, 2)
	r.Inject(simkit.Fault{On: simkit.Delete, Do: simkit.Fail})
	expectKind(t, r.tryRemove(existing[1]), providers.Unknown)
	expectKind(t, r.tryRemove(existing[1]), providers.Busy)
	equal(t, "terminations", r.sent(terminateAction), 1)
}

func TestALateTerminationDecrementsAgainButCostsNoOtherInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetDeleteTime(time.Hour)
	existing := r.AddOutside(web, 3)
	land := r.delay(simkit.Delete, func(frozen *rig) error { return frozen.tryRemove(existing[2]) })
	r.remove(existing[2])
	land()
	r.expect(1, existing[2])
	r.remove(existing[1])
	r.expect(1, existing[2], existing[1])
}

func TestTheMinimumAndASuspensionRefuseARemoval(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 2)
	r.Suspend(web, terminateProcess, true)
	expectKind(t, r.tryRemove(existing[0]), providers.Permanent)
	r.Suspend(web, terminateProcess, false)
	proctest.Must(t, r.SetBounds(web, providers.Bounds{Min: 1, Max: 5}))
	receipt, err := r.p.Remove(t.Context(), r.group, providers.RemoveStep{Key: newKey(), IDs: existing})
	proctest.Must(t, err)
	expectKind(t, receipt.Refused[existing[1]], providers.Permanent)
	r.expect(1, existing[0])
}

func TestStandbyCountsForUsAndNotForTheDesiredCapacity(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 3)
	r.EnterStandby(web, existing[0])
	same(t, "stopped", r.nodes(in(providers.Stopped)), existing[:1])
	r.grow(1, 4)
	r.expect(3)
	proctest.Must(t, r.SetBounds(web, providers.Bounds{Min: 1, Max: 5}))
	equal(t, "bounds", *r.observe().Bounds, providers.Bounds{Min: 2, Max: 6})

	r.SetStock(web, 0)
	r.grow(2, 6)
	proctest.Must(t, r.withdraw(5))
	r.expect(4)
	r.remove(existing[0])
	r.expect(4, existing[0])
}

func TestAWarmPoolIsNoPartOfTheGroupUntilItIsLaunched(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	warm := r.FillWarmPool(web, 3)
	equal(t, "nodes", len(r.observe().Nodes), 0)
	r.remove(warm[2])
	r.grow(1, 1)
	same(t, "ready", r.nodes(in(providers.Ready)), warm[:1])
	r.SetStock(web, 0)
	r.grow(2, 3)
	proctest.Must(t, r.withdraw(0))
	r.expect(1)
}

func TestLifecycleHooksHoldUpNoOtherChange(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	existing := r.AddOutside(web, 2)
	r.SetHooks(web, true)
	r.SetStock(web, 1)
	r.grow(3, 5)
	waiting := r.Inventory(web)[2:]
	same(t, "pending", r.nodes(in(providers.Pending)), waiting)
	proctest.Must(t, r.withdraw(2))
	r.remove(existing[1])
	r.remove(existing[1])
	same(t, "removing", r.nodes(in(providers.Removing)), existing[1:])
	r.expect(2, existing[1])
	r.SetHooks(web, false)
	same(t, "ready", r.nodes(in(providers.Ready)), []string{existing[0], waiting[0]})
}

func TestWithdrawCostsNoInstanceWheneverStockReturns(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"CreateOrUpdateTags", "SuspendProcesses", "DescribeScalingActivities", "SetDesiredCapacity", "ResumeProcesses"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.AddOutside(web, 1)
			// The new instances are neither protected nor described.
			r.SetBootTime(time.Hour)
			r.SetListLag(time.Hour)
			r.SetStock(web, 0)
			r.grow(4, 5)
			r.SetReadLag(20 * time.Millisecond)
			r.before(action, func() { r.SetStock(web, 2) })
			proctest.Must(t, r.withdraw(1))
			r.expect(len(r.Inventory(web)))
			equal(t, "Launch is suspended", r.State(web).LaunchSuspended, false)
		})
	}
}

func TestWithdrawCountsLaunchesBeyondTheFirstPageOfActivities(t *testing.T) {
	t.Parallel()
	const launched = maxActivities + 30
	r := newRig(t)
	r.SetBootTime(time.Hour)
	r.SetListLag(time.Hour)
	r.SetStock(web, launched)
	r.grow(launched+5, launched+5)
	proctest.Must(t, r.withdraw(0))
	r.expect(launched)
}

func TestALateWithdrawalCostsNoRunningInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetStock(web, 1)
	r.grow(3, 3)
	land := r.delay(simkit.Create, func(frozen *rig) error { return frozen.withdraw(1) })
	r.SetStock(web, simkit.Unlimited)
	r.grow(3, 4)
	equal(t, "instances", len(r.Inventory(web)), 4)
	land()
	r.expect(1)
}

func TestOurSuspensionIsLiftedAfterACrashAndAnOperatorsNever(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.SetStock(web, 0)
	r.grow(3, 3)
	r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
	expectKind(t, r.withdraw(2), providers.Unknown)
	equal(t, "Launch is suspended while the write may land", r.State(web).LaunchSuspended, true)
	r.restart()
	proctest.Must(t, r.withdraw(2))
	equal(t, "Launch is suspended afterwards", r.State(web).LaunchSuspended, false)

	r.Suspend(web, launchProcess, true)
	proctest.Must(t, r.withdraw(0))
	r.expect(0)
	equal(t, "the operator's suspension stands", r.State(web).LaunchSuspended, true)
}
