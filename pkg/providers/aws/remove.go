package aws

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
)

// perReading is how many instances are terminated on the strength of one reading of their group.
const perReading = 50

// Remove implements [providers.Provider].
//
// The decrement that goes with a termination is relative, and may happen again if the call does. A step does not
// say whether it has been sent before, so each is checked as if it had: against a reading that shows all earlier
// writes, against the group's activities, and against the calls that this process has had no answer to.
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	receipt := providers.RemoveReceipt{Refused: map[string]error{}}
	var due []string
	for _, id := range step.IDs {
		// One that is not described may only be too new.
		if member, _ := g.member(id); !instanceID.MatchString(id) || member.leaving() {
			receipt.Absent = append(receipt.Absent, id)
		} else if !slices.Contains(due, id) {
			due = append(due, id)
		}
	}
	for batch := range slices.Chunk(due, perReading) {
		if err := p.removeBatch(ctx, g.spec, batch, &receipt); err != nil {
			return providers.RemoveReceipt{}, err
		}
	}
	return receipt, nil
}

func (p *provider) removeBatch(ctx context.Context, s spec, ids []string, receipt *providers.RemoveReceipt) error {
	began, refused := time.Now(), receipt.Refused
	g, err := p.describeCurrent(ctx, s)
	if err != nil {
		return err
	}
	past, err := p.history(ctx, s.Name)
	if err != nil {
		return err
	}
	if err := p.guard(ctx, g); err != nil {
		return err
	}
	theirs := g.operatorProtected()
	fills := func(i instance) bool { return i.counted() && i.healthy && !past.terminated(i.id) }
	surplus := g.count(fills) - g.desired()
	for _, id := range ids {
		member, found := g.member(id)
		switch {
		case !found || member.leaving() || past.terminated(id):
			receipt.Absent = append(receipt.Absent, id)
			continue
		case theirs[id]:
			refused[id] = providers.Errorf(providers.Permanent, "instance %s is protected from scale-in", id)
			continue
		case g.suspended(terminateProcess):
			refused[id] = g.suspension(terminateProcess)
			continue
		case p.doubts.stoodAt(id, began):
			refused[id] = providers.Errorf(providers.Busy, "an earlier call to terminate instance %s may yet take effect", id)
			continue
		}
		// If the others fill the desired capacity, this instance's place has been given up already.
		after := surplus
		if fills(member) {
			after--
		}
		decrement := member.counted() && after < 0
		if decrement {
			after++
		}
		err := p.terminate(ctx, id, decrement)
		if invalid(err, "instance id not found") {
			receipt.Absent = append(receipt.Absent, id)
			continue
		}
		switch providers.KindOf(err) {
		case "":
			if surplus = after; member.counted() && !decrement {
				receipt.Absent = append(receipt.Absent, id)
			}
		case providers.Unknown, providers.Throttled:
			return err
		default:
			if awsauth.RefusalOf(err).Code == "" {
				// The cloud has not spoken of this instance, and would not of the next.
				return err
			}
			refused[id] = err
		}
	}
	return p.liftHold(ctx, g)
}

func (p *provider) terminate(ctx context.Context, id string, decrement bool) error {
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement}
	_, err := call(ctx, p, p.client.TerminateInstanceInAutoScalingGroup, input)
	if providers.KindOf(err) == providers.Unknown {
		p.doubts.add(id, p.settleTime)
	}
	return err
}

// doubts holds the instances whose termination got no answer, each until it would have shown.
type doubts struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (d *doubts) add(id string, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if d.until == nil {
		d.until = map[string]time.Time{}
	}
	maps.DeleteFunc(d.until, func(_ string, until time.Time) bool { return now.Sub(until) > longestLag })
	d.until[id] = now.Add(wait)
}

func (d *doubts) stoodAt(id string, at time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return at.Before(d.until[id])
}
