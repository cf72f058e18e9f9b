package local

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// rig is one group in a dir of its own.
type rig struct {
	testing.TB
	dir   string
	p     providers.Provider
	group providers.Group
}

func newRig(t testing.TB, s spec) *rig {
	// The name would break any command line that it was pasted into.
	r := &rig{TB: t, dir: filepath.Join(t.TempDir(), `it's "$(my)" nodes`), group: groupOf("web", s)}
	must(t, os.Mkdir(r.dir, 0o777))
	r.reopen()
	return r
}

func accountAt(dir string) providers.Account {
	encoded, _ := json.Marshal(dir)
	return providers.Account{Name: "dev", Values: providers.Values{"dir": encoded}}
}

func groupOf(name string, s spec) providers.Group {
	group := providers.Group{Name: name}
	encoded, _ := json.Marshal(s)
	_ = json.Unmarshal(encoded, &group.Spec)
	return group
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) reopen() {
	var err error
	r.p, err = Driver().Open(accountAt(r.dir))
	must(r, err)
}

func (r *rig) respec(s spec) { r.group = groupOf(r.group.Name, s) }

func (r *rig) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

func (r *rig) write(name, content string) {
	must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o777))
	must(r, os.WriteFile(r.path(name), []byte(content), 0o666))
}

// lines returns the sorted lines of a file that commands append to.
func (r *rig) lines(name string) []string {
	content, _ := os.ReadFile(r.path(name))
	return slices.Sorted(strings.FieldsFuncSeq(string(content), func(c rune) bool { return c == '\n' }))
}

// grow sends a step and checks the kind of its error and the size of its receipt.
func (r *rig) grow(key string, count int, kind providers.Kind, made int) []providers.Node {
	r.Helper()
	receipt, err := r.p.Grow(r.Context(), r.group, providers.GrowStep{Key: key, Count: count})
	if providers.KindOf(err) != kind || len(receipt.Nodes) != made {
		r.Fatalf("step %s: got %d nodes and %v (kind %q), want %d and kind %q", key, len(receipt.Nodes), err, providers.KindOf(err), made, kind)
	}
	return receipt.Nodes
}

func (r *rig) tryRemove(ids ...string) map[string]error {
	r.Helper()
	receipt, err := r.p.Remove(r.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: ids})
	must(r, err)
	return receipt.Refused
}

func (r *rig) remove(ids ...string) {
	r.Helper()
	if refused := r.tryRemove(ids...); len(refused) > 0 {
		r.Fatalf("refused: %v", refused)
	}
}

func (r *rig) nodes() []providers.Node {
	r.Helper()
	seen, err := r.p.Observe(r.Context(), r.group, nil)
	must(r, err)
	return seen.Nodes
}

// await waits until every node is in the state, and returns the first.
func (r *rig) await(state providers.State) providers.Node {
	r.Helper()
	r.until("all nodes are "+string(state), func() bool {
		return !slices.ContainsFunc(r.nodes(), func(n providers.Node) bool { return n.State != state })
	})
	return r.nodes()[0]
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) wantFiles(want ...string) {
	r.Helper()
	if got := inventory(r, r.dir, r.group.Name); !slices.Equal(got, want) {
		r.Fatalf("the group's folder holds %v, want %v", got, want)
	}
}

// inventory returns everything in a group's folder, so that a stray file shows as a node too many.
func inventory(t testing.TB, dir, group string) (ids []string) {
	entries, err := os.ReadDir(filepath.Join(dir, group))
	must(t, ignore(err, os.ErrNotExist))
	for _, entry := range entries {
		ids = append(ids, strings.TrimSuffix(entry.Name(), ".json"))
	}
	return ids
}
