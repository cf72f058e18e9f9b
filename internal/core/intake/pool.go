package intake

import (
	"fmt"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// notForPools refuses what a pool cannot do.
func (r *reader) notForPools(request events.Request) *turn.Cause {
	switch action := request.Action; {
	case !r.Settings.Pool():
	case request.Pool != "":
		return turn.Because(events.Invalid, "%s is a pool, and so is no member of one", r.Group)
	case action != events.Claim && action != events.Release && action != events.Cancel && (action != events.Forget || r.Setup.Served):
		return turn.Because(events.Invalid, "%s is a pool, which takes only claim, release and cancel; send %s to one of its groups", r.Group, action)
	}
	return nil
}

// spread gives a pool's claim its new size at once. Which members have room for that is found out later.
func (r *reader) spread(open *answers.Open, claim *demand.Claim, request events.Request) {
	for _, earlier := range r.Answers.Where(func(o *answers.Open) bool { return o.Holder == open.Holder && o.Count > open.Count }) {
		r.Fail(earlier, open.Supersedes())
	}
	spread := r.spreadOf(open, request)
	spread.Atomic = request.Atomic || (spread.Atomic && open.Count <= claim.Count)
	spread.Renewed, spread.Expires = true, claim.ExpiresAt
	if open.Asked = max(open.Count-spread.Sum((*shares.Share).Ready), 0); open.Count > claim.Count {
		// It gets tries of its own, from the first member on.
		spread.Round.Tries = turn.Tries{}
	}
	open.Want = open.Asked
	r.Demand.Fix(claim, open.Count)
}

// gather decides a pool's release. Only the members know the nodes that it names.
func (r *reader) gather(open *answers.Open, claim *demand.Claim, request events.Request) *turn.Cause {
	if open.Changed = claim != nil; claim == nil && len(request.Nodes) == 0 {
		r.ifUnchanged(func() string {
			source := ownerOf(open, request)
			return fmt.Sprintf("source %q has no claim %q%s", source, request.Name, r.nearestClaim(source, request.Name))
		})
		return nil
	}
	holder := demand.Holder(open.Serial)
	if claim != nil {
		holder = claim.Holder()
		r.endClaim(claim, "", open.Supersedes())
	} else if cause := r.Answers.Crowded(); cause != nil {
		return cause
	}
	open.Holder = holder
	r.spreadOf(open, request).Ending = shares.Ending{For: open.Serial, Nodes: request.Nodes}
	return nil
}

// spreadOf returns that of a request's holder, to be changed.
func (r *reader) spreadOf(open *answers.Open, request events.Request) *shares.Spread {
	spread := r.Shares.Of(open.Holder)
	if spread == nil {
		spread = &shares.Spread{Holder: open.Holder, Source: ownerOf(open, request), Name: shares.Name{Source: open.Key.Source, Claim: request.Name}}
		if request.Owner != "" {
			spread.Name.Source = events.Token(request.Owner)
		}
	}
	r.Shares.Keep(spread, true)
	return spread
}

// takeShare gives a pool's share the room that there is now. It never waits for more.
func (r *reader) takeShare(open *answers.Open, claim *demand.Claim) {
	r.Demand.EditShare(claim, func(s *demand.Share) { s.Ask, s.Refusal = open.ID(), turn.Cause{} })
	cause := turn.Because(events.Blocked, "the group is paused or held")
	if !r.Held && !r.Demand.Paused(events.Up) {
		r.Grant()
		cause = turn.Because(events.OutOfBounds, "no room is left under its max of %d", r.Ceiling())
	}
	if claim.Granted < claim.Count {
		open.Condemn(cause)
		r.Demand.Refuse(open.Holder, cause)
		r.Demand.Resize(claim, claim.Granted, 0)
	}
}
