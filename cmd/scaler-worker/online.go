package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaler/scaler/internal/cli"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/pkg/providers"
)

// listsPerAccount bounds the lists under way at one account, so that a group's timeout is not spent
// behind hundreds of others in the account's rate limit.
const listsPerAccount = 8

// checkOnline lists every group once, and prints a line for each.
func checkOnline(ctx context.Context, cfg *config.Config, timeout time.Duration, out io.Writer) error {
	accounts := map[string]*onlineAccount{}
	for name, account := range cfg.Accounts {
		accounts[name] = openAccount(account)
	}
	names := slices.Sorted(maps.Keys(cfg.Groups))
	lists, faults := make([]providers.Observation, len(names)), make([]error, len(names))
	var running sync.WaitGroup
	for i, name := range names {
		group := cfg.Groups[name]
		running.Go(func() { lists[i], faults[i] = accounts[group.Settings.Account].observe(ctx, group, timeout) })
	}
	running.Wait()

	table, failed := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), 0
	fmt.Fprintln(table, "GROUP\tACCOUNT\tFOUND")
	for i, name := range names {
		found := summarize(lists[i])
		if err := faults[i]; err != nil {
			failed++
			found = fmt.Sprintf("error (%s): %v", providers.KindOf(err), err)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, cli.Printable(cfg.Groups[name].Settings.Account), cli.Printable(found))
	}
	if err := table.Flush(); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %s could not be listed", failed, count(len(names), "group"))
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
		settings.Gate = rate.NewLimiter(rate.Limit(limit.PerSecond), max(limit.Burst, 1)).Wait
	}
	provider, err := account.Driver.Open(settings)
	return &onlineAccount{provider: provider, err: err, turns: make(chan struct{}, listsPerAccount)}
}

func (a *onlineAccount) observe(ctx context.Context, group *config.Group, timeout time.Duration) (providers.Observation, error) {
	if a.err != nil {
		return providers.Observation{}, a.err
	}
	a.turns <- struct{}{}
	defer func() { <-a.turns }()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	list, err := a.provider.Observe(ctx, providers.Group{Name: group.Name, Spec: group.Specs[0]}, nil)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s: %w", timeout, err)
	}
	return list, err
}
