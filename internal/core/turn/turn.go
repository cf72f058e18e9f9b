// Package turn is what all parts of the core share: the time, the settings, what is known of the cloud, and the
// means to ask for a later decision.
package turn

import (
	"math/rand/v2"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Turn is the circumstances of the decision under way. A group keeps one for as long as its worker has it.
type Turn struct {
	Now time.Time
	// At is the time on the stream's clock: that of the request or timer being decided. It trails Now in a backlog.
	At time.Time
	// Horizon is the time up to which all requests and timers have been decided.
	Horizon time.Time
	// Since is when this worker took the group over, and Resumed when a pause or a hold last ended.
	Since, Resumed time.Time
	Random         *rand.Rand

	// Settings is nil for a group that no worker ever served.
	Settings *settings.Settings
	Cloud    Cloud
	// LastError is the last thing that went wrong with the provider.
	LastError *events.ErrorStatus

	// Wake is when to decide again, if nothing happens sooner.
	Wake   time.Time
	Events []events.Event
	// History has this decision's entries, and Actor is the request that is changing nodes now, if any.
	History []events.HistoryEntry
	Actor   Actor
}

// Actor is a request, as the history names it.
type Actor struct {
	Source, Request string
	Action          events.Action
}

// Cloud is what the provider last told about the group as a whole.
type Cloud struct {
	// Counted is set if the cloud keeps a count and fills it by itself. It is stored for a worker that hears a list or
	// an answer after it has stopped serving the group.
	Counted bool              `json:"counted,omitempty"`
	Bounds  *providers.Bounds `json:"bounds,omitempty"`
	// Replacing is when a counting cloud last seemed to be replacing a machine, until that has settled. Its count
	// cannot then tell scaler's own calls from anybody else's, so the base does not move on its word.
	Replacing time.Time `json:"replacing,omitzero"`
	// Withdrawn is when its count was last set lower, until that has settled. That may have taken the place of a
	// machine that lists had yet to show as lost.
	Withdrawn time.Time `json:"withdrawn,omitzero"`
	// Templates is keyed by spec id. It is replaced, never changed.
	Templates map[string]providers.Template `json:"-"`
}

// Ceiling is the most nodes that the group may have.
func (t *Turn) Ceiling() int {
	if bounds := t.Cloud.Bounds; bounds != nil {
		return min(t.Settings.Max, bounds.Max)
	}
	return t.Settings.Max
}

// Emit queues a progress event.
func (t *Turn) Emit(event events.Event) { t.Events = append(t.Events, event) }

// WakeAt arranges another decision by a time.
func (t *Turn) WakeAt(at time.Time) { t.Wake = Earliest(t.Wake, at) }

// Again arranges another decision at once.
func (t *Turn) Again() { t.WakeAt(t.Now) }

// Come reports whether a time has come, and if not, arranges to decide again when it does.
func (t *Turn) Come(at time.Time) bool {
	if at.After(t.Now) {
		t.WakeAt(at)
		return false
	}
	return true
}

// Refresh keeps a stored time from falling behind now. It runs ahead in strides, which spares a save for every list.
func (t *Turn) Refresh(at *time.Time) {
	if at.Before(t.Now) {
		*at = t.Now.Add(t.Settings.SettleTime / 4)
	}
}

// Reached reports whether a deadline is set and has come by a time.
func Reached(deadline, at time.Time) bool { return !deadline.IsZero() && !deadline.After(at) }

// Latest is the later of two times.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earliest is the earlier of two times, of which zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
