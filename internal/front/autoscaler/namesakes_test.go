package autoscaler

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestAMachineWhoseNodeSpellsItsIDOtherwiseIsNotDeletedAsUnregistered(t *testing.T) {
	t.Parallel()
	r := startPool(t, fakecloud.Named, "max: 10")
	machines := r.do(events.Request{Action: events.Add, Count: 4}).Added
	r.refresh()
	ask := func(name, providerID string) {
		_, err := r.ca.NodeGroupForNode(t.Context(), &pb.NodeQuery{Node: &pb.Node{Name: name, ProviderId: providerID}})
		must(t, err)
	}
	remove := func(name, providerID string) error {
		_, err := r.ca.NodeGroupDeleteNodes(t.Context(), &pb.Deletion{Id: pool, Nodes: []*pb.Node{{Name: name, ProviderId: providerID}}})
		return err
	}
	ask("worker-1", "older-scheme://"+machines[0].ID)
	ask(machines[1].Name, "k3s://worker-2")
	ask(machines[2].Name, "")
	ask("control-plane", "")
	for _, machine := range machines[:3] {
		ask(machine.ProviderID, machine.ProviderID)
		expectCode(t, remove(machine.ProviderID, machine.ProviderID), codes.FailedPrecondition)
	}
	r.expectTarget(4)

	// One Node has got its provider id since, and the last machine never had a Node.
	must(t, remove(machines[2].Name, machines[2].ProviderID))
	must(t, remove(machines[3].ProviderID, machines[3].ProviderID))
	r.settle(2)
	r.expectHistory(4, 2)
}

func TestANamesakeIsForgotten(t *testing.T) {
	t.Parallel()
	seen, now := namesakes{}, time.Now()
	machine := &status.Node{NodeStatus: events.NodeStatus{Node: events.Node{ID: "7", ProviderID: "equinixmetal://7"}}}
	seen.note(&pb.Node{Name: "worker", ProviderId: "packet://7"}, now)
	seen.forgetOld(now.Add(sightingLife))
	expectCode(t, seen.check(machine), codes.FailedPrecondition)
	seen.forgetOld(now.Add(sightingLife + time.Second))
	must(t, seen.check(machine))
}
