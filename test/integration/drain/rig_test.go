//go:build integration

// Package drain runs the worker against a real Kubernetes API server, as a user that has only the worker's role.
// The tests play the kubelet.
package drain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/integration/kube"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const root = "../../.."

func TestMain(m *testing.M) { proctest.Main(m) }

// grantRole returns the kubeconfig of a user with the role that the chart grants, which must be the documented one.
func grantRole(t *testing.T, cluster *kube.Cluster) string {
	rendered := proctest.Run(t, 0, cluster.Command(t, "helm", "template", "scaler", root+"/deploy/helm/scaler", "--namespace=default",
		"--values", root+"/deploy/helm/nats-values.yaml", "--set=worker.clusterAccess=true,worker.serviceAccount.name=worker",
		"--show-only=templates/worker/clusterrole.yaml")).Stdout()
	page, err := os.ReadFile(filepath.Join(root, "docs", "kubernetes.md"))
	proctest.Must(t, err)
	_, rules, found := strings.Cut(string(page), "\nrules:\n")
	if rules, _, _ = strings.Cut(rules, "```"); !found || !strings.Contains(rendered, "\nrules:\n"+rules+"---") {
		t.Errorf("docs/kubernetes.md has the rules\n%s\nand the chart\n%s", rules, rendered)
	}
	cluster.Apply(t, rendered)
	cluster.Kubectl(t, "create", "serviceaccount", "worker")
	return cluster.KubeconfigFor(t, cluster.Kubectl(t, "create", "token", "worker"))
}

// grantLesserRole returns the kubeconfig of a user who may read nothing about volumes.
func grantLesserRole(t *testing.T, cluster *kube.Cluster) string {
	cluster.Apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: lesser}, rules: [
  {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]},
  {apiGroups: [""], resources: [pods], verbs: [list]},
  {apiGroups: [""], resources: [pods/eviction], verbs: [create]}]}`)
	cluster.Kubectl(t, "create", "serviceaccount", "lesser")
	cluster.Kubectl(t, "create", "clusterrolebinding", "lesser", "--clusterrole=lesser", "--serviceaccount=default:lesser")
	return cluster.KubeconfigFor(t, cluster.Kubectl(t, "create", "token", "lesser"))
}

// rig is one group of local machines with a NATS and a worker of its own.
type rig struct {
	t       *testing.T
	cluster *kube.Cluster
	client  *client.Client
	worker  *proctest.Worker

	group, dir, config, kubeconfig, url string
}

func newRig(t *testing.T, cluster *kube.Cluster, kubeconfig, group, settings string) *rig {
	r := &rig{t: t, cluster: cluster, kubeconfig: kubeconfig, group: group, dir: t.TempDir()}
	r.config = filepath.Join(r.dir, "scaler.yaml")
	proctest.Must(t, os.WriteFile(r.config, fmt.Appendf(nil, `
