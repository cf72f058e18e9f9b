package rollcall

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
)

// sweepsPerTimeout is twice the calls that a node makes in that time, so an outage that no sweep sees costs it one at most.
const sweepsPerTimeout = 8

// clearing is the latest stretch of time in which no check-in can have been held up.
type clearing struct {
	from, until      time.Time
	swept, noGateway bool
	// late and overdue are from the last sweep.
	late    int
	overdue bool
}

// Pace is the time between two sweeps.
func (r *Register) Pace() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settings.Timeout / sweepsPerTimeout
}

// Sweep looks for silent nodes. If any call is overdue it first probes whether calls get through at all, and counts
// no silence from before the last time that they did not. It reports whether the core should decide again.
func (r *Register) Sweep(now func() time.Time, probe func() error) (news bool) {
	began := now()
	overdue := r.overdue(began)
	through := !overdue || probe() == nil

	r.mu.Lock()
	defer r.mu.Unlock()
	c, timeout := &r.clear, r.settings.Timeout
	// A worker that was stalled has not been listening either.
	if !through || began.Sub(c.until) > timeout/2 {
		c.from = now()
	}
	news = overdue || c.overdue || !c.swept
	c.until, c.swept, c.noGateway, c.overdue, c.late = turn.Latest(began, c.from), true, !through, overdue, 0
	var silent []*entry
	for _, e := range r.byID {
		switch {
		case e.state != fleet.Heard || e.ended:
		case c.until.Sub(turn.Latest(e.heard, turn.Latest(c.from, r.hushed))) >= timeout:
			silent = append(silent, e)
		case c.until.Sub(e.heard) > timeout/2:
			c.late++
		}
	}
	slices.SortFunc(silent, func(a, b *entry) int { return cmp.Compare(a.answer.Node.ID, b.answer.Node.ID) })
	for _, e := range silent {
		e.state = fleet.Silent
		r.note(e)
	}
	return news
}

func (r *Register) overdue(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.byID {
		if !e.ended && now.Sub(e.heard) > r.settings.Interval()*3/2 {
			return true
		}
	}
	return false
}
