package aws

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// hintTags begins the keys of the tags in which cluster-autoscaler looks for a node's labels, taints and resources.
	hintTags    = "k8s.io/cluster-autoscaler/node-template/"
	podsPerNode = 110
)

// Template implements [providers.Templater]. Auto Scaling does not know an instance type's resources, so those come
// from the group's instance requirements and tags.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.Template{}, err
	}
	template := providers.Template{
		InstanceType: g.instanceType(), Pods: podsPerNode,
		Labels: map[string]string{"kubernetes.io/os": "linux", "topology.kubernetes.io/region": p.region},
	}
	if template.InstanceType != "" {
		template.Labels["node.kubernetes.io/instance-type"] = template.InstanceType
	}
	if len(g.AvailabilityZones) > 0 {
		template.Labels["topology.kubernetes.io/zone"] = g.AvailabilityZones[0]
	}
	g.applyRequirements(&template)
	for _, tag := range g.Tags {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		if hint, ok := strings.CutPrefix(key, hintTags); ok && !applyHint(&template, hint, value) {
			return providers.Template{}, providers.Errorf(providers.Permanent, "the tag %q of Auto Scaling group %q has a value that cannot be read: %q", key, g.Name, value)
		}
	}
	slices.Sort(template.Taints)
	return template, nil
}

// instanceType is the first of a mixed instances policy's, or else the one that all the group's instances share.
func (g *scalingGroup) instanceType() string {
	if overrides := g.mixed().Overrides; len(overrides) > 0 {
		return aws.ToString(overrides[0].InstanceType)
	}
	if len(g.members) == 0 || slices.ContainsFunc(g.members, func(i instance) bool { return i.instanceType != g.members[0].instanceType }) {
		return ""
	}
	return g.members[0].instanceType
}

// applyRequirements takes the least that a group with attribute-based instance types will launch.
func (g *scalingGroup) applyRequirements(template *providers.Template) {
	overrides := g.mixed().Overrides
	if len(overrides) == 0 || overrides[0].InstanceRequirements == nil {
		return
	}
	needs := overrides[0].InstanceRequirements
	if needs.VCpuCount != nil {
		template.MilliCPU = 1000 * int64(aws.ToInt32(needs.VCpuCount.Min))
	}
	if needs.MemoryMiB != nil {
		template.MemoryBytes = int64(aws.ToInt32(needs.MemoryMiB.Min)) << 20
	}
}

var taintValue = regexp.MustCompile(`^[^:]*:(NoSchedule|PreferNoSchedule|NoExecute)$`)

// applyHint tells whether the value could be read. A hint that a template has no place for is passed over.
func applyHint(template *providers.Template, hint, value string) (ok bool) {
	ok = true
	switch class, name, _ := strings.Cut(hint, "/"); {
	case name == "":
	case class == "label":
		template.Labels[name] = value
	case class == "taint":
		template.Taints, ok = append(template.Taints, name+"="+value), taintValue.MatchString(value)
	case hint == "resources/cpu":
		template.MilliCPU, ok = quantity(value, 1000)
	case hint == "resources/memory":
		template.MemoryBytes, ok = quantity(value, 1)
	case hint == "resources/nvidia.com/gpu":
		template.GPU, ok = quantity(value, 1)
	case hint == "resources/pods":
		template.Pods, ok = quantity(value, 1)
	}
	return ok
}

var (
	quantityShape = regexp.MustCompile(`^([0-9.]+(?:[eE][0-9]+)?)([A-Za-z]*)$`)
	suffixes      = map[string]float64{"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40}
)

// quantity reads a Kubernetes quantity, in units of which perWhole make one.
func quantity(text string, perWhole float64) (int64, bool) {
	parts := quantityShape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	factor, known := suffixes[parts[2]]
	units := math.Round(number * factor * perWhole)
	return int64(units), err == nil && known && units < math.MaxInt64
}
