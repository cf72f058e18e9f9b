package events

import "time"

// Kind is what a progress event reports.
type Kind string

// The kinds of progress event.
const (
	Accepted     Kind = "accepted"      // a request is decided and waits for the provider
	Waiting      Kind = "waiting"       // a request is held up; Message says by what
	Retrying     Kind = "retrying"      // a provider call failed and will be tried again
	NodeReady    Kind = "node_ready"    // Nodes became ready
	NodeRemoved  Kind = "node_removed"  // Nodes are gone
	Conflict     Kind = "conflict"      // an id was sent again with other content
	Drift        Kind = "drift"         // the group was changed from outside
	ClaimExpired Kind = "claim_expired" // a claim was not renewed in time
	EpochChanged Kind = "epoch"         // an epoch opened or lost its last node
)

// Event is progress. A crash may lose or repeat one; only a [Result] is certain.
type Event struct {
	Kind    Kind   `json:"kind"`
	Group   string `json:"group"`
	Message string `json:"message,omitempty"`
	// Target and Ready are the group's size, wanted and ready, just after the event.
	Target int `json:"target"`
	Ready  int `json:"ready"`

	// ID and Source name the request that the event is about, if there is one.
	ID     string `json:"id,omitempty"`
	Source string `json:"source,omitempty"`
	// Done of Total nodes of that request are ready or gone.
	Done  int `json:"done,omitempty"`
	Total int `json:"total,omitempty"`

	Nodes   []Node    `json:"nodes,omitempty"`
	Reason  Reason    `json:"reason,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	NextTry time.Time `json:"nextTry,omitzero"`
	Claim   string    `json:"claim,omitempty"`
	Epoch   int       `json:"epoch,omitempty"`

	// Time travels as an attribute of the CloudEvent, not in its data.
	Time time.Time `json:"-"`
}
