package answers

import (
	"fmt"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Unchanged begins the message of a request that completes with no effect.
const Unchanged = "nothing to change"

// Outgoing is a result that is not known to be stored yet. Its Request is left out: the worker fetches that from
// the stream. It does not change after the decision that makes it.
type Outgoing struct {
	Key    events.Key    `json:"key"`
	Result events.Result `json:"result"`
	// Stored is the request's time, and Time the result's.
	Stored      time.Time `json:"stored"`
	Time        time.Time `json:"time"`
	TraceParent string    `json:"traceParent,omitempty"`
}

// End puts a request's result in the outbox, and returns it there. Of the nodes that it was given, so many are still
// its holder's, and those shown are listed. Target is the group's now.
func (a *Answers) End(open *Open, shown []events.Node, kept, target int, now time.Time) *events.Result {
	a.Open = each.Include(a.Open, open, false)
	outgoing := &Outgoing{Key: open.Key, Stored: open.Stored, Time: now, TraceParent: open.TraceParent, Result: events.Result{
		ID: open.ID(), Source: open.Source(), Group: open.Key.Group, Action: open.Action,
		Sequence: open.Sequence, Fingerprint: open.Fingerprint, Outcome: events.Completed,
		Changed: open.Changed || len(open.Added)+open.RemovedCount > 0, TargetBefore: open.TargetBefore, TargetAfter: open.TargetAfter,
		Attempts: open.Attempts, AddedCount: len(open.Added), Added: shown, RemovedCount: open.RemovedCount, Removed: open.Removed,
	}}
	a.Outbox = append(a.Outbox, outgoing)
	result := &outgoing.Result
	if !open.Doomed() {
		result.Message, a.LastFailed = summary(result), nil
		return result
	}
	result.Outcome, result.Reason, result.Message = events.Failed, open.Verdict.Reason, open.Verdict.Message
	result.AddedCount, result.TargetAfter = kept, target
	result.Changed = open.Changed && (kept+open.RemovedCount > 0 || target != open.TargetBefore)
	if open.Asked > 0 {
		result.Message = fmt.Sprintf("%d of %s delivered: %s", kept, turn.Nodes(open.Asked), result.Message)
	}
	if result.Reason != events.Cancelled && result.Reason != events.Superseded && result.Reason != events.Forbidden {
		a.LastFailed = &events.FailedRequest{
			ID: turn.Clip(result.ID), Source: turn.Clip(result.Source), Action: events.Action(turn.Clip(string(result.Action))),
			Reason: result.Reason, Message: turn.Clip(result.Message), At: now,
		}
	}
	return result
}

func summary(result *events.Result) string {
	switch {
	case result.AddedCount > 0 && result.RemovedCount > 0:
		return turn.Nodes(result.AddedCount) + " ready, " + turn.Nodes(result.RemovedCount) + " removed"
	case result.AddedCount > 0:
		return turn.Nodes(result.AddedCount) + " ready"
	case result.RemovedCount > 0:
		return turn.Nodes(result.RemovedCount) + " removed"
	case result.Changed:
		return "done"
	}
	return Unchanged
}

// Full reports whether so many results wait that nothing new may be decided.
func (a *Answers) Full() bool { return len(a.Outbox) >= maxOutbox+len(a.Stored) }

// DropStored takes the stored results out of the outbox, and reports whether that has made room in a full one.
func (a *Answers) DropStored() (relieved bool) {
	if len(a.Stored) == 0 {
		return false
	}
	stored := make(map[events.Key]bool, len(a.Stored))
	for _, key := range a.Stored {
		stored[key] = true
	}
	relieved = len(a.Outbox) >= maxOutbox
	a.Outbox, a.Stored = each.Filter(a.Outbox, func(o *Outgoing) bool { return !stored[o.Key] }), nil
	return relieved
}
