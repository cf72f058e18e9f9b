package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const (
	// unknownGroupGrace lets a worker that serves the group come up.
	unknownGroupGrace = 10 * time.Second
	// Past maxParked, or that many named nodes in all, requests wait in the stream instead of the record.
	maxParked      = 256
	maxParkedNodes = 2 * events.MaxNamedNodes
	// Each dry run copies the record. Past maxCopiedNodes in all, the next requests are left to the next decision.
	maxCopiedNodes = 8 * MaxNodes
)

// readRequests decides the input's requests in order, each after the timers that came before it.
func (d *decision) readRequests() {
	horizon := d.in.Horizon
	if len(d.in.Requests) > 0 {
		pending := d.Pending(len(d.in.Requests))
		for i := range d.in.Requests {
			request := &d.in.Requests[i]
			d.fireTimers(request.Stored)
			tired := d.copied >= maxCopiedNodes
			if tired {
				d.wakeAt(d.now)
			}
			if tired || len(d.Outbox) >= maxOutbox+len(d.in.Stored) || !d.read(request, pending) {
				horizon = request.Stored
				break
			}
			d.Cursor.Sequence, d.Cursor.Time = request.Sequence, request.Stored
			d.out.Consumed++
		}
	}
	d.fireTimers(horizon)
	d.at = d.now
	// A cancel may have freed the requests behind a parked one.
	d.unpark()
}

// read returns false if the request has to stay in the stream for now.
func (d *decision) read(message *Request, pending map[events.Key]string) bool {
	ticket := ticketFor(message)
	first, repeat := pending[message.Key]
	if !repeat {
		first, repeat = message.EndedAs, message.Ended
	}
	if repeat {
		if first != "" && first != message.Fingerprint {
			d.emit(&ticket, events.Event{
				Kind: events.Conflict, Message: fmt.Sprintf("sequence %d repeats this id with other content; the first stands", message.Sequence),
			})
		}
		return true
	}

	request := &Parked{Ticket: ticket, Request: message.Request, Countdown: d.countdown(message)}
	switch {
	case message.Err != nil:
		d.refuse(request, Cause{events.Invalid, message.Err.Error()})
	case d.Settings != nil && (overtakes(message.Request.Action) || !d.may(ticket.source(), ticket.Action)):
		d.admit(request)
	case len(d.Parked) > 0 || !d.decidable(request):
		if !d.lapse(request) && !d.park(request) {
			return false
		}
	case len(d.Open) >= MaxWaiting && d.mem.tried.Before(request.Stored):
		// The list that is on its way may answer those that are open.
		d.wantList(request.Stored)
		return false
	default:
		d.admit(request)
	}
	pending[message.Key] = message.Fingerprint
	return true
}

func ticketFor(message *Request) Ticket {
	ticket := Ticket{
		Key: message.Key, Action: message.Request.Action, Sequence: message.Sequence, Stored: message.Stored,
		Fingerprint: message.Fingerprint, TraceParent: message.TraceParent,
	}
	if id := message.Request.ResultID(); id != message.Key.ID {
		ticket.ID = id
	}
	if message.Request.Source != message.Key.Source {
		ticket.Source = message.Request.Source
	}
	return ticket
}

func (d *decision) countdown(message *Request) Countdown {
	request := message.Request
	if !request.Deadline.IsZero() {
		return Countdown{Deadline: request.Deadline.UTC(), Fixed: true}
	}
	countdown := Countdown{Deadline: message.Stored.Add(cmp.Or(request.Timeout, events.DefaultTimeout))}
	countdown.hold(d.paused(d.directionOf(request)), message.Stored)
	return countdown
}

// overtakes reports whether an action goes ahead of those that wait for a list, and so works however the provider is doing.
func overtakes(action events.Action) bool {
	return action == events.Cancel || action == events.Pause || action == events.Resume || action == events.Forget
}

func neverExpires(action events.Action) bool {
	return action == events.Release || action == events.Cancel || action == events.Resume
}

