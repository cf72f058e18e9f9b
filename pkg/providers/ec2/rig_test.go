package ec2_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/ec2"
	"github.com/scaler/scaler/test/rigs/proctest"
	sim "github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const settleTime = 300 * time.Millisecond

// rig is a simulator with one group, and a provider for it.
type rig struct {
	*sim.Cloud
	t        *testing.T
	account  providers.Account
	provider providers.Provider
	group    providers.Group
	admitted atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Cloud: startCloud(t), t: t}
	r.group = providers.Group{Name: "web", Spec: r.CheckInSpec("web")}
	r.account = providers.Account{Values: r.Account(), Endpoint: r.URL(), SettleTime: settleTime, Gate: func(context.Context) error {
		r.admitted.Add(1)
		return nil
	}}
	r.reopen(`{}`)
	return r
}

// with returns values with the members of a JSON object over them.
func with(t *testing.T, values providers.Values, changes string) providers.Values {
	t.Helper()
	values = maps.Clone(values)
	proctest.Must(t, json.Unmarshal([]byte(changes), &values))
	return values
}

// reopen puts another worker's provider in the place of the rig's.
func (r *rig) reopen(accountChanges string) {
	r.t.Helper()
	var err error
	r.account.Values = with(r.t, r.account.Values, accountChanges)
	r.provider, err = ec2.Driver().Open(r.account)
	proctest.Must(r.t, err)
}

func (r *rig) respec(changes string) { r.group.Spec = with(r.t, r.group.Spec, changes) }

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), proctest.Patience)
	defer cancel()
	if proctest.Until(ctx, holds) != nil {
		r.t.Fatalf("waited in vain for %s", what)
	}
}

var keys atomic.Int64

func newStep(count int) providers.GrowStep {
	return providers.GrowStep{Key: fmt.Sprint("step-", keys.Add(1)), Count: count}
}

// sentBy gives a step a worker's tokens.
func sentBy(worker string, step providers.GrowStep) providers.GrowStep {
	step.CheckIn = &providers.CheckIn{URL: "https://scaler.invalid"}
	for slot := range step.Count {
		step.CheckIn.Tokens = append(step.CheckIn.Tokens, fmt.Sprint("token-of-", worker, "-", slot))
	}
	return step
}

// send sends a step once, and checks the kind of its error.
func (r *rig) send(step providers.GrowStep, want providers.Kind) ([]providers.Node, error) {
	r.t.Helper()
	receipt, err := r.provider.Grow(r.t.Context(), r.group, step)
	if providers.KindOf(err) != want {
		r.t.Fatalf("Grow returned %v (kind %q), want kind %q", err, providers.KindOf(err), want)
	}
	return receipt.Nodes, err
}

func (r *rig) grow(count int) []providers.Node {
	r.t.Helper()
	nodes, _ := r.send(newStep(count), "")
	return nodes
}

// resend sends a step again until it is no longer busy, and checks that the receipt then names all that there is.
func (r *rig) resend(step providers.GrowStep, want providers.Kind) {
	r.t.Helper()
	var receipt providers.GrowReceipt
	var err error
	step.Resend = true
	r.until("a definite answer", func() bool {
		receipt, err = r.provider.Grow(r.t.Context(), r.group, step)
		return providers.KindOf(err) != providers.Busy
	})
	equal(r.t, fmt.Sprint("the kind of ", err), providers.KindOf(err), want)
	equal(r.t, "the receipt", ids(receipt.Nodes), r.History(r.group.Name).Made)
}

func (r *rig) observe() providers.Observation {
	r.t.Helper()
	seen, err := r.provider.Observe(r.t.Context(), r.group, nil)
	proctest.Must(r.t, err)
	return seen
}

func (r *rig) remove(ids ...string) map[string]error {
	r.t.Helper()
	receipt, err := r.provider.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: ids})
	proctest.Must(r.t, err)
	return receipt.Refused
}

func (r *rig) calls(name string) int {
	return len(slices.DeleteFunc(r.Calls(), func(call simkit.Call) bool { return call.Name != name }))
}

func ids(nodes []providers.Node) (list []string) {
	for _, node := range nodes {
		list = append(list, node.ID)
	}
	return list
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func mentions[T any](t *testing.T, got T, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%v does not mention %q", got, want)
	}
}
