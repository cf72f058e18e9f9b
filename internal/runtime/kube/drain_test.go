package kube

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaler/scaler/pkg/events"
)

var machine = events.Node{ID: "1", Name: "host", ProviderID: "hcloud://1", Addresses: []string{"192.0.2.1"}}

func expectDrain(t *testing.T, c *Cluster, status events.DrainStatus, phrase string) {
	t.Helper()
	reply, err := c.Drain(t.Context(), machine)
	if err != nil || reply.Status != status || !strings.Contains(reply.Message, phrase) {
		t.Fatalf("got %+v and %v, want %s with %q", reply, err, status, phrase)
	}
}

func cordoned(n *corev1.Node)   { n.Spec.Unschedulable = true }
func silent(n *corev1.Node)     { n.Status.Conditions[0].Status = corev1.ConditionUnknown }
func bare(p *corev1.Pod)        { p.OwnerReferences = nil }
func succeeded(p *corev1.Pod)   { p.Status.Phase = corev1.PodSucceeded }
func ofDaemonSet(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" }

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

func startedAnHourAgo(p *corev1.Pod) {
	p.Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Hour)))
}

func withScratch(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func tolerating(taint string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: taint, Operator: corev1.TolerationOpExists}}
	}
}

func graceEnded(ago time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(-ago))) }
}

func TestDrainWaitsForBudgetsAndForPodsToBeGone(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	f.addNode("other", "hcloud://2")
	f.addPod("db", "n")
	f.addPod("web", "n")
	f.addPod("elsewhere", "other")
	f.do(func() { f.budgets["db"] = "quorum" })
	c := f.cluster()

	expectDrain(t, c, events.Draining, "pod work/db cannot be evicted: budget quorum allows none")
	if n := f.count("evict"); n != 2 {
		t.Errorf("%d evictions, want one for each pod", n)
	}
	f.do(func() { clear(f.budgets) })
	expectDrain(t, c, events.Draining, "work/db has not ended (2 pods are left)")
	f.do(func() { clear(f.pods) })
	f.addPod("late", "n")
	expectDrain(t, c, events.Draining, "work/late")
	f.do(func() { clear(f.pods) })
	expectDrain(t, c, events.Drained, "")
	if f.count("list") != 1 || f.count("patch") != 1 || f.count("evict") != 4 {
		t.Errorf("calls: %v", f.calls)
	}
}

func TestEmptyNodeIsDrainedOnlyByAListAfterItsCordon(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	f.addNode("renamed", machine.ProviderID, cordoned)
	c := f.cluster()
	expectDrain(t, c, events.Draining, "Node n has just been cordoned")
	f.addPod("p", "renamed")
	expectDrain(t, c, events.Draining, "work/p")
	f.do(func() { clear(f.pods) })
	expectDrain(t, c, events.Drained, "")
}

