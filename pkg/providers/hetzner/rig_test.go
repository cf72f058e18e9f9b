package hetzner_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/hetzner"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const web = "web"

// rig is a simulator and a provider for one group of it.
type rig struct {
	*hcloud.Cloud
	t        *testing.T
	account  providers.Account
	group    providers.Group
	provider providers.Provider
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	cloud := startCloud(t)
	r := &rig{
		Cloud: cloud, t: t, group: providers.Group{Name: web, Spec: cloud.Spec(web)},
		account: providers.Account{Values: cloud.Account(), Endpoint: cloud.URL()},
	}
	r.restart()
	return r
}

// restart forgets all that the provider knew, as a crash does.
func (r *rig) restart() {
	r.t.Helper()
	var err error
	r.provider, err = hetzner.Driver().Open(r.account)
	r.expectKind(err, "")
}

func (r *rig) restartWithSettleTime(d time.Duration) {
	r.account.SettleTime = d
	r.restart()
}

// set merges a JSON object into the spec.
func (r *rig) set(object string) {
	r.t.Helper()
	r.expectKind(json.Unmarshal([]byte(object), &r.group.Spec), "")
}

func (r *rig) expectKind(err error, want providers.Kind) {
	r.t.Helper()
	if got := providers.KindOf(err); got != want {
		r.t.Fatalf("got kind %q (%v), want %q", got, err, want)
	}
	for _, secret := range r.Secrets() {
		if err != nil && strings.Contains(err.Error(), secret) {
			r.t.Errorf("%q holds a secret", err)
		}
	}
}

func (r *rig) send(step providers.GrowStep, want providers.Kind) (ids []string) {
	r.t.Helper()
	receipt, err := r.provider.Grow(r.t.Context(), r.group, step)
	r.expectKind(err, want)
	for _, node := range receipt.Nodes {
		ids = append(ids, node.ID)
	}
	slices.Sort(ids)
	return ids
}

func (r *rig) grow(count int, want providers.Kind) []string {
	r.t.Helper()
	return r.send(providers.GrowStep{Key: "step", Count: count}, want)
}

func (r *rig) resend(count int, want providers.Kind) []string {
	r.t.Helper()
	return r.send(providers.GrowStep{Key: "step", Count: count, Resend: true}, want)
}

func (r *rig) nodes() []providers.Node {
	r.t.Helper()
	seen, err := r.provider.Observe(r.t.Context(), r.group, nil)
	r.expectKind(err, "")
	return seen.Nodes
}

func (r *rig) expectStates(want ...providers.State) []providers.Node {
	r.t.Helper()
	nodes := r.nodes()
	var got []providers.State
	for _, node := range nodes {
		got = append(got, node.State)
	}
	r.expect("states", got, want)
	return nodes
}

func (r *rig) remove(id string, want providers.Kind) {
	r.t.Helper()
	receipt, err := r.provider.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: "removal", IDs: []string{id}})
	r.expectKind(err, "")
	r.expectKind(receipt.Refused[id], want)
}

func (r *rig) count(kinds simkit.Kind) int { return simkit.Count(r.Calls(), kinds) }

// expect compares values as they print.
func (r *rig) expect(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
