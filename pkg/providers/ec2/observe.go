package ec2

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// awaitTime is how long an instance is awaited after the last sign that it is on its way, on top of the time that lists may lag.
const awaitTime = 5 * time.Minute

// Observe implements [providers.Provider].
func (p *provider) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	s, err := readSpec(group.Spec)
	if err != nil {
		return providers.Observation{}, err
	}
	members, err := p.members(ctx, group.Name)
	if err != nil {
		return providers.Observation{}, err
	}
	seen, price := providers.Observation{}, p.pricer(ctx, members)
	for _, i := range members {
		node := i.node()
		node.Price = price(i)
		_, node.Protected = p.guarded.Get(node.ID)
		if i.interrupted() {
			seen.Interrupted = append(seen.Interrupted, node.ID)
		}
		switch _, awaited := p.awaited.Get(node.ID); {
		case node.State == providers.Pending:
			p.await(node.ID)
		case !awaited || node.Err == nil:
			if p.awaited.Forget(node.ID); i.terminated() {
				continue
			}
		case i.terminated():
			// A launch that died is shown until it is removed, so that the worker learns the cause.
			node.State = providers.Failed
		}
		seen.Nodes = append(seen.Nodes, node)
	}

	// Any name is a group here, so only the spec can be wrong. A group with instances must stay able to shrink,
	// even when its launch template has gone.
	version, err := p.recentVersion(ctx, s.templateRef)
	_, proven := p.proven.Load(group.Name)
	if err == nil {
		seen.Revision = fmt.Sprintf("%s version %d", aws.ToString(version.LaunchTemplateId), aws.ToInt64(version.VersionNumber))
		seen.Details = map[string]string{"launchTemplate": seen.Revision}
	} else if !proven && len(seen.Nodes) == 0 && kit.IsKind(err, providers.Permanent) {
		return providers.Observation{}, ofSpec(err)
	}
	if err == nil || len(seen.Nodes) > 0 {
		p.proven.Store(group.Name, true)
	}
	return seen, nil
}

func (p *provider) await(id string) { p.awaited.Put(id, time.Now(), p.settleTime+awaitTime) }
