package equinixmetal_test

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestSpecReachesTheDevice(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	file := filepath.Join(t.TempDir(), "join.sh")
	source := "\uFEFF#!/bin/sh\r\njoin <{{.APIServerEndpoint}}> {{.BootstrapTokenID}}.{{.BootstrapTokenSecret}} {{.NodeGroup}}\r\n"
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	r.group = providers.Group{Name: "CI_pool", Spec: simkit.Values(map[string]string{
		"metro": "da", "plan": "m3.small.x86", "os": "flatcar_stable", "billing": "monthly", "cloudInitFile": file,
	})}
	r.send("first", 1, "")
	r.setSpec("hostnamePattern", "{{.RandString8}}.{{.ClusterName}}.example")
	r.send("second", 1, "")

	for i, hostname := range []string{`^k8s-sim-ci-pool-[a-z]{8}$`, `^[a-z]{8}\.sim\.example$`} {
		d := r.Devices()[i]
		if !regexp.MustCompile(hostname).MatchString(d.Hostname) || d.Metro != "da" || d.Plan != "m3.small.x86" || d.OS != "flatcar_stable" ||
			d.Billing != "monthly" || d.Tags[1] != "k8s-nodepool-CI_pool" || d.UserData != "#!/bin/sh\njoin <192.0.2.1:6443> simb00.simbootsecret016 CI_pool\n" {
			t.Errorf("wrong device: %+v", d)
		}
	}
}

func TestFaultsInSettings(t *testing.T) {
	t.Parallel()
	driver := equinixmetal.Driver()
	for _, c := range []struct {
		check            func(providers.Values) []providers.Fault
		field, text, say string
	}{
		{driver.CheckAccount, "projectID", "my-project", "UUID"},
		{driver.CheckAccount, "clusterName", "prod ", "white space"},
		{driver.CheckSpec, "hostnamePattern", "{{.Rand}}", "Rand"},
		{driver.CheckSpec, "hostnamePattern", "a b", "not a hostname"},
		{driver.CheckSpec, "cloudInit", "a\nb\n{{ hunter2 }}", "line 3"},
		{driver.CheckSpec, "cloudInit", "a\n{{ .hunter2 }}", "line 2"},
		{driver.CheckSpec, "cloudInit", strings.Repeat("hunter2 ", 1<<18), "larger than 1 MiB"},
		{driver.CheckSpec, "cloudInitFile", filepath.Join(t.TempDir(), "hunter2"), "no such file"},
	} {
		faults := c.check(simkit.Values(map[string]string{c.field: c.text}))
		if len(faults) != 1 || faults[0].Field != c.field || !strings.Contains(faults[0].Message, c.say) || strings.Contains(faults[0].Message, "hunter2") {
			t.Errorf("%s: got %v, want one fault that says %q and quotes nothing private", c.field, faults, c.say)
		}
	}
	if faults := driver.CheckSpec(simkit.Values(map[string]string{"cloudInit": "a", "cloudInitFile": "b"})); len(faults) != 1 {
		t.Errorf("two templates gave %v", faults)
	}
}

func TestCredentialsFromVariables(t *testing.T) {
	r := newRig(t, metal.Quirks{})
	r.account.Values = simkit.Values(map[string]string{"projectID": metal.ProjectID, "clusterName": metal.ClusterName})
	r.reopen()
	for _, name := range []string{"METAL_AUTH_TOKEN", "PACKET_AUTH_TOKEN", "BOOTSTRAP_TOKEN_ID", "BOOTSTRAP_TOKEN_SECRET"} {
		t.Setenv(name, "")
	}
	r.setSpec("cloudInit", "plain")
	r.send("a", 1, providers.Auth)
	t.Setenv("PACKET_AUTH_TOKEN", r.Token())
	r.send("b", 1, "")
	t.Setenv("METAL_AUTH_TOKEN", "stale")
	r.send("c", 1, providers.Auth)
	t.Setenv("METAL_AUTH_TOKEN", r.Token())

	r.setSpec("cloudInit", "{{.APIServerEndpoint}}")
	r.send("d", 1, providers.Permanent)
	r.setSpec("cloudInit", "{{.BootstrapTokenID}}.{{.BootstrapTokenSecret}}")
	if _, err := r.grow(providers.GrowStep{Key: "e", Count: 1}, providers.Auth); !strings.Contains(err.Error(), "BOOTSTRAP_TOKEN_ID") {
		t.Errorf("%q does not name the variable", err)
	}
	t.Setenv("BOOTSTRAP_TOKEN_ID", "abcdef")
	t.Setenv("BOOTSTRAP_TOKEN_SECRET", "0123456789abcdef")
	r.send("f", 1, "")
	if devices := r.Devices(); len(devices) != 2 || devices[1].UserData != "abcdef.0123456789abcdef" {
		t.Errorf("wrong devices: %+v", devices)
	}
}

func TestTheSDKLogsNothing(t *testing.T) {
	t.Setenv("PACKNGO_DEBUG", "1")
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	r := newRig(t, metal.Quirks{})
	r.send("step", 1, "")
	r.remove("", idsOf(r.observe())...)
	r.answerWith(200, `{"devices":[],"meta":{}}`)
	if r.observe(); logged.Len() > 0 {
		t.Errorf("logged: %s", &logged)
	}
}

func TestTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	for plan, want := range map[string][3]int64{"c3.small.x86": {8000, 32 << 30, 0}, "g2.large.x86": {24000, 192 << 30, 1}, "z9.new.x86": {}} {
		r.setSpec("plan", plan)
		got, err := r.provider.(providers.Templater).Template(t.Context(), r.group)
		if err != nil || [3]int64{got.MilliCPU, got.MemoryBytes, got.GPU} != want || got.Pods != 110 || got.InstanceType != plan ||
			got.Labels["pool"] != pool || got.Labels["beta.kubernetes.io/instance-type"] != plan ||
			(got.Labels["cloud.google.com/gke-accelerator"] != "") != (got.GPU > 0) {
			t.Errorf("%s: got %+v, %v", plan, got, err)
		}
	}
}

func TestPlaceholdersPassThroughTheTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	r.group.Spec = r.CheckInSpec(pool)
	checkIn := &providers.CheckIn{URL: "https://scaler.invalid", Tokens: []string{"pool.first-token", "pool.second-token"}}
	made, _ := r.grow(providers.GrowStep{Key: "step", Count: 2, CheckIn: checkIn}, "")
	r.wantInventory(2, made)
	for _, node := range r.observe() {
		want := simkit.CheckIn{URL: checkIn.URL, Token: checkIn.Tokens[node.Slot], Name: node.Name, Group: pool}
		if got := simkit.CheckInOf(r, node.ID); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := simkit.CheckInOf(r, r.send("plain", 1, "")[0]); got.Token != "{{scaler.token}}" {
		t.Errorf("without check-in: got %+v", got)
	}

	r.answerWith(422, `{"errors": ["near pool.first-token"]}`)
	if _, err := r.grow(providers.GrowStep{Key: "refused", Count: 1, CheckIn: checkIn}, providers.Permanent); !strings.Contains(err.Error(), "near [redacted]") {
		t.Errorf("got %v", err)
	}
	r.setSpec("cloudInit", "{{scaler.tokne}}")
	if faults := equinixmetal.Driver().CheckSpec(r.group.Spec); len(faults) != 1 || !strings.Contains(faults[0].Message, "scaler.token") {
		t.Errorf("a mistyped placeholder: got %v", faults)
	}
}
