package slurm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
)

func TestExpand(t *testing.T) {
	t.Parallel()
	for hostlist, want := range map[string]string{
		"bad1,c[1-2]":       "bad1 c1 c2",
		"a[08-10,7],a08":    "a08 a09 a10 a7",
		"c[9-10] d.x":       "c9 c10 d.x",
		"r[1-2]n[01-02]-ib": "r1n01-ib r1n02-ib r2n01-ib r2n02-ib",
	} {
		if names, err := Expand(hostlist); err != nil || strings.Join(names, " ") != want {
			t.Errorf("%s: %v, %v; want %s", hostlist, names, err, want)
		}
	}
	for hostlist, want := range map[string]string{
		"": "names no node", "c[1-2": "close each bracket", "c1]": "not a node's name", "c[]": "not a number", "c[a-b]": "not a number",
		"c[3-1]": "backwards", "-c": "not a node's name", "c=1": "not a node's name", strings.Repeat("c", 65): "over 64 bytes",
		"c[0-999999999]": "over 50000", "c[1-999][1-999][1-999]": "over 50000", "c[1-30000],d[1-30000]": "over 50000",
	} {
		if _, err := Expand(hostlist); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", hostlist, err, want)
		}
	}
}

func load(t *testing.T, dir, text string) (*Settings, error) {
	t.Helper()
	path := filepath.Join(dir, "slurm.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mentions(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v\nlacks %q", err, want)
		}
	}
}

func TestLoadNamesEveryFault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := load(t, dir, "source: a.b\nnetwork: lan\nscontrol: bin/scontrol\nnodes:\n  c[1-3]: ci\n  c3: gpu\n  d1: no good\n  e[: ci\n")
	mentions(t, err, "source: use", `"lan" is not a network`, filepath.Join(dir, "bin/scontrol"), "c3 is listed twice", "no good", `"e["`)
	_, err = load(t, dir, "nats: {urls: x}")
	mentions(t, err, "urls")
	_, err = load(t, dir, "source: x")
	mentions(t, err, "nodes: map")
}

func TestAddress(t *testing.T) {
	t.Parallel()
	machine := events.Node{Addresses: []string{"2001:db8::1", "203.0.113.7", "10.0.0.7"}}
	for network, want := range map[string]string{"": "203.0.113.7", "10.0.0.0/8": "10.0.0.7", "2001:db8::/32": "2001:db8::1", "192.0.2.0/24": ""} {
		settings, err := load(t, t.TempDir(), "scontrol: /bin/sh\nnodes: {c1: ci}\nnetwork: "+network)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := settings.address(machine); got != want || (err != nil) != (want == "") {
			t.Errorf("in %q: %q, %v; want %q", network, got, err, want)
		}
	}
}
