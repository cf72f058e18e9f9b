package autoscaler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// kubeletPods is the kubelet's default for the most pods on a node.
	kubeletPods = 110
	gpuResource = "nvidia.com/gpu"
	// defaultGPULabel is set by NVIDIA's GPU feature discovery.
	defaultGPULabel = "nvidia.com/gpu.product"
)

// templateNode is the Node that the autoscaler tries pending pods on.
func templateNode(groupName string, template providers.Template) *corev1.Node {
	node := &corev1.Node{}
	node.Name = strings.ToLower(strings.ReplaceAll(groupName, "_", "-")) + "-template"
	node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if template.InstanceType != "" {
		node.Labels[corev1.LabelInstanceTypeStable] = template.InstanceType
	}
	maps.Copy(node.Labels, template.Labels)
	for _, taint := range template.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}

	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(template.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(template.MemoryBytes, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(cmp.Or(template.Pods, kubeletPods), resource.DecimalSI),
	}
	if template.GPU > 0 {
		capacity[gpuResource] = *resource.NewQuantity(template.GPU, resource.DecimalSI)
	}
	for name, text := range template.Resources {
		// An outside provider's slip costs that resource alone.
		if amount, err := resource.ParseQuantity(text); err == nil {
			capacity[corev1.ResourceName(name)] = amount
		}
	}
	node.Status = corev1.NodeStatus{
		Capacity: capacity, Allocatable: capacity,
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}
	return node
}

func gpuTemplates(pictures []*picture) []providers.Template {
	var templates []providers.Template
	for _, p := range pictures {
		if template := p.record.Rules.Template; template.GPU > 0 {
			templates = append(templates, template)
		}
	}
	return templates
}

// commonGPULabel picks the one label that the autoscaler can be told. Each cloud names its own, and all of those
// have the word accelerator in them.
func commonGPULabel(templates []providers.Template) string {
	uses := map[string]int{}
	for _, template := range templates {
		for label := range template.Labels {
			if strings.Contains(label, "accelerator") || label == defaultGPULabel {
				uses[label]++
			}
		}
	}
	if len(uses) == 0 {
		return defaultGPULabel
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(uses)), func(a, b string) int { return cmp.Compare(uses[a], uses[b]) })
}
