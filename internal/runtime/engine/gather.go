package engine

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const (
	// maxBatch is how many requests one turn decides.
	maxBatch = 256
	// In a burst the inbox is left to fill until nothing has come for a lull. Each request that it gathers earns
	// lingerEach, up to maxLinger, so that a steady trickle is not held for long.
	lull       = 25 * time.Millisecond
	lingerEach = 10 * time.Millisecond
	maxLinger  = 500 * time.Millisecond

	// Past these bounds, requests are left in the stream and read from there. A group's first few always fit,
	// so that floods elsewhere do not slow it.
	maxInboxBytes   = 4 << 20
	maxSessionBytes = 64 << 20
	reservedBytes   = 2 << 10
	requestOverhead = 128
)

// inbox holds every request for a group that the feed has delivered after a sequence, until it overflows.
type inbox struct {
	after    uint64
	requests []store.Request
	bytes    int64
	// missed is the last request that did not fit. Nothing is added while it is set.
	missed uint64
}

func sizeOf(request store.Request) int64 {
	size := requestOverhead + len(request.Subject) + len(request.Body)
	for name, values := range request.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(size)
}

func (l *loop) deliver(request store.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in, size := &l.inbox, sizeOf(request)
	full := in.bytes+size > maxInboxBytes || (in.bytes+size > reservedBytes && l.s.buffered.Load() > maxSessionBytes)
	if in.missed != 0 || full {
		in.missed = request.Sequence
	} else if l.ctx.Err() == nil {
		in.requests, in.bytes = append(in.requests, request), in.bytes+size
		l.s.buffered.Add(size)
	}
	if l.delivered = time.Now(); !l.lingeringLocked() {
		l.pokeLocked()
	}
}

// lingeringLocked reports whether the inbox is being left to fill.
func (l *loop) lingeringLocked() bool {
	return l.filling && len(l.inbox.requests) < maxBatch && l.inbox.missed == 0
}

func (l *loop) lingering() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lingeringLocked()
}

// paceIntake leaves the inbox to fill when a turn has found several requests waiting, since a batch costs the same
// list, saves and provider call whatever its size. A request that comes alone never waits.
func (l *loop) paceIntake(t *tenure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.queue) >= 2 && !l.filling {
		l.filling = true
		l.lingerLocked(lull, time.Now())
	}
}

// lingerLocked looks, after a wait, whether the filling that began at a time is over.
func (l *loop) lingerLocked(wait time.Duration, began time.Time) {
	time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		earned := min(lull+time.Duration(len(l.inbox.requests))*lingerEach, maxLinger)
		if left := min(lull-time.Since(l.delivered), earned-time.Since(began)); left > 0 {
			l.lingerLocked(left, began)
		} else if l.filling = false; len(l.inbox.requests) > 0 {
			l.pokeLocked()
		}
	})
}

// takeInbox returns up to limit requests that directly follow a sequence. If the inbox cannot vouch for those,
// it returns the sequence up to which they must be read from the stream.
func (l *loop) takeInbox(after uint64, limit int) (requests []store.Request, gapTo uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := &l.inbox
	for after >= in.after && len(requests) < limit {
		if len(in.requests) == 0 {
			if in.missed == 0 || len(requests) > 0 {
				break
			}
			*in = inbox{after: in.missed}
			continue
		}
		request := in.requests[0]
		in.requests[0] = store.Request{}
		in.requests, in.after, in.bytes = in.requests[1:], request.Sequence, in.bytes-sizeOf(request)
		l.s.buffered.Add(-sizeOf(request))
		if request.Sequence > after {
			requests, after = append(requests, request), request.Sequence
		}
	}
	if len(in.requests) == 0 {
		in.requests = nil
	}
	if after < in.after {
		return nil, in.after
	}
	return requests, 0
}

func (l *loop) hasUnread(t *tenure) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.inbox.requests) > 0 || l.inbox.missed != 0 || t.readTo < l.inbox.after
}

// behind reports whether there are requests that only the stream has.
func (l *loop) behind(t *tenure) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.readTo < l.inbox.after
}

