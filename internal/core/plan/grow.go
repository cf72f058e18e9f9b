package plan

import (
	"math"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// grow starts a step for each lane that lacks nodes, as far as calls may overlap.
func (p *planner) grow() {
	if p.Short() <= 0 && len(p.Retirees())+p.SparesLacking() == 0 {
		if p.Steps.Growth = (turn.Tries{}); !p.Fleet.Any(fleet.In(fleet.Booting)) {
			p.Steps.Boots = turn.Tries{}
		}
		return
	}
	if p.Demand.Paused(events.Up) || p.Fleet.Any(func(n *fleet.Node) bool { return n.Phase == fleet.Recovered && n.State == providers.Pending }) {
		return
	}
	duds := p.dudsToWaitFor()
	for _, next := range p.Lanes() {
		lane := next.Serial
		if !p.Come(p.TriesOf(lane).NextTry) {
			p.spill(lane)
			continue
		}
		spec, lacking := p.specFor(lane), p.Lacking(lane)
		n := lacking
		if lane == books.SharedLane {
			n -= duds + p.surgeHeldBack()
		} else if duds > 0 {
			n = 0
		}
		if n = min(n, p.Room(), p.mayBoot(lane)); n <= 0 || (p.Whole(lane) && n < lacking) {
			p.failIfCrowdedOut(lane)
			continue
		}
		if !p.mayStart(steps.Grow) {
			return
		}
		if n = p.affordable(lane, spec, n); n == 0 {
			return
		}
		p.start(&steps.Step{
			Kind: steps.Grow, Count: n, Expect: n, Total: p.countToRaise() + n, Absorbed: p.Steps.Collect(n),
			Spec: spec, Epoch: p.Fleet.Epoch().Number, Lane: lane,
		})
	}
}

// spill sends the pools that wait on a lane which is backing off to their next members.
func (p *planner) spill(lane uint64) {
	p.EachUncovered(lane, nil, func(open *answers.Open, missing int) {
		if last := p.LastError; last != nil && p.ForPool(open) {
			setback.GiveUp(p.Books, open, missing, &turn.Cause{Reason: last.Reason, Message: last.Message})
		}
	})
}

// mayBoot is how many nodes a lane may make while boots keep failing: those that requests wait for, which have their
// own tries, and from time to time one more.
func (p *planner) mayBoot(lane uint64) (n int) {
	next := p.Steps.Boots.NextTry
	if next.IsZero() || p.Answers.First((*answers.Open).Rolls) != nil {
		return math.MaxInt
	}
	if left := p.EachUncovered(lane, nil, func(_ *answers.Open, missing int) { n += missing }); left == 0 && p.Come(next) {
		n++
	}
	return n
}

// specFor picks the spec of a lane's next step. An atomic request keeps to the one that it has begun with until
// that is sold out, and then gives up those nodes to try the next one whole.
func (p *planner) specFor(lane uint64) *settings.Spec {
	if pinned := p.Demand.PinnedSpec(p.ClaimOfLane(lane)); pinned != nil {
		return pinned
	}
	preferred, begun := p.Settings.Specs[p.Steps.Preferred()], p.SpecBegun(lane)
	if begun == "" || begun == preferred.ID {
		return &preferred
	}
	if spec := p.Settings.Spec(begun); spec != nil && p.Steps.InStock(begun) {
		return spec
	}
	p.Answers.Get(lane).Shed += p.Supply(lane, nil)
	p.Relane(lane, books.SharedLane)
	p.Again()
	return &preferred
}

// countToRaise is the count that a step builds on. A node that lists have lost may have left the count too, so it is
// in it only if the cloud is about to replace it.
func (p *planner) countToRaise() int {
	successors := p.Fleet.Count((*fleet.Node).Succeeds)
	unreplaced := max(p.Fleet.Count((*fleet.Node).Lost)-successors, 0)
	vanished := p.Fleet.Count(func(n *fleet.Node) bool { return n.Vanished() && !n.Going() })
	return p.CloudCount() - vanished + min(p.Promised, unreplaced) - min(p.Ahead, successors)
}

// dudsToWaitFor counts the failed nodes that are made again only once they are gone. That is all but those that the
// cloud's own minimum keeps until their replacements are asked for.
func (p *planner) dudsToWaitFor() int {
	duds := p.Fleet.Where(func(n *fleet.Node) bool { return n.Reason.Dud() })
	if bounds := p.Cloud.Bounds; bounds != nil {
		return min(len(duds), each.Count(duds, (*fleet.Node).Going)+max(p.CloudCount()-bounds.Min, 0))
	}
	return len(duds)
}

// crowdedOut reports whether a lane's growth will never fit: max was lowered, foreign nodes took the room, or an atomic
// request needs that of a node which the cloud's own minimum keeps until the request has begun.
func (p *planner) crowdedOut(lane uint64) bool {
	passing := p.Fleet.Where(func(n *fleet.Node) bool { return n.Phase != fleet.Held && n.Phase != fleet.Booting })
	if len(passing) == 0 {
		return p.Demand.Target() > p.Ceiling()
	}
	fits := func(l books.Lane) bool { return p.Room() >= l.Lacking || (!p.Whole(l.Serial) && p.Room() > 0) }
	bounds := p.Cloud.Bounds
	return p.Whole(lane) && bounds != nil && p.CloudCount() <= bounds.Min && len(p.Steps.All) == 0 && !slices.ContainsFunc(p.Lanes(), fits) &&
		!slices.ContainsFunc(passing, func(n *fleet.Node) bool { return !n.Leaving() || n.Going() || n.Vanished() })
}

func (p *planner) failIfCrowdedOut(lane uint64) {
	if !p.crowdedOut(lane) {
		return
	}
	left := p.EachUncovered(lane, nil, func(open *answers.Open, missing int) {
		setback.GiveUp(p.Books, open, missing, turn.Because(events.OutOfBounds, "no room is left under the max of %d", p.Ceiling()))
		p.Again()
	})
	// So does the base's shortage that no request waits for, such as the place of a node that a roll sent ahead.
	if n := min(p.Unawaited(demand.TheBase)-left, p.Demand.Target()-p.Ceiling(), p.Demand.Base-p.Settings.Min); n > 0 && lane == books.SharedLane {
		p.Demand.Orphaned = max(p.Demand.Orphaned-n, 0)
		p.Forfeit(demand.TheBase, n, p.Answers.Serial)
	}
}
