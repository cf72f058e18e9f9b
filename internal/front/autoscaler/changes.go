package autoscaler

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nuid"
	"google.golang.org/grpc/codes"
	rpc "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

func (s *provider) NodeGroupIncreaseSize(ctx context.Context, resize *pb.Resize) (*emptypb.Empty, error) {
	return s.change(ctx, resize.GetId(), func(p *picture) ([]events.Request, error) { return p.increase(int(resize.GetDelta())) })
}

func (s *provider) NodeGroupDecreaseTargetSize(ctx context.Context, resize *pb.Resize) (*emptypb.Empty, error) {
	return s.change(ctx, resize.GetId(), func(p *picture) ([]events.Request, error) {
		watched := s.mirror.workers.Served(p.record.Group) && !p.record.Cloud.Failing
		return p.decrease(-int(resize.GetDelta()), watched)
	})
}

func (s *provider) NodeGroupDeleteNodes(ctx context.Context, deletion *pb.Deletion) (*emptypb.Empty, error) {
	return s.change(ctx, deletion.GetId(), func(p *picture) ([]events.Request, error) {
		return p.delete(deletion.GetNodes(), s.mirror.namesakes)
	})
}

// change returns once JetStream has all that plan asks for. If plan refuses, nothing is sent.
func (s *provider) change(ctx context.Context, name string, plan func(*picture) ([]events.Request, error)) (*emptypb.Empty, error) {
	err := s.withGroup(ctx, exact, name, func(ctx context.Context, p *picture) error {
		requests, err := plan(p)
		if err != nil || len(requests) == 0 {
			return err
		}
		submissions := make([]client.Submission, len(requests))
		for i, request := range requests {
			if limit := p.record.MaxRemoval; limit > 0 && len(request.Nodes) > limit {
				return rpc.Errorf(codes.FailedPrecondition, "%d nodes are more than the group's maxRemoval of %d", len(request.Nodes), limit)
			}
			request.ID, request.Source = idPrefix+nuid.Next(), s.mirror.source
			submissions[i] = client.Submission{Group: name, Request: request}
		}
		// The next call, of any kind, must see these.
		defer s.mirror.expire()
		if _, err := s.client.PublishAll(ctx, submissions); err != nil {
			return rpc.Errorf(codes.Unavailable, "%v; the target size counts whatever was stored", err)
		}
		s.log.Info().Str("group", name).Str("action", string(requests[0].Action)).Int("requests", len(requests)).Msg("cluster-autoscaler sent requests")
		return nil
	})
	if err != nil {
		s.log.Warn().Err(err).Str("group", events.Token(name)).Msg("a change by cluster-autoscaler failed")
	}
	return &emptypb.Empty{}, err
}

// increase asks for each node in a request of its own, so that any number of them can be cancelled, or fail, and
// leave the rest alone. Workers merge them again.
func (p *picture) increase(n int) ([]events.Request, error) {
	switch waiting := p.open() + len(p.unread); {
	case n <= 0:
		return nil, rpc.Errorf(codes.InvalidArgument, "an increase must be above zero, not %d", n)
	case p.target+n > p.max:
		return nil, rpc.Errorf(codes.OutOfRange, "a target of %d is over the group's maximum of %d", p.target+n, p.max)
	case waiting+n > p.record.Rules.MaxOpen:
		return nil, rpc.Errorf(codes.ResourceExhausted, "at most %d nodes may be on their way at once, and %d are", p.record.Rules.MaxOpen, waiting)
	}
	return slices.Repeat([]events.Request{{Action: events.Add, Count: 1, Reason: "cluster-autoscaler scaled up"}}, n), nil
}

