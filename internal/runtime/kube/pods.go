package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// overdueAfter is how long past its grace period a pod is waited for where nobody may ever confirm its end.
// It also covers a difference between clocks.
const overdueAfter = time.Minute

// daemonPod marks a pod that another controller runs as a DaemonSet would.
const daemonPod = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// load is a Node's pods, less those that are over.
type load struct {
	// work must be gone before the machine may be.
	work []*corev1.Pod
	// tolerant pods would be scheduled back if they were evicted. They end with the machine, as the Node's own do.
	tolerant, own []*corev1.Pod
}

func loadOn(ctx context.Context, server api, node string, ready bool) (l load, err error) {
	pods, err := server.podsOn(ctx, node)
	for i := range pods {
		switch pod := &pods[i]; {
		case isOver(pod, ready):
		case belongsToNode(pod):
			l.own = append(l.own, pod)
		case toleratesCordon(pod) && pod.DeletionTimestamp == nil && !runsToCompletion(pod):
			l.tolerant = append(l.tolerant, pod)
		default:
			l.work = append(l.work, pod)
		}
	}
	return l, err
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isOver(pod *corev1.Pod, nodeReady bool) bool {
	if pod.DeletionTimestamp == nil {
		return isFinished(pod)
	}
	// The timestamp is the end of the grace period. An evicted pod counts as finished before its volumes are let go.
	return (!nodeReady || isFinished(pod)) && time.Since(pod.DeletionTimestamp.Time) >= overdueAfter
}

func belongsToNode(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return mirror || (owner != nil && owner.Kind == "DaemonSet") || says(pod, daemonPod, "true")
}

func toleratesCordon(pod *corev1.Pod) bool {
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), cordon, false) })
}

// evictAll tries each pod once, and returns the first refusal. One pod's refusal holds no other back.
func evictAll(ctx context.Context, server api, pods []*corev1.Pod, dryRun ...string) (refusal string) {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		// With a conflict, the name is another pod's by now.
		if err := server.evict(ctx, pod, dryRun); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && refusal == "" {
			refusal = fmt.Sprintf("pod %s cannot be evicted: %s", nameOf(pod), causeOf(err))
		}
	}
	return refusal
}

// moveWork says what the drain waits for. No pod is evicted while one has to finish, which may take longer than the
// drain has.
func moveWork(ctx context.Context, server api, work []*corev1.Pod) string {
	if i := slices.IndexFunc(work, runsToCompletion); i >= 0 {
		return fmt.Sprintf("pod %s is marked safe-to-evict: on-completion, and has not finished", nameOf(work[i]))
	}
	message := cmp.Or(evictAll(ctx, server, work), fmt.Sprintf("pod %s has not ended", nameOf(work[0])))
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
