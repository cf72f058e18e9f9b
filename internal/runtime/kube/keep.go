package kube

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations with which cluster-autoscaler's and Karpenter's users keep a Node.
const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	disposableVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
)

func says(object metav1.Object, annotation, value string) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[annotation]), value)
}

// nodeObjection says why a Node must stay whatever runs on it, if it must.
func nodeObjection(node *corev1.Node) string {
	for _, annotation := range []string{scaleDownDisabled, doNotDisrupt} {
		if says(node, annotation, "true") {
			return fmt.Sprintf("Node %s is marked %s", node.Name, annotation)
		}
	}
	return ""
}

// podObjection says why a pod keeps its Node, if it does.
func podObjection(pod *corev1.Pod, keepLocalStorage bool) string {
	switch {
	case pod.DeletionTimestamp != nil || isFinished(pod):
	case isUndisruptable(pod):
		// Karpenter hears this from any pod, a DaemonSet's too.
		return fmt.Sprintf("pod %s is marked %s", nameOf(pod), doNotDisrupt)
	case belongsToNode(pod) || says(pod, safeToEvict, "true") || runsToCompletion(pod):
	case says(pod, safeToEvict, "false"):
		return fmt.Sprintf("pod %s is marked safe-to-evict: false", nameOf(pod))
	case metav1.GetControllerOf(pod) == nil:
		return fmt.Sprintf("pod %s has no controller to make it again", nameOf(pod))
	case keepLocalStorage && localVolume(pod) != "":
		return fmt.Sprintf("pod %s has local storage in its volume %s", nameOf(pod), localVolume(pod))
	}
	return ""
}

// isUndisruptable reads true, or a duration that runs from the pod's start.
func isUndisruptable(pod *corev1.Pod) bool {
	span, err := time.ParseDuration(strings.TrimSpace(pod.Annotations[doNotDisrupt]))
	if err != nil {
		return says(pod, doNotDisrupt, "true")
	}
	return span > 0 && (pod.Status.StartTime == nil || time.Since(pod.Status.StartTime.Time) < span)
}

func runsToCompletion(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && says(pod, safeToEvict, "on-completion")
}

// localVolume names a volume on the Node's own disk that the pod has not given up.
func localVolume(pod *corev1.Pod) string {
	disposable := strings.Fields(strings.ReplaceAll(pod.Annotations[disposableVolumes], ",", " "))
	for _, volume := range pod.Spec.Volumes {
		onDisk := volume.HostPath != nil || (volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory)
		if onDisk && !slices.Contains(disposable, volume.Name) {
			return volume.Name
		}
	}
	return ""
}
