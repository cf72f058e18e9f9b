package github

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

// statistics are GitHub's counts for a scale set. Assigned includes Running.
type statistics struct {
	Available int  `json:"totalAvailableJobs"`
	Assigned  *int `json:"totalAssignedJobs"`
	Running   int  `json:"totalRunningJobs"`
	Idle      int  `json:"totalIdleRunners"`
}

func (s *statistics) sound() bool {
	const absurd = 1_000_000
	return s != nil && s.Assigned != nil && min(s.Available, *s.Assigned, s.Running, s.Idle) >= 0 && max(*s.Assigned, s.Running) < absurd
}

// level turns statistics into demand. That is the assigned jobs, but GitHub's count of them is known to stick, both too
// high and at zero. In either case level asks for one runner more than it believes in. GitHub gives a job that really
// waits to any idle runner, so what becomes of that one shows the truth.
type level struct {
	patience time.Duration

	// unseen has the jobs that were announced while the count said that none waits, and when.
	unseen map[string]time.Time

	// idleSince is when jobs began to wait beside an idle runner, and fewest the least that have waited since.
	idleSince time.Time
	fewest    int
	// phantoms is how many of the waiting jobs are taken not to exist.
	phantoms int
}

// read takes sound statistics and the events that came with them. quiet says that a whole wait brought no message.
func (l *level) read(now time.Time, s statistics, events []event, quiet bool) int {
	waiting := max(*s.Assigned-s.Running, 0)
	l.findUnseen(now, events, waiting > 0 || quiet && s.Idle > 0)
	l.findPhantoms(now, waiting, s.Idle)
	demand := s.Running + waiting - l.phantoms
	if l.phantoms > 0 || len(l.unseen) > 0 {
		demand++
	}
	return demand
}

func (l *level) findUnseen(now time.Time, events []event, cleared bool) {
	if cleared || l.unseen == nil {
		l.unseen = map[string]time.Time{}
	}
	if cleared {
		return
	}
	for _, e := range events {
		switch job := cmp.Or(e.JobID, strconv.FormatInt(e.RunnerRequestID, 10)); e.MessageType {
		case "JobAssigned":
			l.unseen[job] = now
		case "JobStarted", "JobCompleted":
			delete(l.unseen, job)
		}
	}
	// GitHub announces a job anew if no runner takes it.
	maps.DeleteFunc(l.unseen, func(_ string, at time.Time) bool { return now.Sub(at) > l.patience })
}

func (l *level) findPhantoms(now time.Time, waiting, idle int) {
	if waiting < l.phantoms {
		// One of them was real, or the count has mended.
		l.phantoms, l.idleSince = 0, time.Time{}
	}
	switch {
	case waiting == l.phantoms || idle == 0:
		l.idleSince = time.Time{}
	case l.idleSince.IsZero():
		l.idleSince, l.fewest = now, waiting
	default:
		l.fewest = min(l.fewest, waiting)
		if now.Sub(l.idleSince) >= l.patience {
			l.phantoms, l.idleSince = l.fewest, time.Time{}
		}
	}
}
