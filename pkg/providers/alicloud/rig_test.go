package alicloud

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	web = "web"
	// never is a boot or delete time that lasts until Finish.
	never = 24 * time.Hour
)

// rig is a provider on a simulator with one group.
type rig struct {
	*ess.Cloud
	t     *testing.T
	p     *provider
	group providers.Group
}

func newRig(t *testing.T, options ess.Options) *rig {
	t.Helper()
	r := &rig{Cloud: startESS(t, options), t: t}
	r.AddGroup(web)
	r.group = providers.Group{Name: web, Spec: r.Spec(web)}
	r.p = r.open(r.Account())
	return r
}

func (r *rig) open(values providers.Values) *provider {
	r.t.Helper()
	opened, err := Driver().Open(providers.Account{Name: "sim", Values: values, Endpoint: r.URL()})
	if err != nil {
		r.t.Fatal(err)
	}
	return opened.(*provider)
}

// expect checks an error's kind, where "" means none, and that it holds no secret.
func (r *rig) expect(kind providers.Kind, err error) {
	r.t.Helper()
	if got := providers.KindOf(err); got != kind {
		r.t.Fatalf("got %v (kind %q), want kind %q", err, got, kind)
	}
	for _, secret := range r.Secrets() {
		if err != nil && strings.Contains(err.Error(), secret) {
			r.t.Fatalf("the error holds a secret: %v", err)
		}
	}
}

func (r *rig) grow(kind providers.Kind, step providers.GrowStep) providers.Followed {
	r.t.Helper()
	receipt, err := r.p.Grow(r.t.Context(), r.group, step)
	r.expect(kind, err)
	return providers.Followed{Step: step, Ref: receipt.Ref}
}

func (r *rig) remove(kind providers.Kind, key string, ids ...string) map[string]error {
	r.t.Helper()
	receipt, err := r.p.Remove(r.t.Context(), r.group, providers.RemoveStep{Key: key, IDs: ids})
	r.expect(kind, err)
	return receipt.Refused
}

func (r *rig) withdraw(kind providers.Kind, total int) {
	r.t.Helper()
	r.expect(kind, r.p.Withdraw(r.t.Context(), r.group, providers.WithdrawStep{Key: "withdraw", Total: total}))
}

func (r *rig) observe(following ...providers.Followed) providers.Observation {
	r.t.Helper()
	seen, err := r.p.Observe(r.t.Context(), r.group, following)
	r.expect("", err)
	return seen
}

func (r *rig) observeFails(kind providers.Kind) error {
	r.t.Helper()
	_, err := r.p.Observe(r.t.Context(), r.group, nil)
	r.expect(kind, err)
	return err
}

// expectLife checks how many instances the group has ever made and deleted, and that it wants no other size.
func (r *rig) expectLife(made, deleted int) {
	r.t.Helper()
	if h, desired := r.History(web), r.Desired(web); len(h.Made) != made || len(h.Deleted) != deleted || desired != made-deleted {
		r.t.Fatalf("made %d, deleted %d and wants %d; want %d, %d and %d", len(h.Made), len(h.Deleted), desired, made, deleted, made-deleted)
	}
}

// before runs do once, just before the next request that matches takes effect.
func (r *rig) before(matches func(simkit.Call) bool, do func()) {
	var done atomic.Bool
	r.SetHook(func(call simkit.Call, moment simkit.Moment) {
		if moment == simkit.BeforeEffect && matches(call) && !done.Swap(true) {
			do()
		}
	})
}

func named(action string) func(simkit.Call) bool {
	return func(call simkit.Call) bool { return call.Name == action }
}

func (r *rig) sent(action string) int {
	return len(slices.DeleteFunc(r.Calls(), func(call simkit.Call) bool { return call.Name != action }))
}

// growLate sends a step whose write is held up on its way, and returns what lets it land.
func (r *rig) growLate(step providers.GrowStep) (land func()) {
	held, answered := r.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldBefore}), make(chan struct{})
	frozen := r.open(r.Account())
	go func() {
		defer close(answered)
		_, _ = frozen.Grow(r.t.Context(), r.group, step) // its worker has lost the group, and drops the answer
	}()
	<-held.Reached()
	return func() {
		held.Release()
		<-answered
	}
}

func resent(step providers.GrowStep) providers.GrowStep {
	step.Resend = true
	return step
}
