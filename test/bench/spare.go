package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

func (b *bench) spare(ctx context.Context) error {
	for _, s := range b.servers {
		// One round gives both figures, from requests that alternate.
		var renewals []float64
		claims, err := b.interleave(on(ctx, s, func(r *rig) (float64, error) {
			claim, renewal, err := r.claimSpares(ctx)
			renewals = append(renewals, renewal)
			return claim, err
		}))
		if err != nil {
			return err
		}
		renewal := percentile(renewals, 50)
		fmt.Printf("  %s  p99 %.2f ms from a spare, %.2f for a renewal: ratio %s\n", s, claims[0], renewal, goal{2, 2}.judge(claims[0]/renewal))
	}
	return nil
}

// claimSpares claims a single-use group's spare, renews that claim and releases it, again and again. Each request finds
// the group at rest, with its spare refilled. The figures are p99s, in milliseconds.
func (r *rig) claimSpares(ctx context.Context) (claim, renewal float64, err error) {
	if err := r.startWorker(ctx, configWith("reuse: never, spares: 1"), 0, (&instant{}).driver()); err != nil {
		return 0, 0, err
	}
	a, err := r.newAsker(ctx, groupName(0))
	if err != nil {
		return 0, 0, err
	}
	steps := []struct {
		action string
		nodes  int
		times  []float64
	}{{action: "claim", nodes: 1}, {action: "claim", nodes: 2}, {action: "release", nodes: 2}}
	var spare string
	for job := range singles {
		for i := range steps {
			step := &steps[i]
			status, err := r.awaitStatus(ctx, func(s events.Status) bool { return s.Spares.Ready == 1 && len(s.Nodes) == step.nodes })
			if err != nil {
				return 0, 0, err
			}
			// This provider's boots take no time, so the figure alone would not show that the spare was passed over.
			if i == 0 {
				spare = status.Nodes[0].ID
			} else if len(status.Claims) != 1 || !slices.Equal(status.Claims[0].Nodes, []string{spare}) {
				return 0, 0, fmt.Errorf("the spare was %s, and the claims are %+v", spare, status.Claims)
			}
			time.Sleep(pause)
			a.sent++
			took, err := a.send(ctx, claimRequest(a.group, a.sent, step.action, job))
			if err != nil {
				return 0, 0, err
			}
			step.times = append(step.times, milliseconds(took))
		}
	}
	return percentile(steps[0].times, 99), percentile(steps[1].times, 99), nil
}
