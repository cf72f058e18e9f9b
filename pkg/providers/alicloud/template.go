package alicloud

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/responses"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ess"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	gpuLabel = "aliyun.accelerator/nvidia_name"
	// podsPerNode is the kubelet's default.
	podsPerNode = 110
)

// knownGPUs maps models to the values of gpuLabel that cluster-autoscaler knows.
var knownGPUs = map[string]string{"P4": "Tesla-P4", "M40": "M40", "P100": "P100", "V100": "V100"}

// Template implements [providers.Templater]. Where a group has several instance types, it describes the first.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.Template{}, err
	}
	template := providers.Template{Pods: podsPerNode, Labels: map[string]string{"kubernetes.io/os": "linux", "topology.kubernetes.io/region": p.region}}
	if g.LaunchTemplateId == "" {
		err = p.fromConfiguration(ctx, g, &template)
	} else if overrides := g.LaunchTemplateOverrides.LaunchTemplateOverride; len(overrides) > 0 {
		template.InstanceType = overrides[0].InstanceType
	}
	if err == nil && template.InstanceType != "" {
		err = p.fromInstanceType(ctx, &template)
	}
	switch providers.KindOf(err) {
	case "":
	case providers.Auth, providers.Permanent:
		// Asking again would not help, and the group's own template may give what is missing.
		template.Faults = []string{"a look-up failed, and what it would tell is left out: " + err.Error()}
	default:
		return providers.Template{}, err
	}
	return template, nil
}

func (p *provider) fromConfiguration(ctx context.Context, g *scalingGroup, template *providers.Template) error {
	missing := providers.Errorf(providers.Permanent, "scaling group %s has no active scaling configuration", g.ScalingGroupId)
	if g.ActiveScalingConfigurationId == "" {
		return missing
	}
	request, response := ess.CreateDescribeScalingConfigurationsRequest(), ess.CreateDescribeScalingConfigurationsResponse()
	request.ScalingGroupId, request.ScalingConfigurationId = g.ScalingGroupId, &[]string{g.ActiveScalingConfigurationId}
	if err := p.call(ctx, request, response); err != nil {
		return err
	}
	if len(response.ScalingConfigurations.ScalingConfiguration) == 0 {
		return missing
	}
	configuration := response.ScalingConfigurations.ScalingConfiguration[0]
	template.InstanceType = cmp.Or(cmp.Or(configuration.InstanceTypes.InstanceType...), configuration.InstanceType)
	template.MilliCPU, template.MemoryBytes = int64(configuration.Cpu)*1000, int64(configuration.Memory)<<30
	for _, tag := range configuration.Tags.Tag {
		template.Labels[tag.Key] = tag.Value
	}
	if configuration.ZoneId != "" {
		template.Labels["topology.kubernetes.io/zone"] = configuration.ZoneId
	}
	return nil
}

// The one ECS call that is needed is declared here, which spares compiling the SDK's whole ECS package.
type describeInstanceTypes struct {
	*requests.RpcRequest
	InstanceTypes *[]string `position:"Query" name:"InstanceTypes" type:"Repeated"`
}

type instanceTypeList struct {
	*responses.BaseResponse
	InstanceTypes struct {
		InstanceType []instanceType `json:"InstanceType"`
	} `json:"InstanceTypes"`
}

type instanceType struct {
	ID           string  `json:"InstanceTypeId"`
	Cores        int64   `json:"CpuCoreCount"`
	MemoryGiB    float64 `json:"MemorySize"`
	GPUs         int64   `json:"GPUAmount"`
	GPUSpec      string  `json:"GPUSpec"`
	Architecture string  `json:"CpuArchitecture"`
}

func (p *provider) fromInstanceType(ctx context.Context, template *providers.Template) error {
	request := &describeInstanceTypes{RpcRequest: &requests.RpcRequest{}, InstanceTypes: &[]string{template.InstanceType}}
	request.InitWithApiInfo("Ecs", "2014-05-26", "DescribeInstanceTypes", "ecs", "openAPI")
	request.Method, request.Domain = requests.POST, cmp.Or(p.domain, "ecs."+p.region+".aliyuncs.com")
	response := &instanceTypeList{BaseResponse: &responses.BaseResponse{}}
	if err := p.call(ctx, request, response); err != nil {
		return err
	}
	listed := response.InstanceTypes.InstanceType
	i := slices.IndexFunc(listed, func(t instanceType) bool { return t.ID == template.InstanceType })
	if i < 0 {
		return providers.Errorf(providers.Permanent, "ECS knows no instance type %s", template.InstanceType)
	}
	found := listed[i]
	template.MilliCPU, template.MemoryBytes, template.GPU = found.Cores*1000, int64(found.MemoryGiB*(1<<30)), found.GPUs
	template.Labels["node.kubernetes.io/instance-type"] = found.ID
	template.Labels["kubernetes.io/arch"] = "amd64"
	if strings.EqualFold(found.Architecture, "ARM") {
		template.Labels["kubernetes.io/arch"] = "arm64"
	}
	if name := gpuName(found.GPUSpec); found.GPUs > 0 && name != "" && template.Labels[gpuLabel] == "" {
		template.Labels[gpuLabel] = name
	}
	return nil
}

// gpuName turns a GPUSpec such as "NVIDIA V100" into a label's value. Another maker's has none.
func gpuName(spec string) string {
	words := strings.FieldsFunc(spec, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, word := range words {
		if name, known := knownGPUs[strings.ToUpper(word)]; known {
			return name
		}
	}
	if len(words) > 1 && strings.EqualFold(words[0], "NVIDIA") {
		return strings.Join(words[1:], "-")
	}
	return ""
}
