//go:build integration

package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/test/integration/kube"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// These narrow the selector that namespace.pods makes of an application's name.
const (
	workers  = "scaler,app.kubernetes.io/component=worker"
	gateways = "scaler,app.kubernetes.io/component=gateway"
)

func TestKubernetes(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	cluster.StartControllers(t, "deployment", "replicaset", "statefulset")
	t.Run("the documented install", func(t *testing.T) { documentedInstall(t, cluster) })
	t.Run("upgrades", func(t *testing.T) { upgrades(t, cluster) })
	t.Run("plain manifests", func(t *testing.T) { plainManifests(t, cluster) })
	t.Run("every option", func(t *testing.T) { everyOption(t, cluster) })
}

// documentedInstall runs the commands of docs/deploy.md, and then the pods that come of them.
func documentedInstall(t *testing.T, cluster *kube.Cluster) {
	dir := checkout(t)
	shell := func(script string) string {
		command := cluster.Command(t, "sh", "-euc", script)
		command.Dir = dir
		command.Env = append(command.Env, "REPOSITORY=registry.example.com/scaler", "PATH="+strings.Join([]string{
			filepath.Dir(proctest.Tool(t, "kubectl")), filepath.Dir(proctest.Tool(t, "helm")), os.Getenv("PATH"),
		}, string(filepath.ListSeparator)))
		return proctest.Run(t, 0, command).Stdout()
	}
	shell(documented(t, "kubectl create namespace"))
	if said := shell(documented(t, "helm upgrade --install")); !strings.Contains(said, "uses the local provider") {
		t.Errorf("helm did not warn of the local provider:\n%s", said)
	}
	scaler := namespace{cluster, "scaler"}
	expectRestricted(t, scaler)

	host := newHost(dir)
	var servers []container
	for _, pod := range scaler.pods(t, "nats", 3) {
		servers = append(servers, scaler.unpack(t, pod))
	}
	host.startNATS(t, servers)
	var worker container
	for _, pod := range scaler.pods(t, "scaler", 3) {
		worker = scaler.unpack(t, pod)
		// Unlike real pods these share their nodes, since the group may still be moving when the request comes.
		worker.mounts["/var/lib/scaler"] = filepath.Join(dir, "data")
		host.startWorker(t, worker)
	}

	operator := container{mounts: map[string]string{"/secrets": host.secrets}, env: map[string]string{
		"SCALER_NATS_URL": "tls://nats-0.nats:4222", "SCALER_NATS_CA": "/secrets/ca.crt",
	}}
	for line := range strings.Lines(read(t, host.secrets, "operator.env")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		operator.env[name] = value
	}
	host.add(t, operator, "first", 3, 3)
	if status := host.publish(t, worker, "status"); !strings.Contains(status, "demo") {
		t.Errorf("status, as the chart's notes run it in a worker's pod, lacks demo:\n%s", status)
	}

	shell(documented(t, "gateway.tokens"))
	gateway := scaler.pods(t, gateways, 2)[0]
	host.addThroughGateway(t, scaler.unpack(t, gateway), 4)
	if gateway.Spec.Containers[0].Lifecycle.PreStop.Sleep.Seconds == 0 {
		t.Error("a gateway stops while its Service still sends it requests")
	}

	config := read(t, root, "deploy/scaler.yaml")
	write(t, filepath.Join(dir, "scaler.yaml"), config)
	write(t, filepath.Join(dir, "cloud.env"), "HCLOUD_TOKEN=dummy\n")
	proctest.Must(t, os.Symlink(filepath.Dir(proctest.Program(t, "scaler-worker")), filepath.Join(dir, "bin")))
	shell(documented(t, "--set-file config"))
	// No pod becomes ready here, so the roll stops at one new pod beside the three old ones.
	var rolled []container
	for _, pod := range scaler.pods(t, workers, 4) {
		if len(pod.Spec.Containers[0].EnvFrom) > 0 {
			rolled = append(rolled, scaler.unpack(t, pod))
		} else if got := scaler.files(t, object{}, pod.Spec.Volumes[0])["scaler.yaml"]; got != render(t, "configmap.yaml").Data["scaler.yaml"] {
			t.Errorf("an old pod would restart with the configuration %q", got)
		}
	}
	if len(rolled) != 1 || rolled[0].env["HCLOUD_TOKEN"] != "dummy" || rolled[0].env["SCALER_NATS_URL"] != worker.env["SCALER_NATS_URL"] ||
		read(t, rolled[0].mounts["/etc/scaler"], "scaler.yaml") != config {
		t.Errorf("the upgrade made %+v, want one pod with the new configuration and token and the old NATS", rolled)
	}
}

