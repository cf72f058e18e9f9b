package group

import (
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Limits of one group.
const (
	MaxNodes   = 5000
	MaxClaims  = 2000
	MaxWaiting = 2000
	// maxPauses is for each direction. maxProtections counts each source's on each node.
	maxPauses      = 1000
	maxProtections = 2 * MaxNodes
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
}

// Spec is one way to make a group's machines.
type Spec struct {
	// ID is a digest of all its values; Machine of those whose change needs new machines.
	ID      string `json:"id"`
	Machine string `json:"machine"`
	// Label names it for people: "spec", or a fallback's overrides such as "metro=da".
	Label        string `json:"label"`
	InstanceType string `json:"instanceType,omitempty"`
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

// Drain says who is asked before a node is deleted. An empty Via asks nobody.
type Drain struct {
	Via     string        `json:"via,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// KeepLocalStorage has a Kubernetes Node refuse while a pod has data on its disk.
	KeepLocalStorage bool `json:"keepLocalStorage,omitempty"`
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
}

// Schedule holds Count nodes for Duration from each time that Cron names, as read on a clock in Timezone.
type Schedule struct {
	Name     string        `json:"name"`
	Cron     string        `json:"cron"`
	Timezone string        `json:"timezone"`
	Duration time.Duration `json:"duration"`
	Count    int           `json:"count"`
}

// Resources is an amount of machines. As a limit, a field of zero sets none and a negative one allows nothing.
type Resources struct {
	Nodes       int64 `json:"nodes,omitempty"`
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	GPU         int64 `json:"gpu,omitempty"`
}