// decidable reports whether the record knows enough for a request.
func (d *decision) decidable(request *Parked) bool {
	switch {
	case d.Settings == nil:
		return false
	case overtakes(request.Action), request.Action == events.Release, d.Held && d.Seen:
		return true
	case !d.Seen || !d.in.Setup.Served:
		return false
	}
	return len(request.Request.Nodes) == 0 || !d.mem.listed.Before(request.Stored)
}

func (d *decision) park(request *Parked) bool {
	named := 0
	for _, parked := range d.Parked {
		named += len(parked.Request.Nodes)
	}
	if len(d.Parked) >= maxParked || named >= maxParkedNodes {
		return false
	}
	request.Request.Reason = clip(request.Request.Reason)
	// Keeping a copy lets the many requests that are never parked stay off the heap.
	d.Parked = append(d.Parked, new(*request))
	return true
}

// unpark decides the parked requests that can be, and ends those that have waited too long.
func (d *decision) unpark() {
	before := len(d.Parked)
	// Those that were parked for want of settings go ahead now, or later ones of their kind would pass them.
	for d.Settings != nil {
		i := slices.IndexFunc(d.Parked, func(p *Parked) bool { return overtakes(p.Action) })
		if i < 0 {
			break
		}
		request := d.Parked[i]
		d.Parked, d.at = slices.Delete(d.Parked, i, i+1), request.Stored
		d.admit(request)
	}
	for len(d.Parked) > 0 && d.decidable(d.Parked[0]) {
		request := d.Parked[0]
		d.Parked = d.Parked[1:]
		d.at = request.Stored
		d.admit(request)
	}
	d.at = d.now
	d.Parked = slices.DeleteFunc(d.Parked, d.lapse)
	if len(d.Parked) < before {
		// There is room for more from the stream.
		d.wakeAt(d.now)
	}
}

// lapse fails a request that cannot be decided, if it has waited long enough.
func (d *decision) lapse(request *Parked) bool {
	switch {
	case d.Settings == nil:
		if !d.come(latest(request.Stored, d.in.Setup.Started).Add(unknownGroupGrace)) {
			return false
		}
		d.refuse(request, Cause{events.UnknownGroup, fmt.Sprintf("no worker serves a group named %q", d.Group)})
	case d.listsBrokenFor(request.Stored) && !d.decidable(request):
		d.refuse(request, d.mem.listFailure.Cause)
	case neverExpires(request.Action) || request.Deadline.IsZero() || !d.come(request.Deadline):
		d.wantList(request.Stored)
		return false
	default:
		d.refuse(request, Cause{events.Expired, "not begun in time: " + d.whyParked(d.in.Setup.Served)})
	}
	return true
}

func (r *Record) whyParked(served bool) string {
	switch {
	case !served:
		return "no live worker serves the group"
	case !r.NextList.IsZero() && r.LastError != nil:
		return "the group cannot be listed: " + r.LastError.Message
	}
	return "the provider has not listed the group yet"
}

// admit decides one request.
func (d *decision) admit(request *Parked) {
	switch {
	case request.over(d.now) && !neverExpires(request.Action):
		d.refuse(request, Cause{events.Expired, "not begun by " + request.Deadline.Format(time.RFC3339)})
	case request.Request.DryRun:
		d.rehearse(request)
	default:
		d.carryOut(request)
	}
}

// carryOut applies a request, and returns it as opened; it may have ended already.
func (d *decision) carryOut(request *Parked) *Open {
	open := d.newOpen(request)
	if request.over(d.now) {
		open.Countdown = Countdown{Deadline: d.now.Add(cmp.Or(request.Request.Timeout, events.DefaultTimeout))}
	}
	if cause := d.apply(open, request.Request); cause != nil {
		open.Verdict = *cause
		d.finish(open)
		return open
	}
	open.TargetAfter = d.Target()
	open.Changed = open.Changed || open.TargetAfter != open.TargetBefore
	// Room that it frees goes to the claims that wait, before the next request can take it.
	defer d.grant()
	if !d.waits(open, request.Request) {
		if result := d.finish(open); !open.doomed() && !result.Changed {
			result.Message += d.notFound(open, request.Request)
		}
		return open
	}
	open.hold(d.paused(open.Direction), d.at)
	if open.Direction == events.Down && request.Request.Timeout == 0 && !open.Fixed {
		// The default timeout would otherwise end every removal that scaleDownDelay outlasts.
		open.extend(d.Settings.ScaleDownDelay)
	}
	d.Open, d.roll = append(d.Open, open), nil
	d.wantList(open.Stored)
	return open
}

