package aws

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
)

// holdTag marks a suspension of Launch as scaler's own, so that any worker may lift it and none lifts an operator's.
const holdTag = "scaler/suspended"

// Withdraw implements [providers.Withdrawer].
//
// Protection from scale-in begins only once an instance is in service. So launches are also suspended, from before
// the instances are counted until after the new capacity is written.
func (p *provider) Withdraw(ctx context.Context, group providers.Group, step providers.WithdrawStep) error {
	g, err := p.read(ctx, group)
	if err == nil {
		g, err = p.describeCurrent(ctx, g.spec)
	}
	if err != nil {
		return err
	}
	if g.withdrawnTo(step.Total, g.count(instance.counted)) >= g.desired() {
		return p.liftHold(ctx, g)
	}
	if err := p.guard(ctx, g); err != nil {
		return err
	}
	ours := g.held() || !g.suspended(launchProcess)
	if !g.suspended(launchProcess) {
		if err := p.hold(ctx, g.Name); err != nil {
			return err
		}
	}
	err = p.lowerDesired(ctx, g.spec, step.Total)
	// A write whose outcome is unknown may still land, so the hold stays until the group's next step.
	if !ours || providers.KindOf(err) == providers.Unknown {
		return err
	}
	return cmp.Or(p.release(ctx, g.Name), err)
}

// withdrawnTo returns the lowest desired capacity, down to total, that costs no instance.
func (g *scalingGroup) withdrawnTo(total, filled int) int {
	return max(g.capacityFor(total), filled, int(*g.MinSize))
}

func (p *provider) lowerDesired(ctx context.Context, s spec, total int) error {
	g, err := p.describeCurrent(ctx, s)
	if err != nil {
		return err
	}
	past, err := p.recentHistory(ctx, s.Name)
	if err != nil {
		return err
	}
	if !g.suspended(launchProcess) || past.launching() {
		return providers.Errorf(providers.Busy, "Auto Scaling group %q may still be launching an instance", s.Name)
	}
	if capacity := g.withdrawnTo(total, past.filled(g)); capacity < g.desired() {
		return p.setDesired(ctx, g, capacity)
	}
	return nil
}

func (g *scalingGroup) held() bool {
	_, found := g.tag(holdTag)
	return found
}

// hold tags first and release untags last, so a suspension of scaler's is never without its tag.
func (p *provider) hold(ctx context.Context, name string) error {
	if err := p.setTags(ctx, name, map[string]string{holdTag: launchProcess}); err != nil {
		return err
	}
	_, err := call(ctx, p, p.client.SuspendProcesses, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &name, ScalingProcesses: []string{launchProcess}})
	return err
}

func (p *provider) release(ctx context.Context, name string) error {
	_, err := call(ctx, p, p.client.ResumeProcesses, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &name, ScalingProcesses: []string{launchProcess}})
	if err != nil {
		return err
	}
	_, err = call(ctx, p, p.client.DeleteTags, &autoscaling.DeleteTagsInput{Tags: []types.Tag{groupTag(name, holdTag)}})
	return err
}

// liftHold ends a hold that an interrupted Withdraw left behind.
func (p *provider) liftHold(ctx context.Context, g *scalingGroup) error {
	if !g.held() {
		return nil
	}
	return p.release(ctx, g.Name)
}
