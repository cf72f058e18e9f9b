// Package shares is a pool's account of what each member group has, or may get, for each of the pool's claims.
//
// A pool has no machines and makes no provider call. Its steps are requests to its members, which are saved before
// they are sent and have ids of their own, so the promises that hold for any request make them exact.
package shares

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Shares is all of a pool's spreads.
type Shares struct {
	// PassedOver is, by member, why it did not deliver when it was last its turn.
	PassedOver map[string]*events.ErrorStatus `json:"passedOver,omitempty"`
	// All is oldest first, and Changes has those that are still to be saved.
	All     []*Spread            `json:"-"`
	Changes each.Changes[Spread] `json:"-"`

	// Members is the last sight of them, which took so long. Asked is when a request was last sent.
	Members map[string]Member `json:"-"`
	Took    time.Duration     `json:"-"`
	Asked   time.Time         `json:"-"`
}

// Spread is how one claim lies over the members. It outlasts the claim until they have all let go.
type Spread struct {
	Holder demand.Holder `json:"holder"`
	Name   Name          `json:"name"`
	Source string        `json:"source"`
	Shares []*Share      `json:"shares,omitempty"`
	Atomic bool          `json:"atomic,omitempty"`
	// Renewed is set until the members have been sent the claim's terms. Expires is the end that they were last sent.
	Renewed bool      `json:"renewed,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Round   Round     `json:"round,omitzero"`
	Ending  Ending    `json:"ending,omitzero"`
}

// Name tells claims apart. Its source is a token, as in a subject.
type Name struct {
	Source string `json:"source"`
	Claim  string `json:"claim"`
}

// Round is one going through the members for what a claim lacks.
type Round struct {
	// Refusals are by member. Thorough is set once those that are marked sold out are asked too.
	Refusals map[string]turn.Cause `json:"refusals,omitempty"`
	Thorough bool                  `json:"thorough,omitempty"`
	Tries    turn.Tries            `json:"tries,omitzero"`
}

// Ending is the release that ended a claim, if one did.
type Ending struct {
	For   uint64   `json:"for,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
	// Sent is set once every member has been sent the nodes, and Known once one of them knew them all.
	Sent  bool `json:"sent,omitempty"`
	Known bool `json:"known,omitempty"`
}

// Share is one member's part of a claim.
type Share struct {
	Group string `json:"group"`
	// Count is its size in the member's record, and Held how many of those are ready. Done counts the nodes that have said so.
	Count int `json:"count,omitempty"`
	Held  int `json:"held,omitempty"`
	Done  int `json:"done,omitempty"`
	// Asks are the requests that the member is not known to have decided, oldest first.
	Asks []Ask `json:"asks,omitempty"`
	// Heeded is the request whose refusal has been taken in, and NextAsk spaces out those that are refused outright.
	Heeded  string    `json:"heeded,omitempty"`
	NextAsk time.Time `json:"nextAsk,omitzero"`

	// Sent is set once this worker has sent the asks.
	Sent bool `json:"-"`
}

// Ask is a request to a member. One for no nodes is a release.
type Ask struct {
	ID    string `json:"id"`
	Count int    `json:"count,omitempty"`
	// Named is set on a release that names nodes.
	Named bool            `json:"named,omitempty"`
	Body  json.RawMessage `json:"body"`
}

// Rank orders spreads by age.
func (s *Spread) Rank() uint64 { return uint64(s.Holder) }

// Asked is the size that the share is meant to have.
func (s *Share) Asked() int {
	if len(s.Asks) > 0 {
		return s.Asks[len(s.Asks)-1].Count
	}
	return s.Count
}

// Most is the largest that the share can be, whichever of its asks the member has read.
func (s *Share) Most() int {
	most := s.Count
	for _, ask := range s.Asks {
		most = max(most, ask.Count)
	}
	return most
}

// Releasing reports whether the share is being given up.
func (s *Share) Releasing() bool { return len(s.Asks) > 0 && s.Asked() == 0 }

// Ready counts its nodes that are.
func (s *Share) Ready() int { return s.Held }

// Sum adds something up over the shares.
func (s *Spread) Sum(of func(*Share) int) (sum int) {
	for _, share := range s.Shares {
		sum += of(share)
	}
	return sum
}

// Pending reports whether a member has yet to decide a request.
func (s *Spread) Pending() bool {
	return slices.ContainsFunc(s.Shares, func(share *Share) bool { return len(share.Asks) > 0 })
}

// Changing reports whether a member has yet to decide a request, or to deliver a node.
func (s *Spread) Changing() bool { return s.Pending() || s.Sum((*Share).Ready) < s.Sum((*Share).Asked) }

// Share returns a member's, or nil.
func (s *Spread) Share(group string) *Share {
	return each.Find(s.Shares, func(share *Share) bool { return share.Group == group })
}

// Of returns a holder's spread, or nil.
func (s *Shares) Of(holder demand.Holder) *Spread {
	if i, found := each.Search(s.All, uint64(holder)); found {
		return s.All[i]
	}
	return nil
}

// Keep notes that a spread is new or has changed, or with false that it is no more.
func (s *Shares) Keep(spread *Spread, kept bool) {
	s.All = each.Include(s.All, spread, kept)
	s.Changes.Note(spread, kept)
}

// Clear forgets all spreads. Their shares run out by themselves.
func (s *Shares) Clear() {
	for _, spread := range slices.Backward(s.All) {
		s.Keep(spread, false)
	}
	s.PassedOver = nil
}

// Clone is a copy, for all that deciding a request can change.
func (s *Shares) Clone() Shares { return Shares{All: each.Clone(s.All), Members: s.Members} }

// Ready counts the nodes of all claims.
func (s *Shares) Ready() (nodes int) {
	for _, spread := range s.All {
		nodes += spread.Sum((*Share).Ready)
	}
	return nodes
}
