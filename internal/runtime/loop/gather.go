package loop

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxBatch is how many requests one turn decides.
const maxBatch = 256

// gather collects the next turn's input. It takes the mail last, so that a failure loses none.
func (l *Loop) gather(t *tenure) (group.Input, error) {
	horizon, err := l.refill(t)
	if err != nil {
		return group.Input{}, err
	}
	offered := t.queue[:l.informed(t)]
	if err := l.lookUp(t, offered); err != nil {
		return group.Input{}, err
	}
	input := l.takeMail(t)
	input.Requests, input.Horizon = offered, horizon
	if len(offered) < len(t.queue) {
		input.Horizon, input.Awaited = t.queue[len(offered)].Stored, t.queue[len(t.queue)-1].Stored
	}
	return input, nil
}

func (l *Loop) takeMail(t *tenure) (input group.Input) {
	l.mu.Lock()
	defer l.mu.Unlock()
	input, t.mail = t.mail, group.Input{}
	t.calls -= len(input.Receipts)
	input.Now, input.Seed = l.now(), l.s.Clock.Seed()
	input.Interrupted = l.warnedLocked(input.Now)
	if register := l.register.Load(); register != nil && register != noCheckIn {
		input.RollCall = register.Report()
	}
	return input
}

// refill tops the queue up. If a timer is due, it also asks the stream's leader for requests that the feed has not
// brought yet, and returns the time up to which there are none.
func (l *Loop) refill(t *tenure) (horizon time.Time, err error) {
	room, now := maxBatch-len(t.queue), l.now()
	timerDue := turn.Reached(t.due, now) && len(t.queue) == 0
	if room < maxBatch/2 || (!timerDue && l.lingering() && !l.behind(t)) {
		return time.Time{}, nil
	}
	requests, gapTo := l.takeInbox(t.readTo, room)
	if gapTo != 0 || (timerDue && len(requests) == 0) {
		if requests, err = l.s.Broker.Requests(l.ctx, l.Spelled, t.readTo, room); err != nil {
			return time.Time{}, err
		}
		// On a stream that was made again, neither these requests nor their absence would mean anything.
		if len(requests) > 0 || timerDue {
			if err := l.s.Broker.Verify(l.ctx); err != nil {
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
		// The inbox may have a request that another worker has read, and that a purge has hidden from Resume since.
		if t.readTo = request.Sequence; !t.Answers.Cursor.Covers(answers.Cursor{Sequence: request.Sequence, Time: request.Time}) {
			t.queue = append(t.queue, l.s.Broker.Decode(request))
		}
	}
	// A request that comes alone never waits.
	if len(requests) > 0 && len(t.queue) >= 2 {
		l.linger()
	}
	return time.Time{}, nil
}

// informed counts the queued requests that need not wait for a fresh list.
func (l *Loop) informed(t *tenure) int {
	if len(t.queue) == 0 || l.s.Outside.Local(l.Group) == nil {
		return len(t.queue)
	}
	var listed time.Time
	l.mu.Lock()
	if t.mail.List != nil {
		listed = t.mail.List.Began
	}
	l.mu.Unlock()
	now := l.now()
	for i := range t.queue {
		if request := &t.queue[i]; listed.Before(request.Stored) && group.DecideAt(t.Books, request, now).After(now) {
			return i
		}
	}
	return len(t.queue)
}

// lookUp marks the requests that have a result already. It asks only about those that the record does not
// know, and the record forgets a result only after it is stored, so none can slip between the two.
func (l *Loop) lookUp(t *tenure, requests []answers.Message) error {
	if len(requests) == 0 {
		return nil
	}
	known := t.Answers.Pending(len(requests))
	keys := make([]events.Key, 0, len(requests))
	for i := range requests {
		if _, seen := known[requests[i].Key]; !seen && !requests[i].Ended {
			keys, known[requests[i].Key] = append(keys, requests[i].Key), ""
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ended, err := l.s.Broker.Lookup(l.ctx, keys)
	if err != nil {
		return err
	}
	l.s.Meter.LookedUp()
	for i := range requests {
		if fingerprint, found := ended[requests[i].Key]; found {
			requests[i].Ended, requests[i].EndedAs = true, fingerprint
		}
	}
	return nil
}
