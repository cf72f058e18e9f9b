package events

// DrainAction is what a worker asks on a group's drain subject.
type DrainAction string

// The drain actions.
const (
	Drain   DrainAction = "drain"   // move the work off this node, and say whether it may be deleted
	Undrain DrainAction = "undrain" // the node stays: put it back in service
)

// DrainRequest is the plain JSON that a worker sends on a group's drain subject. It may be repeated.
type DrainRequest struct {
	Action DrainAction `json:"action"`
	Group  string      `json:"group"`
	Node   Node        `json:"node"`
	// Source and Claim name the claim that holds the node or has let it go, if any. Pool is set if that is a pool's.
	Source string `json:"source,omitempty"`
	Claim  string `json:"claim,omitempty"`
	Pool   string `json:"pool,omitempty"`
	// Cause is why the node is to go.
	Cause Cause `json:"cause,omitempty"`
	// Unused is set on a node that checks in and that nobody has ever held, such as a spare.
	Unused bool `json:"unused,omitempty"`
}

// DrainStatus is how far a node's drain has come.
type DrainStatus string

// The answers to Drain.
const (
	Drained  DrainStatus = "drained"  // delete it
	Draining DrainStatus = "draining" // ask again
	Refused  DrainStatus = "refused"  // choose another
)

// DrainReply answers a DrainRequest.
type DrainReply struct {
	Status DrainStatus `json:"status"`
	// Message, if any, is quoted in the result of a request that the node blocks.
	Message string `json:"message,omitempty"`
}