func TestKindsOfPod(t *testing.T) {
	type edits = []func(*corev1.Pod)
	for name, c := range map[string]struct {
		pod       edits
		dead      bool
		want      events.DrainStatus
		evictions int
	}{
		"ordinary":                {want: events.Draining, evictions: 1},
		"on a dead node":          {dead: true, want: events.Draining, evictions: 1},
		"daemon":                  {pod: edits{ofDaemonSet, annotated(safeToEvict, "false")}, want: events.Drained},
		"an operator's daemon":    {pod: edits{annotated("cluster-autoscaler.kubernetes.io/daemonset-pod", "true")}, want: events.Drained},
		"mirror":                  {pod: edits{bare, annotated(corev1.MirrorPodAnnotationKey, "x")}, want: events.Drained},
		"finished":                {pod: edits{bare, succeeded}, want: events.Drained},
		"bare":                    {pod: edits{bare}, want: events.Refused},
		"bare but safe":           {pod: edits{bare, annotated(safeToEvict, "true")}, want: events.Draining, evictions: 1},
		"unsafe":                  {pod: edits{annotated(safeToEvict, "False")}, want: events.Refused},
		"undisruptable mirror":    {pod: edits{annotated(corev1.MirrorPodAnnotationKey, "x"), annotated(doNotDisrupt, "true")}, want: events.Refused},
		"undisruptable, finished": {pod: edits{annotated(doNotDisrupt, "true"), succeeded}, want: events.Drained},
		"undisruptable for now":   {pod: edits{annotated(doNotDisrupt, "2h"), startedAnHourAgo}, want: events.Refused},
		"undisruptable no more":   {pod: edits{annotated(doNotDisrupt, "30m"), startedAnHourAgo}, want: events.Draining, evictions: 1},
		"bare job":                {pod: edits{bare, annotated(safeToEvict, "on-completion")}, want: events.Draining},
		"tolerant job":            {pod: edits{tolerating(""), annotated(safeToEvict, "on-completion")}, want: events.Draining},
		"tolerant":                {pod: edits{tolerating(corev1.TaintNodeUnschedulable)}, want: events.Drained},
		"tolerant but unsafe":     {pod: edits{tolerating(""), annotated(safeToEvict, "false")}, want: events.Refused},
		"tolerant of another":     {pod: edits{tolerating(corev1.TaintNodeNotReady)}, want: events.Draining, evictions: 1},
		"with local storage":      {pod: edits{withScratch}, want: events.Draining, evictions: 1},
		"bare and terminating":    {pod: edits{bare, graceEnded(0)}, want: events.Draining},
		"stuck on a live node":    {pod: edits{graceEnded(time.Hour)}, want: events.Draining},
		"ending on a dead node":   {pod: edits{graceEnded(-time.Hour)}, dead: true, want: events.Draining},
		"stuck on a dead node":    {pod: edits{graceEnded(time.Hour)}, dead: true, want: events.Drained},
		"stopped but still here":  {pod: edits{succeeded, graceEnded(0)}, want: events.Draining},
		"kept by a finalizer":     {pod: edits{succeeded, graceEnded(time.Hour)}, want: events.Drained},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			if f.addNode("n", machine.ProviderID, cordoned); c.dead {
				f.addNode("n", machine.ProviderID, cordoned, silent)
			}
			f.addPod("p", "n", c.pod...)
			expectDrain(t, f.cluster(), c.want, "")
			if n := f.count("evict"); n != c.evictions {
				t.Errorf("%d evictions, want %d", n, c.evictions)
			}
		})
	}
}

func TestLocalStorageThatKeepsNoNode(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	f.addPod("daemon", "n", withScratch, ofDaemonSet)
	f.addPod("finished", "n", withScratch, succeeded)
	f.addPod("safe", "n", withScratch, annotated(safeToEvict, "true"))
	if reply, err := f.cluster().DrainUnlessLocalStorage(t.Context(), machine); err != nil || reply.Status != events.Draining {
		t.Errorf("got %+v and %v", reply, err)
	}
}

func TestVolumesOfADeadNodeAreNotWaitedFor(t *testing.T) {
	f := newFake(t)
	attached := func(n *corev1.Node) { n.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "disk"}} }
	f.addNode("n", machine.ProviderID, cordoned, attached)
	expectDrain(t, f.cluster(), events.Draining, "volume disk")
	f.addNode("n", machine.ProviderID, cordoned, attached, silent)
	expectDrain(t, f.cluster(), events.Drained, "")
}

func TestRefusalChangesNothing(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	f.addPod("a", "n")
	f.addPod("b", "n", bare)
	expectDrain(t, f.cluster(), events.Refused, "work/b has no controller")
	if f.count("patch")+f.count("evict") > 0 {
		t.Errorf("calls: %v", f.calls)
	}
}

func TestAbsenceNeedsANewAndCompleteList(t *testing.T) {
	f := newFake(t)
	f.addNode("a", "hcloud://2")
	f.addNode("b", "hcloud://3")
	f.addNode("host", "hcloud://4")
	f.addPod("p", "host")
	c := f.cluster()
	expectDrain(t, c, events.Drained, "")

	f.do(func() { f.deaf = true })
	f.addNode("z", machine.ProviderID)
	f.fail("page", http.StatusGone)
	if reply, err := c.Drain(t.Context(), machine); err == nil || reply.Status != "" {
		t.Fatalf("got %+v from part of a list", reply)
	}
	f.fail("", 0)
	expectDrain(t, c, events.Draining, "Node z")
	if f.node("host").Spec.Unschedulable {
		t.Error("another machine's Node was cordoned for its name")
	}
}

