package autoscaler

import (
	"errors"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func (r *rig) beginOutage() *fakecloud.Script {
	outage := r.cloud.Inject(fakecloud.Fault{Err: &providers.Error{Kind: providers.Transient, Err: errors.New("outage")}})
	r.untilStatus("a list fails", func(s events.Status) bool {
		return s.LastError != nil && strings.Contains(s.LastError.Message, "outage")
	})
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

func TestAnOutageFailsNoCallAndHoldsUpNoOtherGroup(t *testing.T) {
	for name, fault := range map[string]fakecloud.Fault{
		"its calls fail": {Group: "away", Err: &providers.Error{Kind: providers.Transient, Err: errors.New("outage")}},
		"its calls hang": {Group: "away", Hold: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud := fakecloud.New(fakecloud.Named)
			cloud.Add("away", 2)
			r := startRig(t, cloud, "  pool: {max: 5}\n  away: {max: 5, resyncInterval: 20ms, template: {cpu: 1, memory: 1Gi}, "+patient+"}", Options{})
			outage := cloud.Inject(fault)
			r.until("a list meets the outage", func() bool { return outage.Held()+outage.Returned() > 0 })

			ctx, away, node := t.Context(), &pb.GroupQuery{Id: "away"}, &pb.Node{ProviderId: cloud.Machines("away")[0].ProviderID}
			r.refresh()
			groups, err := r.ca.NodeGroups(ctx, empty)
			must(t, err)
			instances, err := r.ca.NodeGroupNodes(ctx, away)
			must(t, err)
			if len(groups.GetGroups()) != 2 || len(instances.GetInstances()) != 2 || r.groupOf(node.GetProviderId()).GetId() != "away" {
				t.Fatalf("the groups are %v, and the last list has become %v", groups, instances)
			}
			_, err = r.ca.NodeGroupTemplateNodeInfo(ctx, away)
			must(t, err)
			_, err = r.ca.NodeGroupIncreaseSize(ctx, &pb.Resize{Id: "away", Delta: 2})
			must(t, err)
			_, err = r.ca.NodeGroupDecreaseTargetSize(ctx, &pb.Resize{Id: "away", Delta: -2})
			must(t, err)
			_, err = r.ca.NodeGroupDeleteNodes(ctx, &pb.Deletion{Id: "away", Nodes: []*pb.Node{node}})
			must(t, err)
			if target, err := r.ca.NodeGroupTargetSize(ctx, away); err != nil || target.GetSize() != 1 {
				t.Fatalf("the target is %d, want 1: %v", target.GetSize(), err)
			}

			must(t, r.increase(2))
			r.settle(2)
			must(t, r.delete(cloud.Machines(pool)[0].ProviderID))
			r.settle(1)

			outage.Lift()
			r.until("the deletion is carried out", func() bool {
				left := cloud.Machines("away")
				return len(left) == 1 && left[0].ProviderID != node.GetProviderId()
			})
		})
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
	r.untilOwed(2)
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
