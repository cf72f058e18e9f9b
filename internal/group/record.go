package group

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Format is the version of the record that this release writes.
const Format = 1

// ErrNewerFormat means that a later release wrote the record. It must be left alone.
var ErrNewerFormat = errors.New("the record is in a newer format")

// Record is all that is known about a group: what is wanted, what exists and what is under way.
// Any worker can carry on from it.
type Record struct {
	Format int `json:"format"`
	// ID is random, and starts the key of every step.
	ID    string `json:"id"`
	Group string `json:"group"`
	// Owner is the worker that may have calls under way. Nobody else acts while it lives.
	Owner  string `json:"owner,omitempty"`
	Cursor Cursor `json:"cursor"`
	// Settings is nil for a group that no worker ever served.
	Settings *Settings `json:"settings,omitempty"`

	// Held is set while the group makes no provider call until somebody acts. LastError says why.
	Held bool `json:"held,omitempty"`

	// Seen is set once a list has given the base its first value.
	Seen bool `json:"seen,omitempty"`
	Base int  `json:"base"`
	// Orphaned is the part of the base's shortage that superseded requests left behind. Unlike
	// the shortage under min, it is given up when growth fails.
	Orphaned int      `json:"orphaned,omitempty"`
	Claims   []*Claim `json:"claims,omitempty"`
	Pauses   []Pause  `json:"pauses,omitempty"`

	Nodes  []*Node  `json:"nodes,omitempty"`
	Gone   []Tomb   `json:"gone,omitempty"`
	Epochs []*Epoch `json:"epochs,omitempty"`
	Cloud  Cloud    `json:"cloud,omitzero"`

	Parked []*Parked  `json:"parked,omitempty"`
	Open   []*Open    `json:"open,omitempty"`
	Outbox []Outgoing `json:"outbox,omitempty"`
	// Serial numbers open requests and claims. Stream sequences cannot: they restart with the stream.
	Serial uint64 `json:"serial,omitempty"`

	Steps     []*Step              `json:"steps,omitempty"`
	StepCount uint64               `json:"stepCount,omitempty"`
	Growth    Tries                `json:"growth,omitzero"`
	Owed      Owed                 `json:"owed,omitzero"`
	SoldOut   map[string]time.Time `json:"soldOut,omitempty"`
	// Bookings counts the group's messages to its account's ledger.
	Bookings  uint64              `json:"bookings,omitempty"`
	LastError *events.ErrorStatus `json:"lastError,omitempty"`
	// NextList is when a failed list is tried again. It is zero while lists succeed.
	NextList time.Time `json:"nextList,omitzero"`
}

// Claim holds nodes on top of the base.
type Claim struct {
	Serial uint64 `json:"serial"`
	Source string `json:"source"`
	Name   string `json:"name"`
	Count  int    `json:"count"`
	// Granted is the part of Count that is in the target.
	Granted   int       `json:"granted"`
	ExpiresAt time.Time `json:"expiresAt"`
	Reason    string    `json:"reason,omitempty"`
	// Waiting is its place in the queue for room under max, while Granted is less than Count.
	Waiting uint64 `json:"waiting,omitempty"`
	// Clamp is set if it takes whatever room the others leave, rather than wait for all of Count.
	Clamp     bool `json:"clamp,omitempty"`
	Scheduled bool `json:"scheduled,omitempty"`
	Pin       Pin  `json:"pin,omitzero"`
	// Listed is when a result last listed its nodes. Its source may have given work to any that it held by then.
	Listed time.Time `json:"listed,omitzero"`
}

// Pause holds provider changes in one direction.
type Pause struct {
	Direction events.Direction `json:"direction"`
	Source    string           `json:"source"`
	Reason    string           `json:"reason,omitempty"`
	Since     time.Time        `json:"since"`
	Until     time.Time        `json:"until,omitzero"`
}

// Epoch is one generation of machines. The last is the current one.
type Epoch struct {
	Number       int               `json:"number"`
	Machine      string            `json:"machine"`
	Revision     string            `json:"revision,omitempty"`
	InstanceType string            `json:"instanceType,omitempty"`
	Details      map[string]string `json:"details,omitempty"`
	// Failures counts rollout.auto's failed tries in a row. Halted stops it until the next replace or epoch.
	Failures int  `json:"failures,omitempty"`
	Halted   bool `json:"halted,omitempty"`
}

// Cloud is what the provider last told about the group as a whole.
type Cloud struct {
	// Counted is Setup.Counted, kept for a worker that hears a list or an answer after it has stopped serving the group.
	Counted bool              `json:"counted,omitempty"`
	Bounds  *providers.Bounds `json:"bounds,omitempty"`
	// Replacing is when a counting cloud last seemed to be replacing a machine, until that has settled. Its count
	// cannot then tell scaler's own calls from anybody else's, so the base does not move on its word.
	Replacing time.Time `json:"replacing,omitzero"`
	// Templates is keyed by spec id.
	Templates map[string]providers.Template `json:"templates,omitempty"`
}

// Tries is the state of a backoff.
type Tries struct {
	Failures int       `json:"failures,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
	NextTry  time.Time `json:"nextTry,omitzero"`
}

// Outgoing is a result that is not known to be stored yet. Its Request is left out: the worker
// fetches that from the stream.
type Outgoing struct {
	Key    events.Key    `json:"key"`
	Result events.Result `json:"result"`
	// Stored is the request's time, and Time the result's.
	Stored      time.Time `json:"stored"`
	Time        time.Time `json:"time"`
	TraceParent string    `json:"traceParent,omitempty"`
}

// Encode is the record as stored.
func (r *Record) Encode() ([]byte, error) { return json.Marshal(r) }

// Target is how many nodes the group should have.
func (r *Record) Target() int {
	target := r.Base
	for _, claim := range r.Claims {
		target += claim.Granted
	}
	return target
}

// Ready counts the nodes that serve.
func (r *Record) Ready() int {
	return count(r.Nodes, func(n *Node) bool { return n.ready() && n.Use != Leaving })
}

// Engaged reports whether the group may have calls under way, and so needs an owner.
func (r *Record) Engaged() bool {
	return slices.ContainsFunc(r.Steps, func(s *Step) bool { return !s.Answered }) ||
		slices.ContainsFunc(r.Nodes, func(n *Node) bool { return n.draining() || !n.Undrain.IsZero() })
}

// clone copies all that deciding a request can change.
func (r *Record) clone() *Record {
	c := *r
	c.Claims, c.Nodes, c.Epochs = cloneEach(r.Claims), cloneEach(r.Nodes), cloneEach(r.Epochs)
	c.Parked, c.Open, c.Steps = cloneEach(r.Parked), cloneEach(r.Open), cloneEach(r.Steps)
	c.Pauses, c.Gone, c.SoldOut, c.Outbox = slices.Clone(r.Pauses), slices.Clone(r.Gone), maps.Clone(r.SoldOut), nil
	for _, node := range c.Nodes {
		node.Watchers, node.Retire, node.Protections = slices.Clone(node.Watchers), slices.Clone(node.Retire), slices.Clone(node.Protections)
	}
	return &c
}

func cloneEach[T any](items []*T) []*T {
	copies, values := make([]*T, len(items)), make([]T, len(items))
	for i, item := range items {
		values[i] = *item
		copies[i] = &values[i]
	}
	return copies
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

func filter[T any](items []T, match func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// find returns the first match, or nil.
func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
