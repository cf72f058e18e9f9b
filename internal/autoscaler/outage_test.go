package autoscaler

import (
	"errors"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/autoscaler/pb"
	"github.com/scaler/scaler/internal/fakecloud"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

func (r *rig) beginOutage() *fakecloud.Script {
	outage := r.cloud.Inject(fakecloud.Fault{Err: &providers.Error{Kind: providers.Transient, Err: errors.New("outage")}})
	r.untilStatus("a list fails", func(s events.Status) bool { return s.LastError != nil && strings.Contains(s.LastError.Message, "outage") })
	return outage
}

// fixTarget does as cluster-autoscaler does once max-node-provision-time has passed: it takes from the target what
// no instance accounts for. An error, or a target that is still too high, would end each of its loops for all groups.
func (r *rig) fixTarget() {
	r.t.Helper()
	excess := func() int32 {
		r.refresh()
		target, err := r.ca.NodeGroupTargetSize(r.t.Context(), &pb.GroupQuery{Id: pool})
		must(r.t, err)
		return target.GetSize() - int32(len(r.instances(pb.Status_RUNNING))+len(r.instances(pb.Status_CREATING)))
	}
	if n := excess(); n > 0 {
		must(r.t, r.decrease(-n))
	}
	if n := excess(); n != 0 {
		r.t.Fatalf("the target is still %d above the instances", n)
	}
}

func TestDecreaseInAnOutageWithdrawsWhatTheCloudNeverHeardOf(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fakecloud.Mode) {
		r := startPool(t, mode, "max: 10, resyncInterval: 20ms, "+patient)
		outage := r.beginOutage()
		must(t, r.increase(2))
		r.untilStatus("both are open", func(s events.Status) bool { return len(s.Open) == 2 })
		r.fixTarget()
		r.expectTarget(0)
		r.untilStatus("both have ended", func(s events.Status) bool { return len(s.Open) == 0 })
		outage.Lift()
		r.settle(0)
		r.expectHistory(0, 0)
	})
}

func TestDecreaseInAnOutageSparesMachinesThatCameUnseen(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Counting, "max: 10, "+patient)
	r.cloud.SetStock("small", 0)
	must(t, r.increase(2))
	r.untilStatus("the cloud was asked", func(s events.Status) bool { return len(s.Open) == 2 && s.LastError != nil })
	outage := r.beginOutage()
	r.cloud.SetStock("small", 2)
	r.fixTarget()
	r.expectTarget(0)
	outage.Lift()
	r.settle(2)
	r.expectTarget(2)
	r.expectHistory(2, 0)
}

func TestTargetHeldUpByMinHasAnInstance(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "min: 1, max: 10, resyncInterval: 20ms, "+patient)
	r.settle(1)
	r.beginOutage()
	must(t, r.increase(1))
	must(t, r.delete(r.cloud.Machines(pool)[0].ProviderID))
	r.fixTarget()
	r.expectTarget(1)
}
