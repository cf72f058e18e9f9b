package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/providers/equinixmetal"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// singles is how many requests a latency is the percentile of.
const singles = 200

func (r *rig) p50(ctx context.Context, group string) (float64, error) {
	a, err := r.newAsker(ctx, group)
	if err != nil {
		return 0, err
	}
	return a.p50(ctx, singles)
}

func (b *bench) latency(ctx context.Context) error {
	for _, s := range b.servers {
		times, err := b.interleave(on(ctx, s, func(r *rig) (float64, error) {
			if err := r.startWorker(ctx, configFor(instantAccount, 1), 0, (&instant{}).driver()); err != nil {
				return 0, err
			}
			return r.p50(ctx, groupName(0))
		}), on(ctx, s, func(r *rig) (float64, error) {
			if err := r.startBareLoop(ctx, nil); err != nil {
				return 0, err
			}
			return r.p50(ctx, groupName(0))
		}))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  p50 %.2f ms, bare loop %.2f: ratio %s\n", s, times[0], times[1], goal{5, 3}.judge(times[0]/times[1]))
	}
	return nil
}

func (b *bench) cloud(ctx context.Context) error {
	for _, s := range b.servers {
		times, err := b.interleave(on(ctx, s, func(r *rig) (float64, error) { return r.timeToCreate(ctx) }))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  p99 in ms: %s\n", s, goal{10, 10}.judge(times[0]))
	}
	return nil
}

// timeToCreate is the p99 from a publish to the create arriving at a simulated cloud, through its real SDK.
func (r *rig) timeToCreate(ctx context.Context) (float64, error) {
	const groups = 10
	cloud, err := metal.Start()
	if err != nil {
		return 0, err
	}
	r.onClose(cloud.Close)
	config := fmt.Sprintf("defaults: {max: 100, pollInterval: 20ms}\naccounts: {a: %s}\ngroups:\n", simkit.AccountYAML(cloud, "rateLimit: {perSecond: 5000, burst: 500}"))
	askers := make([]*asker, groups)
	for i := range askers {
		cloud.AddGroup(groupName(i))
		config += fmt.Sprintf("  %s: {spec: %s}\n", groupName(i), simkit.SpecYAML(cloud, groupName(i)))
		if askers[i], err = r.newAsker(ctx, groupName(i)); err != nil {
			return 0, err
		}
	}
	created := make(chan time.Time, singles)
	cloud.SetHook(func(call simkit.Call, moment simkit.Moment) {
		if moment == simkit.BeforeEffect && call.Kind == simkit.Create {
			created <- call.At
		}
	})
	if err := r.startWorker(ctx, config, 0, equinixmetal.Driver()); err != nil {
		return 0, err
	}

	times := make([]float64, singles)
	for i := range times {
		began := time.Now()
		if _, err := askers[i%groups].ask(ctx, 1); err != nil {
			return 0, err
		}
		times[i] = milliseconds((<-created).Sub(began))
		time.Sleep(pause)
	}
	return percentile(times, 99), nil
}

func (b *bench) isolation(ctx context.Context) error {
	beside := func(s servers, queued int) sample {
		return on(ctx, s, func(r *rig) (float64, error) {
			hung := groupName(1)
			if err := r.startWorker(ctx, configFor(instantAccount, 2), 0, (&instant{hung: hung}).driver()); err != nil {
				return 0, err
			}
			if err := r.publish(ctx, queued, func(n int) *nats.Msg { return request(hung, n, 1) }); err != nil {
				return 0, err
			}
			return r.p50(ctx, groupName(0))
		})
	}
	for _, s := range b.servers {
		if s.synced && s.replicas == 1 {
			// Queueing that many, one sync each, takes minutes.
			continue
		}
		times, err := b.interleave(beside(s, 100_000), beside(s, 0))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  p50 %.2f ms beside the hung group, %.2f quiet: ratio %s\n", s, times[0], times[1], goal{2, 1.2}.judge(times[0]/times[1]))
	}
	return nil
}
