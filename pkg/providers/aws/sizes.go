package aws

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaler/scaler/pkg/providers"
)

const archLabel = "kubernetes.io/arch"

// launch is what a group makes instances from: a type, or requirements that several types meet.
type launch struct {
	InstanceType string        `xml:"instanceType"`
	Requirements *requirements `xml:"instanceRequirements"`
	Image        string        `xml:"imageId"`
}

// requirements are the least that an instance will have.
type requirements struct {
	CPUs         int32                           `xml:"vCpuCount>min"`
	MemoryMiB    int32                           `xml:"memoryMiB>min"`
	Accelerators int32                           `xml:"acceleratorCount>min"`
	Types        []types.AcceleratorType         `xml:"acceleratorTypeSet>item"`
	Makers       []types.AcceleratorManufacturer `xml:"acceleratorManufacturerSet>item"`
}

func requirementsOf(needs *types.InstanceRequirements) *requirements {
	return &requirements{
		CPUs:         aws.ToInt32(cmp.Or(needs.VCpuCount, &types.VCpuCountRequest{}).Min),
		MemoryMiB:    aws.ToInt32(cmp.Or(needs.MemoryMiB, &types.MemoryMiBRequest{}).Min),
		Accelerators: aws.ToInt32(cmp.Or(needs.AcceleratorCount, &types.AcceleratorCountRequest{}).Min),
		Types:        needs.AcceleratorTypes, Makers: needs.AcceleratorManufacturers,
	}
}

// launchOf goes by a mixed instances policy's first override, as cluster-autoscaler does. With an error, it still has
// what the group's own description tells.
func (p *provider) launchOf(ctx context.Context, g *scalingGroup) (l launch, err error) {
	var first types.LaunchTemplateOverrides
	if overrides := g.mixed().Overrides; len(overrides) > 0 {
		first = overrides[0]
	}
	switch source := cmp.Or(first.LaunchTemplateSpecification, g.mixed().LaunchTemplateSpecification, g.LaunchTemplate); {
	case aws.ToString(first.InstanceType) != "":
		return launch{InstanceType: *first.InstanceType}, nil
	case source != nil:
		l, err = p.fromLaunchTemplate(ctx, source)
	case g.LaunchConfigurationName != nil:
		l, err = p.fromLaunchConfiguration(ctx, *g.LaunchConfigurationName)
	}
	if first.InstanceRequirements != nil {
		l.InstanceType, l.Requirements = "", requirementsOf(first.InstanceRequirements)
	}
	if l.InstanceType == "" && l.Requirements == nil {
		l.InstanceType = g.sharedType()
	}
	return l, err
}

// sharedType is the instance type of all the group's instances, if they have but one.
func (g *scalingGroup) sharedType() string {
	if len(g.members) == 0 || slices.ContainsFunc(g.members, func(i instance) bool { return i.instanceType != g.members[0].instanceType }) {
		return ""
	}
	return g.members[0].instanceType
}

func (p *provider) fromLaunchTemplate(ctx context.Context, source *types.LaunchTemplateSpecification) (launch, error) {
	form := url.Values{"LaunchTemplateVersion.1": {cmp.Or(aws.ToString(source.Version), "$Default")}}
	// A description has both, and EC2 takes only one.
	if id := aws.ToString(source.LaunchTemplateId); id != "" {
		form.Set("LaunchTemplateId", id)
	} else {
		form.Set("LaunchTemplateName", aws.ToString(source.LaunchTemplateName))
	}
	version, err := lookUp[struct {
		Data launch `xml:"launchTemplateVersionSet>item>launchTemplateData"`
	}](ctx, p, ec2Query("DescribeLaunchTemplateVersions", form))
	return version.Data, err
}

func (p *provider) fromLaunchConfiguration(ctx context.Context, name string) (launch, error) {
	found, err := call(ctx, p, p.client.DescribeLaunchConfigurations, &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}})
	if err != nil || len(found.LaunchConfigurations) == 0 {
		return launch{}, err
	}
	return launch{InstanceType: aws.ToString(found.LaunchConfigurations[0].InstanceType)}, nil
}

// applySize gives a template the resources and architecture of a launch.
func (p *provider) applySize(ctx context.Context, l launch, template *providers.Template) error {
	if l.InstanceType != "" {
		return p.applyInstanceType(ctx, l.InstanceType, template)
	}
	if needs := l.Requirements; needs != nil {
		template.MilliCPU, template.MemoryBytes = 1000*int64(needs.CPUs), int64(needs.MemoryMiB)<<20
		if slices.Contains(needs.Types, types.AcceleratorTypeGpu) && slices.Contains(needs.Makers, types.AcceleratorManufacturerNvidia) {
			template.GPU = int64(needs.Accelerators)
		}
	}
	// Only types that can run the image are launched. One that is named by a parameter cannot be looked up.
	if !strings.HasPrefix(l.Image, "ami-") {
		return nil
	}
	image, err := lookUp[struct {
		Architectures []string `xml:"imagesSet>item>architecture"`
	}](ctx, p, ec2Query("DescribeImages", url.Values{"ImageId.1": {l.Image}}))
	applyArchitecture(image.Architectures, template)
	return err
}

func (p *provider) applyInstanceType(ctx context.Context, name string, template *providers.Template) error {
	template.InstanceType, template.Labels["node.kubernetes.io/instance-type"] = name, name
	found, err := lookUp[struct {
		CPUs          int64    `xml:"instanceTypeSet>item>vCpuInfo>defaultVCpus"`
		MemoryMiB     int64    `xml:"instanceTypeSet>item>memoryInfo>sizeInMiB"`
		GPUs          []int64  `xml:"instanceTypeSet>item>gpuInfo>gpus>item>count"`
		Architectures []string `xml:"instanceTypeSet>item>processorInfo>supportedArchitectures>item"`
	}](ctx, p, ec2Query("DescribeInstanceTypes", url.Values{"InstanceType.1": {name}}))
	template.MilliCPU, template.MemoryBytes = 1000*found.CPUs, found.MemoryMiB<<20
	for _, count := range found.GPUs {
		template.GPU += count
	}
	applyArchitecture(found.Architectures, template)
	return err
}

func applyArchitecture(supported []string, template *providers.Template) {
	switch {
	case len(supported) == 0:
	case strings.HasPrefix(supported[0], "arm64"):
		template.Labels[archLabel] = "arm64"
	default:
		template.Labels[archLabel] = "amd64"
	}
}
