package engine

import (
	"slices"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/telemetry"
)

// measure tells the telemetry of a turn that was saved.
func (l *loop) measure(t *tenure, input group.Input, effects group.Effects) {
	turn := telemetry.Turn{
		Now: input.Now, Record: t.record, ReadTo: t.readTo,
		Consumed: input.Requests[:effects.Consumed], Queued: t.queue[effects.Consumed:],
	}
	l.mu.Lock()
	turn.Configured, turn.Agreed = l.basis.local != nil, l.basis.agreed
	turn.Unread, turn.Overflowed = l.inbox.unread(t.readTo)
	l.mu.Unlock()
	l.s.Telemetry.Turned(l.ctx, l.token, turn)
}

// unmeasure tells the telemetry that the group is no longer this worker's. The loop's context has ended,
// so a measure that races with it changes nothing.
func (l *loop) unmeasure() { l.s.Telemetry.Forget(l.token) }

// unread counts the inbox's requests after a sequence, and reports whether the stream may have others.
func (in *inbox) unread(after uint64) (unread telemetry.Waiting, overflowed bool) {
	if first := slices.IndexFunc(in.requests, func(r store.Request) bool { return r.Sequence > after }); first >= 0 {
		unread = telemetry.Waiting{Count: len(in.requests) - first, Oldest: in.requests[first].Time}
	}
	return unread, in.missed > after || in.after > after
}
