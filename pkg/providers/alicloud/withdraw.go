package alicloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	scaleOut = "ScaleOut"
	// holdTag marks a suspension of ScaleOut as scaler's own, so that any worker may lift it and none lifts an operator's.
	holdTag      = "scaler-suspended"
	taggedAsType = "scalinggroup"
)

// Withdraw implements [providers.Withdrawer].
//
// ESS has no conditional write, and answers a desired capacity below its count by deleting instances of its own choice.
// So launches are suspended from before the count is read until after the new capacity is written.
func (p *provider) Withdraw(ctx context.Context, group providers.Group, step providers.WithdrawStep) error {
	g, err := p.read(ctx, group)
	if err != nil {
		return err
	}
	if _, lower := g.withdrawnTo(step.Total); !lower {
		return p.liftHold(ctx, g)
	}
	if g.joining() > 0 {
		return cmp.Or(p.liftHold(ctx, g), stillLaunching(g.ScalingGroupId))
	}
	id, ours := g.ScalingGroupId, g.held() || !g.suspended(scaleOut)
	if !g.suspended(scaleOut) {
		if err := p.hold(ctx, id); err != nil {
			return err
		}
	}
	err = p.lowerDesired(ctx, id, step.Total)
	// A write whose outcome is unknown may still land, so the hold stays until the group's next step.
	if !ours || providers.KindOf(err) == providers.Unknown {
		return err
	}
	return cmp.Or(p.release(ctx, id), err)
}

func stillLaunching(id string) error {
	return providers.Errorf(providers.Busy, "scaling group %s is busy with an activity that may yet add instances", id)
}

// withdrawnTo returns the lowest desired capacity, down to total, that costs no instance, and whether it is a change.
func (g *scalingGroup) withdrawnTo(total int) (desired int, lower bool) {
	desired = max(total, g.live(), g.MinSize)
	return desired, g.EnableDesiredCapacity && desired < g.DesiredCapacity
}

func (p *provider) lowerDesired(ctx context.Context, id string, total int) error {
	// A launch that began before the hold may have instances that no counter shows yet.
	busy, err := p.busy(ctx, id)
	if err != nil {
		return err
	}
	if busy {
		return stillLaunching(id)
	}
	g, err := p.describe(ctx, id)
	if err != nil {
		return err
	}
	desired, lower := g.withdrawnTo(total)
	if !lower {
		return nil
	}
	if !g.suspended(scaleOut) {
		return providers.Errorf(providers.Busy, "the ScaleOut process of scaling group %s is not suspended yet", id)
	}
	request := ess.CreateModifyScalingGroupRequest()
	request.ScalingGroupId, request.DesiredCapacity = id, requests.NewInteger(desired)
	return p.call(ctx, request, ess.CreateModifyScalingGroupResponse())
}

func (g *scalingGroup) held() bool {
	return slices.ContainsFunc(g.Tags.Tag, func(tag ess.Tag) bool { return tag.TagKey == holdTag || tag.Key == holdTag })
}

// hold tags first and release untags last, so a suspension of scaler's is never without its tag.
func (p *provider) hold(ctx context.Context, id string) error {
	tag := ess.CreateTagResourcesRequest()
	tag.ResourceType, tag.ResourceId, tag.Tag = taggedAsType, &[]string{id}, &[]ess.TagResourcesTag{{Key: holdTag, Value: scaleOut}}
	if err := p.call(ctx, tag, ess.CreateTagResourcesResponse()); err != nil {
		return err
	}
	suspend := ess.CreateSuspendProcessesRequest()
	suspend.ScalingGroupId, suspend.Process = id, &[]string{scaleOut}
	return p.call(ctx, suspend, ess.CreateSuspendProcessesResponse())
}

func (p *provider) release(ctx context.Context, id string) error {
	resume := ess.CreateResumeProcessesRequest()
	resume.ScalingGroupId, resume.Process = id, &[]string{scaleOut}
	if err := p.call(ctx, resume, ess.CreateResumeProcessesResponse()); err != nil {
		return err
	}
	return p.untag(ctx, id)
}

func (p *provider) untag(ctx context.Context, id string) error {
	untag := ess.CreateUntagResourcesRequest()
	untag.ResourceType, untag.ResourceId, untag.TagKey = taggedAsType, &[]string{id}, &[]string{holdTag}
	return p.call(ctx, untag, ess.CreateUntagResourcesResponse())
}

// liftHold ends a hold that an interrupted Withdraw left behind.
func (p *provider) liftHold(ctx context.Context, g *scalingGroup) error {
	switch {
	case !g.held():
		return nil
	case g.suspended(scaleOut):
		return p.release(ctx, g.ScalingGroupId)
	}
	return p.untag(ctx, g.ScalingGroupId)
}
