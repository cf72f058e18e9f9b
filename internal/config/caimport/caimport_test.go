package caimport

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/pkg/providers"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/metal.ini")
	must(t, err)
	return string(data)
}

func metalFlags(t *testing.T, ini string) Flags {
	path := filepath.Join(t.TempDir(), "cloud.ini")
	must(t, os.WriteFile(path, []byte(ini), 0o600))
	return Flags{CloudProvider: "packet", Nodes: []string{"0:10:pool1", "1:3:big"}, ClusterName: "prod", CloudConfig: path, CloudInitDir: t.TempDir()}
}

func imported(t *testing.T, flags Flags) (Result, *config.Config) {
	t.Helper()
	result, err := Import(flags)
	must(t, err)
	for path, data := range result.Files {
		must(t, os.WriteFile(path, data, 0o600))
	}
	cfg, err := config.Parse(result.YAML, "/", drivers.All())
	must(t, err)
	return result, cfg
}

func expectValues(t *testing.T, values providers.Values, want map[string]string) {
	t.Helper()
	var got map[string]string
	if must(t, values.Decode(&got)); !maps.Equal(got, want) {
		encoded, _ := json.Marshal(values)
		t.Errorf("got %s, want %v", encoded, want)
	}
}

func expectUnused(t *testing.T, result Result, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(result.Unused)), slices.Sorted(slices.Values(want))) {
		t.Errorf("unused: %q, want %q", result.Unused, want)
	}
	for _, name := range want {
		if text := string(result.YAML); !strings.Contains(text, "# Not used: "+name) || strings.Contains(text, "hunter2") {
			t.Errorf("want %s, and no value, in:\n%s", name, text)
		}
	}
}

func TestFacilityOfOlderReleases(t *testing.T) {
	for facility, metro := range map[string]string{"ams1": "am", "EWR1": "ny", "sjc1": "sv", "da11": "da"} {
		_, cfg := imported(t, metalFlags(t, strings.Replace(sample(t), "metro = da", "facility = "+facility, 1)))
		expectValues(t, cfg.Groups["big"].Specs[0], map[string]string{"metro": metro, "plan": "m3.large.x86", "os": "debian_12", "reservation": "prefer"})
	}
}

func TestEquinixMetalNamesWhatItDoesNotUse(t *testing.T) {
	result, _ := imported(t, metalFlags(t, sample(t)))
	expectUnused(t, result)
	result, _ = imported(t, metalFlags(t, "[global]\nplan = hunter2\n"+strings.Replace(sample(t), "[global]", `[nodegroupdef "default"]`, 1)+
		"facility = ams1\nproject-id = hunter2\napi-server-endpoint = 192.0.2.1:6443\n"))
	expectUnused(t, result, "[global] plan", `[nodegroupdef "big"] facility`, `[nodegroupdef "big"] project-id`)
}

func TestEquinixMetal(t *testing.T) {
	flags := metalFlags(t, sample(t))
	path := filepath.Join(flags.CloudInitDir, "pool1.tmpl")
	result, cfg := imported(t, flags)
	expectValues(t, cfg.Accounts["metal"].Values, map[string]string{
		"projectID": "0b1c2d3e-0000-4000-8000-000000000001", "clusterName": "prod", "apiServerEndpoint": "192.0.2.1:6443",
	})
	expectValues(t, cfg.Groups["pool1"].Specs[0], map[string]string{
		"metro": "sv", "plan": "c3.small.x86", "os": "ubuntu_22_04", "billing": "hourly",
		"hostnamePattern": "k8s-{{.ClusterName}}-{{.NodeGroup}}-{{.RandString8}}", "cloudInitFile": path,
	})
	expectValues(t, cfg.Groups["big"].Specs[0], map[string]string{"metro": "da", "plan": "m3.large.x86", "os": "debian_12", "reservation": "prefer"})
	if s := cfg.Groups["big"].Settings; s.Min != 1 || s.Max != 3 {
		t.Errorf("big is %d to %d", s.Min, s.Max)
	}
	if template := string(result.Files[path]); template != "#!/bin/sh\njoin {{.APIServerEndpoint}} --password hunter2\n" {
		t.Errorf("the template is %q", template)
	}
	if text := string(result.YAML); strings.Contains(text, "hunter2") || strings.Contains(text, "IyEvYmlu") {
		t.Errorf("user data in the output:\n%s", text)
	}
}

