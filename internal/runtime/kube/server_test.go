package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// fakePage is smaller than any limit, so that lists have several pages.
const fakePage = 2

// fake is as much of an API server as the package uses.
type fake struct {
	*httptest.Server
	t *testing.T

	mu      sync.Mutex
	version int
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
	watches []chan change
	// history is what a watch from an earlier version is sent first.
	history []change
	// deaf watches hear of no change.
	deaf bool
	// budgets names, by pod, the disruption budget that allows no eviction.
	budgets map[string]string
	// before runs ahead of each request, and may return a status to fail it with.
	before func(call string) int
	calls  map[string]int
}

type change struct {
	Type   string      `json:"type"`
	Object corev1.Node `json:"object"`
}

func newFake(t *testing.T) *fake {
	t.Parallel()
	f := &fake{t: t, version: 1, nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, budgets: map[string]string{}, calls: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/nodes", func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("watch"):
			f.watch(w, r)
		case query.Get("limit") == "1":
			f.handle("probe", f.listNodes)(w, r)
		case query.Has("continue"):
			f.handle("page", f.listNodes)(w, r)
		default:
			f.handle("list", f.listNodes)(w, r)
		}
	})
	mux.Handle("GET /api/v1/nodes/{name}", f.handle("get", f.getNode))
	mux.Handle("PATCH /api/v1/nodes/{name}", f.handle("patch", f.patchNode))
	mux.Handle("DELETE /api/v1/nodes/{name}", f.handle("delete", f.deleteNode))
	mux.Handle("GET /api/v1/pods", f.handle("pods", f.listPods))
	mux.Handle("POST /api/v1/namespaces/work/pods/{name}/eviction", f.handle("evict", f.evict))
	mux.Handle("GET /apis/storage.k8s.io/v1/volumeattachments", f.handle("attachments", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, storagev1.VolumeAttachmentList{})
	}))
	f.Server = httptest.NewServer(mux)
	t.Cleanup(f.Close)
	return f
}

func kubeconfigFor(t *testing.T, url string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, fmt.Appendf(nil, "\ufeffcurrent-context: c\r\ncontexts: [{name: c, context: {cluster: c}}]\r\n"+
		"clusters: [{name: c, cluster: {server: %q}}]\r\n", url), 0o600))
	return path
}

// cluster is a new worker's, which takes no answer for granted.
func (f *fake) cluster() *Cluster {
	c := New(kubeconfigFor(f.t, f.URL))
	c.nodes.answerLife = 0
	f.t.Cleanup(c.Close)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fake) do(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) count(call string) (n int) {
	f.do(func() { n = f.calls[call] })
	return n
}

func (f *fake) fail(failing string, code int) {
	f.do(func() {
		f.before = func(call string) int {
			if call == failing {
				return code
			}
			return 0
		}
	})
}

func (f *fake) node(name string) (node *corev1.Node) {
	f.do(func() { node = f.nodes[name].DeepCopy() })
	return node
}

func (f *fake) addNode(name, providerID string, edits ...func(*corev1.Node)) {
	node := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	node.Name, node.UID, node.Spec.ProviderID = name, types.UID(name+providerID), providerID
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, edit := range edits {
		edit(node)
	}
	f.do(func() { f.nodes[name] = node; f.changed("MODIFIED", node) })
}

func (f *fake) addPod(name, node string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{}
	pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName = "work", name, types.UID(name), node
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	for _, edit := range edits {
		edit(pod)
	}
	f.do(func() { f.pods[name] = pod })
}

func (f *fake) changed(kind string, node *corev1.Node) {
	f.version++
	node.ResourceVersion = strconv.Itoa(f.version)
	if !f.deaf {
		f.history = append(f.history, change{kind, *node.DeepCopy()})
		for _, watch := range f.watches {
			watch <- change{kind, *node.DeepCopy()}
		}
	}
}

func (f *fake) handle(call string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.calls[call]++
		w.Header().Set("Content-Type", "application/json")
		if f.before != nil {
			if code := f.before(call); code != 0 {
				answerStatus(w, code, nil)
				return
			}
		}
		serve(w, r)
	}
}

func answer[T any](w http.ResponseWriter, body T) { _ = json.NewEncoder(w).Encode(body) }

