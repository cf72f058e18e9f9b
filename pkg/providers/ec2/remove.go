package ec2

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// maxTerminated is half of what a call takes, since that would empty the bucket of instances that may be terminated.
const maxTerminated = 500

// guardLife is how long an instance counts as protected after a refusal, and so is passed over.
const guardLife = 10 * time.Minute

// Remove implements [providers.Provider]. It reads the instances first, and terminates only those with the group's tags.
func (p *provider) Remove(ctx context.Context, group providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	found, err := p.find(ctx, step.IDs)
	if err != nil {
		return providers.RemoveReceipt{}, err
	}
	refused := map[string]error{}
	var members []string
	for _, id := range step.IDs {
		switch i, listed := found[id]; {
		case !listed:
			if since, awaited := p.awaited.Get(id); awaited && time.Since(since) < p.settleTime {
				refused[id] = tooNew(id)
			}
		case p.groupOf(i) != group.Name:
		case i.state() == providers.Removing:
			p.awaited.Forget(id)
		default:
			members = append(members, id)
		}
	}
	for some := range slices.Chunk(members, maxTerminated) {
		if err := p.terminate(ctx, some, refused); err != nil {
			return providers.RemoveReceipt{}, err
		}
	}
	return providers.RemoveReceipt{Refused: refused}, nil
}

func tooNew(id string) error {
	return providers.Errorf(providers.Busy, "instance %s is too new for all of EC2 to know it", id)
}

// terminate notes definite failures in refused, as other instances may be going. One bad id fails a whole call, so such
// a call is halved until that id stands alone.
func (p *provider) terminate(ctx context.Context, ids []string, refused map[string]error) error {
	_, err := call(ctx, p, p.client.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: ids})
	switch code := awsauth.RefusalOf(err).Code; {
	case err == nil:
		for _, id := range ids {
			p.awaited.Forget(id)
		}
	case kit.IsKind(err, providers.Unknown, providers.Throttled):
		return err
	case len(ids) > 1 && (code == codeProtected || strings.HasPrefix(code, "InvalidInstanceID")):
		if err := p.terminate(ctx, ids[:len(ids)/2], refused); err != nil {
			return err
		}
		return p.terminate(ctx, ids[len(ids)/2:], refused)
	case code == codeNotFound:
		refused[ids[0]] = tooNew(ids[0])
	case code == codeProtected:
		p.guarded.Put(ids[0], struct{}{}, guardLife)
		refused[ids[0]] = providers.Errorf(providers.Transient, "instance %s is protected against termination: %w", ids[0], err)
	default:
		for _, id := range ids {
			refused[id] = err
		}
	}
	return nil
}
