package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
)

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// backlog stores requests before there is a worker, and compares their reading with that of the feed. Both times have the publishing.
func (b *bench) backlog(ctx context.Context) error {
	const requests = 20_000
	s := b.servers[0]
	for _, groups := range []int{1, 100} {
		each := func(early bool) sample {
			return on(ctx, s, func(r *rig) (float64, error) {
				var took time.Duration
				publish := func() error {
					defer func(began time.Time) { took += time.Since(began) }(time.Now())
					return r.publish(ctx, requests, func(n int) *nats.Msg { return request(groupName(n%groups), n, 0) })
				}
				conn, err := r.connect()
				if err == nil && early {
					err = publish()
				}
				began := time.Now()
				err = cmp.Or(err, r.runWorker(ctx, conn, configFor(instantAccount, groups), 0, (&instant{}).driver()))
				if err == nil && !early {
					err = cmp.Or(r.quiet(ctx), publish())
					began = time.Now()
				}
				err = cmp.Or(err, r.awaitResults(ctx, requests))
				return float64((took + time.Since(began)).Microseconds()) / requests, cmp.Or(err, r.expectNoFailure(ctx))
			})
		}
		times, err := b.interleave(each(true), each(false))
		if err != nil {
			return err
		}
		fmt.Printf("  %s  groups: %d, %.0f µs a request from the stream, %.0f from the feed: ratio %s\n", s, groups, times[0], times[1], goal{1.5, 1.5}.judge(times[0]/times[1]))
	}
	return nil
}

// restart is the CPU that a worker and its server take until each group, which has had one request, is loaded and listed.
func (b *bench) restart(ctx context.Context) error {
	s := b.servers[0]
	cpu := func(groups int) sample {
		return on(ctx, s, func(r *rig) (float64, error) {
			cloud, config := &instant{}, configFor(instantAccount, groups)
			driver, first := cloud.driver(), &rig{url: r.url, conn: r.conn, store: r.store}
			err := first.startWorker(ctx, config, 0, driver)
			if err == nil {
				_, err = r.rate(ctx, groups, groups)
			}
			err = cmp.Or(err, r.quiet(ctx))
			first.close()
			runtime.GC()
			began := ownCPU()
			err = cmp.Or(err, r.startWorker(ctx, config, 0, driver))
			return (ownCPU() - began).Seconds(), err
		})
	}
	times, err := b.interleave(cpu(8000), cpu(1000))
	if err == nil {
		fmt.Printf("  %s  %.2f s of CPU with 8,000 groups, %.2f with 1,000: ratio %s\n", s, times[0], times[1], goal{8, 8}.judge(times[0]/times[1]))
	}
	return err
}

// fleet runs four worker processes that share 100,000 empty groups, lets them idle, and then restarts them all.
func (b *bench) fleet(ctx context.Context) error {
	// Each group is listed once in the idle time, which is resyncInterval.
	const groups, workers, idle = 100_000, 4, 5 * time.Minute
	_, err := on(ctx, b.servers[0], func(r *rig) (float64, error) {
		for _, start := range []string{"first start", "restart"} {
			processes, began := &rig{}, time.Now()
			r.onClose(processes.close)
			for range workers {
				if _, err := processes.launchSelf("-work", r.url, "-groups", strconv.Itoa(groups)); err != nil {
					return 0, err
				}
			}
			var ready spent
			for ready.Workers < workers || ready.Lists < groups {
				var err error
				if ready, err = r.spentByAll(ctx); err != nil {
					return 0, err
				}
			}
			if err := r.quiet(ctx); err != nil {
				return 0, err
			}
			fmt.Printf("  %s  %s: %.0f s, and %.0f s of the workers' CPU\n", b.servers[0], start, time.Since(began).Seconds(), ready.CPU.Seconds())
			if start == "restart" {
				break
			}
			before, err := r.spentByAll(ctx)
			time.Sleep(idle)
			after, afterErr := r.spentByAll(ctx)
			if err := cmp.Or(err, afterErr); err != nil {
				return 0, err
			}
			fmt.Printf("  %s  idle: %.0f MB at its peak and %.1f%% of a core for each worker, and %.0f lists a second in all\n", b.servers[0],
				float64(after.PeakKiB)*1024/1e6/workers, 100*float64(after.CPU-before.CPU)/float64(idle)/workers, float64(after.Lists-before.Lists)/idle.Seconds())
			processes.close()
		}
		return 0, nil
	})()
	return err
}

// spentByAll adds up the workers that are ready, and answer within a second.
func (r *rig) spentByAll(ctx context.Context) (sum spent, err error) {
	replies, err := r.conn.SubscribeSync(r.conn.NewInbox())
	if err != nil {
		return sum, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	err = r.conn.PublishRequest(costSubject, replies.Subject, nil)
	for time.Sleep(time.Second); err == nil; {
		reply, none := replies.NextMsg(time.Millisecond)
		if none != nil {
			break
		}
		var one spent
		err = json.Unmarshal(reply.Data, &one)
		sum = spent{CPU: sum.CPU + one.CPU, Lists: sum.Lists + one.Lists, PeakKiB: sum.PeakKiB + one.PeakKiB, Workers: sum.Workers + 1}
	}
	return sum, cmp.Or(err, ctx.Err())
}
