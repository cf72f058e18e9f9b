package alicloud

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

// memory saves requests about one scaling group. Nothing depends on its surviving. Its maps are replaced, not changed.
type memory struct {
	// members are the ids from the last pass over all pages.
	members map[string]bool
	// steps holds the key of the step behind each of their activities, or "" if it was somebody else's.
	steps map[string]string
}

type memories struct {
	mu      sync.Mutex
	byGroup map[string]memory
}

func (m *memories) of(id string) memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byGroup[id]
}

func (m *memories) update(id string, change func(*memory)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byGroup == nil {
		m.byGroup = map[string]memory{}
	}
	remembered := m.byGroup[id]
	change(&remembered)
	m.byGroup[id] = remembered
}

// members leaves out the Stopped instances, which ESS has scaled in under the policy recycle. They count for no
// capacity, and are what it starts first when the group grows.
func (p *provider) members(ctx context.Context, id string) ([]ess.ScalingInstance, error) {
	instances, err := p.instances(ctx, id)
	return slices.DeleteFunc(instances, func(i ess.ScalingInstance) bool { return i.LifecycleState == "Stopped" }), err
}

// instances returns all of a group's instances, or an error if the pages do not make one list.
func (p *provider) instances(ctx context.Context, id string) ([]ess.ScalingInstance, error) {
	shifted := providers.Errorf(providers.Busy, "the instances of scaling group %s changed while they were listed", id)
	var pages [][]ess.ScalingInstance
	members := map[string]bool{}
	for total := -1; len(members) != total; {
		page, count, err := p.instancePage(ctx, id, len(pages)+1)
		if err != nil {
			return nil, err
		}
		if total >= 0 && count != total {
			return nil, shifted
		}
		total, pages = count, append(pages, page)
		for _, instance := range page {
			if instance.InstanceId == "" || members[instance.InstanceId] {
				return nil, shifted
			}
			members[instance.InstanceId] = true
		}
		if len(members) > total || len(page) == 0 && len(members) < total {
			return nil, providers.Errorf(providers.Unknown, "DescribeScalingInstances listed %d instances of %d", len(members), total)
		}
	}

	// When one instance goes and another comes, the total stands, yet one in between can slip back onto a page that
	// has been read. So a list with a newcomer counts only if its earlier pages still read the same. The
	// pass is remembered whatever comes of that, so that a second one which agrees with it needs no such proof.
	last := p.memories.of(id).members
	p.memories.update(id, func(m *memory) { m.members = members })
	if !subset(members, last) {
		for i, page := range pages[:len(pages)-1] {
			again, _, err := p.instancePage(ctx, id, i+1)
			if err != nil {
				return nil, err
			}
			if !slices.EqualFunc(page, again, func(a, b ess.ScalingInstance) bool { return a.InstanceId == b.InstanceId }) {
				return nil, shifted
			}
		}
	}
	return slices.Concat(pages...), nil
}

func subset(some, all map[string]bool) bool {
	for id := range some {
		if !all[id] {
			return false
		}
	}
	return true
}

func (p *provider) instancePage(ctx context.Context, id string, number int) (page []ess.ScalingInstance, total int, err error) {
	request, response := ess.CreateDescribeScalingInstancesRequest(), ess.CreateDescribeScalingInstancesResponse()
	request.ScalingGroupId, request.PageNumber, request.PageSize = id, requests.NewInteger(number), requests.NewInteger(pageSize)
	err = p.call(ctx, request, response)
	return response.ScalingInstances.ScalingInstance, response.TotalCount, err
}

// stateOf never returns Failed: ESS rolls a failed launch back itself, and an unhealthy instance may hold work.
func stateOf(instance ess.ScalingInstance) providers.State {
	switch state := instance.LifecycleState; {
	case strings.HasPrefix(state, "Removing"):
		return providers.Removing
	case strings.HasPrefix(state, "Pending"):
		return providers.Pending
	case (state == "InService" || state == "Protected") && instance.HealthStatus != "Unhealthy":
		return providers.Ready
	}
	return providers.Stopped
}

func protected(instance ess.ScalingInstance) bool { return instance.LifecycleState == "Protected" }

func (p *provider) node(instance ess.ScalingInstance, step string) providers.Node {
	node := providers.Node{
		ID:           instance.InstanceId,
		Name:         instance.InstanceId,
		ProviderID:   p.region + "." + instance.InstanceId,
		Zone:         instance.ZoneId,
		InstanceType: instance.InstanceType,
		CreatedAt:    parseTime(instance.CreatedTime, instance.CreationTime),
		State:        stateOf(instance),
		Step:         step,
		Protected:    protected(instance),
	}
	if instance.PrivateIpAddress != "" {
		node.Addresses = []string{instance.PrivateIpAddress}
	}
	return node
}

// parseTime reads the first of the texts that is a time. Some of ESS's have no seconds.
func parseTime(texts ...string) time.Time {
	for _, text := range texts {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
			if parsed, err := time.Parse(layout, text); err == nil {
				return parsed
			}
		}
	}
	return time.Time{}
}
