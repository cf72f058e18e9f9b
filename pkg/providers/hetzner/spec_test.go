package hetzner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/hetzner"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestEverySettingReachesTheServer(t *testing.T) {
	r := newRig(t)
	key, otherKey, network := r.AddNamed(hcloud.SSHKeys, "ops & dev"), r.AddNamed(hcloud.SSHKeys, "ci"), r.AddNamed(hcloud.Networks, "private")
	firewall, placement := r.AddNamed(hcloud.Firewalls, "nodes"), r.AddNamed(hcloud.PlacementGroups, "spread")
	role := map[string]string{"role": "node"}
	r.AddSnapshot("arm", role)
	newest := r.AddSnapshot("arm", role)
	r.AddSnapshot("x86", role)
	r.AddSnapshot("arm", nil)
	path := filepath.Join(t.TempDir(), "user-data")
	r.expectKind(os.WriteFile(path, []byte("\uFEFF#cloud-config\r\nname: {{ v1.region }}\r\n"), 0o600), "")
	r.set(fmt.Sprintf(`{"serverType": "CAX21", "location": "HEL1", "image": "role=node", "userData": "", "userDataFile": %q, "publicIPv4": false,
		"sshKeys": ["ops & dev", "%d"], "networks": ["private"], "firewalls": ["nodes"], "placementGroup": "spread", "labels": {"team": "ml"}}`, path, otherKey))
	id := r.grow(1, "")[0]

	made := r.Servers()[0]
	r.expect("the server", made, hcloud.Server{
		ID: id, Name: made.Name, Type: "cax21", Image: fmt.Sprint(newest), Location: "hel1", UserData: "#cloud-config\nname: {{ v1.region }}\n",
		Labels:  map[string]string{hcloud.GroupLabel: web, "scaler/step": "step", "scaler/slot": "0", "team": "ml"},
		SSHKeys: []int64{key, otherKey}, Networks: []int64{network}, Firewalls: []int64{firewall}, PlacementGroup: placement, NoIPv4: true,
	})
	reads := r.count(simkit.Read)
	r.send(providers.GrowStep{Key: "next", Count: 1}, "")
	r.expect("lookups for a second step", r.count(simkit.Read), reads)

	node := r.nodes()[0]
	r.expect("the node", []string{node.ProviderID, node.Zone, node.InstanceType}, []string{"hcloud://" + id, "hel1", "cax21"})
	r.expect("addresses", len(node.Addresses) == 2 && strings.HasSuffix(node.Addresses[0], "::1") && strings.HasPrefix(node.Addresses[1], "10."), true)

	template, err := r.provider.(providers.Templater).Template(t.Context(), r.group)
	r.expectKind(err, "")
	r.expect("the template", template, providers.Template{
		InstanceType: "cax21", MilliCPU: 4000, MemoryBytes: 8 << 30, Pods: 110,
		Labels: map[string]string{
			hcloud.GroupLabel: web, "kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "cax21",
			"topology.kubernetes.io/region": "hel1", "csi.hetzner.cloud/location": "hel1",
			"beta.kubernetes.io/instance-type": "cax21", "instance.hetzner.cloud/provided-by": "cloud",
		},
		Resources: map[string]string{"ephemeral-storage": "80Gi"},
	})
}

func TestASpecThatNamesNothingFailsAnEmptyGroupButLetsAFullOneShrink(t *testing.T) {
	for _, wrong := range []string{`{"serverType": "cx0"}`, `{"location": "mars"}`, `{"sshKeys": ["nobody"]}`, `{"image": "role=none"}`} {
		t.Run(wrong, func(t *testing.T) {
			r := newRig(t)
			r.set(wrong)
			_, err := r.provider.Observe(t.Context(), r.group, nil)
			r.expectKind(err, providers.Permanent)
			r.grow(1, providers.Permanent)

			r.AddOutside(web, 1)
			r.remove(r.expectStates(providers.Ready)[0].ID, "")
			r.expectStates()
		})
	}
}

func TestFaultsInASpecAreNamedAndQuoteNoUserData(t *testing.T) {
	r := newRig(t)
	for object, field := range map[string]string{
		`{"userDataFile": "/some/file"}`:                          "userDataFile",
		`{"userData": "", "userDataFile": "/no/hunter2"}`:         "userDataFile",
		`{"userData": "` + strings.Repeat("hunter2", 5000) + `"}`: "userData",
		`{"labels": {"hcloud/node-group": "db"}}`:                 "labels",
		`{"labels": {"scaler/cluster": "prod"}}`:                  "labels",
		`{"labels": {"team": "a b"}}`:                             "labels",
		`{"publicIPv4": false, "publicIPv6": false}`:              "publicIPv4",
	} {
		r.group.Spec = r.Spec(web)
		r.set(object)
		faults := hetzner.Driver().CheckSpec(r.group.Spec)
		if len(faults) != 1 || faults[0].Field != field || strings.Contains(faults[0].Message, "hunter2") {
			t.Errorf("%.60s: got %v, want one fault of %s", object, faults, field)
		}
	}
	r.expect("faults of a cluster name", len(hetzner.Driver().CheckAccount(simkit.Values(map[string]string{"clusterName": "a,b"}))), 1)
}

func TestTheDefaultBudgetFitsAnHour(t *testing.T) {
	if limit := hetzner.Driver().RateLimit; limit.PerSecond <= 0 || limit.PerSecond*3600+float64(limit.Burst) > 3600 {
		t.Errorf("%+v does not keep to 3,600 calls an hour", limit)
	}
}
