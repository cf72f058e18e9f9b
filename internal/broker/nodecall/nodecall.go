// Package nodecall is what a gateway and a group's worker say to each other about a node that has called. It is plain
// request and reply, in JSON, and no stream keeps it.
package nodecall

import (
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// MaxWait is the longest that a worker holds a call before it answers with how things stand.
const MaxWait = 5 * time.Second

// Subject is where a gateway passes on the calls of a group's nodes. Only the worker that has the group answers.
func Subject(n events.Namespace, group string) string { return string(n) + ".node." + group }

// ProbeTimeout is how long a worker waits for the reply to a probe.
const ProbeTimeout = 2 * time.Second

// ProbeSubject is where a worker asks, with a group's name as the body, whether any gateway passes that group's calls on.
// A gateway passes on a check-in with no proof, and replies only once that is answered.
func ProbeSubject(n events.Namespace) string { return string(n) + ".gateway" }

// Kind is what a node wants. Each also counts as a check-in.
type Kind string

// The kinds of call.
const (
	CheckIn Kind = "checkIn"
	// AwaitClaim is answered as soon as a claim holds the node, or else after the call's Wait.
	AwaitClaim Kind = "awaitClaim"
	// Done is answered once the node's removal is saved.
	Done Kind = "done"
)

// Call is one call of a node.
type Call struct {
	Kind Kind `json:"kind"`
	// Proof is nodetoken.Proof of its token.
	Proof string        `json:"proof"`
	Wait  time.Duration `json:"wait,omitempty"`
}

// Verdict is what became of a call.
type Verdict string

// The verdicts.
const (
	Known   Verdict = "known"
	Unknown Verdict = "unknown" // no node has that token, or the one that had it is removed
	Later   Verdict = "later"   // the token is good, but the call must be made again
)

// Answer says how a node stands in the saved record. Unless the node is Known, it has only a verdict.
type Answer struct {
	Verdict Verdict     `json:"verdict"`
	Node    events.Node `json:"node,omitzero"`
	// Claim and Source are set while a source's claim holds the node.
	Claim  string `json:"claim,omitempty"`
	Source string `json:"source,omitempty"`
	// Pool is set with them if that claim is a share of one of this pool's.
	Pool string `json:"pool,omitempty"`
	// Draining is set once it is on its way out.
	Draining bool `json:"draining,omitempty"`
	// Interval is how soon it should call again.
	Interval time.Duration `json:"interval,omitempty"`
}
