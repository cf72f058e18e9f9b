package simulation

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
)

// pastCount is what a counting cloud's count was until a time.
type pastCount struct {
	until   time.Time
	desired int
}

// keepCounts makes each list one snapshot, count and machines alike.
func (c *Cloud) keepCounts() { c.pastCounts = []pastCount{{}} }

// noteCount is called before time moves on to a moment.
func (c *Cloud) noteCount(until time.Time) {
	switch last := len(c.pastCounts) - 1; {
	case last < 0:
	case c.pastCounts[last].desired == c.Desired:
		c.pastCounts[last].until = until
	default:
		c.pastCounts = append(c.pastCounts, pastCount{until, c.Desired})
	}
}

// shortfall is by how many the count is over the machines, for a list of a time.
func (c *Cloud) shortfall(at time.Time) int {
	i := slices.IndexFunc(c.pastCounts, func(p pastCount) bool { return p.until.After(at) })
	if i < 0 {
		return c.Desired - c.size()
	}
	return c.pastCounts[i].desired - each.Count(c.Machines, func(m *Machine) bool { return past(m.made, at) && !past(m.deleted, at) })
}

// replaceMachine has a counting cloud replace a machine by itself: the old one first, as after a failed health check,
// or the new one first, as when it balances zones.
func (g *Group) replaceMachine() {
	w, c := g.w, g.Cloud
	candidates := c.Where(func(m *Machine) bool { return m.Live() && !m.replaced })
	// A group that is first seen while a machine is missing has that many in its base.
	if !c.counts() || len(candidates) == 0 || !g.Record().Seen {
		return
	}
	old := pick(w, candidates...)
	if old.replaced = true; w.oneIn(2) || c.size() >= c.Stock {
		g.note("the cloud terminates %s", old.ID)
		c.Terminate(old)
		w.after(pick(w, launchTime, 20*time.Second, 50*time.Second), c.Fill)
		return
	}
	g.note("the cloud launches ahead of %s", old.ID)
	successor := c.create("")
	w.after(c.BootTime+pick(w, time.Second, 20*time.Second, 50*time.Second), func() {
		if c.size() > c.Desired {
			// If the old one has gone another way, the cloud still has one too many.
			left := slices.DeleteFunc(append(c.Live(), successor, old), func(m *Machine) bool { return !m.Live() })
			m := left[len(left)-1]
			m.replaced = true
			c.Terminate(m)
		}
	})
}

// Terminate deletes a machine and keeps the count.
func (c *Cloud) Terminate(m *Machine) {
	desired := c.Desired
	c.delete(m)
	c.Desired = desired
}
