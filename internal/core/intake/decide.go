package intake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/assign"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// decide settles what one request does.
func (r *reader) decide(request *answers.Undecided) {
	switch {
	case request.Over(r.Now) && !actionOf(request.Action).neverExpires:
		r.refuse(request, turn.Because(events.Expired, "not begun by %s", request.Deadline.Format(time.RFC3339)))
	case request.Request.DryRun:
		r.rehearse(request)
	default:
		r.carryOut(request)
	}
}

// carryOut applies a request, and returns it as opened; it may have ended already.
func (r *reader) carryOut(undecided *answers.Undecided) *answers.Open {
	open, request := r.open(undecided), undecided.Request
	if open.Over(r.Now) {
		open.Countdown = answers.Countdown{Deadline: r.Now.Add(cmp.Or(request.Timeout, events.DefaultTimeout))}
	}
	defer r.ActFor(open)()
	r.remark = nil
	cause := r.permit(open, request)
	if cause == nil {
		cause = actionOf(open.Action).apply(r, open, request)
	}
	if cause != nil {
		open.Verdict = *cause
		r.Finish(open)
		return open
	}
	open.TargetAfter = r.Demand.Target()
	open.Changed = open.Changed || open.TargetAfter != open.TargetBefore

	if r.waits(open, request) {
		r.keepOpen(open, request)
	} else if result := r.Finish(open); r.remark != nil && !open.Doomed() {
		r.remark(result)
	}
	// Room that it frees goes to the claims that wait, before the next request can take it.
	r.Grant()
	return open
}

func (r *reader) open(request *answers.Undecided) *answers.Open {
	target := r.Demand.Target()
	return &answers.Open{
		Ticket: request.Ticket, Countdown: request.Countdown, Serial: r.Answers.NextSerial(), Atomic: request.Request.Atomic,
		Direction: r.directionOf(request.Request), TargetBefore: target, TargetAfter: target,
	}
}

// waits reports whether a request that was just applied has anything to wait for.
func (r *reader) waits(open *answers.Open, request events.Request) bool {
	crowd := len(r.Answers.Open)
	switch {
	case r.Settings.Pool() && open.Action != events.Claim:
		return open.Holder != demand.TheBase
	case open.Action == events.Claim && crowd >= 2*settings.MaxOpen:
		// Renewals are never refused, so past this they are answered with what the claim holds now.
		return false
	case r.Settings.Pool() || open.Wants() || open.Shed > 0 || open.Queued || open.Before != 0:
		return true
	case open.Absolute() && !open.Doomed() && (!r.settledAt(open.Holder) || (r.Lists.Listed().Before(open.Stored) && crowd < settings.MaxOpen)):
		return true
	case len(request.Nodes) == 0 && (open.Action == events.Release || open.Direction == ""):
		return false
	}
	return r.Fleet.Any(func(n *fleet.Node) bool {
		return n.For == open.Serial || slices.Contains(n.Watchers, open.Serial) || slices.Contains(n.Retire, open.Serial)
	})
}

// settledAt reports whether a holder has all its nodes and no request is changing it.
func (r *reader) settledAt(holder demand.Holder) bool {
	return r.Shortage(holder) == 0 && !r.Fleet.Any(func(n *fleet.Node) bool {
		return (n.HeldBy(holder) && (n.Unsettled() || n.State == providers.Failed)) || (holder == demand.TheBase && n.Reason.Lowered())
	}) && r.Answers.First(func(o *answers.Open) bool { return o.Holder == holder && o.Shed > 0 }) == nil
}

func (r *reader) keepOpen(open *answers.Open, request events.Request) {
	open.Hold(r.Demand.Paused(open.Direction), r.At)
	if open.Direction == events.Down && request.Timeout == 0 && !open.Fixed {
		// The default timeout would otherwise end every removal that scaleDownDelay outlasts.
		open.Extend(r.Settings.ScaleDownDelay)
	}
	r.Answers.Open = append(r.Answers.Open, open)
	r.Lists.Want(open.Stored)
}

func (r *reader) refuse(request *answers.Undecided, cause *turn.Cause) {
	open := r.open(request)
	open.Verdict = *cause
	before := r.Answers.LastFailed
	if result := r.Finish(open); request.Request.DryRun {
		result.DryRun, r.Answers.LastFailed = true, before
	}
}

// rehearse decides a dry run on a copy of the books, and reports what the copy would go on to do.
func (r *reader) rehearse(request *answers.Undecided) {
	trial := &reader{Books: r.Clone(), hints: r.hints}
	r.copied += len(r.Fleet.All())
	open := trial.carryOut(request)
	unawaited := func(n *fleet.Node) bool { return n.Phase == fleet.Warm && n.For == 0 }
	freed := trial.Fleet.Count(unawaited) - r.Fleet.Count(unawaited)
	r.hints = trial.hints
	if trial.Answers.Get(open.Serial) != nil {
		assign.Nodes(trial.Books)
		going := trial.Fleet.Where(func(n *fleet.Node) bool { return n.For == open.Serial && n.Phase != fleet.Booting })
		rolled := each.Filter(trial.Retirees(), func(n *fleet.Node) bool { return n.Epoch < open.Before || slices.Contains(n.Retire, open.Serial) })
		going = append(going, rolled...)
		open.Removed, open.RemovedCount = fleet.Shown(going), len(going)
		trial.Finish(open).AddedCount += open.Want + len(rolled)
	}
	outgoing := each.Find(trial.Answers.Outbox, func(o *answers.Outgoing) bool { return o.Key == open.Key })
	result := &outgoing.Result
	if open.Queued {
		result.Message = "would wait for room under max"
	} else if result.Outcome == events.Completed && request.Action != events.Forget {
		_, remark, _ := strings.Cut(result.Message, answers.Unchanged)
		if freed > 0 {
			remark = ", and would free " + turn.Nodes(freed)
		}
		result.Message = fmt.Sprintf("would add %s and remove %s%s", turn.Nodes(result.AddedCount), turn.Nodes(result.RemovedCount), remark)
	}
	result.DryRun, result.Message = true, "dry run: "+result.Message
	r.Answers.Outbox = append(r.Answers.Outbox, outgoing)
}
