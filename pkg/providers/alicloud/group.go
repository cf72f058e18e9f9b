package alicloud

import (
	"context"
	"errors"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

// scalingGroup is one reading of a group. Sizes come from the counters of single states, since it is not
// documented which states the totals include.
type scalingGroup ess.ScalingGroup

// stable is the count that ESS adds a relative adjustment to.
func (g *scalingGroup) stable() int {
	return g.ActiveCapacity + g.ProtectedCapacity + g.StandbyCapacity
}

func (g *scalingGroup) joining() int {
	return g.InitCapacity + g.PendingCapacity + g.PendingWaitCapacity
}

// live counts the members that are not on their way out.
func (g *scalingGroup) live() int { return g.stable() + g.joining() }

// size is the count that the group keeps. Instances beyond a desired capacity are about to go.
func (g *scalingGroup) size() int {
	if g.EnableDesiredCapacity {
		return g.DesiredCapacity
	}
	return g.live()
}

func (g *scalingGroup) moving() bool {
	return g.joining()+g.RemovingCapacity+g.RemovingWaitCapacity > 0
}

func (g *scalingGroup) suspended(process string) bool {
	return slices.Contains(g.SuspendedProcesses.SuspendedProcess, process)
}

// read describes the scaling group that a spec names.
func (p *provider) read(ctx context.Context, group providers.Group) (*scalingGroup, error) {
	id, err := scalingGroupID(group)
	if err != nil {
		return nil, err
	}
	return p.describe(ctx, id)
}

// describe shares its request with the account's other groups.
func (p *provider) describe(ctx context.Context, id string) (*scalingGroup, error) {
	g, err := p.groups.DoBatch(ctx, id, p.describeAll)
	if errors.Is(err, errSharedRefusal) {
		// One id may have spoiled the request for all, under a policy that names resources.
		var alone map[string]*scalingGroup
		alone, err = p.describeAll(ctx, []string{id})
		g = alone[id]
	}
	switch {
	case err != nil:
		return nil, err
	case g == nil:
		return nil, providers.Errorf(providers.Permanent, "scaling group %s does not exist in %s", id, p.region)
	case g.Weighted:
		return nil, providers.Errorf(providers.Permanent, "scaling group %s weights its instance types, so its capacity is not a number of nodes", id)
	}
	return g, nil
}

var errSharedRefusal = errors.New("a request that named several groups was refused")

func (p *provider) describeAll(ctx context.Context, ids []string) (map[string]*scalingGroup, error) {
	found := map[string]*scalingGroup{}
	for batch := range slices.Chunk(ids, maxIDs) {
		request, response := ess.CreateDescribeScalingGroupsRequest(), ess.CreateDescribeScalingGroupsResponse()
		request.ScalingGroupId, request.PageSize = &batch, requests.NewInteger(pageSize)
		if err := p.call(ctx, request, response); err != nil {
			if kind := providers.KindOf(err); len(ids) > 1 && (kind == providers.Auth || kind == providers.Permanent) {
				return nil, errSharedRefusal
			}
			return nil, err
		}
		listed := response.ScalingGroups.ScalingGroup
		if len(listed) != response.TotalCount {
			return nil, providers.Errorf(providers.Unknown, "DescribeScalingGroups listed %d groups of %d", len(listed), response.TotalCount)
		}
		for i := range listed {
			found[listed[i].ScalingGroupId] = (*scalingGroup)(&listed[i])
		}
	}
	return found, nil
}
