package loop

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/telemetry"
)

const (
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
	// filling is set while it is left to gather a burst, and delivered is when it last got a request.
	filling   bool
	delivered time.Time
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

func (in *inbox) lingering() bool { return in.filling && len(in.requests) < maxBatch && in.missed == 0 }

// unread counts the inbox's requests after a sequence, and reports whether the stream may have others.
func (in *inbox) unread(after uint64) (unread telemetry.Waiting, overflowed bool) {
	if first := slices.IndexFunc(in.requests, func(r store.Request) bool { return r.Sequence > after }); first >= 0 {
		unread = telemetry.Waiting{Count: len(in.requests) - first, Oldest: in.requests[first].Time}
	}
	return unread, in.missed > after || in.after > after
}

// Backlog counts the requests after a sequence that the loop has at hand. It also reports whether the stream may have
// others, and whether the loop is in a turn or has yet to load its record.
func (l *Loop) Backlog(after uint64) (unread telemetry.Waiting, overflowed, busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	unread, overflowed = l.inbox.unread(after)
	return unread, overflowed, l.running || !l.basis.loaded
}

func (l *Loop) deliver(request store.Request) {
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
	if in.delivered = l.now(); !in.lingering() {
		l.pokeLocked()
	}
}

// linger leaves the inbox to fill, since a batch costs the same list, saves and provider call whatever its size.
func (l *Loop) linger() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.inbox.filling {
		l.inbox.filling = true
		l.endLingeringAfter(lull, l.now())
	}
}

// endLingeringAfter looks, after a wait, whether the filling that began at a time is over.
func (l *Loop) endLingeringAfter(wait time.Duration, began time.Time) {
	l.s.Clock.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		in, now := &l.inbox, l.now()
		earned := min(lull+time.Duration(len(in.requests))*lingerEach, maxLinger)
		if left := min(lull-now.Sub(in.delivered), earned-now.Sub(began)); left > 0 {
			l.endLingeringAfter(min(left, lull), began)
		} else if in.filling = false; len(in.requests) > 0 {
			l.pokeLocked()
		}
	})
}

func (l *Loop) lingering() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inbox.lingering()
}

// takeInbox returns up to limit requests that directly follow a sequence. If the inbox cannot vouch for those,
// it returns the sequence up to which they must be read from the stream.
func (l *Loop) takeInbox(after uint64, limit int) (requests []store.Request, gapTo uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := &l.inbox
	for after >= in.after && len(requests) < limit {
		if len(in.requests) == 0 {
			if in.missed == 0 || len(requests) > 0 {
				break
			}
			in.after, in.missed = in.missed, 0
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

func (l *Loop) hasUnread(t *tenure) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.inbox.requests) > 0 || l.inbox.missed != 0 || t.readTo < l.inbox.after
}

// behind reports whether there are requests that only the stream has.
func (l *Loop) behind(t *tenure) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.readTo < l.inbox.after
}
