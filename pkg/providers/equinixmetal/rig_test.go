package equinixmetal_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const pool = "pool"

// rig is a provider with one group, on a simulator of its own.
type rig struct {
	*metal.Cloud
	t        *testing.T
	account  providers.Account
	provider providers.Provider
	group    providers.Group
}

func newRig(t *testing.T, quirks metal.Quirks) *rig {
	t.Helper()
	cloud := startCloud(t, quirks)
	r := &rig{
		Cloud: cloud, t: t,
		account: providers.Account{Name: "sim", Values: cloud.Account(), Endpoint: cloud.URL()},
		group:   providers.Group{Name: pool, Spec: cloud.Spec(pool)},
	}
	r.reopen()
	return r
}

// reopen replaces the provider with one that remembers nothing.
func (r *rig) reopen() {
	r.t.Helper()
	var err error
	if r.provider, err = equinixmetal.Driver().Open(r.account); err != nil {
		r.t.Fatal(err)
	}
}

// answerWith points the provider at a server that gives every request this reply.
func (r *rig) answerWith(status int, body string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Sunset", "Tue, 30 Jun 2026 00:00:00 GMT")
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}))
	r.t.Cleanup(server.Close)
	r.account.Endpoint = server.URL
	r.reopen()
}

func (r *rig) setSpec(key, text string) {
	maps.Copy(r.group.Spec, simkit.Values(map[string]string{key: text}))
}

func (r *rig) wantKind(err error, want providers.Kind) {
	r.t.Helper()
	if got := providers.KindOf(err); got != want {
		r.t.Fatalf("got %v (kind %q), want kind %q", err, got, want)
	}
	if err != nil {
		r.wantNoSecret(err.Error())
	}
}

func (r *rig) wantNoSecret(text string) {
	r.t.Helper()
	for _, secret := range r.Secrets() {
		if strings.Contains(text, secret) {
			r.t.Fatalf("%q holds the secret %q", text, secret)
		}
	}
}

// grow sends a step, and returns the ids in its receipt and its error, which is of the kind wanted.
func (r *rig) grow(step providers.GrowStep, want providers.Kind) ([]string, error) {
	r.t.Helper()
	receipt, err := r.provider.Grow(r.t.Context(), r.group, step)
	r.wantKind(err, want)
	return idsOf(receipt.Nodes), err
}

func (r *rig) send(key string, count int, want providers.Kind) []string {
	r.t.Helper()
	ids, _ := r.grow(providers.GrowStep{Key: key, Count: count}, want)
	return ids
}

func (r *rig) resend(key string, count int, want providers.Kind) []string {
	r.t.Helper()
	ids, _ := r.grow(providers.GrowStep{Key: key, Count: count, Resend: true}, want)
	return ids
}

func (r *rig) observe() []providers.Node {
	r.t.Helper()
	seen, err := r.provider.Observe(r.t.Context(), r.group, nil)
	r.wantKind(err, "")
	return seen.Nodes
}

// remove sends a step, which must refuse each node with this kind, or none if it is "".
func (r *rig) remove(want providers.Kind, ids ...string) {
	r.t.Helper()
	receipt, err := r.provider.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: ids})
	r.wantKind(err, "")
	for _, id := range ids {
		r.wantKind(receipt.Refused[id], want)
	}
}

// wantInventory checks that the group has exactly these devices, and that they are so many.
func (r *rig) wantInventory(count int, ids []string) {
	r.t.Helper()
	if have := sorted(r.Inventory(pool)); len(have) != count || !slices.Equal(have, sorted(ids)) {
		r.t.Fatalf("the group has %v, want these %d: %v", have, count, sorted(ids))
	}
}

func (r *rig) count(kinds simkit.Kind) int { return simkit.Count(r.Calls(), kinds) }

func idsOf(nodes []providers.Node) (ids []string) {
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return sorted(ids)
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
