//go:build integration

package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	chart      = root + "/deploy/helm/scaler"
	natsValues = root + "/deploy/helm/nats-values.yaml"
	everything = "testdata/everything.yaml"
)

func helm(t *testing.T, want int, args ...string) *proctest.Process {
	t.Helper()
	return proctest.Run(t, want, proctest.Command{Path: proctest.Tool(t, "helm"), Args: args})
}

// render decodes what one of the worker's templates makes.
func render(t *testing.T, template string, args ...string) (rendered object) {
	t.Helper()
	args = append([]string{"template", "scaler", chart, "--values", natsValues, "--show-only", "templates/worker/" + template}, args...)
	proctest.Must(t, yaml.Unmarshal([]byte(helm(t, 0, args...).Stdout()), &rendered))
	return rendered
}

func TestChartLints(t *testing.T) {
	for _, values := range []string{natsValues, everything} {
		helm(t, 0, "lint", "--strict", chart, "--values", values)
	}
}

func TestManifestsAreCurrent(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "scaler.yaml")
	proctest.Run(t, 0, proctest.Command{Path: "make", Args: []string{"manifests", "MANIFESTS=" + fresh}, Dir: root})
	if read(t, fresh) != read(t, root, "deploy/kubernetes/scaler.yaml") {
		t.Error("deploy/kubernetes/scaler.yaml is not what the chart renders: run make manifests")
	}
}

func TestRenderedConfigurationPassesCheck(t *testing.T) {
	for _, values := range []string{natsValues, everything} {
		config := write(t, filepath.Join(t.TempDir(), "scaler.yaml"), render(t, "configmap.yaml", "--values", values).Data["scaler.yaml"])
		proctest.Run(t, 0, proctest.Command{Path: proctest.Program(t, "scaler-worker"), Args: []string{"check", "--config", config}})
	}
}

func TestConfigurationArrivesUnchangedAndRollsTheWorkers(t *testing.T) {
	example := read(t, root, "deploy/scaler.yaml")
	names := map[string]string{}
	for name, text := range map[string]string{
		"the example":      example,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
		"no last newline":  strings.TrimSpace(example),
		"blank lines":      "\n  \n" + example + "\n\n",
		"document start":   "---\n" + example + "# {{ .Release.Name }}\n",
		"tabs and Unicode": example + "#\tgrüße 🙂\n",
	} {
		file := "config=" + write(t, filepath.Join(t.TempDir(), "scaler.yaml"), text)
		configMap := render(t, "configmap.yaml", "--set-file", file)
		if got := configMap.Data["scaler.yaml"]; got != text {
			t.Errorf("%s: the ConfigMap holds %q, want %q", name, got, text)
		}
		if other, same := names[configMap.Metadata.Name]; same {
			t.Errorf("a change from %s to %s rolls nothing", other, name)
		}
		names[configMap.Metadata.Name] = name
	}
	if render(t, "configmap.yaml").Metadata.Name == render(t, "configmap.yaml", "--set=configFiles.notes=a").Metadata.Name {
		t.Error("a change to configFiles rolls nothing")
	}
}

func TestGatewaySleepsOnlyWhereKubernetesCan(t *testing.T) {
	for flag, want := range map[string]bool{
		"--kube-version=1.29.9": false, "--kube-version=v1.30.0-eks-1": true, "--set=gateway.preStopSeconds=0": false,
	} {
		if got := strings.Contains(helm(t, 0, "template", chart, "--values", everything, flag).Stdout(), "preStop:"); got != want {
			t.Errorf("%s: a preStop hook is rendered: %t, want %t", flag, got, want)
		}
	}
}

func TestNotesWarnOfUnnamedAutoscalerGroups(t *testing.T) {
	for groups, want := range map[string]bool{`[]`: true, `["k8s-*"]`: false} {
		said := helm(t, 0, "install", "scaler", chart, "--dry-run=client", "--values", everything, "--set-json=gateway.grpc.groups="+groups).Stdout()
		if got := strings.Contains(said, "may resize every group"); got != want {
			t.Errorf("with the groups %s helm warns: %t, want %t", groups, got, want)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	const gateway = "gateway.tokens.secret=a,gateway.tokens.key=b,gateway.nats.user=operator,gateway.nats.password.secret=a,gateway.nats.password.key=b,"
	for set, want := range map[string]string{
		"nats.url=":                                  "nats.url is required",
		"nats.url=nats://worker:hunter2@nats":        "must hold no credentials",
		"nats.password=hunter2":                      "/nats/password",
		"nats.user=":                                 "nats.password needs nats.user",
		"nats.token.secret=login":                    "/nats/token",
		"nats.tls.cert.secret=a,nats.tls.cert.key=b": "go together",
		"replicaCount=3":                             "replicaCount",
		"worker.lease=10":                            "/worker/lease",
		"worker.streamReplicas=6":                    "/worker/streamReplicas",
		"worker.terminationGracePeriodSeconds=1":     "/worker/terminationGracePeriodSeconds",
		"worker.serviceAccount.create=false":         "worker.serviceAccount.name is required",
		"config.groups.demo.max=1":                   "/config",

		"gateway.preStopSeconds=30":                    "must be below gateway.terminationGracePeriodSeconds",
		"gateway.tokens=hunter2":                       "/gateway/tokens",
		"gateway.nodes.enabled=true":                   "gateway.tokens is required",
		"gateway.grpc.enabled=true":                    "gateway.tokens is required",
		"gateway.tokens.secret=a,gateway.tokens.key=b": "gateway.nats needs a login",

		gateway + "gateway.connectors.a.kind=gitea,gateway.connectors.a.group=ci,gateway.connectors.a.tokenFile=t": "gateway.connectorsSecret is required",

		gateway + "gateway.grpc.enabled=true":                                "gateway.grpc needs cert, key and clientCA",
		gateway + "gateway.tls.cert.secret=a,gateway.tls.cert.key=b":         "gateway.tls.cert and gateway.tls.key go together",
		gateway + "gateway.nats.tls.key.secret=a,gateway.nats.tls.key.key=b": "gateway.nats.tls.cert and",

		"worker.autoscaling.enabled=true,worker.autoscaling.minReplicas=11":          "above maxReplicas",
		"nats.creds.secret=a,nats.creds.key=b,nats.nkey.secret=a,nats.nkey.key=seed": "not both",
	} {
		values := "--set=nats.url=nats,nats.user=worker,nats.password.secret=a,nats.password.key=b"
		if strings.HasPrefix(set, "nats.password") {
			values = "--set=nats.url=nats"
		}
		if said := helm(t, 1, "template", chart, values, "--set", set).Stderr(); !strings.Contains(said, want) {
			t.Errorf("--set %s: helm said %q, want %q", set, said, want)
		}
	}
}
