package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/runtime/kube"
	"github.com/scaler/scaler/pkg/providers"
)

// listsPerAccount bounds the lists under way at one account.
const listsPerAccount = 8

// checkOnline lists every group and checks its specs. It prints a line for each group, and one for each finding.
func checkOnline(ctx context.Context, cfg *config.Config, cluster *kube.Cluster, timeout time.Duration, out io.Writer) error {
	accounts := map[string]*onlineAccount{}
	for name, account := range cfg.Accounts {
		accounts[name] = openAccount(account)
	}
	names := cfg.MachineGroups()
	lists, faults := make([]providers.Observation, len(names)), make([]error, len(names))
	findings := make([][]finding, len(names))
	var running sync.WaitGroup
	for i, name := range names {
		group := cfg.Groups[name]
		running.Go(func() {
			lists[i], findings[i], faults[i] = accounts[group.Settings.Account].examine(ctx, group, timeout)
		})
	}
	running.Wait()
	joined, clusterErr := checkCluster(ctx, cfg, cluster, names, lists, timeout, out)

	table, failed, wrong := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), 0, 0
	fmt.Fprintln(table, "GROUP\tACCOUNT\tFOUND")
	for i, name := range names {
		found := summarize(lists[i])
		if ready, asked := joined[name]; asked {
			found += fmt.Sprintf(", %d Ready in Kubernetes", ready)
		}
		if err := faults[i]; err != nil {
			failed++
			found = finding{err: err}.String()
		}
		account := cli.Printable(cfg.Groups[name].Settings.Account)
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, account, cli.Printable(found))
		for _, finding := range findings[i] {
			if finding.err != nil {
				wrong++
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, account, cli.Printable(finding.String()))
		}
	}
	errs := []error{table.Flush()}
	if failed > 0 {
		errs = append(errs, fmt.Errorf("%d of %s could not be listed", failed, count(len(names), "group")))
	}
	if wrong > 0 {
		errs = append(errs, fmt.Errorf("%s failed the check", count(wrong, "spec")))
	}
	return errors.Join(append(errs, clusterErr)...)
}

func summarize(list providers.Observation) string {
	ready := 0
	for _, node := range list.Nodes {
		if node.State == providers.Ready {
			ready++
		}
	}
	return fmt.Sprintf("%s, %d ready", count(len(list.Nodes), "node"), ready)
}

// onlineAccount is an account's provider, or why it could not be opened.
type onlineAccount struct {
	provider providers.Provider
	err      error
	turns    chan struct{}
}

func openAccount(account *config.Account) *onlineAccount {
	settings := providers.Account{Name: account.Name, Values: account.Values, Endpoint: account.Endpoint, SettleTime: account.SettleTime}
	if limit := account.RateLimit; limit.PerSecond > 0 {
		settings.Gate = pace(limit)
	}
	provider, err := account.Driver.Open(settings)
	return &onlineAccount{provider: provider, err: err, turns: make(chan struct{}, listsPerAccount)}
}

// pace keeps to an account's rate within this process, as there is no NATS to share it through.
func pace(limit providers.RateLimit) func(context.Context) error {
	limiter := rate.NewLimiter(rate.Limit(limit.PerSecond), max(limit.Burst, 1))
	return func(ctx context.Context) error {
		if watch, ok := ctx.Value(stopwatchKey{}).(*stopwatch); ok {
			defer watch.hold()()
		}
		if err := limiter.Wait(ctx); err != nil {
			return providers.Errorf(providers.Busy, "waiting for the account's rateLimit: %w", err)
		}
		return nil
	}
}

// stopwatch is a timeout that stands still while any request waits for the rate limit, so that a tight one
// does not make a healthy group look silent.
type stopwatch struct {
	mu    sync.Mutex
	timer *time.Timer
	left  time.Duration
	since time.Time
	holds int
}

type stopwatchKey struct{}

func withStopwatch(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &stopwatch{left: timeout, since: time.Now(), timer: time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })}
	return context.WithValue(ctx, stopwatchKey{}, watch), func() { watch.timer.Stop(); cancel(nil) }
}

func (w *stopwatch) hold() (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holds++; w.holds == 1 {
		w.timer.Stop()
		w.left -= time.Since(w.since)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.holds--; w.holds == 0 {
			w.since = time.Now()
			w.timer.Reset(w.left)
		}
	}
}
