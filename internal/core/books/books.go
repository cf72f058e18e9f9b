// Package books puts a group's parts side by side, and has the sums and the few moves that need more than one of them.
//
// Requests size the holders: the base and the claims. A holder with fewer nodes than its size is short. Ready nodes
// are given to those that are short, the group grows by what is still lacking, and what nobody holds is removed.
package books

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/internal/core/lists"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Books is all that is known about a group: what is wanted, what exists and what is under way.
type Books struct {
	*turn.Turn
	Standing
	Setup Setup

	Demand    *demand.Demand
	Fleet     *fleet.Fleet
	Steps     *steps.Steps
	Answers   *answers.Answers
	Lists     *lists.Lists
	Bookings  *bookings.Bookings
	Chronicle history.History
	Shares    shares.Shares

	// Ahead and Promised are from a counting cloud's last list: the machines that it has over its count, and those that
	// it has yet to deliver and that scaler did not ask for.
	Ahead, Promised int
	// Templated is set once the provider has been asked for templates.
	Templated bool
	// Schedules are those that the claims were last brought into line with, and NextSchedule is when to do so again.
	Schedules    *[]settings.Schedule
	NextSchedule time.Time
	// RollCall is the worker's latest, and Unbraked when the brake on replacement last came off.
	RollCall fleet.RollCall
	Unbraked time.Time
	// Arrived and Departed are the nodes that events have yet to report, by the request that they were for.
	Arrived, Departed map[uint64][]*fleet.Node
}

// Standing is what is stored of the group as a whole.
type Standing struct {
	Group string `json:"group"`
	// Owner is the worker that may have calls under way. Nobody else acts while it lives.
	Owner string `json:"owner,omitempty"`
	// Held is set while the group makes no provider call until somebody acts. LastError says why.
	Held bool `json:"held,omitempty"`
	// Seen is set once a list has given the base its first value.
	Seen bool `json:"seen,omitempty"`
	// Braked is set while too many nodes are unhealthy for any to be replaced, and NoGateway while no check-in gets through.
	Braked    bool `json:"braked,omitempty"`
	NoGateway bool `json:"noGateway,omitempty"`
	// Hushed is until when nodes may still go by a longer checkIn.timeout, so that their silence does not count.
	Hushed time.Time `json:"hushed,omitzero"`
	// Left has the nodes that were not the base's when the group was moved away from them.
	Left []Left `json:"left,omitempty"`
}

// Left is borrowed or surplus capacity in an earlier home. If a move is undone in time, it does not become the base.
type Left struct {
	Home  string    `json:"home"`
	Until time.Time `json:"until"`
	IDs   []string  `json:"ids"`
}

// Setup is how this worker can serve the group.
type Setup struct {
	// Settings are those to apply, or nil to keep the record's.
	Settings *settings.Settings
	// Agreed is set when all the live workers that serve the group have the same settings.
	Agreed bool
	// Served is set when this worker can reach the group's provider.
	Served bool
	// Counted is set when that provider keeps a count, and Templated when it describes its nodes.
	Counted, Templated bool
	// Started is when this worker began to take work.
	Started time.Time
	// Seed is what this worker makes nodes' tokens from.
	Seed *nodetoken.Seed
	// MaxLine is the most that a line of the history should hold.
	MaxLine int
}

// New is the books of a group that has none.
func New(group string) *Books {
	t := &turn.Turn{}
	wanted := demand.New(t)
	return &Books{
		Turn: t, Standing: Standing{Group: group}, Demand: wanted, Fleet: fleet.New(t, wanted), Steps: steps.New(t),
		Answers: &answers.Answers{}, Lists: lists.New(t), Bookings: bookings.New(t),
		Arrived: map[uint64][]*fleet.Node{}, Departed: map[uint64][]*fleet.Node{},
	}
}

// Clone copies all that deciding a request can change.
func (b Books) Clone() *Books {
	t := new(*b.Turn)
	t.Events, t.History = nil, nil
	b.Turn, b.Demand, b.Steps = t, b.Demand.Clone(t), b.Steps.Clone(t)
	b.Fleet, b.Shares = b.Fleet.Clone(t, b.Demand), b.Shares.Clone()
	b.Answers, b.Lists, b.Bookings = b.Answers.Clone(), b.Lists.Clone(t), bookings.New(t)
	b.Arrived, b.Departed = map[uint64][]*fleet.Node{}, map[uint64][]*fleet.Node{}
	return &b
}

// Leave drops all that is known of the group's machines, and returns those that are not on their way out.
func (b *Books) Leave(cause *turn.Cause) (left []*fleet.Node) {
	left = each.Filter(b.Fleet.All(), func(n *fleet.Node) bool { return !n.Going() })
	for _, open := range slices.Clone(b.Answers.Open) {
		b.Fail(open, cause)
	}
	b.Fleet.Clear()
	b.Demand.Clear()
	b.Shares.Clear()
	b.Steps.Clear()
	b.Bookings.Clear()
	b.Seen, b.Since, b.Cloud, b.LastError, b.Lists = false, b.Now, turn.Cloud{}, nil, lists.New(b.Turn)
	b.Ahead, b.Promised, b.Templated, b.Schedules, b.Braked, b.NoGateway = 0, 0, false, nil, false, false
	return left
}

// ActFor has the history put what happens to nodes down to a request, or to none for nil, until the result is called.
func (b *Books) ActFor(open *answers.Open) (done func()) {
	was := b.Actor
	if b.Actor = (turn.Actor{}); open != nil {
		b.Actor = turn.Actor{Source: open.Source(), Request: open.ID(), Action: open.Action}
	}
	return func() { b.Actor = was }
}

// Engaged reports whether the group may have calls under way, and so needs an owner.
func (b *Books) Engaged() bool {
	return b.Steps.First(func(s *steps.Step) bool { return !s.Answered }) != nil ||
		b.Fleet.Any(func(n *fleet.Node) bool { return n.AwaitsConsent() || !n.Undrain.IsZero() })
}

// State sums the group up.
func (b *Books) State() events.GroupState {
	switch {
	case b.Braked, b.NoGateway, !b.Steps.Boots.NextTry.IsZero(),
		b.Held || !b.Lists.Retry.IsZero() || (b.Steps.Growth.Failures > 0 && len(b.Fleet.Epochs) < 2),
		slices.ContainsFunc(b.Demand.Pinned(), func(c *demand.Claim) bool { return c.Pin.Tries.Failures > 0 }):
		return events.StateFailing
	case b.Settings.Pool() && b.Ready() != b.Demand.Target():
		return events.StateScaling
	case b.Settings.Pool():
	case !b.Seen:
		return events.StatePending
	case len(b.Fleet.Epochs) > 1:
		return events.StateUpdating
	case b.Scaling(b.Fleet.Epoch()):
		return events.StateScaling
	}
	return events.StateStable
}

// Scaling reports whether nodes of an epoch are coming or going.
func (b *Books) Scaling(epoch *fleet.Epoch) bool {
	if epoch == b.Fleet.Epoch() && (len(b.Steps.All) > 0 || b.Short() > 0 || b.SparesLacking() > 0) {
		return true
	}
	return b.Fleet.Any(func(n *fleet.Node) bool {
		return n.Epoch == epoch.Number && (n.Phase == fleet.Booting || n.Leaving() || n.Unsettled())
	})
}
