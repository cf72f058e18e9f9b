package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// overdueAfter is how long past its grace period a pod is waited for where nobody may ever confirm its end.
	// It also covers a difference between clocks.
	overdueAfter = time.Minute
)

// workOn returns the pods that must be gone before a Node's machine may be.
func workOn(ctx context.Context, server api, node string, ready bool) ([]*corev1.Pod, error) {
	pods, err := server.podsOn(ctx, node)
	var work []*corev1.Pod
	for i := range pods {
		if isWork(&pods[i], ready) {
			work = append(work, &pods[i])
		}
	}
	return work, err
}

func isWork(pod *corev1.Pod, nodeReady bool) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if owner := metav1.GetControllerOf(pod); mirror || (owner != nil && owner.Kind == "DaemonSet") {
		return false
	}
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if pod.DeletionTimestamp == nil {
		return !finished
	}
	// The timestamp is the end of the grace period. An evicted pod counts as finished before its volumes are let go.
	return (nodeReady && !finished) || time.Since(pod.DeletionTimestamp.Time) < overdueAfter
}

// objection says why a pod must not be evicted, if it must not.
func objection(pod *corev1.Pod) string {
	switch safe := strings.ToLower(pod.Annotations[safeToEvict]); {
	case pod.DeletionTimestamp != nil || safe == "true":
	case safe == "false":
		return fmt.Sprintf("pod %s is marked safe-to-evict: false", nameOf(pod))
	case metav1.GetControllerOf(pod) == nil:
		return fmt.Sprintf("pod %s has no controller to make it again", nameOf(pod))
	}
	return ""
}

// evictAll tries each pod once, and says what the drain waits for. One pod's refusal holds no other back.
func evictAll(ctx context.Context, server api, work []*corev1.Pod) string {
	var refusal string
	for _, pod := range work {
		if pod.DeletionTimestamp != nil || ctx.Err() != nil {
			continue
		}
		// With a conflict, the name is another pod's by now.
		if err := server.evict(ctx, pod); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && refusal == "" {
			refusal = fmt.Sprintf("pod %s cannot be evicted: %s", nameOf(pod), causeOf(err))
		}
	}
	message := refusal
	if message == "" {
		message = fmt.Sprintf("pod %s has not ended", nameOf(work[0]))
	}
	if len(work) > 1 {
		message += fmt.Sprintf(" (%d pods are left)", len(work))
	}
	return message
}

// causeOf prefers the words that name a disruption budget.
func causeOf(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if cause, found := apierrors.StatusCause(status, policyv1.DisruptionBudgetCause); found {
			return cause.Message
		}
	}
	return err.Error()
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
