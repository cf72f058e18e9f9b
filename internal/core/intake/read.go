// Package intake is the stage that decides requests, in stream order and each after the timers that came before it.
// A request only changes what is wanted. If that takes the provider, it stays open for the later stages.
package intake

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// unknownGroupGrace lets a worker that serves the group come up.
	unknownGroupGrace = 10 * time.Second
	// Each dry run copies the books. Past maxCopiedNodes in all, the next requests are left to the next decision.
	maxCopiedNodes = 8 * settings.MaxNodes
)

// reader is one decision's reading of requests.
type reader struct {
	*books.Books
	// copied counts the nodes that dry runs have copied, and hints the searches for what a mistyped name meant.
	copied, hints int
	// remark is left by an action to add to its result, if that completes at once.
	remark func(*events.Result)
}

// Read decides messages, which follow the cursor with none left out, and returns how many it took. No other request
// was stored before the horizon, so the timers up to then fire too.
func Read(b *books.Books, messages []answers.Message, horizon time.Time) (consumed int) {
	r := &reader{Books: b}
	r.decideUndecided()
	var pending map[events.Key]string
	if len(messages) > 0 {
		pending = b.Answers.Pending(len(messages))
	}
	for ; consumed < len(messages); consumed++ {
		message := &messages[consumed]
		r.fireTimers(message.Stored)
		if r.copied >= maxCopiedNodes {
			b.Again()
		}
		if r.copied >= maxCopiedNodes || b.Answers.Full() || !r.read(message, pending) {
			horizon = message.Stored
			break
		}
		b.Answers.Cursor = answers.Cursor{Sequence: message.Sequence, Time: message.Stored}
	}
	r.fireTimers(horizon)
	// A cancel may have freed the requests behind an undecided one.
	r.decideUndecided()
	r.keepSchedules()
	return consumed
}

// read returns false if the request has to stay in the stream for now.
func (r *reader) read(message *answers.Message, pending map[events.Key]string) bool {
	request := &answers.Undecided{Ticket: message.Ticket(), Request: message.Request, Countdown: r.countdown(message)}
	first, repeat := pending[message.Key]
	if !repeat {
		first, repeat = message.EndedAs, message.Ended
	}
	switch {
	case repeat:
		if first != "" && first != message.Fingerprint {
			r.Emit(request.About(events.Event{
				Kind: events.Conflict, Message: fmt.Sprintf("sequence %d repeats this id with other content; the first stands", message.Sequence),
			}))
		}
		return true
	case message.Err != nil:
		r.refuse(request, &turn.Cause{Reason: events.Invalid, Message: message.Err.Error()})
	case r.Settings != nil && (actionOf(request.Action).overtakes || (!r.Settings.Allows(request.Source(), request.Action) && request.Request.Pool == "")):
		r.decide(request)
	case len(r.Answers.Undecided) > 0 || !r.decidable(request):
		if !r.lapse(request) && !r.Answers.Postpone(*request) {
			return false
		}
	case len(r.Answers.Open) >= settings.MaxOpen && r.Lists.Tried().Before(request.Stored):
		// The list that is on its way may answer those that are open.
		r.Lists.Want(request.Stored)
		return false
	default:
		r.decide(request)
	}
	pending[message.Key] = message.Fingerprint
	return true
}

func (r *reader) countdown(message *answers.Message) answers.Countdown {
	request := &message.Request
	if !request.Deadline.IsZero() {
		return answers.Countdown{Deadline: request.Deadline.UTC(), Fixed: true}
	}
	countdown := answers.Countdown{Deadline: message.Stored.Add(cmp.Or(request.Timeout, events.DefaultTimeout))}
	countdown.Hold(r.Demand.Paused(r.directionOf(*request)), message.Stored)
	return countdown
}

// decidable reports whether the books know enough for a request.
func (r *reader) decidable(request *answers.Undecided) bool {
	switch action := actionOf(request.Action); {
	case r.Settings == nil:
		return false
	case action.overtakes, action.needsNoList, r.Held && r.Seen:
		return true
	case r.Settings.Pool():
		return r.Setup.Served || r.Held
	case !r.Seen || !r.Setup.Served:
		return false
	}
	return len(request.Request.Nodes) == 0 || !r.Lists.Listed().Before(request.Stored)
}

// decideUndecided decides the requests that could not be before, and ends those that have waited too long.
func (r *reader) decideUndecided() {
	before := len(r.Answers.Undecided)
	for r.Settings != nil && len(r.Answers.Undecided) > 0 {
		// Those that waited only for settings go ahead now, or later ones of their kind would pass them.
		i := max(slices.IndexFunc(r.Answers.Undecided, func(u *answers.Undecided) bool { return actionOf(u.Action).overtakes }), 0)
		request := r.Answers.Undecided[i]
		if !r.decidable(request) {
			break
		}
		r.Answers.Undecided, r.At = slices.Delete(r.Answers.Undecided, i, i+1), request.Stored
		r.decide(request)
	}
	r.At = r.Now
	if r.Answers.Undecided = slices.DeleteFunc(r.Answers.Undecided, r.lapse); len(r.Answers.Undecided) < before {
		// There is room for more from the stream.
		r.Again()
	}
}

// lapse fails a request that cannot be decided, if it has waited long enough.
func (r *reader) lapse(request *answers.Undecided) bool {
	switch {
	case r.Settings == nil:
		if !r.Come(turn.Latest(request.Stored, r.Setup.Started).Add(unknownGroupGrace)) {
			return false
		}
		r.refuse(request, turn.Because(events.UnknownGroup, "no worker serves a group named %q", r.Group))
	case r.Lists.BrokenFor(request.Stored, request.Request.Pool != "") && !r.decidable(request):
		r.refuse(request, &r.Lists.Failure().Cause)
	case actionOf(request.Action).neverExpires || request.Deadline.IsZero() || !r.Come(request.Deadline):
		r.Lists.Want(request.Stored)
		return false
	default:
		r.refuse(request, turn.Because(events.Expired, "not begun in time: %s", r.WhyUndecided(r.Setup.Served)))
	}
	return true
}
