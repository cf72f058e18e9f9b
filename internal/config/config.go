// Package config reads and checks a worker's YAML configuration.
package config

import (
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
)

// Config is a checked configuration with every default filled in.
type Config struct {
	Accounts map[string]*Account
	// Groups has the pools too. Those have no account.
	Groups map[string]*Group
	// Warnings are things that work, but probably not as their author meant.
	Warnings []Fault
}

// MachineGroups names, in order, the groups that are not pools.
func (c *Config) MachineGroups() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Groups)), func(name string) bool { return c.Groups[name].Settings.Pool() })
}

// KubernetesGroups names, in order, the groups that need a cluster.
func (c *Config) KubernetesGroups() []string {
	return slices.DeleteFunc(c.MachineGroups(), func(name string) bool {
		s := c.Groups[name].Settings
		return s.Drain.Via != settings.Kubernetes && s.Readiness != settings.Kubernetes
	})
}

// Account is one credential, API budget and set of limits.
type Account struct {
	Name       string
	Driver     providers.Driver
	Values     providers.Values
	Endpoint   string
	SettleTime time.Duration
	RateLimit  providers.RateLimit
	Limits     settings.Resources
}

// Group is one node group, or a pool.
type Group struct {
	Name     string
	Settings *settings.Settings
	// Digest is equal on two workers exactly when their Settings are.
	Digest string
	// Specs runs parallel to Settings.Specs, with the private fields in.
	Specs []providers.Values
	// DrainURL or DrainCommand is what Settings.Drain.Hook stands for.
	DrainURL     *hook.URL
	DrainCommand *hook.Command
}

// Fault is something wrong at one place in the file.
type Fault struct {
	Line    int
	Path    string // such as groups.gpu.max
	Message string
}
