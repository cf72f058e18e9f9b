package plan

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// advanceRoll does what a roll can without a ready successor.
func (p *planner) advanceRoll() {
	roll := p.Roll()
	for _, node := range p.Fleet.Where(func(n *fleet.Node) bool { return n.Phase != fleet.Held && roll.Outdated(n) }) {
		p.seeOff(node, roll)
	}
	retirees := p.Retirees()
	if len(retirees) == 0 || p.Demand.Paused("") {
		return
	}
	// The roll waits for these, so their scaleDownDelay is cut short.
	for _, node := range p.lingering() {
		if node.Phase == fleet.Warm && node.Removal.NextTry.IsZero() && node.Epoch < p.Fleet.Epoch().Number {
			p.Fleet.Hasten(node)
		}
	}

	surges := p.Room() > 0 && p.Surge() > 0
	moving := p.Steps.Outstanding() > 0 || p.Short() > 0 || p.Fleet.Any(func(n *fleet.Node) bool {
		return n.Unsettled() || n.Phase == fleet.Booting || n.Leaving() || (n.Phase != fleet.Held && n.Phase != fleet.Spare && !n.Protected())
	})
	// No node goes first while tries to make one are failing.
	if (surges || moving) && p.Steps.Growth.Failures > 0 {
		return
	}
	if !p.vacate(retirees) && !surges && !moving {
		cause := turn.Because(events.Blocked, "max and rollout.maxSurge leave no room for a successor, and %s", p.whyNoneGoesFirst())
		for _, open := range p.Answers.Where((*answers.Open).Rolls) {
			setback.StopRoll(p.Books, open, cause)
		}
	}
}

// seeOff deals with an outdated node that nobody holds, and that so needs no successor.
func (p *planner) seeOff(node *fleet.Node, roll books.Roll) {
	if len(node.Retire) > 0 {
		p.Fleet.Insist(node)
		return
	}
	if node.BootingIn(books.SharedLane) && node.Ready() {
		p.Fleet.Free(node, fleet.Surplus, p.At, 0)
	}
	if node.For == 0 && node.Reason != "" && !node.Protected() && node.Epoch < roll.Asked {
		p.Fleet.Reserve(node, p.RollFor(node).Serial)
	}
}

// lingering lists the nodes that use up surge though no roll replaced them, as the successors of a failed one do.
// Those that claims gave back do not, or a busy group would never roll.
func (p *planner) lingering() []*fleet.Node {
	roll := p.Roll()
	return p.Fleet.Where(func(n *fleet.Node) bool {
		due := n.Leaving() || (n.Phase == fleet.Warm && (n.Epoch < p.Fleet.Epoch().Number || roll.Outdated(n) || turn.Reached(p.ColdAt(n), p.Now)))
		return due && !n.Reason.Rolled() && n.Holder == demand.TheBase && !n.Reason.Dud() && !n.Protected()
	})
}

// surgeHeldBack is how much of the surge waits for lingering nodes to go.
func (p *planner) surgeHeldBack() int {
	surge := p.Surge()
	if surge <= 0 {
		return 0
	}
	going := len(p.lingering()) + p.Fleet.Count(func(n *fleet.Node) bool { return n.Reason.Rolled() })
	return min(surge, max(surge+going-p.Settings.Rollout.MaxSurge, 0))
}

// vacate sets retirees going ahead of their successors, as far as maxUnavailable allows. It reports whether
// any went, or will shortly.
func (p *planner) vacate(retirees []*fleet.Node) (some bool) {
	allowed := p.Settings.Rollout.MaxUnavailable
	// Over max, a successor would not fit even once its predecessor had gone.
	if allowed == 0 || p.Demand.Target() > p.Ceiling() || len(p.lingering()) > 0 {
		return false
	}
	unavailable := p.Short() + p.Fleet.Count(func(n *fleet.Node) bool { return n.Phase == fleet.Held && !n.Ready() })
	for _, node := range retirees {
		// One that is not ready is unavailable already.
		if node.Holder != demand.TheBase || unavailable > allowed || (unavailable == allowed && node.Ready()) {
			continue
		}
		if p.atCloudMinimum() {
			break
		}
		if some = true; !p.Come(node.Removal.NextTry) || !p.Lists.Fresh() {
			continue
		}
		if node.Ready() {
			unavailable++
		}
		if open := p.Retire(node); open != nil {
			open.Vacated++
		}
	}
	return some
}

func (p *planner) atCloudMinimum() bool {
	return p.Cloud.Bounds != nil && p.Fleet.Held() <= p.Cloud.Bounds.Min
}

func (p *planner) whyNoneGoesFirst() string {
	switch {
	case p.Demand.Target() > p.Ceiling():
		return "the group is over max"
	case p.atCloudMinimum():
		return "the cloud's own minimum lets no node go first"
	}
	return "rollout.maxUnavailable lets no node go first"
}
