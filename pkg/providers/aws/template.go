package aws

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/scaler/scaler/pkg/providers"
)

const podsPerNode = 110

// Template implements [providers.Templater], from the sources that cluster-autoscaler has, each over the one before:
// EC2, the group's tags, and EKS. Scaling needs neither service, so what they will not tell is only a fault.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	g, err := p.read(ctx, group)
	if err != nil {
		return providers.Template{}, err
	}
	template := providers.Template{
		Pods: podsPerNode, Resources: map[string]string{},
		Labels: map[string]string{"kubernetes.io/os": "linux", "topology.kubernetes.io/region": p.session.Region},
	}
	if zones := g.AvailabilityZones; len(zones) > 0 {
		template.Labels["topology.kubernetes.io/zone"], template.Labels["topology.ebs.csi.aws.com/zone"] = zones[0], zones[0]
	}
	launch, launchErr := p.launchOf(ctx, g)
	sizeErr := p.applySize(ctx, launch, &template)
	for _, tag := range g.Tags {
		applyTag(&template, aws.ToString(tag.Key), aws.ToString(tag.Value))
	}
	for _, err := range []error{launchErr, sizeErr, p.applyNodeGroup(ctx, &template)} {
		switch {
		case err == nil:
		case ctx.Err() != nil || providers.KindOf(err) == providers.Throttled:
			return providers.Template{}, err
		default:
			template.Faults = append(template.Faults, "a look-up failed, and what it would tell is left out: "+err.Error())
		}
	}
	template.Taints = slices.Compact(slices.Sorted(slices.Values(template.Taints)))
	return template, nil
}

// nodeGroup is a managed node group of EKS, which keeps its labels and taints in no tag.
type nodeGroup struct {
	Version, AMIType, CapacityType string
	DiskSize                       json.Number
	Labels, Tags                   map[string]string
	Taints                         []struct{ Key, Value, Effect string }
}

var eksEffects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

func (p *provider) applyNodeGroup(ctx context.Context, template *providers.Template) error {
	cluster, name := template.Labels["cluster-name"], template.Labels["nodegroup-name"]
	if cluster == "" || name == "" {
		return nil
	}
	template.Labels["eks.amazonaws.com/nodegroup"] = name
	reply, err := lookUp[struct{ NodeGroup nodeGroup }](ctx, p,
		query{service: "eks", action: "DescribeNodegroup", path: "/clusters/" + url.PathEscape(cluster) + "/node-groups/" + url.PathEscape(name)})
	managed := reply.NodeGroup
	for label, value := range map[string]string{
		"eks.amazonaws.com/capacityType": managed.CapacityType, "amiType": managed.AMIType, "k8sVersion": managed.Version, "diskSize": managed.DiskSize.String(),
	} {
		if value != "" {
			template.Labels[label] = value
		}
	}
	maps.Copy(template.Labels, managed.Labels)
	for _, taint := range managed.Taints {
		if effect, known := eksEffects[taint.Effect]; known {
			template.Taints = append(template.Taints, taint.Key+"="+taint.Value+":"+effect)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(managed.Tags)) {
		if strings.HasPrefix(key, hintTags+"resources/") {
			applyTag(template, key, managed.Tags[key])
		}
	}
	return err
}
