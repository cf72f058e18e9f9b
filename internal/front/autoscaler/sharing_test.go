package autoscaler

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestASpareIsHiddenUntilTheBaseTakesIt(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 3, spares: 1")
	r.settle(1)
	spare := r.cloud.Machines(pool)[0].ProviderID
	r.expectTarget(0)
	if group, running := r.groupOf(spare), r.instances(pb.Status_RUNNING); group.GetId() != "" || len(running) > 0 {
		t.Fatalf("the spare is in %v, and %v run", group, running)
	}
	expectCode(t, r.delete(spare), codes.FailedPrecondition)

	must(t, r.increase(1))
	r.settle(2)
	r.expectTarget(1)
	if running := r.instances(pb.Status_RUNNING); len(running) != 1 || running[0].GetId() != spare {
		t.Fatalf("%v run, want the spare", running)
	}
	must(t, r.increase(2))
	r.settle(3)
	r.expectHistory(3, 0)
}

func TestAnAutoscalerThatIsAnAdminStillMeetsMaxRemoval(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 3, maxRemoval: 1, sources: {default: {}}, admins: ["+DefaultSource+"]")
	must(t, r.increase(3))
	r.settle(3)
	machines := r.cloud.Machines(pool)
	expectCode(t, r.delete(machines[0].ProviderID, machines[1].ProviderID), codes.FailedPrecondition)
	r.settle(3)
	r.expectTarget(3)
	must(t, r.delete(machines[0].ProviderID))
	r.settle(2)
	r.expectHistory(3, 1)
}
