package equinixmetal

import (
	"context"

	"github.com/scaler/scaler/pkg/providers"
)

const podsPerNode = 110

// plans are the sizes that cluster-autoscaler assumes, so that a pool moved from it is planned for in the same way.
var plans = map[string]struct{ cores, gibibytes, gpus int64 }{
	"a3.large.x86":   {64, 1024, 0},
	"c2.medium.x86":  {24, 64, 0},
	"c3.large.arm64": {80, 256, 0},
	"c3.medium.x86":  {24, 64, 0},
	"c3.small.x86":   {8, 32, 0},
	"g2.large.x86":   {24, 192, 1},
	"m2.xlarge.x86":  {28, 384, 0},
	"m3.large.x86":   {32, 256, 0},
	"m3.small.x86":   {8, 64, 0},
	"n2.xlarge.x86":  {28, 384, 0},
	"n3.xlarge.x86":  {32, 512, 0},
	"s3.xlarge.x86":  {24, 192, 0},
	"t3.small.x86":   {4, 16, 0},
	"x2.xlarge.x86":  {28, 384, 1},
}

// Template implements [providers.Templater]. The sizes of another plan are left for the group's template to give.
func (p *provider) Template(_ context.Context, group providers.Group) (providers.Template, error) {
	var s spec
	if err := group.Spec.Decode(&s); err != nil {
		return providers.Template{}, err
	}
	size := plans[s.Plan]
	labels := map[string]string{"pool": group.Name, "beta.kubernetes.io/instance-type": s.Plan}
	if size.gpus > 0 {
		labels["cloud.google.com/gke-accelerator"] = "nvidia-tesla-v100"
	}
	return providers.Template{
		InstanceType: s.Plan, MilliCPU: size.cores * 1000, MemoryBytes: size.gibibytes << 30, GPU: size.gpus,
		Pods: podsPerNode, Labels: labels,
	}, nil
}
