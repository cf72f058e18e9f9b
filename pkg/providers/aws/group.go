package aws

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
)

// The processes of a group that scaler depends on.
const (
	launchProcess    = "Launch"
	terminateProcess = "Terminate"
)

// description is the API's word on a group. Callers share it, so none may change it.
type description = types.AutoScalingGroup

// scalingGroup is one reading of the group that a spec names.
type scalingGroup struct {
	spec
	*description
	// members leaves out the warm pool, and instances that are gone.
	members []instance
}

// instance is a member of a group.
type instance struct {
	id, zone, instanceType string
	lifecycle              types.LifecycleState
	healthy, protected     bool
}

func newScalingGroup(s spec, described *description) *scalingGroup {
	g := &scalingGroup{spec: s, description: described}
	for _, listed := range described.Instances {
		state := listed.LifecycleState
		if strings.HasPrefix(string(state), "Warmed:") || state == types.LifecycleStateTerminated || state == types.LifecycleStateDetached {
			continue
		}
		g.members = append(g.members, instance{
			id: aws.ToString(listed.InstanceId), zone: aws.ToString(listed.AvailabilityZone), instanceType: aws.ToString(listed.InstanceType),
			lifecycle: state, healthy: !strings.EqualFold(aws.ToString(listed.HealthStatus), "Unhealthy"), protected: aws.ToBool(listed.ProtectedFromScaleIn),
		})
	}
	return g
}

func (i instance) leaving() bool {
	return strings.HasPrefix(string(i.lifecycle), "Terminating") || i.lifecycle == types.LifecycleStateDetaching
}

func (i instance) standby() bool {
	return i.lifecycle == types.LifecycleStateStandby || i.lifecycle == types.LifecycleStateEnteringStandby
}

// counted tells whether the instance fills a place in the desired capacity.
func (i instance) counted() bool { return !i.leaving() && !i.standby() }

func (i instance) state() providers.State {
	switch {
	case i.leaving():
		return providers.Removing
	case i.lifecycle == types.LifecycleStateInService && i.healthy:
		return providers.Ready
	case strings.HasPrefix(string(i.lifecycle), "Pending"), strings.Contains(string(i.lifecycle), "RootVolume"):
		return providers.Pending
	}
	return providers.Stopped
}

func (g *scalingGroup) count(matches func(instance) bool) (count int) {
	for _, member := range g.members {
		if matches(member) {
			count++
		}
	}
	return count
}

func (g *scalingGroup) member(id string) (instance, bool) {
	if i := slices.IndexFunc(g.members, func(member instance) bool { return member.id == id }); i >= 0 {
		return g.members[i], true
	}
	return instance{}, false
}

func (g *scalingGroup) desired() int { return int(*g.DesiredCapacity) }

// capacityFor turns a size of scaler's, which includes instances on standby, into a desired capacity, which does not.
func (g *scalingGroup) capacityFor(total int) int { return total - g.count(instance.standby) }

func (g *scalingGroup) suspended(process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(s types.SuspendedProcess) bool { return aws.ToString(s.ProcessName) == process })
}

func (g *scalingGroup) suspension(process string) error {
	return providers.Errorf(providers.Permanent, "the %s process of Auto Scaling group %q is suspended", process, g.Name)
}

func (g *scalingGroup) tag(key string) (value string, found bool) {
	for _, tag := range g.Tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value), true
		}
	}
	return "", false
}

// mixed returns the launch template of a mixed instances policy, with its overrides, or an empty one.
func (g *scalingGroup) mixed() types.LaunchTemplate {
	if g.MixedInstancesPolicy == nil || g.MixedInstancesPolicy.LaunchTemplate == nil {
		return types.LaunchTemplate{}
	}
	return *g.MixedInstancesPolicy.LaunchTemplate
}

func (g *scalingGroup) weighted() bool {
	unit := aws.ToString(g.DesiredCapacityType)
	return unit != "" && unit != "units" || slices.ContainsFunc(g.mixed().Overrides, func(o types.LaunchTemplateOverrides) bool {
		weight := aws.ToString(o.WeightedCapacity)
		return weight != "" && weight != "1"
	})
}
