// Package settings is a group's configuration as the core reads it, and what follows from that alone.
package settings

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// PoolAccount is the Account, and PoolProvider the Provider and the Home, of every pool.
const PoolAccount, PoolProvider = "(pool)", "pool"

// Limits of one group.
const (
	MaxNodes  = 5000
	MaxClaims = 2000
	// MaxOpen is how many requests may wait on the provider.
	MaxOpen = 2000
)

// Settings is a group's configuration with every default filled in. The record keeps the last copy that all
// workers agreed on, so it holds no secret and nothing that differs between machines.
type Settings struct {
	Account  string `json:"account"`
	Provider string `json:"provider"`
	// Home is a digest of the provider's name and the locating fields of the account and the spec.
	Home       string        `json:"home"`
	Keyless    bool          `json:"keyless,omitempty"`
	SettleTime time.Duration `json:"settleTime"`
	// Limits are the account's.
	Limits Resources `json:"limits,omitzero"`

	Min int `json:"min"`
	Max int `json:"max"`
	// Specs holds the spec, then its fallbacks in order.
	Specs []Spec `json:"specs"`
	// Template overrides what the provider tells, field by field and label by label.
	Template providers.Template `json:"template,omitzero"`

	PollInterval   time.Duration `json:"pollInterval"`
	ResyncInterval time.Duration `json:"resyncInterval"`
	CallTimeout    time.Duration `json:"callTimeout"`
	Retry          Retry         `json:"retry"`
	Heal           bool          `json:"heal,omitempty"`

	ScaleDownDelay time.Duration `json:"scaleDownDelay,omitempty"`
	SoldOutTime    time.Duration `json:"soldOutTime"`
	Drain          Drain         `json:"drain,omitzero"`
	// Readiness names who else must find a node ready, besides its provider.
	Readiness string            `json:"readiness,omitempty"`
	Rollout   Rollout           `json:"rollout"`
	Sources   map[string]Source `json:"sources,omitempty"`
	Schedules []Schedule        `json:"schedules,omitempty"`

	// SingleUse is reuse: never.
	SingleUse   bool          `json:"singleUse,omitempty"`
	Spares      int           `json:"spares,omitempty"`
	MaxAge      time.Duration `json:"maxAge,omitempty"`
	BootTimeout time.Duration `json:"bootTimeout,omitempty"`
	CheckIn     CheckIn       `json:"checkIn,omitzero"`
	// MaxUnhealthy is set where unhealthy nodes are replaced, and so always with CheckIn.
	MaxUnhealthy *Share `json:"maxUnhealthy,omitempty"`
	// MaxRemoval is zero for no limit.
	MaxRemoval int      `json:"maxRemoval,omitempty"`
	Admins     []string `json:"admins,omitempty"`

	// Members makes it a pool of these groups, in order of preference.
	Members []string `json:"members,omitempty"`
}

// CheckIn is where nodes call, and how long one may be silent. An empty URL asks for no check-in.
type CheckIn struct {
	URL     string        `json:"url"`
	Timeout time.Duration `json:"timeout"`
}

// Interval is how often a node is told to call.
func (c CheckIn) Interval() time.Duration { return c.Timeout / 4 }

// Share is a number of nodes, or a percentage of a group's.
type Share struct {
	N       int  `json:"n"`
	Percent bool `json:"percent,omitempty"`
}

// Of is the share of so many nodes, rounded down.
func (s Share) Of(nodes int) int {
	if s.Percent {
		return nodes * s.N / 100
	}
	return s.N
}

// Spec is one way to make a group's machines.
type Spec struct {
	// ID is a digest of all its values; Machine of those whose change needs new machines.
	ID      string `json:"id"`
	Machine string `json:"machine"`
	// Label names it for people: "spec", or a fallback's overrides such as "metro=da".
	Label        string `json:"label"`
	InstanceType string `json:"instanceType,omitempty"`
	// Price is the cost of a node-hour. It is in neither digest.
	Price float64 `json:"price,omitempty"`
	// Values leaves out the private fields.
	Values providers.Values `json:"values,omitempty"`
}

// Retry is the backoff between tries, and how many a request gets.
type Retry struct {
	Initial  time.Duration `json:"initial"`
	Max      time.Duration `json:"max"`
	Attempts int           `json:"attempts"`
}

// Kubernetes is a value of Drain.Via and of Readiness.
const Kubernetes = "kubernetes"

// The values of Drain.Via that have a Hook.
const (
	HTTP    = "http"
	Command = "command"
)

// Drain says who is asked before a node is deleted. An empty Via asks nobody.
type Drain struct {
	Via     string        `json:"via,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// KeepLocalStorage has a Kubernetes Node refuse while a pod has data on its disk.
	KeepLocalStorage bool `json:"keepLocalStorage,omitempty"`
	// Hook is a digest of the URL or the command, which may hold a secret.
	Hook string `json:"hook,omitempty"`
}

// Rollout bounds the replacement of old nodes.
type Rollout struct {
	Auto           bool          `json:"auto,omitempty"`
	MaxSurge       int           `json:"maxSurge"`
	MaxUnavailable int           `json:"maxUnavailable"`
	ReadyTimeout   time.Duration `json:"readyTimeout"`
}

// Source is what one publisher may do. A nil Max sets no quota, and nil Actions allow all.
type Source struct {
	Max     *int            `json:"max,omitempty"`
	Actions []events.Action `json:"actions,omitzero"`
	// Priority orders its claims among those that wait for room: the highest first.
	Priority int `json:"priority,omitempty"`
}

// Allows checks a source against the group's list, if it has one.
func (s *Settings) Allows(source string, action events.Action) bool {
	rights, listed := s.Sources[source]
	return len(s.Sources) == 0 || s.Admin(source) || (listed && (rights.Actions == nil || slices.Contains(rights.Actions, action)))
}

// Pool reports whether these are a pool's settings. They may be nil.
func (s *Settings) Pool() bool { return s != nil && len(s.Members) > 0 }

// Admin reports whether a source may do anything.
func (s *Settings) Admin(source string) bool { return slices.Contains(s.Admins, source) }

// Quota is the most nodes that a source's claims may hold, or nil.
func (s *Settings) Quota(source string) *int {
	if s.Admin(source) {
		return nil
	}
	return s.Sources[source].Max
}

// Tends reports whether the group has a setting under which it boots nodes of its own accord.
func (s *Settings) Tends() bool {
	return s.Spares > 0 || s.MaxAge > 0 || s.BootTimeout > 0 || s.MaxUnhealthy != nil ||
		slices.ContainsFunc(s.Schedules, func(s Schedule) bool { return s.Spares > 0 })
}

// Spec returns a copy of the spec with an id, or nil.
func (s *Settings) Spec(id string) *Spec {
	if i := slices.IndexFunc(s.Specs, func(spec Spec) bool { return spec.ID == id }); i >= 0 {
		return new(s.Specs[i])
	}
	return nil
}

// SpecOf is the spec that a node counts as: the one that it was made from, or else the first of its instance type, or else the first.
func (s *Settings) SpecOf(id, instanceType string) *Spec {
	i := slices.IndexFunc(s.Specs, func(spec Spec) bool { return spec.ID == id })
	if i < 0 {
		i = max(slices.IndexFunc(s.Specs, func(spec Spec) bool { return spec.InstanceType == instanceType }), 0)
	}
	return &s.Specs[i]
}
