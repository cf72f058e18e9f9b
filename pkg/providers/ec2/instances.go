package ec2

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers"
)

// The keys have no slash, which EC2 refuses where a launch template puts tags in the instance's metadata.
const (
	ownPrefix  = "scaler:"
	groupTag   = ownPrefix + "group"
	clusterTag = ownPrefix + "cluster"
	stepTag    = ownPrefix + "step"
	slotTag    = ownPrefix + "slot"
)

const (
	pageSize = 1000
	// maxPages stops a server whose pages never end.
	maxPages = 5000
	// maxFilterValues is the most that one request takes.
	maxFilterValues = 200
)

var idShape = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)

type instance struct{ *types.Instance }

func (i instance) id() string { return aws.ToString(i.InstanceId) }

func (i instance) tag(key string) string {
	for _, tag := range i.Tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

func (i instance) reason() string { return aws.ToString(orZero(i.StateReason).Code) }

func (i instance) terminated() bool { return orZero(i.State).Name == types.InstanceStateNameTerminated }

func (i instance) interrupted() bool {
	return i.reason() == "Server.SpotInstanceTermination" || i.reason() == "Server.SpotInstanceShutdown"
}

func (i instance) state() providers.State {
	switch orZero(i.State).Name {
	case types.InstanceStateNameRunning:
		return providers.Ready
	case types.InstanceStateNameStopping, types.InstanceStateNameStopped:
		return providers.Stopped
	case types.InstanceStateNameShuttingDown, types.InstanceStateNameTerminated:
		return providers.Removing
	default:
		return providers.Pending
	}
}

func (i instance) node() providers.Node {
	node := providers.Node{
		ID: i.id(), Name: i.id(), Zone: aws.ToString(orZero(i.Placement).AvailabilityZone), InstanceType: string(i.InstanceType),
		CreatedAt: aws.ToTime(i.LaunchTime), State: i.state(), Step: i.tag(stepTag),
	}
	if node.Zone != "" {
		node.ProviderID = "aws:///" + node.Zone + "/" + node.ID
	}
	if slot, err := strconv.Atoi(i.tag(slotTag)); err == nil {
		node.Slot, node.Name = slot, slotName(i.tag(groupTag), node.Step, slot)
	}
	for _, address := range []*string{i.PrivateIpAddress, i.PublicIpAddress, i.Ipv6Address} {
		if aws.ToString(address) != "" {
			node.Addresses = append(node.Addresses, *address)
		}
	}
	if node.State == providers.Removing {
		node.Err = deathOf(i)
	}
	return node
}

// slotName is the name of an instance with user data of its own, which is written before its id is known.
func slotName(group, step string, slot int) string { return fmt.Sprint(group, "-", step, "-", slot) }

// groupOf is the group of this installation's that an instance is a member of, or "".
func (p *provider) groupOf(i instance) string {
	if i.tag(clusterTag) != p.ClusterName {
		return ""
	}
	return i.tag(groupTag)
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// members lists a group's instances, those that were terminated in the last hour or so too.
func (p *provider) members(ctx context.Context, group string, more ...types.Filter) ([]instance, error) {
	filters := append(more, filter("tag:"+groupTag, group))
	if p.ClusterName != "" {
		filters = append(filters, filter("tag:"+clusterTag, p.ClusterName))
	}
	listed, err := p.list(ctx, filters...)
	return slices.DeleteFunc(listed, func(i instance) bool { return p.groupOf(i) != group }), err
}

// find returns those of the instances that EC2 shows, whoever's they are. It uses a filter, as one unknown id would
// fail a request that named them.
func (p *provider) find(ctx context.Context, ids []string) (map[string]instance, error) {
	found := map[string]instance{}
	for some := range slices.Chunk(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !idShape.MatchString(id) }), maxFilterValues) {
		listed, err := p.list(ctx, filter("instance-id", some...))
		if err != nil {
			return nil, err
		}
		for _, i := range listed {
			found[i.id()] = i
		}
	}
	return found, nil
}

func (p *provider) list(ctx context.Context, filters ...types.Filter) (listed []instance, err error) {
	input, seen := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)}, map[string]bool{}
	for range maxPages {
		page, err := call(ctx, p, p.client.DescribeInstances, input)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for at := range reservation.Instances {
				if i := (instance{&reservation.Instances[at]}); !seen[i.id()] {
					seen[i.id()], listed = true, append(listed, i)
				}
			}
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return listed, nil
		}
	}
	return nil, providers.Errorf(providers.Transient, "list instances: the list has not ended after %d pages", maxPages)
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
