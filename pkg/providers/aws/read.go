package aws

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// maxNames is how many groups one request may name.
	maxNames = 100
	// syncTag gets a new value whenever a write depends on a reading that does not lag.
	syncTag = "scaler/sync"
)

func (p *provider) read(ctx context.Context, group providers.Group) (*scalingGroup, error) {
	s, err := specOf(group.Spec)
	if err != nil {
		return nil, err
	}
	return p.describe(ctx, s)
}

// describe shares its request with the account's other groups.
func (p *provider) describe(ctx context.Context, s spec) (*scalingGroup, error) {
	described, err := p.groups.DoBatch(ctx, s.Name, p.describeAll)
	switch {
	case err != nil:
		return nil, err
	case described == nil:
		return nil, providers.Errorf(providers.Permanent, "there is no Auto Scaling group %q in %s", s.Name, p.session.Region)
	case described.DesiredCapacity == nil || described.MinSize == nil || described.MaxSize == nil,
		slices.ContainsFunc(described.Instances, func(i types.Instance) bool { return aws.ToString(i.InstanceId) == "" }):
		return nil, providers.Errorf(providers.Unknown, "the description of Auto Scaling group %q is incomplete", s.Name)
	}
	g := newScalingGroup(s, described)
	if g.weighted() {
		return nil, providers.Errorf(providers.Permanent, "Auto Scaling group %q weights its instances, so its capacity is not a number of nodes", s.Name)
	}
	return g, nil
}

// describeAll reads every page: one can be short, or empty, and still not be the last.
func (p *provider) describeAll(ctx context.Context, names []string) (map[string]*description, error) {
	found := map[string]*description{}
	for batch := range slices.Chunk(names, maxNames) {
		input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: batch, MaxRecords: aws.Int32(maxNames)}
		for followed := map[string]bool{}; ; {
			page, err := call(ctx, p, p.client.DescribeAutoScalingGroups, input)
			if err != nil {
				return nil, err
			}
			for i, described := range page.AutoScalingGroups {
				found[aws.ToString(described.AutoScalingGroupName)] = &page.AutoScalingGroups[i]
			}
			next := aws.ToString(page.NextToken)
			if next == "" {
				break
			}
			if followed[next] {
				return nil, providers.Errorf(providers.Unknown, "the pages of DescribeAutoScalingGroups go round in a circle")
			}
			followed[next], input.NextToken = true, &next
		}
	}
	return found, nil
}

// describeCurrent returns a reading that shows all earlier writes, whichever worker made them. Descriptions lag, so
// it writes a tag and reads until that shows.
func (p *provider) describeCurrent(ctx context.Context, s spec) (*scalingGroup, error) {
	mark := rand.Text()
	if err := p.setTags(ctx, s.Name, map[string]string{syncTag: mark}); err != nil {
		return nil, err
	}
	lagging := providers.Errorf(providers.Busy, "the description of Auto Scaling group %q does not show its latest changes yet", s.Name)
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(max(p.settleTime/100, 5*time.Millisecond)), backoff.WithMaxElapsedTime(2*p.settleTime+time.Second))
	g, err := backoff.RetryWithData(func() (*scalingGroup, error) {
		g, err := p.describe(ctx, s)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		if shown, _ := g.tag(syncTag); shown != mark {
			return nil, lagging
		}
		return g, nil
	}, backoff.WithContext(pace, ctx))
	if err != nil && ctx.Err() != nil {
		return nil, lagging
	}
	return g, err
}

func groupTag(name, key string) types.Tag {
	return types.Tag{ResourceId: &name, ResourceType: aws.String("auto-scaling-group"), Key: &key, PropagateAtLaunch: aws.Bool(false)}
}

func (p *provider) setTags(ctx context.Context, name string, values map[string]string) error {
	input := &autoscaling.CreateOrUpdateTagsInput{}
	for key, value := range values {
		tag := groupTag(name, key)
		tag.Value = &value
		input.Tags = append(input.Tags, tag)
	}
	_, err := call(ctx, p, p.client.CreateOrUpdateTags, input)
	return err
}
