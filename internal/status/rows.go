package status

import (
	"encoding/json"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Node is a row of Nodes.
type Node struct {
	events.NodeStatus
	// Health is the provider's own word for its state.
	Health providers.State `json:"health"`
	// ClaimID is that of the claim which holds it or last did.
	ClaimID uint64 `json:"claimID,omitempty"`
	// Reserved is set on an incoming node that only one request or claim may have.
	Reserved bool `json:"reserved,omitempty"`
	// NeverReady is set on a node of scaler's until it has been ready once.
	NeverReady bool `json:"neverReady,omitempty"`
	// Since is when it was last created, held or freed, and Price the cost of an hour. The history has its life until then.
	Since time.Time `json:"since,omitzero"`
	Price float64   `json:"price,omitempty"`
	// Labels are those that its claim had then, if they have changed since.
	Labels *map[string]string `json:"heldWith,omitempty"`
	// Until is when its deletion was sent, once the provider has accepted that.
	Until time.Time `json:"until,omitzero"`
}

// Claim is a row of Claims. Its nodes are those whose use is "claim" and that name its id.
type Claim struct {
	ID        uint64    `json:"id"`
	Name      string    `json:"name"`
	Source    string    `json:"source"`
	Count     int       `json:"count"`
	Granted   int       `json:"granted"`
	ExpiresAt time.Time `json:"expiresAt"`
	Reason    string    `json:"reason,omitempty"`
	Scheduled bool      `json:"scheduled,omitempty"`

	Labels  map[string]string `json:"labels,omitempty"`
	Partial bool              `json:"partial,omitempty"`

	// Pool is set on the group's share of that pool's claim. Ask is then the id of the last request that sized it, Done
	// counts its nodes that have said that they are done, and Refusal is why it got less than that request asked for.
	Pool    string              `json:"pool,omitempty"`
	Ask     string              `json:"ask,omitempty"`
	Done    int                 `json:"done,omitempty"`
	Refusal *events.ErrorStatus `json:"refusal,omitempty"`
}

// Stage is how far a request has come.
type Stage string

// The stages of a request. Once its result is stored, it leaves the table.
const (
	Undecided Stage = "undecided"
	Open      Stage = "open"
	Answered  Stage = "answered"
)

// Request is a row of Requests: one that is at or before the cursor, and whose result may not be stored yet.
type Request struct {
	events.RequestStatus
	Stage       Stage     `json:"stage"`
	Stored      time.Time `json:"stored"`
	Fingerprint string    `json:"fingerprint"`
	// Wanted is how many nodes it still waits for, and Added how many it has got.
	Wanted int `json:"wanted,omitempty"`
	Added  int `json:"added,omitempty"`
	// Reason and Message are set once it has failed, or is sure to.
	Reason  events.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	// Request is set while it is undecided.
	Request json.RawMessage `json:"request,omitempty"`
}

// Pause is a row of Pauses. It always has a direction.
type Pause = events.PauseStatus

// RemovedNode is a row of Removed: a node that scaler has lately removed.
type RemovedNode struct {
	ID         string    `json:"id"`
	ProviderID string    `json:"providerID,omitempty"`
	At         time.Time `json:"at"`
}

// Rules is the row of Settings.
type Rules struct {
	// Sources has the actions that each source may send, or null for all. If it is empty, anybody may send anything.
	Sources map[string][]events.Action `json:"sources,omitempty"`
	// Admins may send anything, and see everything.
	Admins []string `json:"admins,omitempty"`
	// Priorities has the sources whose priority is not 0.
	Priorities map[string]int `json:"priorities,omitempty"`
	// MaxOpen is how many requests may wait on the provider.
	MaxOpen int `json:"maxOpen"`
	// Template describes a new node of the group's own spec.
	Template providers.Template `json:"template,omitzero"`
}