func answerStatus(w http.ResponseWriter, code int, details *metav1.StatusDetails) {
	w.WriteHeader(code)
	answer(w, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: int32(code), Message: http.StatusText(code), Details: details,
	})
}

func bodyOf[T any](f *fake, r *http.Request) (body T) {
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		f.t.Error(err)
	}
	return body
}

func (f *fake) watch(w http.ResponseWriter, r *http.Request) {
	var changes chan change
	f.handle("watch", func(http.ResponseWriter, *http.Request) {
		changes = make(chan change, 100)
		f.watches = append(f.watches, changes)
		from, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
		for _, past := range f.history {
			if version, _ := strconv.Atoi(past.Object.ResourceVersion); version > from {
				changes <- past
			}
		}
	})(w, r)
	for changes != nil {
		_ = http.NewResponseController(w).Flush()
		select {
		case next, open := <-changes:
			if !open {
				return
			}
			answer(w, next)
		case <-r.Context().Done():
			return
		}
	}
}

func (f *fake) listNodes(w http.ResponseWriter, r *http.Request) {
	list := corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(f.version)}}
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		if len(list.Items) == fakePage {
			list.Continue = name
			break
		}
		if name >= r.URL.Query().Get("continue") {
			list.Items = append(list.Items, *f.nodes[name])
		}
	}
	answer(w, list)
}

func (f *fake) getNode(w http.ResponseWriter, r *http.Request) {
	if node := f.nodes[r.PathValue("name")]; node != nil {
		answer(w, node)
		return
	}
	answerStatus(w, http.StatusNotFound, nil)
}

func (f *fake) patchNode(w http.ResponseWriter, r *http.Request) {
	node, patch := f.nodes[r.PathValue("name")], bodyOf[cordonPatch](f, r)
	if patch.Metadata.ResourceVersion != node.ResourceVersion {
		answerStatus(w, http.StatusConflict, nil)
		return
	}
	node.Spec.Unschedulable, node.Annotations = patch.Spec.Unschedulable, nil
	if mark := patch.Metadata.Annotations[cordonMark]; mark != nil {
		node.Annotations = map[string]string{cordonMark: *mark}
	}
	f.changed("MODIFIED", node)
	answer(w, node)
}

func (f *fake) deleteNode(w http.ResponseWriter, r *http.Request) {
	switch node := f.nodes[r.PathValue("name")]; {
	case node == nil:
		answerStatus(w, http.StatusNotFound, nil)
	case *bodyOf[metav1.DeleteOptions](f, r).Preconditions.UID != node.UID:
		answerStatus(w, http.StatusConflict, nil)
	default:
		delete(f.nodes, node.Name)
		f.changed("DELETED", node)
		answer(w, node)
	}
}

func (f *fake) listPods(w http.ResponseWriter, r *http.Request) {
	node, selected := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "spec.nodeName=")
	if !selected {
		f.t.Error("all pods were listed")
	}
	var list corev1.PodList
	for _, name := range slices.Sorted(maps.Keys(f.pods)) {
		if f.pods[name].Spec.NodeName == node {
			list.Items = append(list.Items, *f.pods[name])
		}
	}
	answer(w, list)
}

func (f *fake) evict(w http.ResponseWriter, r *http.Request) {
	switch pod, options := f.pods[r.PathValue("name")], bodyOf[policyv1.Eviction](f, r).DeleteOptions; {
	case *options.Preconditions.UID != pod.UID:
		answerStatus(w, http.StatusConflict, nil)
	case f.budgets[pod.Name] != "":
		w.Header().Set("Retry-After", "10")
		answerStatus(w, http.StatusTooManyRequests, &metav1.StatusDetails{Causes: []metav1.StatusCause{
			{Type: policyv1.DisruptionBudgetCause, Message: "budget " + f.budgets[pod.Name] + " allows none"},
		}})
	case len(options.DryRun) > 0:
		f.calls["evict"]--
		w.WriteHeader(http.StatusCreated)
	default:
		if !f.nodes[pod.Spec.NodeName].Spec.Unschedulable {
			f.t.Errorf("pod %s was evicted before the cordon", pod.Name)
		}
		pod.DeletionTimestamp = new(metav1.Now())
		w.WriteHeader(http.StatusCreated)
	}
}
