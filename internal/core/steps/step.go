package steps

import (
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Kind is the provider method that a step calls.
type Kind string

// The kinds of step.
const (
	Grow     Kind = "grow"
	Remove   Kind = "remove"
	Withdraw Kind = "withdraw"
)

// Step is one provider change, with a key and fixed arguments.
type Step struct {
	Key   string         `json:"key"`
	Kind  Kind           `json:"kind"`
	Count int            `json:"count,omitempty"`
	Total int            `json:"total,omitempty"`
	Spec  *settings.Spec `json:"spec,omitempty"`
	IDs   []string       `json:"ids,omitempty"`

	Epoch int `json:"epoch,omitempty"`
	// Lane is the one that its nodes are reserved for.
	Lane uint64 `json:"for,omitempty"`
	// UpTo is the newest request that it was last sent for.
	UpTo uint64 `json:"upTo,omitempty"`

	// Began is its first send, and Sent the last of this worker's.
	Began    time.Time `json:"began,omitzero"`
	Sent     time.Time `json:"-"`
	Answered bool      `json:"answered,omitempty"`
	// Doubt is set once a send may have taken effect without saying so.
	Doubt bool `json:"doubt,omitempty"`
	// Quiet is when anything was last heard of it, or when the lease of an ousted sender ends. Its nodes get settleTime from then to appear.
	Quiet time.Time  `json:"quiet,omitzero"`
	Tries turn.Tries `json:"tries,omitzero"`
	// Failed is set once its failure has been counted.
	Failed bool `json:"failed,omitempty"`
	// Verdict is why a removal that is in doubt failed. It stands only if a settled list still shows the nodes.
	Verdict turn.Cause `json:"verdict,omitzero"`
	Ref     string     `json:"ref,omitempty"`
	// Expect is how many nodes are counted on from it, and Got how many have appeared.
	Expect int `json:"expect,omitempty"`
	Got    int `json:"got,omitempty"`
	// Made names those that appeared while it could still be sent again.
	Made []string `json:"made,omitempty"`
	// Tokens has, by slot, the digests of the tokens that it was sent with, until the slot's node appears.
	Tokens [][]string `json:"tokens,omitempty"`
	// Absorbed is the owed capacity that its total takes up again.
	Absorbed int `json:"absorbed,omitempty"`
}

// Growth is a grow step as a provider takes it.
func (s *Step) Growth() providers.GrowStep {
	return providers.GrowStep{Key: s.Key, Count: s.Count, Total: s.Total, Resend: s.Doubt || s.Tries.Failures > 0}
}

// Direction is the way that the step changes the group.
func (s *Step) Direction() events.Direction {
	if s.Kind == Grow {
		return events.Up
	}
	return events.Down
}

// Outstanding is how many nodes are still counted on from the step.
func (s *Step) Outstanding() int { return max(s.Expect-s.Got, 0) }
