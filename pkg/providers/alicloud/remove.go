package alicloud

import (
	"context"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// Remove implements [providers.Provider].
//
// It names only instances that are members and not yet leaving, so nothing rests on how ESS counts one that is named
// twice. A refusal is reported for each node rather than for the step: the next try then has a new token, and the
// batches that went before it stand.
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	id, err := scalingGroupID(group)
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	instances, err := p.members(ctx, id)
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	refused := map[string]error{}
	absent := slices.DeleteFunc(slices.Clone(step.IDs), func(id string) bool {
		return slices.ContainsFunc(instances, func(i ess.ScalingInstance) bool { return i.InstanceId == id && stateOf(i) != providers.Removing })
	})
	var settled, joining []string
	leaving := 0
	for _, instance := range instances {
		switch state := stateOf(instance); {
		case state == providers.Removing:
			leaving++
		case !slices.Contains(step.IDs, instance.InstanceId):
		case protected(instance):
			refused[instance.InstanceId] = providers.Errorf(providers.Permanent, "instance %s is protected in scaling group %s", instance.InstanceId, id)
		case state == providers.Pending:
			joining = append(joining, instance.InstanceId)
		default:
			settled = append(settled, instance.InstanceId)
		}
	}
	if len(settled)+len(joining) == 0 {
		return providers.RemoveReceipt{Refused: refused, Absent: absent}, nil
	}

	g, err := p.describe(ctx, id)
	if err == nil {
		err = p.liftHold(ctx, g)
	}
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	// blocked is why no further batch is sent.
	var blocked error
	if g.RemovingCapacity+g.RemovingWaitCapacity > leaving {
		blocked = providers.Errorf(providers.Busy, "the list of scaling group %s does not show yet which instances are leaving", id)
	}
	for _, class := range []struct {
		ids     []string
		joining bool
	}{{settled, false}, {joining, true}} {
		slices.Sort(class.ids)
		for batch := range slices.Chunk(class.ids, maxIDs) {
			refusal := blocked
			if blocked == nil {
				refusal = p.removeBatch(ctx, g, step.Key, batch, class.joining)
			}
			switch kind := providers.KindOf(refusal); {
			case kind == providers.Unknown || kind == providers.Throttled:
				return providers.RemoveReceipt{}, refusal
			case refusal != nil:
				for _, instance := range batch {
					refused[instance] = refusal
				}
				if codeOf(refusal) == codeInProgress {
					blocked = refusal
				}
			case !g.EnableDesiredCapacity:
				blocked = providers.Errorf(providers.Busy, "scaling group %s removes %d instances at a time", id, maxIDs)
			}
		}
	}
	return providers.RemoveReceipt{Refused: refused, Absent: absent}, nil
}

// removeBatch has ESS pass over instances that have gone meanwhile. It must not pass over ones that are still
// joining, if it cannot remove such: they are to be tried again, not counted as leaving.
func (p *provider) removeBatch(ctx context.Context, g *scalingGroup, key string, batch []string, joining bool) error {
	request := ess.CreateRemoveInstancesRequest()
	request.ScalingGroupId, request.InstanceId = g.ScalingGroupId, &batch
	request.IgnoreInvalidInstance = requests.NewBoolean(!joining)
	if g.EnableDesiredCapacity {
		request.DecreaseDesiredCapacity = requests.NewBoolean(true)
	}
	// A group's own policy may be to stop instances and keep them, which would leave them listed and billed.
	request.RemovePolicy = "release"
	request.ClientToken = clientToken(append([]string{key, g.ScalingGroupId, "remove", string(request.IgnoreInvalidInstance)}, batch...)...)
	err := p.call(ctx, request, ess.CreateRemoveInstancesResponse())
	if code := codeOf(err); code == codeMismatch || joining && providers.KindOf(err) == providers.Permanent && code != codeMinSize {
		return kit.WithKind(providers.Busy, err)
	}
	return err
}
