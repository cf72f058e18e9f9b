package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/providers"
)

// provider is a worker's way to a cloud, with all that can go wrong on it.
type provider struct {
	k *worker
	g *Group
}

type countingProvider struct{ provider }

func (p provider) Observe(_ context.Context, target providers.Group, following []providers.Followed) (list providers.Observation, err error) {
	fault, err := p.begin(ListCall, target)
	if died := p.k.wait(Latency); err != nil || died != nil {
		p.g.note("%v", cmp.Or(err, died))
		return list, cmp.Or(p.k.wait(fault.Delay), err)
	}
	if list = p.g.Cloud.list(following); fault.Delay > 0 {
		// A slow list is stale by the time that it is read.
		err = p.k.wait(fault.Delay)
	}
	return list, err
}

func (p provider) Grow(ctx context.Context, target providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	receipt := p.send(ctx, target, call{Kind: steps.Grow, GrowStep: step, spec: strings.Trim(string(target.Spec["id"]), `"`)})
	return receipt.Grown, receipt.Err
}

func (p provider) Remove(ctx context.Context, target providers.Group, step providers.RemoveStep) (providers.RemoveReceipt, error) {
	receipt := p.send(ctx, target, call{Kind: steps.Remove, GrowStep: providers.GrowStep{Key: step.Key}, IDs: step.IDs})
	return receipt.Removed, receipt.Err
}

func (p countingProvider) Withdraw(ctx context.Context, target providers.Group, step providers.WithdrawStep) error {
	return p.send(ctx, target, call{Kind: steps.Withdraw, GrowStep: providers.GrowStep{Key: step.Key, Total: step.Total}}).Err
}

// call is a step as it travels.
type call struct {
	providers.GrowStep
	Kind steps.Kind
	IDs  []string
	spec string
}

func (p provider) begin(kind steps.Kind, target providers.Group) (Fault, error) {
	fault, err := p.g.Cloud.nextFault(kind)
	if fault.Panics {
		p.g.note("the provider panics")
		panic(fmt.Sprintf("cannot use %s", target.Spec))
	}
	return fault, err
}

func (p provider) send(ctx context.Context, target providers.Group, step call) (receipt hear.Receipt) {
	k, g, w := p.k, p.g, p.k.w
	if r := k.loaded[g]; r.lapses.After(w.Now) && (g.Cloud.kind == Keyless || g.Cloud.counts()) && slices.Contains(r.inherited, step.Key) {
		g.fatalf("Once: %s is sent again while the lease of its ousted sender lasts", step.Key)
	}
	g.sent++
	number, signed := g.sent, w.Now
	if err := k.pass(pastFence); err != nil {
		return hear.Receipt{Err: err}
	}
	fault, err := p.begin(step.Kind, target)
	if err == nil || fault.TookEffect {
		w.after(Latency+fault.Delay, func() {
			forsaken := err != nil || ctx.Err() != nil || !k.live()
			receipt = g.receive(step, g.isLate(number, w.Now.Sub(signed), forsaken))
		})
	}
	if k.spring(afterCall); err == nil {
		_ = k.wait(Latency + fault.Delay) // nobody hears a worker that has died
		return receipt
	}
	failed := hear.Receipt{Err: err}
	w.after(Latency, func() {
		g.note("%s's %s %s fails as %s", k.id, step.Kind, step.Key, fault.Kind)
		if step.Kind == steps.Grow && fault.Kind != providers.Unknown {
			failed.Grown.Nodes = g.Cloud.madeBy(step, len(g.Cloud.Machines))
		}
	})
	_ = k.wait(Latency)
	return failed
}

// isLate reports whether a call falls in the window that the providers' pages leave open. Its sender no longer waits
// for it, and it shows in lists more than settleTime after it was signed or, unless the cloud is keyless and so gets
// that long, a later call has passed it.
func (g *Group) isLate(number int, took time.Duration, forsaken bool) bool {
	passed := number < g.arrived && g.Cloud.kind != Keyless
	g.arrived = max(g.arrived, number)
	return forsaken && took > Latency && (passed || took+g.Cloud.Lag > g.Settings.SettleTime)
}

// receive is a call reaching the cloud.
func (g *Group) receive(step call, late bool) hear.Receipt {
	g.note("%s %s arrives: count %d, total %d, nodes %v, late %t", step.Kind, step.Key, step.Count, step.Total, step.IDs, late)
	g.hadLateCall = g.hadLateCall || late
	receipt := g.Cloud.carryOut(step, late)
	g.checkSize()
	return receipt
}
