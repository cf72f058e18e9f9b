package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/providertest"
)

func TestSuite(t *testing.T) {
	t.Parallel()
	const secret = "dummy-password"
	for name, s := range map[string]spec{
		"plain":    {},
		"commands": {InstanceType: "small", BootTime: providers.Duration(20 * time.Millisecond), Start: "echo " + secret, Stop: "echo " + secret},
	} {
		t.Run(name, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Harness {
				dir := t.TempDir()
				return providertest.Harness{
					Driver:    Driver(),
					Account:   accountAt(dir),
					Groups:    [2]providers.Group{groupOf("web", s), groupOf("web-2", s)},
					Inventory: func(g providers.Group) []string { return inventory(t, dir, g.Name) },
					Parallel:  true,
					PageSize:  batchSize,
					Secrets:   []string{secret},
					SetStock: func(g providers.Group, left int) providers.Group {
						limited := s
						limited.Stock = new(left + len(inventory(t, dir, g.Name)))
						return groupOf(g.Name, limited)
					},
				}
			})
		})
	}
}

func TestBootTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, spec{})
		if node := r.grow("a", 1, "", 1)[0]; node.State != providers.Ready {
			t.Errorf("without a bootTime: %s", node.State)
		}
		r.respec(spec{BootTime: providers.Duration(time.Hour)})
		r.grow("b", 1, "", 1)
		for _, want := range []providers.State{providers.Pending, providers.Ready} {
			time.Sleep(59 * time.Minute)
			if nodes := r.nodes(); nodes[0].State != providers.Ready || nodes[1].State != want {
				t.Errorf("got %+v, want ready and %s", nodes, want)
			}
		}
	})
}

func TestLateGrowBringsNothingBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{})
	r.grow("a", 3, "", 3)
	r.remove("web-a-0")
	must(t, os.Remove(r.path("web/web-a-1.json")))
	r.reopen()
	r.grow("a", 3, providers.Transient, 1)
	r.wantFiles("web-a-2")
}

func TestStock(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{InstanceType: "big", Stock: new(1)})
	r.grow("a", 2, providers.OutOfStock, 1)
	r.respec(spec{InstanceType: "small", Stock: new(2)})
	r.write("web/mine.json", `{"instanceType": "small"}`)
	r.grow("b", 3, providers.OutOfStock, 1)
	r.grow("c", 1, providers.OutOfStock, 0)
	r.remove("mine")
	r.grow("b", 3, providers.OutOfStock, 1) // an answer stands
	r.grow("c", 1, providers.OutOfStock, 0)
	r.grow("d", 1, "", 1)
	r.wantFiles("web-a-0", "web-b-0", "web-d-0")
}

func TestFailCreatesOutlastsRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{FailCreates: 2})
	for _, key := range []string{"a", "a", "b"} {
		r.grow(key, 3, providers.Transient, 0)
		r.reopen()
	}
	r.grow("c", 1, "", 1)
	r.grow("a", 3, providers.Transient, 0)
	r.wantFiles("web-c-0")
}

func TestLostAdmissionEndsAGrowBetweenBatches(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Stock: new(batchSize + 2)})
	account, admitted := accountAt(r.dir), 0
	account.Gate = func(context.Context) error {
		if admitted++; admitted > 1 {
			return io.EOF
		}
		return nil
	}
	r.p, _ = Driver().Open(account)
	r.grow("a", batchSize+1, providers.Unknown, batchSize)
	r.reopen()
	r.grow("b", 2, providers.OutOfStock, 1) // the unfinished step keeps its share
	r.grow("a", batchSize+1, "", batchSize+1)
}

func TestDroppedInFiles(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"empty object": `{}`,
		"BOM and CRLF": "\ufeff{\r\n}\r\n\r\n",
		"UTF-16":       "\xff\xfe{\x00}\x00",
		"a copy":       `{"id":"web-a-0","name":"web-a-0","group":"web","step":"a","hasStart":true,"bootedAt":"2999-01-01T00:00:00Z"}`,
	} {
		r := newRig(t, spec{})
		r.write("web/my node.json", content)
		r.write("web/._my node.json", "junk")
		r.write("web/notes.txt", "junk")
		nodes := r.nodes()
		if len(nodes) != 1 || nodes[0].ID != "my node" || nodes[0].Name != "my node" || nodes[0].State != providers.Ready || nodes[0].Step != "" {
			t.Errorf("%s: got %+v", name, nodes)
		}
	}
}

