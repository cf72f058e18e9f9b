package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

// rate sends requests that each add a node, over the groups in turn, and returns how many are answered a second.
func (r *rig) rate(ctx context.Context, requests, groups int) (float64, error) {
	began := time.Now()
	if err := r.publish(ctx, requests, func(n int) *nats.Msg { return request(groupName(n%groups), n, 1) }); err != nil {
		return 0, err
	}
	err := r.awaitResults(ctx, requests)
	return float64(requests) / time.Since(began).Seconds(), err
}

func scalerRate(ctx context.Context, s servers, requests, groups int) sample {
	return on(ctx, s, func(r *rig) (float64, error) {
		provider := &instant{}
		if err := r.startWorker(ctx, configFor(instantAccount, groups), 0, provider.driver()); err != nil {
			return 0, err
		}
		rate, err := r.rate(ctx, requests, groups)
		if err != nil {
			return 0, err
		}
		if err := r.expectNoFailure(ctx); err != nil {
			return 0, err
		}
		if made := provider.total(); made != requests {
			return 0, fmt.Errorf("%d requests made %d nodes", requests, made)
		}
		return rate, nil
	})
}

func (b *bench) burst(ctx context.Context) error {
	const requests, groups = 20_000, 100
	// With this, an event takes as much of the stream as a result does.
	const resultPadding = 830
	bareRate := func(s servers, padding int) sample {
		return on(ctx, s, func(r *rig) (float64, error) {
			if err := r.startBareLoop(ctx, make([]byte, padding)); err != nil {
				return 0, err
			}
			return r.rate(ctx, requests, groups)
		})
	}
	for _, s := range b.servers {
		rates, err := b.interleave(scalerRate(ctx, s, requests, groups), bareRate(s, 0), bareRate(s, resultPadding))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  %.0f requests/s, bare loop %.0f: ratio %s\n", s, rates[0], rates[1], goal{0.7, 1}.judge(rates[0]/rates[1]))
		fmt.Printf("  %s  bare loop with events of a result's size %.0f: ratio %.2f\n", s, rates[2], rates[0]/rates[2])
	}
	return nil
}

func (b *bench) scaling(ctx context.Context) error {
	s := b.servers[0]
	rates, err := b.interleave(
		scalerRate(ctx, s, 20_000, 100), scalerRate(ctx, s, 200_000, 100),
		scalerRate(ctx, s, 2000, 1000), scalerRate(ctx, s, 20_000, 10_000), scalerRate(ctx, s, 20_000, 1000),
	)
	if err != nil {
		return err
	}
	each := func(i int) float64 { return 1e6 / rates[i] }
	fmt.Printf("  %s  100 groups: %.0f µs each at 200,000 requests, %.0f at 20,000: ratio %s\n", s, each(1), each(0), goal{1.5, 1.1}.judge(each(1)/each(0)))
	fmt.Printf("  %s  2 requests a group: %.0f µs each at 10,000 groups, %.0f at 1,000: ratio %s\n", s, each(3), each(2), goal{1.5, 1.1}.judge(each(3)/each(2)))
	fmt.Printf("  %s  20,000 requests: %.0f µs each at 10,000 groups, %.0f at 1,000: ratio %s\n", s, each(3), each(4), goal{1.5, 1.1}.judge(each(3)/each(4)))
	return nil
}

func (b *bench) workers(ctx context.Context) error {
	s := b.servers[0]
	rates, err := b.interleave(cappedRate(ctx, s, 4), cappedRate(ctx, s, 1))
	if err == nil {
		fmt.Printf("  %s  %.1f requests/s with 4 workers, %.1f with 1: ratio %s\n", s, rates[0], rates[1], goal{3, 3.8}.judge(rates[0]/rates[1]))
	}
	return err
}

// cappedRate keeps one request open on each of 100 groups, on a slow provider that each worker may call only so
// many times at once.
func cappedRate(ctx context.Context, s servers, workers int) sample {
	const (
		groups, maxCalls = 100, 12
		warmUp, span     = 4 * time.Second, 10 * time.Second
	)
	return on(ctx, s, func(r *rig) (float64, error) {
		driver := (&instant{delay: 200 * time.Millisecond}).driver()
		for range workers {
			if err := r.startWorker(ctx, configFor(instantAccount, groups), maxCalls, driver); err != nil {
				return 0, err
			}
		}
		askers := make([]*asker, groups)
		for i := range askers {
			var err error
			if askers[i], err = r.newAsker(ctx, groupName(i)); err != nil {
				return 0, err
			}
		}

		from := time.Now().Add(warmUp)
		asking, cancel := context.WithDeadline(ctx, from.Add(span))
		defer cancel()
		var answered atomic.Int64
		var tasks errgroup.Group
		for _, a := range askers {
			tasks.Go(func() error {
				for {
					if _, err := a.ask(asking, 1); asking.Err() != nil {
						return ctx.Err()
					} else if err != nil {
						return err
					}
					if time.Now().After(from) {
						answered.Add(1)
					}
				}
			})
		}
		err := tasks.Wait()
		return float64(answered.Load()) / span.Seconds(), err
	})
}
