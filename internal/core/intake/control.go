package intake

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// cancel ends an open or undecided request of the same source. One that has ended, or never was, is left as it is.
func (r *reader) cancel(open *answers.Open, request events.Request) *turn.Cause {
	key, owner := events.Key{Group: open.Key.Group, Source: open.Key.Source, ID: events.Token(request.Request)}, ownerOf(open, request)
	if request.Owner != "" {
		key.Source = events.Token(owner)
	}
	cause := turn.Because(events.Cancelled, "cancelled by %q", open.ID())
	if target := r.Answers.First(func(o *answers.Open) bool { return o.Key == key }); target != nil {
		setback.Abort(r.Books, target, cause)
		open.Changed = true
	}
	if i := slices.IndexFunc(r.Answers.Undecided, func(u *answers.Undecided) bool { return u.Key == key }); i >= 0 {
		r.refuse(r.Answers.Undecided[i], cause)
		r.Answers.Undecided, open.Changed = slices.Delete(r.Answers.Undecided, i, i+1), true
	}
	r.ifUnchanged(func() string {
		return fmt.Sprintf("source %q has no open request %q%s", owner, request.Request, r.nearestRequest(owner, request.Request))
	})
	return nil
}

func (r *reader) pause(open *answers.Open, request events.Request) (cause *turn.Cause) {
	open.Changed, cause = r.Demand.Pause(demand.Pause{
		Direction: request.Direction, Source: open.Source(), Reason: turn.Clip(request.Reason), Since: r.At, Until: until(open, request),
	})
	r.holdCountdowns()
	return cause
}

// resume lifts every source's pauses in its direction, and the wait after failed boots.
func (r *reader) resume(open *answers.Open, request events.Request) *turn.Cause {
	open.Changed = r.Demand.Lift(func(p *demand.Pause) bool { return request.Direction == "" || p.Direction == request.Direction })
	if request.Direction != events.Down && !r.Steps.Boots.NextTry.IsZero() {
		r.Steps.Boots, r.Steps.Growth, open.Changed = turn.Tries{}, turn.Tries{}, true
	}
	r.holdCountdowns()
	r.ifUnchanged(func() string {
		if len(r.Demand.Pauses) > 0 {
			return fmt.Sprintf("only scaling %s is paused", r.Demand.Pauses[0].Direction)
		}
		return "the group is not paused"
	})
	return nil
}

// holdCountdowns has each request's time stand still for as long as its direction is paused.
func (r *reader) holdCountdowns() {
	paused := map[events.Direction]bool{"": r.Demand.Paused(""), events.Up: r.Demand.Paused(events.Up), events.Down: r.Demand.Paused(events.Down)}
	for _, open := range r.Answers.Open {
		open.Hold(paused[open.Direction], r.At)
	}
	for _, request := range r.Answers.Undecided {
		request.Hold(paused[r.directionOf(request.Request)], r.At)
	}
}

// forget drops a group's claims and nodes from the books, and lists the machines that it leaves.
func (r *reader) forget(open *answers.Open, _ events.Request) *turn.Cause {
	if r.Setup.Served {
		return turn.Because(events.Blocked, "only a group that is held, or that no worker has in its configuration, can be forgotten")
	}
	open.Changed = r.Seen || len(r.Demand.Claims()) > 0
	left := r.Leave(open.Supersedes())
	r.Held, r.Left = false, nil
	r.Again()
	r.remark = func(result *events.Result) {
		if result.Nodes, result.NodeCount = fleet.Shown(left), len(left); result.Changed {
			result.Message = fmt.Sprintf("forget leaves %s, which scaler will not delete", turn.Nodes(len(left)))
		} else {
			result.Message += ": the group has no claim or node on scaler's books"
		}
	}
	return nil
}
