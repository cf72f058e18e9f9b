// Package steps keeps a group's provider calls: their keys, their tries, what the cloud still owes, and which specs are sold out.
package steps

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/base/stepkey"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// maxUnanswered is how many calls of one kind a group has under way, when the earlier ones are slow.
const maxUnanswered = 4

// Steps is the calls that may still have an effect.
type Steps struct {
	// ID is random, and starts the key of every step. Count numbers them.
	ID    string `json:"id"`
	Count uint64 `json:"stepCount,omitempty"`
	// All is oldest first.
	All []*Step `json:"steps,omitempty"`
	// Growth is the backoff of new nodes.
	Growth turn.Tries `json:"growth,omitzero"`
	// Boots counts the tries in a row whose nodes came to nothing. Its next try holds only what no request waits for.
	Boots turn.Tries `json:"boots,omitzero"`
	Owed  Owed       `json:"owed,omitzero"`
	// SoldOut says until when each spec, by id, is passed over.
	SoldOut map[string]time.Time `json:"soldOut,omitempty"`

	t *turn.Turn
	// sent has the time of each call whose answer this worker waits for.
	sent map[string]time.Time
	// busy is the last time at which a step was open.
	busy time.Time
	// refusals has the last refusal of each spec that is passed over.
	refusals map[string]*turn.Failure
}

// New has no steps.
func New(t *turn.Turn) *Steps {
	return &Steps{t: t, sent: map[string]time.Time{}, SoldOut: map[string]time.Time{}, refusals: map[string]*turn.Failure{}}
}

// Clone is a copy in another turn, for all that deciding a request can change.
func (s Steps) Clone(t *turn.Turn) *Steps {
	s.t, s.All, s.SoldOut = t, each.Clone(s.All), maps.Clone(s.SoldOut)
	return &s
}

// TakeOver begins a worker's time with the group. The one before may have sent any step that has no answer.
func (s *Steps) TakeOver() {
	if s.busy = s.t.Now; s.ID == "" {
		s.RenewID()
	}
	for _, step := range s.All {
		step.Doubt = step.Doubt || !step.Answered
	}
}

// Inherit notes that the last owner was ousted with its lease running until a time. It starts no call any more, but
// those that it has begun get until then to land.
func (s *Steps) Inherit(lapses time.Time) {
	for _, step := range s.All {
		if !step.Answered {
			step.Quiet = turn.Latest(step.Quiet, lapses)
		}
	}
}

// Contested reports whether an ousted worker's send of a step may still land, on a cloud where it would do harm beside
// a second send or after a later call. If so it arranges another decision for when that is over.
func (s *Steps) Contested(step *Step) bool {
	return !step.Answered && (s.t.Settings.Keyless || s.t.Cloud.Counted) && !s.t.Come(step.Quiet)
}

// Clear forgets all steps, and disowns whatever they may still make.
func (s *Steps) Clear() {
	count := s.Count
	*s = *New(s.t)
	s.Count = count
	s.RenewID()
}

// RenewID makes the keys of all earlier steps pass for somebody else's.
func (s *Steps) RenewID() { s.ID = fmt.Sprintf("%010x", s.t.Random.Uint64()>>24) }

// Made reports whether a key is one of this record's, and if so whether it is from a step that the record has yet to make.
func (s *Steps) Made(key string) (own, future bool) {
	id, n, parsed := stepkey.Parse(key)
	own = parsed && id == s.ID
	return own, own && n > s.Count
}

// Get returns the step with a key, or nil.
func (s *Steps) Get(key string) *Step {
	return s.First(func(step *Step) bool { return step.Key == key })
}

// First returns the oldest step that matches, or nil.
func (s *Steps) First(match func(*Step) bool) *Step { return each.Find(s.All, match) }

// Unfinished returns the oldest step from which nodes are still counted on, or nil.
func (s *Steps) Unfinished() *Step {
	return s.First(func(step *Step) bool { return step.Outstanding() > 0 })
}

// Outstanding is how many nodes are counted on from all steps.
func (s *Steps) Outstanding() (nodes int) {
	for _, step := range s.All {
		nodes += step.Outstanding()
	}
	return nodes
}

// Removals maps each node in a remove step to that step.
func (s *Steps) Removals() (byNode map[string]*Step) {
	for _, step := range s.All {
		if byNode == nil && len(step.IDs) > 0 {
			byNode = make(map[string]*Step, len(step.IDs))
		}
		for _, id := range step.IDs {
			byNode[id] = step
		}
	}
	return byNode
}

// Flying reports whether this worker waits for the step's answer.
func (s *Steps) Flying(step *Step) bool {
	_, flying := s.sent[step.Key]
	return flying
}

// MayStart reports whether a new step can be sent now. Waiting for the last one's answer is what merges a burst.
func (s *Steps) MayStart(kind Kind) bool {
	unanswered, counted := 0, s.t.Cloud.Counted
	for _, step := range s.All {
		if step.Answered || (step.Kind != kind && !counted) {
			continue
		}
		// A counting cloud's total depends on the order of its calls, so they go one at a time.
		if unanswered++; counted || unanswered >= maxUnanswered {
			return false
		}
		if sent, flying := s.sent[step.Key]; flying && !s.t.Come(sent.Add(s.t.Settings.PollInterval)) {
			return false
		}
	}
	return true
}

// Start gives a step its key.
func (s *Steps) Start(step *Step) *Step {
	s.Count++
	step.Key, step.Began = stepkey.New(s.ID, s.Count, uint16(s.t.Random.Uint32())), s.t.Now
	s.All = append(s.All, step)
	return step
}

// Send notes that a step is sent for the requests up to a serial.
func (s *Steps) Send(step *Step, upTo uint64) {
	step.UpTo, step.Sent, s.sent[step.Key] = upTo, s.t.Now, s.t.Now
}

// Landed notes that a call has ended, and returns its step if that still waits for an answer.
func (s *Steps) Landed(key string) *Step {
	delete(s.sent, key)
	s.busy = s.t.Now
	return s.First(func(step *Step) bool { return step.Key == key && !step.Answered })
}

// Delivered counts a node that a step has made.
func (s *Steps) Delivered(step *Step, id string) {
	if step.Got++; !step.Answered && !s.t.Cloud.Counted {
		step.Made = append(step.Made, id)
	}
}

// Defer keeps a step whose answer was not definite, to be sent again unchanged.
func (s *Steps) Defer(step *Step, failure *turn.Failure) {
	if failure.Kind == providers.Unknown {
		step.Doubt, step.Quiet = true, turn.Latest(step.Quiet, s.t.Now)
	}
	s.t.BackOff(&step.Tries, failure)
}

// NoteBusy is called in every decision that may make calls.
func (s *Steps) NoteBusy() {
	if len(s.All) > 0 {
		s.busy = s.t.Now
	}
}

// BusyAround reports whether a call may have moved the cloud's count for a node that appeared at a time.
func (s *Steps) BusyAround(at time.Time) bool {
	return !s.busy.Before(at.Add(-s.t.Settings.SettleTime))
}

// Drop forgets a step.
func (s *Steps) Drop(step *Step) { s.DropWhere(func(other *Step) bool { return other == step }) }

// DropWhere forgets the steps that match.
func (s *Steps) DropWhere(match func(*Step) bool) { s.All = slices.DeleteFunc(s.All, match) }
