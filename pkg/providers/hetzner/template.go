package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/scaler/scaler/pkg/providers"
)

const podsPerNode = 110

// Template implements [providers.Templater], with the labels that cluster-autoscaler expects of a new node.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	s, err := readSpec(group.Spec)
	if err != nil {
		return providers.Template{}, err
	}
	serverType, err := p.serverType(ctx, s.ServerType)
	if err != nil {
		return providers.Template{}, err
	}
	arch := "amd64"
	if serverType.Architecture == hcloud.ArchitectureARM {
		arch = "arm64"
	}
	return providers.Template{
		InstanceType: s.ServerType, MilliCPU: int64(serverType.Cores) * 1000, MemoryBytes: int64(float64(serverType.Memory) * (1 << 30)),
		Pods: podsPerNode, Resources: map[string]string{"ephemeral-storage": fmt.Sprint(serverType.Disk, "Gi")},
		Labels: map[string]string{
			groupLabel: groupValue(group.Name), "kubernetes.io/arch": arch, "node.kubernetes.io/instance-type": s.ServerType,
			"topology.kubernetes.io/region": s.Location, "csi.hetzner.cloud/location": s.Location,
			"beta.kubernetes.io/instance-type": s.ServerType, "instance.hetzner.cloud/provided-by": "cloud",
		},
	}, nil
}
