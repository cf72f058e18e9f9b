package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const localAccount = "{provider: local, dir: ./nodes}"

// launchWorker runs the real program, with its default lease.
func (b *bench) launchWorker(ctx context.Context, r *rig, groups int) (*proctest.Worker, error) {
	program, err := filepath.Abs(filepath.Join(b.bin, "scaler-worker"))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(r.dir, "scaler.yaml"), []byte(configFor(localAccount, groups)), 0o600); err != nil {
		return nil, err
	}
	w, err := proctest.LaunchWorker(proctest.Command{
		Path: program, Dir: r.dir, Args: []string{"--config", "scaler.yaml", "--nats-url", r.url, "--log-level", "warn"},
	})
	if err != nil {
		return nil, err
	}
	r.onClose(w.Kill)
	if err := w.WaitReady(ctx); err != nil {
		return nil, err
	}
	return w, r.quiet(ctx)
}

func (b *bench) takeover(ctx context.Context) error {
	const groups = 20
	after := func(s servers, signal syscall.Signal) sample {
		return on(ctx, s, func(r *rig) (float64, error) {
			doomed, err := b.launchWorker(ctx, r, groups)
			if err != nil {
				return 0, err
			}
			if _, err := b.launchWorker(ctx, r, groups); err != nil {
				return 0, err
			}
			began := time.Now()
			doomed.Signal(signal)
			// Sent only once it is gone, these can be answered by its successor alone.
			if _, err := doomed.Wait(ctx); err != nil {
				return 0, err
			}
			if err := r.publish(ctx, groups, func(n int) *nats.Msg { return request(groupName(n), n, 1) }); err != nil {
				return 0, err
			}
			err = r.awaitResults(ctx, groups)
			return time.Since(began).Seconds(), errors.Join(err, r.expectNoFailure(ctx))
		})
	}
	s := b.servers[0]
	times, err := b.interleave(after(s, syscall.SIGKILL), after(s, syscall.SIGTERM))
	if err == nil {
		fmt.Printf("  %s  seconds after SIGKILL, with a lease of 10: %s\n", s, goal{2, 2}.judge(times[0]))
		fmt.Printf("  %s  seconds after SIGTERM: %s\n", s, goal{1, 1}.judge(times[1]))
	}
	return err
}

var residentBytes = regexp.MustCompile(`(?m)^process_resident_memory_bytes (\S+)$`)

// resident is a worker's resident memory in MB, as its own metrics give it.
func resident(ctx context.Context, w *proctest.Worker) (float64, error) {
	_, metrics, err := w.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	match := residentBytes.FindStringSubmatch(metrics)
	if match == nil {
		return 0, errors.New("the worker does not report its resident memory")
	}
	size, err := strconv.ParseFloat(match[1], 64)
	return size / 1e6, err
}

func (b *bench) memory(ctx context.Context) error {
	s := b.servers[0]
	idle, err := on(ctx, s, func(r *rig) (float64, error) {
		w, err := b.launchWorker(ctx, r, 10_000)
		if err != nil {
			return 0, err
		}
		time.Sleep(5 * time.Second)
		return resident(ctx, w)
	})()
	if err != nil {
		return err
	}
	fmt.Printf("  %s  MB with 10,000 idle groups: %s\n", s, goal{200, 100}.judge(idle))

	_, err = on(ctx, s, func(r *rig) (float64, error) { return 0, b.memoryUnderBacklog(ctx, r) })()
	return err
}

// memoryUnderBacklog publishes faster than the worker answers, until a million requests wait.
func (b *bench) memoryUnderBacklog(ctx context.Context, r *rig) error {
	const groups, stride, backlog, most = 10, 20_000, 1_000_000, 4_000_000
	w, err := b.launchWorker(ctx, r, groups)
	if err != nil {
		return err
	}
	var peak float64
	for sent, report := 0, 0; sent < most && report <= backlog; sent += stride {
		size, err := resident(ctx, w)
		if err != nil {
			return err
		}
		answered, err := r.stored(ctx, namespace.ResultsStream())
		if err != nil {
			return err
		}
		if peak = max(peak, size); sent-int(answered) >= report {
			fmt.Printf("  %s  peak of %.0f MB up to a backlog of %d\n", b.servers[0], peak, report)
			report += backlog / 4
		}
		if err := r.publish(ctx, stride, func(n int) *nats.Msg { return request(groupName(n%groups), sent+n, 0) }); err != nil {
			return err
		}
	}
	return nil
}