func (c *Countdown) extend(by time.Duration) {
	if c.Deadline.IsZero() {
		c.Left += by
	} else {
		c.Deadline = c.Deadline.Add(by)
	}
}

func (d *decision) newOpen(request *Parked) *Open {
	target := d.Target()
	return &Open{
		Ticket: request.Ticket, Countdown: request.Countdown, Serial: d.nextSerial(), Atomic: request.Request.Atomic,
		Direction: d.directionOf(request.Request), TargetBefore: target, TargetAfter: target,
	}
}

// apply changes what is wanted. If it returns a cause, it has changed nothing.
func (d *decision) apply(open *Open, request events.Request) *Cause {
	if cause := d.permit(open.source(), request.Action); cause != nil {
		return cause
	}
	switch request.Action {
	case events.Claim:
		return d.claim(open, request)
	case events.Release:
		return d.release(open, request)
	case events.Protect:
		return d.protect(open, request)
	case events.Unprotect:
		return d.unprotect(open, request)
	case events.Replace:
		return d.replace(open, request)
	case events.Set, events.Add, events.Remove:
		if len(request.Nodes) > 0 {
			return d.removeNamed(open, request.Nodes)
		}
		return d.resizeBase(open, request)
	case events.Cancel:
		d.cancel(open, request)
	case events.Pause:
		return d.pause(open, request)
	case events.Resume:
		d.resume(open, request)
	case events.Forget:
		return d.forgetAll(open)
	}
	return nil
}

// directionOf is the way that a request would change the group as it stands.
func (d *decision) directionOf(request events.Request) events.Direction {
	switch {
	case request.Action == events.Add, request.Action == events.Claim, request.Action == events.Set && request.Size > d.Base:
		return events.Up
	case request.Action == events.Remove, request.Action == events.Release, request.Action == events.Set && request.Size < d.Base:
		return events.Down
	}
	return ""
}

// crowded refuses a request that would have to wait when too many do.
func (d *decision) crowded() *Cause {
	if len(d.Open) < MaxWaiting {
		return nil
	}
	return &Cause{events.Limit, fmt.Sprintf("%d requests already wait on the provider", MaxWaiting)}
}

func (d *decision) refuse(request *Parked, cause Cause) {
	open := d.newOpen(request)
	open.Verdict = cause
	d.finish(open).DryRun = request.Request.DryRun
}

// rehearse decides a dry run on a copy of the record, and reports what the copy would go on to do.
func (d *decision) rehearse(request *Parked) {
	trial := newDecision(d.clone(), new(*d.mem), d.in)
	trial.at, trial.hints = d.at, maxHints
	d.copied += len(d.Nodes)
	open := trial.carryOut(request)
	if trial.open(open.Serial) != nil {
		trial.assign()
		going := filter(trial.Nodes, func(n *Node) bool { return n.For == open.Serial && n.Use != Incoming })
		rolled := filter(trial.retirees(), func(n *Node) bool { return n.Epoch < open.Before || slices.Contains(n.Retire, open.Serial) })
		going = append(going, rolled...)
		open.Removed, open.RemovedCount = shown(going), len(going)
		trial.finish(open).AddedCount += open.Want + len(rolled)
	}
	outgoing := trial.Outbox[slices.IndexFunc(trial.Outbox, func(o Outgoing) bool { return o.Key == open.Key })]
	result := &outgoing.Result
	result.DryRun = true
	if result.Outcome == events.Completed && request.Action != events.Forget {
		result.Message = fmt.Sprintf("would add %s and remove %s", plural(result.AddedCount), plural(result.RemovedCount))
	}
	if open.Queued {
		result.Message = "would wait for room under max"
	}
	result.Message = "dry run: " + result.Message
	d.Outbox = append(d.Outbox, outgoing)
}
