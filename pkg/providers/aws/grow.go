package aws

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

var errOverMax = errors.New("that is above its maximum")

// Grow implements [providers.Provider].
//
// It writes a total, which a repeat does not add to. Its Ref is when the group's last launch before the step began,
// by the cloud's clock: only a later failure is the step's.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	since, err := p.grow(ctx, group, step)
	if step.Resend && providers.KindOf(err) == providers.Transient && !errors.Is(err, errOverMax) {
		// Not getting through says nothing of an earlier send.
		err = kit.WithKind(providers.Unknown, err)
	}
	if err != nil {
		return providers.GrowReceipt{}, err
	}
	return providers.GrowReceipt{Ref: since.UTC().Format(time.RFC3339Nano)}, nil
}

func (p *provider) grow(ctx context.Context, group providers.Group, step providers.GrowStep) (since time.Time, err error) {
	s, err := specOf(group.Spec)
	if err != nil {
		return since, err
	}
	// The group is read last, to be as fresh as it can be at the write. Its own errors say more, though.
	past, pastErr := p.history(ctx, s.Name)
	if pastErr != nil && awsauth.RefusalOf(pastErr).Code != codeValidation {
		return since, pastErr
	}
	g, err := p.describe(ctx, s)
	if err == nil && g.reaches(step.Total) {
		// The reading may be from before a removal.
		g, err = p.describeCurrent(ctx, s)
	}
	if err = cmp.Or(err, pastErr); err != nil {
		return since, err
	}
	if err := p.liftHold(ctx, g); err != nil {
		return since, err
	}

	capacity, last := g.capacityFor(step.Total), past.lastLaunch()
	switch {
	case g.reaches(step.Total) && last.failed && !step.Resend:
		// The group has been trying to deliver this capacity all along, so its last failure still stands.
		return last.began.Add(-time.Millisecond), nil
	case g.reaches(step.Total):
		return last.began, nil
	case capacity > int(*g.MaxSize):
		// Not Permanent: the worker's next list shows it the bounds, and it asks for what fits.
		return since, providers.Errorf(providers.Transient, "Auto Scaling group %q cannot grow to %d: %w of %d", g.Name, capacity, errOverMax, *g.MaxSize)
	case g.suspended(launchProcess) && !g.held():
		return since, g.suspension(launchProcess)
	}
	if err := p.guard(ctx, g); err != nil {
		return since, err
	}
	return last.began, p.setDesired(ctx, g, capacity)
}

// reaches tells whether the group has been asked for so many nodes. Instances beyond that are about to go.
func (g *scalingGroup) reaches(total int) bool { return g.desired() >= g.capacityFor(total) }

func (p *provider) setDesired(ctx context.Context, g *scalingGroup, capacity int) error {
	input := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &g.Name, DesiredCapacity: aws.Int32(int32(capacity)), HonorCooldown: aws.Bool(false)}
	_, err := call(ctx, p, p.client.SetDesiredCapacity, input)
	if invalid(err, "above max", "below min") {
		// The bounds have moved since the group was read.
		return kit.WithKind(providers.Transient, err)
	}
	return err
}
