package turn

import (
	"cmp"
	"maps"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

// Template describes a new node of a spec: what the provider tells, under what the settings say.
func (t *Turn) Template(specID string) providers.Template {
	told, set := t.Cloud.Templates[specID], t.Settings.Template
	if set.Taints == nil {
		set.Taints = told.Taints
	}
	return providers.Template{
		InstanceType: cmp.Or(set.InstanceType, told.InstanceType), MilliCPU: cmp.Or(set.MilliCPU, told.MilliCPU),
		MemoryBytes: cmp.Or(set.MemoryBytes, told.MemoryBytes), GPU: cmp.Or(set.GPU, told.GPU), Pods: cmp.Or(set.Pods, told.Pods),
		Labels: overlay(told.Labels, set.Labels), Taints: set.Taints, Resources: overlay(told.Resources, set.Resources), Faults: told.Faults,
	}
}

func overlay(under, over map[string]string) map[string]string {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// SizeOf is what one node of a spec counts against the account's limits.
func (t *Turn) SizeOf(specID string) settings.Resources {
	template := t.Template(specID)
	return settings.Resources{Nodes: 1, MilliCPU: template.MilliCPU, MemoryBytes: template.MemoryBytes, GPU: template.GPU}
}