defaults: {max: 5, pollInterval: 100ms, retry: {initial: 50ms, max: 200ms}, readiness: kubernetes, drain: {via: kubernetes}}
accounts: {dev: {provider: local, dir: nodes, settleTime: 200ms}}
groups: {%s: {%s}}
`, group, settings), 0o600))
	r.url = proctest.StartNATS(t, proctest.FreePort(t)).URL()
	r.startWorker()
	conn, err := nats.Connect(r.url)
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	r.client, err = client.New(conn, client.Options{})
	proctest.Must(t, err)
	return r
}

func (r *rig) startWorker() {
	r.worker = proctest.StartWorker(r.t, proctest.Command{
		Args: []string{"--config", r.config, "--nats-url", r.url, "--lease=2s"}, Env: []string{"SCALER_KUBECONFIG=" + r.kubeconfig},
	})
	proctest.Must(r.t, r.worker.WaitReady(proctest.Context(r.t)))
}

func (r *rig) check(code int, kubeconfig, phrase string) {
	r.t.Helper()
	process := proctest.Run(r.t, code, proctest.Command{
		Path: proctest.Program(r.t, "scaler-worker"), Args: []string{"check", "--online", "--config", r.config}, Env: []string{"KUBECONFIG=" + kubeconfig},
	})
	if !strings.Contains(process.Stdout()+process.Stderr(), phrase) {
		r.t.Errorf("check did not say %q", phrase)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	if err := proctest.Until(proctest.Context(r.t), holds); err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (r *rig) send(request events.Request) client.Receipt {
	r.t.Helper()
	receipt, err := r.client.Publish(proctest.Context(r.t), r.group, request)
	proctest.Must(r.t, err)
	return receipt
}

// expect waits for a result, which has completed if the reason is empty.
func (r *rig) expect(receipt client.Receipt, reason events.Reason, phrases ...string) {
	r.t.Helper()
	result, err := r.client.Wait(proctest.Context(r.t), receipt)
	if err != nil || result.Reason != reason || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(result.Message, p) }) {
		r.t.Fatalf("got %+v and %v, want %q with %q", result, err, reason, phrases)
	}
}

func (r *rig) machines() []string {
	ids, err := proctest.NodeFiles(filepath.Join(r.dir, "nodes"), r.group)
	proctest.Must(r.t, err)
	return ids
}

func (r *rig) expectMachines(want ...string) {
	r.t.Helper()
	if got := r.machines(); !slices.Equal(got, want) {
		r.t.Fatalf("the machines are %v, want %v", got, want)
	}
}

// grow makes one machine, whose Node has the given name.
func (r *rig) grow(node string) string {
	r.t.Helper()
	before := r.machines()
	receipt := r.send(events.Request{Action: events.Add, Count: 1})
	id := r.nextMachine(before...)
	r.join(node, id, "True")
	r.expect(receipt, "")
	return id
}

func (r *rig) nextMachine(known ...string) (id string) {
	r.t.Helper()
	r.await("a new machine", func() bool {
		fresh := slices.DeleteFunc(r.machines(), func(id string) bool { return slices.Contains(known, id) })
		id = append(fresh, "")[0]
		return id != ""
	})
	return id
}

func (r *rig) join(node, id, ready string) {
	r.t.Helper()
	r.cluster.Apply(r.t, fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: 'local://%s/%s'}}", node, r.group, id))
	r.setStatus("node/"+node, fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": %q}]}`, ready))
}

func (r *rig) setStatus(object, status string) {
	r.t.Helper()
	r.cluster.Kubectl(r.t, "patch", object, "--subresource=status", "--type=merge", `--patch={"status": `+status+"}")
}

// run starts a pod under a controller of the given kind, with further keys in its spec.
func (r *rig) run(pod, node, controller string, keys ...string) {
	r.t.Helper()
	r.cluster.Apply(r.t, fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {app: %[1]s}
  ownerReferences: [{apiVersion: apps/v1, kind: %s, name: owner, uid: owner, controller: true}]
spec: {nodeName: %s, containers: [{name: main, image: none}], %s}
`, pod, controller, node, strings.Join(keys, ", ")))
	r.setStatus("pod/"+pod, `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
}

// field is empty also if the object does not exist.
func (r *rig) field(object, path string) string {
	r.t.Helper()
	return r.cluster.Kubectl(r.t, "get", object, "--ignore-not-found", "--output=jsonpath={"+path+"}")
}

func (r *rig) cordoned(node string) bool {
	return r.field("node/"+node, ".spec.unschedulable") == "true"
}
func (r *rig) marked(node string) bool {
	return strings.Contains(r.field("node/"+node, ".metadata.annotations"), "scaler/cordoned")
}
func (r *rig) evicted(pod string) bool {
	return r.field("pod/"+pod, ".metadata.deletionTimestamp") != ""
}
func (r *rig) exists(object string) bool { return r.field(object, ".metadata.name") != "" }
