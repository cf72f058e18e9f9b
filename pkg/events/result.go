package events

import (
	"encoding/json"
	"time"
)

// Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
)

// Reason is why a request failed.
type Reason string

// The reasons.
const (
	Invalid       Reason = "invalid"
	UnknownGroup  Reason = "unknown_group"
	UnknownNode   Reason = "unknown_node"
	Forbidden     Reason = "forbidden"
	OutOfBounds   Reason = "out_of_bounds"
	Limit         Reason = "limit"
	Expired       Reason = "expired"
	Timeout       Reason = "timeout"
	Cancelled     Reason = "cancelled"
	Superseded    Reason = "superseded"
	Blocked       Reason = "blocked"
	OutOfStock    Reason = "out_of_stock"
	Quota         Reason = "quota"
	Auth          Reason = "auth"
	ProviderError Reason = "provider_error"
)

// MaxListedNodes is where a result's lists of nodes stop. Its counts do not.
const MaxListedNodes = 200

// Node is a machine, as results, events and status show it.
type Node struct {
	ID           string    `json:"id"`
	Name         string    `json:"name,omitempty"`
	ProviderID   string    `json:"providerID,omitempty"`
	Addresses    []string  `json:"addresses,omitempty"`
	Zone         string    `json:"zone,omitempty"`
	InstanceType string    `json:"instanceType,omitempty"`
	CreatedAt    time.Time `json:"createdAt,omitzero"`
	// Group is set in the results and the status of a pool.
	Group string `json:"group,omitempty"`
}

// Result is the one answer to a request.
type Result struct {
	ID          string  `json:"id"`
	Source      string  `json:"source"`
	Group       string  `json:"group"`
	Action      Action  `json:"action"`
	Sequence    uint64  `json:"sequence"`
	Fingerprint string  `json:"fingerprint"`
	Outcome     Outcome `json:"outcome"`
	Reason      Reason  `json:"reason,omitempty"`
	Message     string  `json:"message"`
	// DryRun is set when the result only says what would happen.
	DryRun bool `json:"dryRun,omitempty"`

	Changed      bool   `json:"changed"`
	TargetBefore int    `json:"targetBefore"`
	TargetAfter  int    `json:"targetAfter"`
	Attempts     int    `json:"attempts"`
	AddedCount   int    `json:"addedCount"`
	RemovedCount int    `json:"removedCount"`
	Added        []Node `json:"added"`
	Removed      []Node `json:"removed"`

	// Nodes, NodeCount and ExpiresAt describe a claim: all that it holds, and until when.
	Nodes     []Node    `json:"nodes,omitzero"`
	NodeCount int       `json:"nodeCount,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`

	// Request is the request as JSON, or a JSON string with the first KiB of one that did not parse.
	Request json.RawMessage `json:"request"`

	// Time and TraceParent travel as attributes of the CloudEvent, not in its data.
	Time        time.Time `json:"-"`
	TraceParent string    `json:"-"`
}
