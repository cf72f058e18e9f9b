package telemetry

import (
	"context"
	"sync"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/pkg/events"
)

// Waiting is some requests, and when the oldest was stored.
type Waiting struct {
	Count  int
	Oldest time.Time
}

func (w Waiting) plus(other Waiting) Waiting {
	return Waiting{w.Count + other.Count, earliest(w.Oldest, other.Oldest)}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Progress is how far a group's last successful turn got.
type Progress struct {
	// Turns counts the successful turns at this worker.
	Turns uint64
	// ReadTo is the last request that was read, and Queued how many of those up to it were left for a later turn.
	ReadTo uint64
	Queued int
}

// groupState is all that is kept for a group. Its times are NATS's.
type groupState struct {
	Progress
	configured, disputed, failing, paused, pool bool
	// overflowed is set while only the stream knows how many requests are unread.
	overflowed    bool
	target, ready int
	// short counts the claims that wait for room.
	short        int
	spares       events.SpareStatus
	health       events.HealthStatus
	historyStuck bool
	// usage outlasts the turns. It is nil until the group has settings.
	usage *usage

	undecided, unread, open Waiting
	unstoredSince           time.Time
	stalledSince            time.Time
	// postponed has when each undecided request was stored, by sequence, to time its decision once it has one.
	postponed map[uint64]time.Time
}

// groups is a collector over the groups that this worker has.
type groups struct {
	mu     sync.Mutex
	byName map[string]*groupState
	// skew is how far NATS's clock is ahead of the local one.
	skew time.Duration
}

// update changes a group's state, unless ctx has ended. A group's context ends before it is forgotten,
// so no late update brings its series back.
func (g *groups) update(ctx context.Context, name string, now time.Time, change func(*groupState)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	state := g.byName[name]
	if state == nil {
		state = &groupState{}
		g.byName[name] = state
	}
	g.skew = time.Until(now)
	change(state)
}

// Turn is a turn that was saved. Nothing of it is kept.
type Turn struct {
	// History has the entries that it made.
	History []events.HistoryEntry
	*books.Books
	// Configured says that this worker's configuration has the group, and Agreed that the others' have it the same.
	Configured, Agreed bool
	// Consumed are the requests that the turn took, and Queued the rest up to ReadTo.
	Consumed, Queued []answers.Message
	ReadTo           uint64
	// Unread are those after ReadTo. If Overflowed is set, the stream may have more.
	Unread     Waiting
	Overflowed bool
}

// Turned notes how a group stands after a turn. Ctx must end before the group is forgotten.
func (t *Telemetry) Turned(ctx context.Context, name string, turn Turn) {
	next := groupState{
		Progress:   Progress{ReadTo: turn.ReadTo, Queued: len(turn.Queued)},
		configured: turn.Configured, disputed: turn.Configured && !turn.Agreed, overflowed: turn.Overflowed,
		failing: turn.State() == events.StateFailing, paused: turn.Demand.Paused(""), pool: turn.Settings.Pool(),
		target: turn.Demand.Target(), ready: turn.Ready(), unread: turn.Unread, historyStuck: turn.Chronicle.Stuck,
	}
	if turn.Settings != nil {
		next.spares, next.health = turn.SpareStatus(), turn.Health()
		next.short = each.Count(turn.Demand.Claims(), func(c *demand.Claim) bool { return c.Granted < c.Count })
	}
	if len(turn.Queued) > 0 {
		next.undecided = Waiting{len(turn.Queued), turn.Queued[0].Stored}
	}
	if len(turn.Answers.Undecided) > 0 {
		next.undecided = next.undecided.plus(Waiting{len(turn.Answers.Undecided), turn.Answers.Undecided[0].Stored})
		next.postponed = make(map[uint64]time.Time, len(turn.Answers.Undecided))
		for _, request := range turn.Answers.Undecided {
			next.postponed[request.Sequence] = request.Stored
		}
	}
	if len(turn.Answers.Open) > 0 {
		next.open = Waiting{len(turn.Answers.Open), turn.Answers.Open[0].Stored}
	}
	if len(turn.Answers.Outbox) > 0 {
		next.unstoredSince = turn.Answers.Outbox[0].Time
	}

	var wereUndecided map[uint64]time.Time
	t.groups.update(ctx, name, turn.Now, func(state *groupState) {
		if next.overflowed {
			// The last sample's count stands until the next.
			next.unread.Count = max(next.unread.Count, state.unread.Count)
			next.unread.Oldest = earliest(next.unread.Oldest, state.unread.Oldest)
		}
		wereUndecided, next.Turns = state.postponed, state.Turns+1
		if next.usage = state.usage; next.usage == nil && turn.Settings != nil {
			next.usage = new(usage)
		}
		*state = next
	})
	if next.usage != nil && turn.Settings != nil {
		t.missed.Add(float64(next.usage.turned(&turn)))
	}
	for i := range turn.History {
		if entry := &turn.History[i]; entry.Kind == events.ChangeRemoved {
			t.removed.WithLabelValues(string(entry.Cause)).Inc()
		}
	}

	decided := func(sequence uint64, stored time.Time) {
		if _, waits := next.postponed[sequence]; !waits {
			t.decideTime.Observe(max(turn.Now.Sub(stored).Seconds(), 0))
		}
	}
	for sequence, stored := range wereUndecided {
		decided(sequence, stored)
	}
	for i := range turn.Consumed {
		if request := &turn.Consumed[i]; !request.Ended {
			decided(request.Sequence, request.Stored)
		}
	}
}

// Progress returns how far a group has got. It is zero before the group's first successful turn.
func (t *Telemetry) Progress(name string) Progress {
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	if state := t.groups.byName[name]; state != nil {
		return state.Progress
	}
	return Progress{}
}

// Sample is what a look at a group between its turns found.
type Sample struct {
	Now time.Time
	// From is the progress that the look began from.
	From       Progress
	Configured bool
	// Unread is nil if the requests could not be counted.
	Unread *Waiting
	// StalledSince is set if the group has had work since then and has taken no successful turn.
	StalledSince time.Time
}

// Sampled notes what a group's turns cannot tell. Ctx is as for [Telemetry.Turned].
func (t *Telemetry) Sampled(ctx context.Context, name string, sample Sample) {
	t.groups.update(ctx, name, sample.Now, func(state *groupState) {
		unmoved := state.Turns == sample.From.Turns
		if unmoved {
			state.configured, state.stalledSince = sample.Configured, sample.StalledSince
		}
		if sample.Unread != nil && (unmoved || state.overflowed) {
			state.unread = *sample.Unread
		}
	})
}

// Forget drops the series of a group that is no longer this worker's.
func (t *Telemetry) Forget(name string) {
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	delete(t.groups.byName, name)
}

// names lets a scrape hold the lock for one group at a time.
func (g *groups) names() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	names := make([]string, 0, len(g.byName))
	for name := range g.byName {
		names = append(names, name)
	}
	return names
}
