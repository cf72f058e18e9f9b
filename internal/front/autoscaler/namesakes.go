package autoscaler

import (
	"maps"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	rpc "google.golang.org/grpc/status"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/internal/status"
)

// sightingLife spans many of the autoscaler's loops, each of which asks about every Node.
const sightingLife = 10 * time.Minute

// namesakes are the Nodes that were lately found in no group, by name and by the end of their provider id.
//
// The autoscaler matches provider ids letter for letter. If a cluster spells them in another way than the provider,
// it takes every serving machine for one that never joined, and deletes them all with no drain.
type namesakes map[string]sighting

type sighting struct {
	name, providerID string
	at               time.Time
}

// isStandIn tells a Node that the autoscaler made up for an instance, which it names after the id.
func isStandIn(node *pb.Node) bool {
	return node.GetName() == "" || node.GetName() == node.GetProviderId()
}

func lastSegment(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}

func (n namesakes) note(node *pb.Node, now time.Time) {
	if isStandIn(node) {
		return
	}
	for _, key := range []string{node.GetName(), lastSegment(node.GetProviderId())} {
		if key != "" {
			n[key] = sighting{name: node.GetName(), providerID: node.GetProviderId(), at: now}
		}
	}
}

func (n namesakes) forgetOld(now time.Time) {
	maps.DeleteFunc(n, func(_ string, s sighting) bool { return now.Sub(s.at) > sightingLife })
}

// check refuses a machine that seems to have a Node after all.
func (n namesakes) check(machine *status.Node) error {
	id := instanceID(machine)
	for _, key := range []string{lastSegment(id), machine.ID, machine.Name} {
		if seen, found := n[key]; found && seen.providerID != id {
			return rpc.Errorf(codes.FailedPrecondition,
				"%s seems to be the Node %.253q, whose provider id is %.200q; it is kept, and the two ids must be made equal", id, seen.name, seen.providerID)
		}
	}
	return nil
}
