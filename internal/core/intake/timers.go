package intake

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// scheduleSource is the source that status shows for a schedule's claim. No request can touch such a claim.
const scheduleSource = "schedule"

// fireTimers moves the stream's clock up to a time, firing the timers on the way in order.
func (r *reader) fireTimers(until time.Time) {
	for next := r.NextTimer(); turn.Reached(next, until); next = r.NextTimer() {
		r.At, r.Horizon = next, turn.Latest(r.Horizon, next)
		if r.Demand.Lift(func(p *demand.Pause) bool { return turn.Reached(p.Until, next) }) {
			r.holdCountdowns()
		}
		for _, open := range r.Answers.Where(func(o *answers.Open) bool { return o.Over(next) }) {
			r.timeOut(open)
		}
		if r.HoldsMayLapse() {
			r.expire(each.Filter(r.Demand.Claims(), func(c *demand.Claim) bool { return !c.Scheduled && turn.Reached(c.ExpiresAt, next) }))
			r.Fleet.Unprotect(r.Fleet.Astir(), func(p fleet.Protection) bool { return turn.Reached(p.Until, next) })
		}
		r.Grant()
	}
	r.At, r.Horizon = until, turn.Latest(r.Horizon, until)
}

func (r *reader) timeOut(open *answers.Open) {
	cause := turn.Because(events.Timeout, "timed out waiting for %s", r.Progress().WaitingFor(open))
	if last := r.LastError; last != nil && (!last.At.Before(open.Stored) || !r.Lists.Retry.IsZero()) {
		cause.Message += "; last error: " + last.Message
	}
	setback.Abort(r.Books, open, cause)
}

func (r *reader) expire(claims []*demand.Claim) {
	for _, claim := range claims {
		cause := turn.Because(events.Expired, "claim %q ended at %s", claim.Name, r.At.Format(time.RFC3339))
		r.Emit(events.Event{Kind: events.ClaimExpired, Claim: claim.Name, Source: claim.Source, Message: cause.Message})
		r.endClaim(claim, fleet.Expired, cause)
	}
}

// keepSchedules gives each schedule a claim, or its spares, for as long as one of its windows is open. That depends on nothing
// but the time, so it comes out the same on any worker, whenever it started.
func (r *reader) keepSchedules() {
	if !r.Seen || (!r.Setup.Served && !r.Held) {
		return
	}
	schedules := &r.Settings.Schedules
	if r.Schedules != nil && slices.Equal(*r.Schedules, *schedules) && (r.NextSchedule.IsZero() || !r.Come(r.NextSchedule)) {
		return
	}
	r.Schedules, r.NextSchedule, r.Demand.Spares = schedules, time.Time{}, 0
	closed := r.Demand.Scheduled()
	for _, schedule := range *schedules {
		end, next := schedule.Window(r.Now)
		if r.NextSchedule = turn.Earliest(r.NextSchedule, turn.Earliest(end, next)); end.IsZero() {
			continue
		}
		if r.Demand.Spares = max(r.Demand.Spares, schedule.Spares); schedule.Count == 0 {
			continue
		}
		claim := each.Find(closed, func(c *demand.Claim) bool { return c.Name == schedule.Name })
		if claim == nil {
			claim = r.Demand.Add(&demand.Claim{Serial: r.Answers.NextSerial(), Source: scheduleSource, Name: schedule.Name, Scheduled: true})
		}
		closed = each.Include(closed, claim, false)
		if r.Demand.Renew(claim, demand.Terms{ExpiresAt: end, Reason: schedule.Cron + " " + schedule.Timezone}); claim.Count != schedule.Count {
			r.resizeClaim(claim, schedule.Count, &answers.Open{Serial: r.Answers.NextSerial()})
		}
	}
	r.expire(closed)
	r.WakeAt(r.NextSchedule)
}
