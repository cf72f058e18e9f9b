package loop

import (
	"slices"
	"time"
)

// WarningLife is how long a warning of an interruption is kept. The machine is gone well before.
const WarningLife = 10 * time.Minute

type warning struct {
	id    string
	until time.Time
}

// Warn tells a group, if it is this worker's, that the cloud is about to take one of its nodes back.
func (s *Loops) Warn(group, id string) {
	s.mu.Lock()
	l := s.loops[group]
	s.mu.Unlock()
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.warnings, func(w warning) bool { return w.id == id }) {
		l.warnings = append(l.warnings, warning{id, l.now().Add(WarningLife)})
		l.pokeLocked()
	}
}

// warnedLocked lists the nodes for every turn, since a decision can be lost, or know of a node only later.
func (l *Loop) warnedLocked(now time.Time) (ids []string) {
	l.warnings = slices.DeleteFunc(l.warnings, func(w warning) bool { return w.until.Before(now) })
	for _, w := range l.warnings {
		ids = append(ids, w.id)
	}
	return ids
}
