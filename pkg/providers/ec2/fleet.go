package ec2

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers/internal/awsauth"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// fleet is one request for instances.
type fleet struct {
	input   *ec2.CreateFleetInput
	count   int
	tags    []types.Tag
	secrets []string
}

// fleet builds the same request for each send of a step: nothing in it is looked up, or in the order of a map.
func (g *growth) fleet(s spec, userData string, slot int) (f fleet, err error) {
	tags := map[string]string{}
	if f.count = g.step.Count; g.step.CheckIn != nil {
		f.count, tags[slotTag], tags["Name"] = 1, strconv.Itoa(slot), slotName(g.group.Name, g.step.Key, slot)
		if userData, err = kit.FillUserData(userData, g.step.CheckIn, g.group.Name, tags["Name"], slot, maxUserData); err != nil {
			return f, err
		}
	}
	maps.Copy(tags, s.Tags)
	if tags[groupTag], tags[stepTag] = g.group.Name, g.step.Key; g.ClusterName != "" {
		tags[clusterTag] = g.ClusterName
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		f.tags = append(f.tags, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}

	encoded := base64.StdEncoding.EncodeToString([]byte(userData))
	f.secrets = []string{userData, encoded, g.step.CheckIn.Token(slot)}
	template := &types.FleetLaunchTemplateSpecificationRequest{Version: &s.Version, LaunchTemplateSpecificationUserData: awsauth.Optional(encoded)}
	template.LaunchTemplateName, template.LaunchTemplateId = s.nameOrID()
	f.input = &ec2.CreateFleetInput{
		Type:                        types.FleetTypeInstant,
		ClientToken:                 aws.String(g.clientToken(slot)),
		LaunchTemplateConfigs:       []types.FleetLaunchTemplateConfigRequest{{LaunchTemplateSpecification: template, Overrides: s.overrides()}},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: aws.Int32(int32(f.count))},
		TagSpecifications:           []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: f.tags}},
	}
	if s.Market == spot {
		f.input.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeSpot
		f.input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized}
	} else {
		f.input.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeOnDemand
		f.input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized}
	}
	return f, nil
}

// overrides are each type in each subnet. On demand, an earlier type is preferred.
func (s spec) overrides() (all []types.FleetLaunchTemplateOverridesRequest) {
	if len(s.Types)+len(s.Subnets) == 0 {
		return nil
	}
	for rank, name := range orBlank(s.Types) {
		for _, subnet := range orBlank(s.Subnets) {
			override := types.FleetLaunchTemplateOverridesRequest{InstanceType: types.InstanceType(name), SubnetId: awsauth.Optional(subnet)}
			if s.Market != spot {
				override.Priority = aws.Float64(float64(rank))
			}
			all = append(all, override)
		}
	}
	return all
}

func orBlank(list []string) []string {
	if len(list) == 0 {
		return []string{""}
	}
	return list
}

// instances describes what a fleet made, as far as its reply tells. That has no launch time.
func (f fleet) instances(reply *ec2.CreateFleetOutput) (made []instance) {
	for _, launched := range reply.Instances {
		override := orZero(orZero(launched.LaunchTemplateAndOverrides).Overrides)
		for _, id := range launched.InstanceIds {
			made = append(made, instance{&types.Instance{
				InstanceId: &id, InstanceType: cmp.Or(launched.InstanceType, override.InstanceType), Tags: f.tags, LaunchTime: aws.Time(time.Now()),
				InstanceLifecycle: types.InstanceLifecycleType(launched.Lifecycle), Platform: launched.Platform,
				Placement: &types.Placement{AvailabilityZone: cmp.Or(launched.AvailabilityZone, override.AvailabilityZone)},
			}})
		}
	}
	return made
}