func TestNoFailedReadCountsAsDrained(t *testing.T) {
	for _, call := range []string{"list", "watch", "get", "pods", "attachments"} {
		t.Run(call, func(t *testing.T) {
			f := newFake(t)
			f.addNode("n", machine.ProviderID, cordoned)
			if f.fail(call, http.StatusForbidden); call == "attachments" {
				f.fail(call, http.StatusInternalServerError)
			}
			if reply, err := f.cluster().Drain(t.Context(), machine); err == nil || reply.Status != "" {
				t.Errorf("got %+v and %v", reply, err)
			}
		})
	}
}

func TestLookalikeKeepsTheMachineAndIsNotTouched(t *testing.T) {
	f := newFake(t)
	f.addNode("n", "k3s://n", func(n *corev1.Node) { n.Status.Addresses = []corev1.NodeAddress{{Address: "192.0.2.1"}} })
	expectDrain(t, f.cluster(), events.Draining, "Node n has this machine's name or address")

	f.addNode("n", "k3s://n")
	f.addNode("host", "", silent)
	f.addPod("p", "host")
	c := f.cluster()
	expectDrain(t, c, events.Draining, "Node host")
	f.do(func() { clear(f.pods) })
	expectDrain(t, c, events.Drained, "")
	must(t, c.Forget(t.Context(), machine))
	must(t, c.Forget(t.Context(), events.Node{Name: "host"}))
	if f.count("patch")+f.count("evict")+f.count("delete") > 0 {
		t.Errorf("calls: %v", f.calls)
	}
}

func TestNameThatPassedToAnotherMachine(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	c := f.cluster()
	expectDrain(t, c, events.Draining, "")
	f.do(func() { f.deaf = true })
	f.addNode("n", "hcloud://2")
	must(t, c.Forget(t.Context(), machine))
	expectDrain(t, c, events.Drained, "")
	if node := f.node("n"); node == nil || node.Spec.Unschedulable || f.count("delete") != 1 {
		t.Errorf("the successor is %v after %v", node, f.calls)
	}
}

func TestForgetCanBeRepeated(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	c := f.cluster()
	f.fail("delete", http.StatusInternalServerError)
	if c.Forget(t.Context(), machine) == nil {
		t.Error("a failed delete passed")
	}
	f.fail("", 0)
	must(t, c.Forget(t.Context(), machine))
	must(t, c.Forget(t.Context(), machine))
	if f.node("n") != nil {
		t.Error("the Node is still there")
	}
}

func TestAnotherWorkerLiftsOnlyOurCordon(t *testing.T) {
	f := newFake(t)
	f.addNode("ours", machine.ProviderID)
	f.addNode("theirs", machine.ProviderID, cordoned)
	expectDrain(t, f.cluster(), events.Draining, "")
	must(t, f.cluster().Undrain(t.Context(), machine))
	if ours := f.node("ours"); ours.Spec.Unschedulable || len(ours.Annotations) > 0 || !f.node("theirs").Spec.Unschedulable {
		t.Errorf("ours is %v, theirs %v", ours, f.node("theirs"))
	}
}

func TestCordonJustAheadOfOursStaysTheOperators(t *testing.T) {
	f := newFake(t)
	f.addNode("n", machine.ProviderID)
	f.do(func() {
		f.before = func(call string) int {
			if call == "patch" {
				cordoned(f.nodes["n"])
				f.changed("MODIFIED", f.nodes["n"])
			}
			return 0
		}
	})
	c := f.cluster()
	if _, err := c.Drain(t.Context(), machine); err == nil {
		t.Error("the cordon overwrote a change")
	}
	must(t, c.Undrain(t.Context(), machine))
	if !f.node("n").Spec.Unschedulable {
		t.Error("the operator's cordon was lifted")
	}
}
