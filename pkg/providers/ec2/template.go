package ec2

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaler/scaler/pkg/providers"
)

const podsPerNode = 110

// Template implements [providers.Templater]. EC2 chooses among the types, so it promises the least that any has. Its
// type and zone are the first, as in cluster-autoscaler's template for a mixed group.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	s, err := readSpec(group.Spec)
	if err != nil {
		return providers.Template{}, err
	}
	template := providers.Template{Pods: podsPerNode, Labels: map[string]string{"kubernetes.io/os": "linux", "topology.kubernetes.io/region": p.session.Region}}
	described, typesErr := p.typesOf(ctx, s)
	for i, info := range described {
		cpu, memory, gpu := 1000*int64(aws.ToInt32(orZero(info.VCpuInfo).DefaultVCpus)), aws.ToInt64(orZero(info.MemoryInfo).SizeInMiB)<<20, int64(0)
		for _, device := range orZero(info.GpuInfo).Gpus {
			gpu += int64(aws.ToInt32(device.Count))
		}
		if i == 0 {
			template.InstanceType, template.MilliCPU, template.MemoryBytes, template.GPU = string(info.InstanceType), cpu, memory, gpu
			template.Labels["node.kubernetes.io/instance-type"], template.Labels["kubernetes.io/arch"] = template.InstanceType, architecture(info)
		}
		template.MilliCPU, template.MemoryBytes, template.GPU = min(template.MilliCPU, cpu), min(template.MemoryBytes, memory), min(template.GPU, gpu)
	}
	subnets, subnetsErr := p.subnetsOf(ctx, s)
	if at := slices.IndexFunc(subnets, func(subnet types.Subnet) bool { return aws.ToString(subnet.SubnetId) == s.Subnets[0] }); at >= 0 {
		zone := aws.ToString(subnets[at].AvailabilityZone)
		template.Labels["topology.kubernetes.io/zone"], template.Labels["topology.ebs.csi.aws.com/zone"] = zone, zone
	}
	for _, err := range []error{typesErr, subnetsErr} {
		switch {
		case err == nil:
		case ctx.Err() != nil || providers.KindOf(err) == providers.Throttled:
			return providers.Template{}, err
		default:
			template.Faults = append(template.Faults, "a look-up failed, and what it would tell is left out: "+err.Error())
		}
	}
	return template, nil
}

func architecture(info types.InstanceTypeInfo) string {
	if slices.ContainsFunc(orZero(info.ProcessorInfo).SupportedArchitectures, func(a types.ArchitectureType) bool { return strings.HasPrefix(string(a), "arm64") }) {
		return "arm64"
	}
	return "amd64"
}

// Check implements [providers.Checker].
func (p *provider) Check(ctx context.Context, group providers.Group) (warnings []string, err error) {
	s, err := readSpec(group.Spec)
	if err != nil {
		return nil, err
	}
	if _, err := p.version(ctx, s.templateRef); err != nil {
		return nil, err
	}
	described, err := p.typesOf(ctx, s)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(described, func(info types.InstanceTypeInfo) bool { return architecture(info) != architecture(described[0]) }); at >= 0 {
		warnings = append(warnings, fmt.Sprintf("%s and %s differ in architecture, so the launch template's image cannot run on both", described[0].InstanceType, described[at].InstanceType))
	}
	subnets, err := p.subnetsOf(ctx, s)
	for _, subnet := range subnets {
		if aws.ToInt32(subnet.AvailableIpAddressCount) == 0 && !aws.ToBool(subnet.Ipv6Native) {
			warnings = append(warnings, aws.ToString(subnet.SubnetId)+" has no free address")
		}
	}
	if s.Market == spot && p.Queue == "" {
		warnings = append(warnings, "the account has no interruptionQueue, so a Spot instance is replaced only once it has gone, and is not drained")
	}
	return warnings, err
}
