package caimport

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
)

const clusterConfig = `{
  "imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "123"},
  "nodeConfigs": {
    "pool1": {"cloudInit": "join hunter2\n", "labels": {"role": "ci"}, "serverLabels": {"team": "ml"}, "placementGroup": "spread",
      "taints": [{"key": "ci", "value": "true", "effect": "NoSchedule"}, {"key": "spot", "effect": "NoExecute"}]},
    "Arm_2": {"subnetIPRange": "10.0.1.0/24"}
  }
}`

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// hetznerFlags leaves exactly these HCLOUD_ variables set.
func hetznerFlags(t *testing.T, variables map[string]string) Flags {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HCLOUD_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv("HCLOUD_"+name, value)
	}
	return Flags{CloudProvider: "hetzner", Nodes: []string{"1:10:CPX32:FSN1:pool1", "0:3:cax21:hel1:Arm_2"}, CloudInitDir: t.TempDir()}
}

func expectJSON(t *testing.T, values providers.Values, want string) {
	t.Helper()
	got, err := json.Marshal(values)
	if must(t, err); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHetznerFromSingleVariables(t *testing.T) {
	flags := hetznerFlags(t, map[string]string{
		"TOKEN": "hunter2", "CLOUD_INIT": encoded("join hunter2\n"), "IMAGE": "role=node", "SSH_KEY": "ops", "NETWORK": "4711",
		"FIREWALL": "nodes", "PUBLIC_IPV4": "False", "ENDPOINT": "http://127.0.0.1:1/v1",
	})
	result, cfg := imported(t, flags)
	path := filepath.Join(flags.CloudInitDir, "pool1.txt")
	expectJSON(t, cfg.Groups["pool1"].Specs[0], fmt.Sprintf(`{"firewalls":["nodes"],"image":"role=node","location":"fsn1","networks":["4711"],`+
		`"publicIPv4":false,"serverType":"cpx32","sshKeys":["ops"],"userDataFile":%q}`, path))
	if s := cfg.Groups["pool1"].Settings; s.Min != 1 || s.Max != 10 || cfg.Accounts["hetzner"].Endpoint != "http://127.0.0.1:1/v1" {
		t.Errorf("wrong bounds or endpoint in:\n%s", result.YAML)
	}
	if string(result.Files[path]) != "join hunter2\n" || strings.Contains(string(result.YAML), "hunter2") {
		t.Errorf("the user data is %q, beside:\n%s", result.Files[path], result.YAML)
	}
}

func TestHetznerFromAClusterConfig(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.json")
	must(t, os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(clusterConfig, "\n", "\r\n")), 0o600))
	for name, value := range map[string]string{"CLUSTER_CONFIG": encoded(clusterConfig), "CLUSTER_CONFIG_FILE": file} {
		flags := hetznerFlags(t, map[string]string{name: value, "IMAGE": "unused"})
		result, cfg := imported(t, flags)
		expectJSON(t, cfg.Groups["pool1"].Specs[0], fmt.Sprintf(`{"image":"ubuntu-24.04","labels":{"team":"ml"},"location":"fsn1",`+
			`"placementGroup":"spread","serverType":"cpx32","userDataFile":%q}`, filepath.Join(flags.CloudInitDir, "pool1.txt")))
		expectJSON(t, cfg.Groups["Arm_2"].Specs[0], `{"image":"123","location":"hel1","serverType":"cax21"}`)
		for _, want := range []string{"role: ci", "ci=true:NoSchedule", "spot:NoExecute", "Not used: nodeConfigs.Arm_2.subnetIPRange"} {
			if !strings.Contains(string(result.YAML), want) {
				t.Errorf("%s: no %q in:\n%s", name, want, result.YAML)
			}
		}
	}
}

func TestHetznerFaults(t *testing.T) {
	for _, c := range []struct{ want, nodes, variable, value string }{
		{want: "want min:max:type:location:name", nodes: "0:1:pool"},
		{want: "want min:max:type:location:name", nodes: "0:1:cpx32::pool"},
		{want: "cannot be adopted", nodes: "0:1:cpx32:fsn1:a.b"},
		{want: "twice", nodes: "0:1:cpx32:nbg1:pool1"},
		{want: `no pool "Pool1"`, nodes: "0:1:cpx32:nbg1:Pool1", variable: "CLUSTER_CONFIG", value: encoded(clusterConfig)},
		{want: "no image for cpx32", variable: "CLUSTER_CONFIG", value: encoded(`{"nodeConfigs": {"pool1": {}}}`)},
		{want: "HCLOUD_CLUSTER_CONFIG is not JSON", variable: "CLUSTER_CONFIG", value: encoded("hunter2")},
		{want: "HCLOUD_CLUSTER_CONFIG_FILE cannot be read", variable: "CLUSTER_CONFIG_FILE", value: "/no/hunter2"},
		{want: "larger than 16 MiB", variable: "CLUSTER_CONFIG_FILE", value: "/dev/zero"},
		{want: "HCLOUD_CLOUD_INIT is not base64", variable: "CLOUD_INIT", value: "# hunter2"},
		{want: "want true or false", variable: "PUBLIC_IPV6", value: "maybe"},
	} {
		flags := hetznerFlags(t, map[string]string{c.variable: c.value})
		if c.nodes != "" {
			flags.Nodes = append(flags.Nodes, c.nodes)
		}
		if _, err := Import(flags); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestHetznerPoolWithTheLongestLabel(t *testing.T) {
	flags, name := hetznerFlags(t, nil), strings.Repeat("p", 63)
	flags.Nodes = []string{"0:1:cpx32:fsn1:" + name}
	if result, cfg := imported(t, flags); cfg.Groups[name] == nil {
		t.Errorf("got:\n%s", result.YAML)
	}
}

func TestHetznerUsesOrNamesEveryKey(t *testing.T) {
	flags := hetznerFlags(t, map[string]string{
		"FIREWALL": "all", "IMAGE": "hunter2", "SERVER_CREATION_TIMEOUT": "9", "NETWORKS": "hunter2", "TOKEN": "hunter2",
		"CLUSTER_CONFIG": encoded(`{"imagesForArch": {"amd64": "debian-12", "riscv": "hunter2"}, "later": "hunter2", "nodeConfigs": {"spare": {},
			"pool1": {"Firewalls": ["web", "all"], "volumes": ["hunter2"], "serverLabels": {"hcloud/node-group": "x"},
				"taints": [{"key": "a", "effect": "NoExecute", "timeAdded": null}]}}}`),
	})
	flags.Nodes, flags.Region = flags.Nodes[:1], "fsn1"
	result, cfg := imported(t, flags)
	expectJSON(t, cfg.Groups["pool1"].Specs[0], `{"firewalls":["all","web"],"image":"debian-12","location":"fsn1","serverType":"cpx32"}`)
	expectUnused(t, result, "--region", "$HCLOUD_IMAGE", "$HCLOUD_NETWORKS", "$HCLOUD_SERVER_CREATION_TIMEOUT", "imagesForArch.riscv", "later",
		"nodeConfigs.spare", "nodeConfigs.pool1.volumes", "nodeConfigs.pool1.taints.timeAdded", "nodeConfigs.pool1.serverLabels.hcloud/node-group")
}
