// Package accounts is a configuration with its providers opened.
package accounts

import (
	"context"
	"fmt"
	"maps"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/pkg/providers"
)

// Accounts is what a worker serves. It is never changed.
type Accounts struct {
	Config  *config.Config
	Catalog membership.Catalog
	// Ledger takes the bookings against the accounts' limits.
	Ledger    *ledger.Ledger
	providers map[string]providers.Provider
	groupsOf  map[string][]string
}

// Open opens every account. Gate is asked before each request to an account's cloud.
func Open(cfg *config.Config, gate func(context.Context, *config.Account) error) (*Accounts, error) {
	a := &Accounts{
		Config: cfg, Catalog: membership.Catalog{}, Ledger: ledger.New(func(name string) string { return accountOf(cfg, name) }),
		providers: map[string]providers.Provider{}, groupsOf: map[string][]string{},
	}
	for name, account := range cfg.Accounts {
		provider, err := account.Driver.Open(providers.Account{
			Name: name, Values: account.Values, Endpoint: account.Endpoint, SettleTime: account.SettleTime,
			Gate: func(ctx context.Context) error { return gate(ctx, account) },
		})
		if err != nil {
			return nil, fmt.Errorf("account %s: %w", name, err)
		}
		a.providers[name] = provider
	}
	for name, g := range cfg.Groups {
		a.Catalog[name] = g.Digest
		a.groupsOf[g.Settings.Account] = append(a.groupsOf[g.Settings.Account], name)
	}
	return a, nil
}

// accountOf is "" for a group that is not in the configuration.
func accountOf(cfg *config.Config, name string) string {
	if g := cfg.Groups[name]; g != nil {
		return g.Settings.Account
	}
	return ""
}

// GroupsOf lists an account's groups.
func (a *Accounts) GroupsOf(account string) []string { return a.groupsOf[account] }

// Watchers has, by account, the providers whose clouds warn of interruptions.
func (a *Accounts) Watchers() map[string]providers.Watcher {
	watchers := map[string]providers.Watcher{}
	for name, provider := range a.providers {
		if watcher, offered := provider.(providers.Watcher); offered && len(a.groupsOf[name]) > 0 {
			watchers[name] = watcher
		}
	}
	return watchers
}

// Link is the way to one group's machines.
type Link struct {
	Account  *config.Account
	Provider providers.Provider
	Can      providers.Capabilities
	Local    *config.Group
}

// Link returns the way to a group whose record has the given settings. There is none if this worker does not serve
// the group, or has it in another account or cloud group.
func (a *Accounts) Link(name string, recorded *settings.Settings) (Link, bool) {
	local := a.Config.Groups[name]
	if !Reaches(local, recorded) {
		return Link{}, false
	}
	if local.Settings.Pool() {
		return Link{Local: local}, true
	}
	account, provider := a.Config.Accounts[local.Settings.Account], a.providers[local.Settings.Account]
	return Link{Account: account, Provider: provider, Can: account.Driver.Capabilities(provider), Local: local}, true
}

// Reaches reports whether a group as it is configured, if it is, has its machines where a record's settings say.
func Reaches(local *config.Group, recorded *settings.Settings) bool {
	return local != nil && recorded != nil && local.Settings.Home == recorded.Home && local.Settings.Account == recorded.Account
}

// Group is the group as its provider takes it, with one of its specs. A spec that this worker's configuration no
// longer has, or has not yet, comes from the record, and only its private fields from the configuration.
func (l Link) Group(spec settings.Spec) providers.Group {
	for i, local := range l.Local.Settings.Specs {
		if local.ID == spec.ID {
			return providers.Group{Name: l.Local.Name, Spec: l.Local.Specs[i]}
		}
	}
	values := providers.Values{}
	maps.Copy(values, spec.Values)
	for _, field := range l.Account.Driver.SpecFields {
		if value, set := l.Local.Specs[0][field.Name]; set && field.Private {
			values[field.Name] = value
		}
	}
	return providers.Group{Name: l.Local.Name, Spec: values}
}
