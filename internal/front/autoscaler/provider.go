package autoscaler

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	rpc "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/scaler/scaler/internal/front/autoscaler/pb"
	"github.com/scaler/scaler/pkg/client"
)

// provider answers the autoscaler. Prices and options for a group stay unimplemented, which leaves it with its own flags.
type provider struct {
	pb.UnimplementedCloudProviderServer
	mirror   *mirror
	client   *client.Client
	gpuLabel string
	log      zerolog.Logger
}

func (s *provider) withGroup(ctx context.Context, need freshness, name string, use func(context.Context, *picture) error) error {
	return s.mirror.with(ctx, need, func(ctx context.Context) error {
		p := s.mirror.offered(name)
		if p == nil {
			return rpc.Errorf(codes.NotFound, "no group %.80q is offered to source %s", name, s.mirror.source)
		}
		return use(ctx, p)
	})
}

func (s *provider) Refresh(ctx context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.mirror.with(ctx, exact, func(context.Context) error { return nil })
}

func (s *provider) Cleanup(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (s *provider) NodeGroups(ctx context.Context, _ *emptypb.Empty) (*pb.Groups, error) {
	reply := &pb.Groups{}
	return reply, s.mirror.with(ctx, exact, func(context.Context) error {
		for _, p := range s.mirror.allOffered() {
			reply.Groups = append(reply.Groups, p.describe())
		}
		return nil
	})
}

// NodeGroupForNode disowns a node that is on its way out. The autoscaler would count it against a target that
// no longer does, miss a node that is coming, and ask for another.
func (s *provider) NodeGroupForNode(ctx context.Context, query *pb.NodeQuery) (*pb.Membership, error) {
	id := query.GetNode().GetProviderId()
	reply := &pb.Membership{Group: &pb.Group{}}
	return reply, s.mirror.with(ctx, recent, func(context.Context) error {
		if rest, isPlaceholder := strings.CutPrefix(id, placeholderScheme); isPlaceholder {
			// Even one that has just been deleted: the autoscaler's list of instances is up to minutes old.
			name, _, _ := strings.Cut(rest, "/")
			if p := s.mirror.offered(name); p != nil {
				reply.Group = p.describe()
			}
		}
		for _, name := range s.mirror.listedBy[id] {
			if p := s.mirror.offered(name); p != nil && p.members[id].node != nil {
				reply.Group = p.describe()
			}
		}
		if reply.GetGroup().GetId() == "" {
			s.mirror.namesakes.note(query.GetNode(), time.Now())
		}
		return nil
	})
}

func (s *provider) NodeGroupTargetSize(ctx context.Context, query *pb.GroupQuery) (*pb.Target, error) {
	reply := &pb.Target{}
	return reply, s.withGroup(ctx, counted, query.GetId(), func(_ context.Context, p *picture) error {
		reply.Size = int32(p.target)
		return nil
	})
}

func (s *provider) NodeGroupNodes(ctx context.Context, query *pb.GroupQuery) (*pb.Instances, error) {
	reply := &pb.Instances{}
	return reply, s.withGroup(ctx, counted, query.GetId(), func(_ context.Context, p *picture) error {
		reply.Instances = p.instances
		return nil
	})
}

func (s *provider) NodeGroupTemplateNodeInfo(ctx context.Context, query *pb.GroupQuery) (*pb.Template, error) {
	reply := &pb.Template{}
	return reply, s.withGroup(ctx, recent, query.GetId(), func(_ context.Context, p *picture) error {
		template := p.record.Rules.Template
		if template.MilliCPU == 0 || template.MemoryBytes == 0 {
			// Any other code would stop the autoscaler for every group. With this one it copies a running node.
			return rpc.Errorf(codes.Unimplemented, "group %s needs cpu and memory in its template to grow from zero", p.record.Group)
		}
		node, err := templateNode(p.record.Group, template).Marshal()
		reply.NodeInfo, reply.NodeBytes = node, node
		return err
	})
}

func (s *provider) GPULabel(ctx context.Context, _ *emptypb.Empty) (*pb.Label, error) {
	reply := &pb.Label{}
	return reply, s.mirror.with(ctx, recent, func(context.Context) error {
		reply.Label = cmp.Or(s.gpuLabel, commonGPULabel(gpuTemplates(s.mirror.allOffered())))
		return nil
	})
}

func (s *provider) GetAvailableGPUTypes(ctx context.Context, _ *emptypb.Empty) (*pb.GPUTypes, error) {
	reply := &pb.GPUTypes{Types: map[string]*anypb.Any{}}
	return reply, s.mirror.with(ctx, recent, func(context.Context) error {
		templates := gpuTemplates(s.mirror.allOffered())
		label := cmp.Or(s.gpuLabel, commonGPULabel(templates))
		for _, template := range templates {
			if model := template.Labels[label]; model != "" {
				reply.Types[model] = &anypb.Any{}
			}
		}
		return nil
	})
}
