package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// scarce is an instant provider whose groups named sold-* have no stock. It notes each group's first create.
type scarce struct {
	instant
	asked sync.Map
}

func (p *scarce) Grow(ctx context.Context, group providers.Group, step providers.GrowStep) (providers.GrowReceipt, error) {
	p.asked.LoadOrStore(group.Name, time.Now())
	if strings.HasPrefix(group.Name, "sold-") {
		return providers.GrowReceipt{}, providers.Errorf(providers.OutOfStock, "sold out")
	}
	return p.instant.Grow(ctx, group, step)
}

func (b *bench) spill(ctx context.Context) error {
	for _, s := range b.servers {
		var medians []float64
		tails, err := b.interleave(on(ctx, s, func(r *rig) (float64, error) {
			times, err := r.timesToSpill(ctx)
			if err != nil {
				return 0, err
			}
			medians = append(medians, percentile(times, 50))
			return percentile(times, 99), nil
		}))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  p50 %.2f ms, p99 %s\n", s, percentile(medians, 50), goal{200, 200}.judge(tails[0]))
	}
	return nil
}

// timesToSpill are the milliseconds from a sold-out answer to the create in the next member. Each claim has a pool
// of its own, since a member that is known to be sold out is not asked again.
func (r *rig) timesToSpill(ctx context.Context) ([]float64, error) {
	const claims = 100
	var groups, pools strings.Builder
	for i := range claims {
		fmt.Fprintf(&groups, "  sold-%d: {}\n  next-%[1]d: {}\n", i)
		fmt.Fprintf(&pools, "  %s: {groups: [sold-%d, next-%[2]d]}\n", groupName(i), i)
	}
	p := &scarce{}
	driver := p.driver()
	driver.Open = func(providers.Account) (providers.Provider, error) { return p, nil }
	if err := r.startWorker(ctx, configFor(instantAccount, 0)+groups.String()+"pools:\n"+pools.String(), 0, driver); err != nil {
		return nil, err
	}
	times := make([]float64, claims)
	for i := range times {
		a, err := r.newAsker(ctx, groupName(i))
		if err != nil {
			return nil, err
		}
		time.Sleep(pause)
		if _, err := a.send(ctx, claimRequest(a.group, i, "claim", i)); err != nil {
			return nil, err
		}
		refused, first := p.asked.Load(fmt.Sprint("sold-", i))
		created, second := p.asked.Load(fmt.Sprint("next-", i))
		if !first || !second {
			return nil, fmt.Errorf("%s completed without asking both members", a.group)
		}
		times[i] = milliseconds(created.(time.Time).Sub(refused.(time.Time)))
	}
	return times, nil
}
