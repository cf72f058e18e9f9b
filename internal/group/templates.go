package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/scaler/scaler/pkg/providers"
)

// Template describes a new node of a spec: what the provider tells, under what the settings say.
func (r *Record) Template(specID string) providers.Template {
	told, set := r.Cloud.Templates[specID], r.Settings.Template
	if set.Taints == nil {
		set.Taints = told.Taints
	}
	return providers.Template{
		InstanceType: cmp.Or(set.InstanceType, told.InstanceType), MilliCPU: cmp.Or(set.MilliCPU, told.MilliCPU),
		MemoryBytes: cmp.Or(set.MemoryBytes, told.MemoryBytes), GPU: cmp.Or(set.GPU, told.GPU), Pods: cmp.Or(set.Pods, told.Pods),
		Labels: overlay(told.Labels, set.Labels), Taints: set.Taints, Resources: overlay(told.Resources, set.Resources),
	}
}

func overlay(under, over map[string]string) map[string]string {
	if under == nil {
		return maps.Clone(over)
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// absorbTemplates keeps those of the present specs, and of older ones that nodes were made from.
func (d *decision) absorbTemplates(templates map[string]providers.Template) {
	d.mem.templated = true
	maps.DeleteFunc(d.Cloud.Templates, func(id string, _ providers.Template) bool {
		return !slices.ContainsFunc(d.Settings.Specs, func(s Spec) bool { return s.ID == id }) &&
			!slices.ContainsFunc(d.Nodes, func(n *Node) bool { return n.Spec == id })
	})
	if d.Cloud.Templates == nil && len(templates) > 0 {
		d.Cloud.Templates = map[string]providers.Template{}
	}
	for id, template := range templates {
		// Limits and scaling from zero go by a node's size, so a look-up that fails does not take it away.
		if known := d.Cloud.Templates[id]; len(template.Faults) > 0 && template.MilliCPU == 0 && known.MilliCPU != 0 {
			known.Faults = template.Faults
			template = known
		}
		d.Cloud.Templates[id] = template
	}
}
