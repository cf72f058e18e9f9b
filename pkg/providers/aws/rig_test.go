package aws

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/providertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const web = "web"

// rig is a simulator with one group, and a provider for it.
type rig struct {
	*asg.Cloud
	t       *testing.T
	account providers.Account
	group   providers.Group
	p       *provider
}

func startCloud(t *testing.T) *asg.Cloud {
	t.Helper()
	cloud, err := asg.Start()
	proctest.Must(t, err)
	t.Cleanup(cloud.Close)
	return cloud
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{Cloud: startCloud(t), t: t}
	r.AddGroup(web)
	r.group = providers.Group{Name: web, Spec: r.Spec(web)}
	r.account = providers.Account{Values: r.Account(), Endpoint: r.URL(), SettleTime: 200 * time.Millisecond}
	r.restart()
	return r
}

// restart replaces the provider with one that remembers nothing.
func (r *rig) restart() {
	r.t.Helper()
	opened, err := open(r.account)
	proctest.Must(r.t, err)
	r.p = opened.(*provider)
}

func (r *rig) unguarded() { r.group.Spec["scaleInProtection"] = []byte("false") }

func newKey() string { return strings.ToLower(rand.Text())[:24] }

func (r *rig) tryGrow(count, total int) (providers.Followed, error) {
	step := providers.GrowStep{Key: newKey(), Count: count, Total: total}
	receipt, err := r.p.Grow(r.t.Context(), r.group, step)
	return providers.Followed{Step: step, Ref: receipt.Ref}, err
}

func (r *rig) grow(count, total int) providers.Followed {
	r.t.Helper()
	followed, err := r.tryGrow(count, total)
	proctest.Must(r.t, err)
	return followed
}

// tryRemove returns the step's error, or else that of its first node.
func (r *rig) tryRemove(ids ...string) error {
	receipt, err := r.p.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: newKey(), IDs: ids})
	if err != nil {
		return err
	}
	return receipt.Refused[ids[0]]
}

func (r *rig) remove(ids ...string) {
	r.t.Helper()
	proctest.Must(r.t, r.tryRemove(ids...))
}

func (r *rig) withdraw(total int) error {
	return r.p.Withdraw(r.t.Context(), r.group, providers.WithdrawStep{Key: newKey(), Total: total})
}

func (r *rig) observe(following ...providers.Followed) providers.Observation {
	r.t.Helper()
	seen, err := r.p.Observe(r.t.Context(), r.group, following)
	proctest.Must(r.t, err)
	return seen
}

func (r *rig) nodes(matching func(providers.Node) bool) (ids []string) {
	r.t.Helper()
	for _, node := range r.observe().Nodes {
		if matching(node) {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

func protected(node providers.Node) bool { return node.Protected }

func in(state providers.State) func(providers.Node) bool {
	return func(node providers.Node) bool { return node.State == state }
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	if proctest.Until(proctest.Context(r.t), holds) != nil {
		r.t.Fatalf("waited in vain for %s", what)
	}
}

func (r *rig) sent(action string) (count int) {
	for _, call := range r.Calls() {
		if call.Name == action {
			count++
		}
	}
	return count
}

// expect checks the desired capacity, and which instances were ever terminated.
func (r *rig) expect(desired int, terminated ...string) {
	r.t.Helper()
	equal(r.t, "the desired capacity", r.State(web).Desired, desired)
	same(r.t, "terminated", r.History(web).Deleted, terminated)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectKind(t *testing.T, err error, want providers.Kind) {
	t.Helper()
	if kind := providers.KindOf(err); kind != want {
		t.Fatalf("got %v (kind %q), want kind %q", err, kind, want)
	}
}

func TestProviderSuite(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"plain", "lagging reads", "without protection"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			providertest.Run(t, func(t *testing.T) providertest.Harness {
				cloud := startCloud(t)
				cloud.SetBootTime(10 * time.Millisecond)
				cloud.SetDeleteTime(10 * time.Millisecond)
				cloud.SetListLag(5 * time.Millisecond)
				h := simkit.Harness(cloud, Driver(), 25*time.Millisecond)
				switch mode {
				case "lagging reads":
					cloud.SetReadLag(15 * time.Millisecond)
				case "without protection":
					for _, group := range h.Groups {
						group.Spec["scaleInProtection"] = []byte("false")
					}
				}
				return h
			})
		})
	}
}