// resume returns the sequence after which the stream has the requests that follow a cursor.
func (l *loop) resume(cursor group.Cursor) (uint64, error) {
	return cursor.Resume(func(from uint64) (group.Cursor, error) {
		next, err := l.s.Store.RequestFrom(l.ctx, from)
		return group.Cursor{Sequence: next.Sequence, Time: next.Time}, err
	})
}

// gather collects the next turn's input. It takes the mail last, so that a failure loses none.
func (l *loop) gather(t *tenure) (group.Input, error) {
	horizon, err := l.refill(t)
	if err != nil {
		return group.Input{}, err
	}
	offered := t.queue[:l.informed(t)]
	if err := l.lookUp(t, offered); err != nil {
		return group.Input{}, err
	}

	input := l.takeMail(t, l.s.clock.Now())
	input.Requests, input.Horizon = offered, horizon
	if len(offered) < len(t.queue) {
		input.Horizon, input.Awaited = t.queue[len(offered)].Stored, t.queue[len(t.queue)-1].Stored
	}
	return input, nil
}

// refill tops the queue up. If a timer is due, it also asks the stream's leader for requests that the feed has not
// brought yet, and returns the time up to which there are none.
func (l *loop) refill(t *tenure) (horizon time.Time, err error) {
	room := maxBatch - len(t.queue)
	if room < maxBatch/2 {
		return time.Time{}, nil
	}
	now := l.s.clock.Now()
	timerDue := !t.due.IsZero() && !t.due.After(now) && len(t.queue) == 0
	if !timerDue && l.lingering() && !l.behind(t) {
		return time.Time{}, nil
	}
	requests, gapTo := l.takeInbox(t.readTo, room)
	if gapTo != 0 || (timerDue && len(requests) == 0) {
		if requests, err = l.s.Store.Requests(l.ctx, l.spelled, t.readTo, room); err != nil {
			return time.Time{}, err
		}
		// On a stream that was made again, neither these requests nor their absence would mean anything.
		if len(requests) > 0 || timerDue {
			if err := l.s.feed.Verify(l.ctx); err != nil {
				return time.Time{}, err
			}
		}
		if t.catchingUp = len(requests) > 0 && gapTo != 0; len(requests) == 0 {
			t.readTo = max(t.readTo, gapTo)
			return now, nil
		}
	}

	t.queue = slices.Grow(t.queue, len(requests))
	for _, request := range requests {
		l.s.clock.Observe(request.Time)
		envelope := l.s.Store.Decode(request, l.s.feed.Generations)
		t.queue = append(t.queue, group.Request{
			Envelope: envelope, Sequence: request.Sequence, Stored: request.Time, Fingerprint: idempotency.FingerprintOf(envelope),
		})
		t.readTo = request.Sequence
	}
	if len(requests) > 0 {
		l.paceIntake(t)
	}
	return time.Time{}, nil
}

// informed counts the queued requests that need not wait for a fresh list.
func (l *loop) informed(t *tenure) int {
	if l.s.fleet.Load().Config.Groups[l.token] == nil {
		return len(t.queue)
	}
	var listed time.Time
	l.mu.Lock()
	if t.mail.List != nil {
		listed = t.mail.List.Began
	}
	l.mu.Unlock()

	now := l.s.clock.Now()
	for i := range t.queue {
		request := &t.queue[i]
		if request.NeedsList() && listed.Before(request.Stored) && t.memory.DecideAt(request.Stored, now).After(now) {
			return i
		}
	}
	return len(t.queue)
}

// lookUp marks the requests that have a result already. It asks only about those that the record does not
// know, and the record forgets a result only after it is stored, so none can slip between the two.
func (l *loop) lookUp(t *tenure, requests []group.Request) error {
	if len(requests) == 0 {
		return nil
	}
	known := t.record.Pending(len(requests))
	keys := make([]events.Key, 0, len(requests))
	for i := range requests {
		if _, seen := known[requests[i].Key]; !seen && !requests[i].Ended {
			keys, known[requests[i].Key] = append(keys, requests[i].Key), ""
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ended, err := l.s.results.Lookup(l.ctx, keys)
	if err != nil {
		return err
	}
	l.s.Telemetry.LookedUp()
	for i := range requests {
		if fingerprint, found := ended[requests[i].Key]; found {
			requests[i].Ended, requests[i].EndedAs = true, fingerprint
		}
	}
	return nil
}