func TestEachClusterGetsAnAccountAndNamesStayText(t *testing.T) {
	flags := metalFlags(t, sample(t)+"cluster-name = \"no: #1\"\n[nodegroupdef \"Pool1\"]\nmetro = ny\n")
	flags.Nodes = append(flags.Nodes, "0:1:007", "0:1:null")
	result, cfg := imported(t, flags)
	if cluster := cfg.Accounts[cfg.Groups["big"].Settings.Account].Values["clusterName"]; string(cluster) != `"no: #1"` {
		t.Errorf("big is in cluster %s", cluster)
	}
	if cfg.Groups["007"] == nil || cfg.Groups["null"] == nil || !strings.Contains(string(result.YAML), `Not used: [nodegroupdef "Pool1"] metro`) {
		t.Errorf("got:\n%s", result.YAML)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t)
	flags := metalFlags(t, clean)
	want, _ := imported(t, flags)
	for name, ini := range map[string]string{
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"letter case":     strings.NewReplacer("[global]", "[Global]", "project-id", "Project-ID", "hourly", "Hourly").Replace(clean),
		"default section": "[global]\n" + strings.Replace(clean, "[global]", `[nodegroupdef "default"]`, 1),
	} {
		must(t, os.WriteFile(flags.CloudConfig, []byte(ini), 0o600))
		if got, _ := imported(t, flags); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got\n%s", name, got.YAML)
		}
	}
}

func TestAlicloud(t *testing.T) {
	t.Setenv("REGION_ID", "cn-beijing")
	t.Setenv("ACCESS_KEY_SECRET", "hunter2")
	for flag, region := range map[string]string{"": "cn-beijing", "cn-hangzhou": "cn-hangzhou"} {
		result, cfg := imported(t, Flags{CloudProvider: "AliCloud", Nodes: []string{"1:5:asg-1", "0:2:asg:2"}, Region: flag})
		expectValues(t, cfg.Accounts["alicloud"].Values, map[string]string{"region": region})
		expectValues(t, cfg.Groups["asg-2"].Specs[0], map[string]string{"scalingGroupID": "asg:2"})
		if strings.Contains(string(result.YAML), "hunter2") {
			t.Errorf("a secret in the output:\n%s", result.YAML)
		}
	}
}

func TestRefusals(t *testing.T) {
	clean := sample(t)
	nodes := func(flags ...string) func(*Flags) { return func(f *Flags) { f.Nodes = flags } }
	for _, test := range []struct {
		want, ini string
		change    func(*Flags)
	}{
		{want: "want one of alicloud", change: func(f *Flags) { f.CloudProvider = "gce" }},
		{want: "needs --cloud-config", change: func(f *Flags) { f.CloudConfig = "" }},
		{want: "give --cluster-name", change: func(f *Flags) { f.ClusterName = "" }},
		{want: "give --nodes", change: nodes()},
		{want: "want min:max:name", change: nodes("1:pool")},
		{want: "whole numbers", change: nodes("-1:2:pool")},
		{want: "less than min", change: nodes("3:2:pool")},
		{want: "repeat --nodes", change: nodes("0:2:a,0:2:b")},
		{want: "group a already", change: nodes("0:2:a", "0:3:a")},
		{want: "k8s-nodepool-a-b", change: nodes("0:2:a.b")},
		{want: "[global] has no project-id", ini: "\n"},
		{want: `"big"] alone, where os is missing`, ini: strings.Replace(clean, "os = debian_12", "", 1)},
		{want: `variable "k11"`, ini: clean + "k1=\nk2=\nk3=\nk4=\nk5=\nk6=\nk7=\nk8=\nk9=\nk10=\nk11=\n"},
		{want: `facility "any" names no metro`, ini: strings.Replace(clean, "metro = da", "facility = any", 1)},
		{want: "not base64", ini: clean + "cloudinit = hunter2!\n"},
		{want: "knows no", ini: clean + strings.Repeat("hunter2", 10) + "=\n"},
		{want: "not INI", ini: clean + "cloudinit = \"hunter2\n"},
		{want: "larger than", ini: strings.Repeat("\n", maxINIMiB<<20+1)},
	} {
		if test.ini == "" {
			test.ini = clean
		}
		flags := metalFlags(t, test.ini)
		if test.change != nil {
			test.change(&flags)
		}
		if _, err := Import(flags); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestACommandMayComeAsOneArgument(t *testing.T) {
	want := []string{"--cloud-provider=aws", "--nodes=1:3:my workers", "--nodes=0:2:gpu"}
	known := func(name string) bool { return name != "v" }
	for _, args := range [][]string{
		{`["./cluster-autoscaler"]`, `["--v=4","--cloud-provider=aws","--nodes","1:3:my workers","--nodes=0:2:gpu"]`, ""},
		{"./cluster-autoscaler --v 4 --cloud-provider=aws \\\n  --nodes=1:3:my workers --nodes 0:2:gpu"},
		{"  - ./cluster-autoscaler\n  - --v=4\n  - --cloud-provider=aws\n  - --nodes=1:3:my workers\n  - --nodes=0:2:gpu\n"},
		{"--v", "--cloud-provider aws", "--nodes=1:3:my workers --nodes=0:2:gpu"},
	} {
		own, others, err := SplitArguments(args, known)
		if err != nil || !slices.Equal(own, want) || !slices.Equal(others, []string{"v"}) {
			t.Errorf("%q: %q, %q, %v", args, own, others, err)
		}
	}
}
