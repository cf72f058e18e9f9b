package fleet

import (
	"time"

	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Unhealthy reports whether the node is one to replace for its health. One that is booting has bootTimeout instead.
func (n *Node) Unhealthy() bool {
	return (n.CheckIn == Silent || n.Sick) && n.Phase != Booting && !n.Going()
}

// noteAiling follows how long lists have shown a node stopped or failed, where such nodes are replaced.
func (f *Fleet) noteAiling(n *Node) {
	if f.t.Settings.MaxUnhealthy != nil && !n.Foreign() && (n.State == providers.Stopped || n.State == providers.Failed) {
		n.Ailing = turn.Earliest(n.Ailing, f.t.Now)
	} else {
		n.Ailing, n.Sick = time.Time{}, false
	}
}

// Diagnose notes that a node has ailed for too long to be merely restarting.
func (f *Fleet) Diagnose(n *Node) {
	n.Sick = true
	f.touch(n)
}

// Born is when the node was made, or else when it was first seen.
func (n *Node) Born() time.Time {
	if n.CreatedAt.IsZero() {
		return n.FirstSeen
	}
	return n.CreatedAt
}

// Age marks the nodes that are older than maxAge. It goes through them all only when one is due.
func (f *Fleet) Age() {
	limit := f.t.Settings.MaxAge
	if limit == f.ages.limit && (limit > 0 || f.aged == 0) && (f.ages.next.IsZero() || !f.t.Come(f.ages.next)) {
		return
	}
	f.ages = ages{limit: limit}
	for _, n := range f.all {
		if aged := limit > 0 && !n.Born().Add(limit).After(f.t.Now); aged != n.Aged {
			f.tally(n, -1)
			n.Aged = aged
			f.tally(n, 1)
			f.touch(n)
		}
		f.ages.include(n)
	}
	f.t.WakeAt(f.ages.next)
}

// Aged counts the nodes that are older than maxAge and not on their way out.
func (f *Fleet) Aged() int {
	return f.aged - f.Count(func(n *Node) bool { return n.Aged && n.Leaving() })
}

// ages has the limit that nodes were last marked by, and when the next of them passes it.
type ages struct {
	limit time.Duration
	next  time.Time
}

func (a *ages) include(n *Node) {
	if a.limit > 0 && !n.Aged {
		a.next = turn.Earliest(a.next, n.Born().Add(a.limit))
	}
}
