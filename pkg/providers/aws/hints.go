package aws

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaler/scaler/pkg/providers"
)

// hintTags begins the keys of the tags in which cluster-autoscaler looks for a node's labels, taints and resources.
const hintTags = "k8s.io/cluster-autoscaler/node-template/"

var (
	taintShape = regexp.MustCompile(`^[^\s=:]+=[^\s=:]*:(NoSchedule|PreferNoSchedule|NoExecute)$`)
	// The parser's work grows with a quantity's exponent.
	hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)
)

// applyTag takes what one tag says of a node. A hint that it cannot take becomes a fault.
func applyTag(template *providers.Template, key, value string) {
	hint, isHint := strings.CutPrefix(key, hintTags)
	if !isHint {
		// As cluster-autoscaler does, for the tags that EKS sets.
		if _, label, _ := strings.Cut(key, "eks:"); label != "" {
			template.Labels[label] = value
		}
		return
	}
	if want := applyHint(template, hint, strings.TrimSpace(value)); want != "" {
		template.Faults = append(template.Faults, fmt.Sprintf("the tag %q is left out, with its value %q: %s", key, value, want))
	}
}

// applyHint says what is wrong with a hint, if anything is.
func applyHint(template *providers.Template, hint, value string) string {
	switch class, name, _ := strings.Cut(hint, "/"); {
	case class == "label" && name != "":
		template.Labels[name] = value
	case class == "taint":
		if !taintShape.MatchString(name + "=" + value) {
			return "want a taint's key, and a value such as true:NoSchedule, :PreferNoSchedule or gpu:NoExecute"
		}
		template.Taints = append(template.Taints, name+"="+value)
	case class == "resources" && name != "":
		if !applyResource(template, name, value) {
			return "want an amount such as 2 or 100Gi"
		}
	case class == "autoscaling-options":
		return "cluster-autoscaler's flags hold for all of scaler's groups"
	default:
		return "want label/NAME, taint/NAME or resources/NAME"
	}
	return ""
}

func applyResource(template *providers.Template, name, value string) (ok bool) {
	if hugeExponent.MatchString(value) {
		return false
	}
	// Thousandths of it must fit an int64.
	amount, err := resource.ParseQuantity(value)
	if err != nil || amount.Sign() < 0 || amount.CmpInt64(resource.MaxMilliValue) > 0 {
		return false
	}
	switch name {
	case "cpu":
		template.MilliCPU = amount.MilliValue()
	case "memory":
		template.MemoryBytes = amount.Value()
	case "nvidia.com/gpu":
		template.GPU = amount.Value()
	case "pods":
		template.Pods = amount.Value()
	default:
		template.Resources[name] = value
	}
	return true
}
