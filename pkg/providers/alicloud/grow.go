package alicloud

import (
	"context"
	"errors"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// maxAdjustment is the lower of the two documented limits on the instances of one call, whether it names a total or not.
const maxAdjustment = 500

// firstPart is as much of a step as one call can ask for. Observe ends the step once that has come, and the worker
// asks for the rest in a new one.
func firstPart(step providers.GrowStep) providers.GrowStep {
	rest := max(step.Count-maxAdjustment, 0)
	step.Count, step.Total = step.Count-rest, step.Total-rest
	return step
}

// Grow implements [providers.Provider].
//
// A step has two forms, each with fixed parameters. "Add Count" goes out whenever it means the same as "reach Total",
// because it does not shrink a group by landing late. Before any send but a plain first one, the group's history is
// searched for the step, so one that ESS has accepted is not sent again, however soon ESS forgets a token. The forms
// share one token: if the group changes while a send is still on its way, ESS carries out whichever arrives first.
func (p *provider) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	g, err := p.read(ctx, group)
	if err == nil {
		err = p.liftHold(ctx, g)
	}
	var ref string
	if err == nil {
		ref, err = p.grow(ctx, g, firstPart(step))
	}
	if step.Resend && providers.KindOf(err) == providers.Transient && !isDeadEnd(err) {
		// Not getting through says nothing of an earlier send.
		err = kit.WithKind(providers.Unknown, err)
	}
	return providers.GrowReceipt{Ref: ref}, err
}

func (p *provider) grow(ctx context.Context, g *scalingGroup, step providers.GrowStep) (ref string, err error) {
	relative := g.size() == step.Total-step.Count &&
		(!g.EnableDesiredCapacity || g.DesiredCapacity == g.stable() && g.joining() == 0)
	oneAtATime := !g.EnableDesiredCapacity
	var recent []ess.ScalingActivity
	if step.Resend || !relative || oneAtATime && g.moving() {
		if recent, err = p.recentActivities(ctx, g.ScalingGroupId); err != nil {
			return "", err
		}
		if own := activityOf(step, recent); own != "" {
			return own, nil
		}
		if !relative && g.size() < step.Total {
			// An absolute total is only as safe as the reading that it is checked against is fresh.
			if g, err = p.describe(ctx, g.ScalingGroupId); err != nil {
				return "", err
			}
		}
	}

	switch {
	case g.size() >= step.Total && (g.EnableDesiredCapacity || !slices.ContainsFunc(recent, foreign)):
		return g.refFor(step), nil
	case step.Total > g.MaxSize:
		return "", g.overMax(step.Total)
	case g.suspended(scaleOut) && !g.held():
		return "", providers.Errorf(providers.Permanent, "the ScaleOut process of scaling group %s is suspended", g.ScalingGroupId)
	case oneAtATime && slices.ContainsFunc(recent, running):
		// Sending would only be refused, which may spend the token.
		return "", providers.Errorf(providers.Busy, "scaling group %s is busy with another activity", g.ScalingGroupId)
	}

	form, value := "TotalCapacity", step.Total
	if relative {
		form, value = "QuantityChangeInCapacity", step.Count
	}
	request, response := ess.CreateScaleWithAdjustmentRequest(), ess.CreateScaleWithAdjustmentResponse()
	request.ScalingGroupId, request.AdjustmentType, request.AdjustmentValue = g.ScalingGroupId, form, requests.NewInteger(value)
	request.SyncActivity, request.ActivityMetadata = requests.NewBoolean(true), metadataFor(step.Key)
	request.ClientToken = clientToken(step.Key, g.ScalingGroupId, "grow")
	err = p.call(ctx, request, response)
	switch {
	case providers.KindOf(err) == providers.Busy && codeOf(err) != "":
		return p.growRefused(ctx, g.ScalingGroupId, step, err)
	case codeOf(err) == codeMismatch:
		return p.tokenSpent(ctx, g.ScalingGroupId, step, err)
	case err != nil:
		return "", err
	case response.ScalingActivityId == "":
		return g.refFor(step), nil
	}
	return response.ScalingActivityId, nil
}

func activityOf(step providers.GrowStep, recent []ess.ScalingActivity) string {
	if i := slices.IndexFunc(recent, func(a ess.ScalingActivity) bool { return stepOf(a) == step.Key }); i >= 0 {
		return recent[i].ScalingActivityId
	}
	return ""
}

// tokenSpent finds out what came of the send, in the step's other form, that got there first.
func (p *provider) tokenSpent(ctx context.Context, id string, step providers.GrowStep, mismatch error) (ref string, err error) {
	recent, err := p.recentActivities(ctx, id)
	if err != nil {
		return "", undecided(err)
	}
	if own := activityOf(step, recent); own != "" {
		return own, nil
	}
	g, err := p.describe(ctx, id)
	if err != nil {
		return "", undecided(err)
	}
	if g.size() >= step.Total {
		return g.refFor(step), nil
	}
	return "", deadEnd(mismatch)
}

// undecided keeps a step open after a read has failed. Throttled and Busy do so already, and use up no attempt.
func undecided(err error) error {
	if kind := providers.KindOf(err); kind == providers.Throttled || kind == providers.Busy {
		return err
	}
	return kit.WithKind(providers.Unknown, err)
}

// refFor follows a step that has no activity to its name.
func (g *scalingGroup) refFor(step providers.GrowStep) string {
	if g.EnableDesiredCapacity && g.live() < step.Total {
		return desiredRef
	}
	return ""
}

// growRefused looks into a refusal that should pass by itself.
func (p *provider) growRefused(ctx context.Context, id string, step providers.GrowStep, refused error) (ref string, err error) {
	if codeOf(refused) == codeNoChange {
		g, err := p.describe(ctx, id)
		if err != nil {
			return "", err
		}
		if g.size() >= step.Total {
			return g.refFor(step), nil
		}
	}
	if !step.Resend {
		return "", refused
	}
	busy, err := p.busy(ctx, id)
	switch {
	case err != nil:
		return "", err
	case busy:
		return "", refused
	}
	// The group is idle, so this may be an earlier refusal that ESS repeats for the token, for ever.
	return "", deadEnd(refused)
}

// overMax is not Permanent: the worker's next list shows it the bounds, and it asks for what fits.
func (g *scalingGroup) overMax(total int) error {
	return deadEnd(providers.Errorf(providers.Transient, "scaling group %s has a maximum of %d, so it cannot grow to %d", g.ScalingGroupId, g.MaxSize, total))
}

// deadEndError says that no send of a step can succeed, though a new step may.
type deadEndError struct{ error }

func (e deadEndError) Unwrap() error { return e.error }

func deadEnd(err error) error { return kit.WithKind(providers.Transient, deadEndError{err}) }

func isDeadEnd(err error) bool {
	_, ok := errors.AsType[deadEndError](err)
	return ok
}