// upgrades follows the ConfigMaps through a roll that stalls, as all do here, and through its rollback.
func upgrades(t *testing.T, cluster *kube.Cluster) {
	n := restricted(t, cluster, "upgrades")
	run := func(pods int, want []string, args ...string) {
		t.Helper()
		proctest.Run(t, 0, cluster.Command(t, "helm", append(args, "--namespace", n.name)...))
		var got []string
		for _, configMap := range n.get(t, "configmaps").Items {
			if got = append(got, configMap.Data["scaler.yaml"]); !configMap.Immutable {
				t.Errorf("%s can be changed in place", configMap.Metadata.Name)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("after helm %v the configurations are %q, want %q", args, got, want)
		}
		if pods > 0 {
			n.pods(t, workers, pods)
		}
	}
	upgrade := func(config string) []string {
		return []string{"upgrade", "--install", "scaler", chart, "--values", natsValues, "--set-literal=config=" + config}
	}
	const first, second = "# grüße\r\n\tfirst \n\n", "second"
	run(3, []string{first}, upgrade(first)...)
	// A Deployment gives up a roll's pod only while its other pods are ready, which a kubelet would say.
	for _, pod := range n.pods(t, workers, 3) {
		cluster.Kubectl(t, "patch", "pod", pod.Metadata.Name, "--namespace", n.name, "--subresource=status", "--patch",
			`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`)
	}
	run(4, []string{first, second}, upgrade(second)...)
	run(3, []string{first}, "rollback", "scaler")
	run(4, []string{first, second}, upgrade(second)...)
	run(3, []string{first, second}, upgrade(first)...)
	run(3, []string{first}, upgrade(first)...)
	run(0, nil, "uninstall", "scaler")
}

func plainManifests(t *testing.T, cluster *kube.Cluster) {
	plain := restricted(t, cluster, "plain")
	move := strings.NewReplacer(`namespace: "scaler"`, "namespace: plain", "namespace: scaler", "namespace: plain")
	for _, file := range []string{"nats.yaml", "scaler.yaml"} {
		cluster.Apply(t, move.Replace(read(t, root, "deploy/kubernetes", file)))
	}
	plain.pods(t, "nats", 3)
	if plain.pods(t, "scaler", 3)[0].Spec.AutomountServiceAccountToken {
		t.Error("a worker has a Kubernetes token unasked")
	}
}

func everyOption(t *testing.T, cluster *kube.Cluster) {
	cluster.Apply(t, read(t, "testdata/crds.yaml"))
	cluster.Kubectl(t, "wait", "--for=condition=Established", "--all", "crd", "--timeout", proctest.Patience.String())
	options := restricted(t, cluster, "options")
	cluster.Apply(t, helm(t, 0, "template", "scaler", chart, "--namespace=options", "--values", everything).Stdout())
	// No autoscaler runs here, so the Deployment keeps the one pod that it gets by default.
	worker := options.pods(t, workers, 1)[0]
	expectDocumentedRole(t, options, worker)
	expectSecuredGateway(t, options, options.pods(t, gateways, 3)[0])

	kinds := strings.Fields(cluster.Kubectl(t, "get", "hpa,pdb,servicemonitor,prometheusrule", "--namespace=options", "--output=name"))
	if len(kinds) != 5 {
		t.Errorf("the optional objects are %v, want 5", kinds)
	}
	stored := cluster.Kubectl(t, "get", "prometheusrule", "everything-worker", "--namespace=options", "--output=jsonpath={.spec}")
	if got, want := alerts(t, stored), alerts(t, read(t, chart, "files/alerts.yaml")); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the PrometheusRule has the alerts %v, want %v", got, want)
	}

	// The longest release name, with the options that the others exclude.
	cluster.Apply(t, helm(t, 0, "template", strings.Repeat("x", 53), chart, "--namespace=options", "--set",
		"nats.url=nats,nats.nkey.secret=login,nats.nkey.key=seed,worker.serviceAccount.create=false,worker.serviceAccount.name=mine").Stdout())
	options.pods(t, workers, 4)
}

// expectDocumentedRole compares a worker's rights with those of an account that has the role of docs/kubernetes.md.
func expectDocumentedRole(t *testing.T, n namespace, worker object) {
	t.Helper()
	_, role, _ := strings.Cut(read(t, root, "docs/kubernetes.md"), "```yaml\napiVersion: rbac")
	role, _, _ = strings.Cut(role, "```")
	n.cluster.Apply(t, "apiVersion: rbac"+role)
	n.cluster.Kubectl(t, "create", "clusterrolebinding", "documented", "--clusterrole=scaler-worker", "--serviceaccount="+n.name+":documented")
	rights := func(account string) string {
		return n.cluster.Kubectl(t, "auth", "can-i", "--list", "--namespace", n.name, "--as=system:serviceaccount:"+n.name+":"+account)
	}
	var got, want string
	err := proctest.Until(proctest.Context(t), func() bool {
		got, want = rights(worker.Spec.ServiceAccountName), rights("documented")
		return strings.Contains(want, "pods/eviction")
	})
	if err != nil || got != want || !worker.Spec.AutomountServiceAccountToken {
		t.Errorf("a worker has no token, or may\n%s\nwant\n%s", got, want)
	}
}

type alert struct{ Alert, Expr string }

func alerts(t *testing.T, rules string) (all []alert) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	proctest.Must(t, yaml.Unmarshal([]byte(rules), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func restricted(t *testing.T, cluster *kube.Cluster, name string) namespace {
	t.Helper()
	cluster.Kubectl(t, "create", "namespace", name)
	cluster.Kubectl(t, "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	expectRestricted(t, namespace{cluster, name})
	return namespace{cluster, name}
}

// expectRestricted shows that the namespace refuses a careless pod, without which accepting ours would prove nothing.
func expectRestricted(t *testing.T, n namespace) {
	t.Helper()
	refused := proctest.Run(t, 1, n.cluster.Command(t, "kubectl", "run", "careless", "--image=careless", "--namespace", n.name))
	if !strings.Contains(refused.Stderr(), `violates PodSecurity "restricted`) {
		t.Fatalf("%s is not restricted: %s", n.name, refused.Stderr())
	}
}