// decrease cancels adds. A remove by count would go on to running nodes if the capacity arrived meanwhile; a cancel
// then does nothing. Watched says that a worker is listing the group, so that its record lacks no running machine.
//
// The autoscaler abandons its loop, for every group, when a decrease fails or leaves the target as it was. So it
// succeeds in an outage too. An add whose machine may be running unseen gets a cancel that is a dry run: the gateways
// stop counting it, and the machine joins the base if it comes.
func (p *picture) decrease(n int, watched bool) ([]events.Request, error) {
	adds := slices.Concat(p.failed, p.unread, p.awaited)
	switch {
	case n <= 0:
		return nil, rpc.Errorf(codes.InvalidArgument, "a decrease must be below zero, not %d", -n)
	case n > len(adds):
		return nil, rpc.Errorf(codes.FailedPrecondition,
			"cannot lower the target by %d: only %d of the nodes that the autoscaler asked for have no machine yet", n, len(adds))
	case n > len(p.failed) && p.target-n < p.min:
		return nil, p.underMinimum(p.target - n)
	}
	requests := cancels(adds[:n], "cluster-autoscaler lowered its target")
	if !watched {
		for i := len(adds) - min(p.record.Ordered, len(p.awaited)); i < n; i++ {
			requests[i].DryRun = true
		}
	}
	return requests, nil
}

// open counts the requests that wait on the provider.
func (p *picture) open() (n int) {
	for _, request := range p.record.Requests {
		if request.Stage == status.Open {
			n++
		}
	}
	return n
}

// delete removes machines by name. A failed launch has left scaler's target already, so its cancel changes nothing
// there: it tells every gateway to stop showing it.
func (p *picture) delete(nodes []*pb.Node, unmatched namesakes) ([]events.Request, error) {
	var machines, launches []string
	seen, gone := map[string]bool{}, p.goneOrGoing()
	for _, node := range nodes {
		id := node.GetProviderId()
		m, isMember := p.members[id]
		switch {
		case seen[id]:
		case m.node != nil:
			if err := unmatched.check(m.node); err != nil && isStandIn(node) {
				return nil, err
			}
			machines = append(machines, m.node.ID)
		case m.add != "":
			launches = append(launches, m.add)
		case isMember:
			return nil, rpc.Errorf(codes.FailedPrecondition, "%s stands for a node that the autoscaler did not ask for", id)
		case gone[id] || strings.HasPrefix(id, p.placeholderPrefix()):
			// A repeat.
		case slices.ContainsFunc(p.record.Nodes, func(n status.Node) bool { return instanceID(&n) == id }):
			return nil, rpc.Errorf(codes.FailedPrecondition, "node %s is protected, claimed or otherwise outside the group's base", id)
		default:
			return nil, rpc.Errorf(codes.NotFound, "group %s has no node with provider id %.200q", p.record.Group, id)
		}
		seen[id] = true
	}
	// Under min a node would be replaced, found idle and deleted again.
	if left := p.target - len(p.failed) - len(machines); len(machines) > 0 && left < p.min {
		return nil, p.underMinimum(left)
	}
	var requests []events.Request
	for ids := range slices.Chunk(machines, nodesPerRequest) {
		requests = append(requests, events.Request{Action: events.Remove, Nodes: ids, Reason: "cluster-autoscaler deleted nodes"})
	}
	return append(requests, cancels(launches, "cluster-autoscaler saw the launch fail")...), nil
}

// nodesPerRequest keeps a request of long ids under its limit in bytes.
const nodesPerRequest = events.MaxListedNodes

func (p *picture) goneOrGoing() map[string]bool {
	gone := map[string]bool{}
	for _, instance := range p.instances {
		gone[instance.GetId()] = instance.GetStatus().GetState() == pb.Status_DELETING
	}
	for _, node := range p.record.Removed {
		gone[cmp.Or(node.ProviderID, node.ID)] = true
	}
	return gone
}

func (p *picture) underMinimum(target int) error {
	return rpc.Errorf(codes.OutOfRange, "a target of %d is under the group's minimum of %d", target, p.min)
}

func cancels(adds []string, reason string) []events.Request {
	requests := make([]events.Request, len(adds))
	for i, id := range adds {
		requests[i] = events.Request{Action: events.Cancel, Request: id, Reason: reason}
	}
	return requests
}