func TestBadFileFailsTheList(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{})
	wantNamed := func(what string) {
		seen, err := r.p.Observe(t.Context(), r.group, nil)
		if err == nil || !strings.Contains(err.Error(), r.path("web/x.json")) || len(seen.Nodes) > 0 {
			t.Errorf("%s: got %v, %v", what, seen.Nodes, err)
		}
	}
	r.grow("a", 1, "", 1)
	r.write("web/x.json", "{}")
	age(t, r.dir, time.Hour)
	r.nodes() // the list now remembers the good file
	for _, content := range []string{`[]`, ``, `{"id":`, `{"name":7}`} {
		r.write("web/x.json", content)
		wantNamed(content)
	}
	must(t, errors.Join(os.Remove(r.path("web/x.json")), os.Mkdir(r.path("web/x.json"), 0o777)))
	wantNamed("a folder")
}

func TestNamesCannotLeaveTheGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{})
	r.grow("a", 1, "", 1)
	r.write("db/x.json", "{}")
	r.remove("../db/x", "", "a\x00b", strings.Repeat("n", 300))
	if len(inventory(t, r.dir, "db")) != 1 {
		t.Error("another group's node was removed")
	}
	r.grow("../b", 1, providers.Permanent, 0)
	r.group.Name = "../web"
	r.grow("b", 1, providers.Permanent, 0)
}

func TestDirThatIsAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{})
	must(t, errors.Join(os.Remove(r.dir), os.WriteFile(r.dir, nil, 0o666)))
	r.grow("a", 1, providers.Permanent, 0)
	if _, err := r.p.Observe(t.Context(), r.group, nil); providers.KindOf(err) != providers.Permanent {
		t.Errorf("got %v", err)
	}
}

func TestSpecCheckAndTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{InstanceType: "small", Stop: "a\x00b"})
	if faults := Driver().CheckSpec(r.group.Spec); len(faults) != 1 || faults[0].Field != "stop" {
		t.Errorf("got %v", faults)
	}
	if template, err := r.p.(providers.Templater).Template(t.Context(), r.group); template.InstanceType != "small" {
		t.Errorf("got %+v, %v", template, err)
	}
}

func TestPruneKeepsWhatLiveNodesNeed(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Start: "true", Stock: new(2)})
	r.grow("a", 1, "", 1)
	r.grow("b", 1, "", 1)
	r.await(providers.Ready)
	r.remove("web-b-0")
	longAgo := []reservation{{Step: "b", Count: 1, At: time.Now().Add(-retention - time.Hour)}}
	must(t, writeJSON(r.path(".scaler/web/stock/2"), longAgo))
	age(t, r.dir, retention+time.Hour)
	r.reopen()
	r.grow("c", 2, providers.OutOfStock, 1)
	r.await(providers.Ready)
	for folder, want := range map[string]string{"steps": "c", "jobs": "web-a-0 web-c-0", "stock": "2 3", "tmp": ""} {
		if got := strings.Join(inventory(t, r.path(".scaler/web"), folder), " "); got != want {
			t.Errorf("%s holds %q, want %q", folder, got, want)
		}
	}
}

func age(t testing.TB, dir string, by time.Duration) {
	then := time.Now().Add(-by)
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, then, then))
	}))
}

func BenchmarkObserve5000(b *testing.B) {
	r := newRig(b, spec{})
	r.grow("a", 5000, "", 5000)
	age(b, r.dir, time.Hour)
	r.nodes()
	for b.Loop() {
		r.nodes()
	}
}

func BenchmarkGrow5000(b *testing.B) {
	for b.Loop() {
		newRig(b, spec{}).grow("a", 5000, "", 5000)
	}
}
