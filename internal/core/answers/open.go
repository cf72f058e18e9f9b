package answers

import (
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Open is a request that is decided and waits for the provider.
type Open struct {
	Ticket
	Countdown
	Serial uint64 `json:"serial"`
	// Direction is the way that it changes the group, if it is one way only.
	Direction events.Direction `json:"direction,omitempty"`
	Holder    demand.Holder    `json:"holder,omitempty"`
	Atomic    bool             `json:"atomic,omitempty"`

	// Want is how many ready nodes it has yet to receive, of Asked. A holder's wants never exceed its shortage.
	Want  int `json:"want,omitempty"`
	Asked int `json:"asked,omitempty"`
	// Count is the size that a claim asks for. Queued is set while that waits for room under max.
	Count  int  `json:"count,omitempty"`
	Queued bool `json:"queued,omitempty"`
	// Before is the epoch before which a replace rolls every node. Vacated counts the nodes that it set going
	// ahead of their successors.
	Before  int `json:"before,omitempty"`
	Vacated int `json:"vacated,omitempty"`
	// Shed is capacity that it took back while that was still on its way. It waits until none of it is left.
	Shed int `json:"shed,omitempty"`

	Changed      bool `json:"changed,omitempty"`
	TargetBefore int  `json:"targetBefore"`
	TargetAfter  int  `json:"targetAfter"`
	// Added and Removed only grow.
	Added        []string      `json:"added,omitempty"`
	Removed      []events.Node `json:"removed,omitempty"`
	RemovedCount int           `json:"removedCount,omitempty"`

	// Attempts counts the provider calls made for it; Failures those that count against retry.attempts.
	Attempts int `json:"attempts,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Verdict is set once it cannot complete. It stays open for the nodes that are still coming or going.
	Verdict turn.Cause `json:"verdict,omitzero"`
	// Told is the hold-up that a waiting event last reported.
	Told string `json:"told,omitempty"`
}

// Rank orders requests as they were decided.
func (o *Open) Rank() uint64 { return o.Serial }

// Absolute reports whether the request names its holder's size. Such a request stands behind the earlier ones
// for that holder, and takes over what they fail to get.
func (o *Open) Absolute() bool { return o.Action == events.Set || o.Action == events.Claim }

// Rolls reports whether the request is a replace that is still going well.
func (o *Open) Rolls() bool { return o.Action == events.Replace && !o.Doomed() }

// Wants reports whether the request has nodes to come.
func (o *Open) Wants() bool { return o.Want > 0 }

// Doomed reports whether the request will fail.
func (o *Open) Doomed() bool { return o.Verdict.Reason != "" }

// Condemn has the request fail. The first cause stands.
func (o *Open) Condemn(cause *turn.Cause) {
	if !o.Doomed() {
		o.Verdict = *cause
	}
}

// Supersedes is the cause of an earlier request's end. It leaves out who sent this one: a source sees only its own results.
func (o *Open) Supersedes() *turn.Cause {
	return turn.Because(events.Superseded, "superseded by the %s at sequence %d", o.Action, o.Sequence)
}

// NoteRemoved counts a node that has gone for the request.
func (o *Open) NoteRemoved(node events.Node) {
	if o.RemovedCount++; len(o.Removed) < events.MaxListedNodes {
		o.Removed = append(o.Removed, node)
	}
}
