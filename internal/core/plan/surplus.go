package plan

import (
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
)

// shedSurplus gives up what is on its way and no longer needed, and sets going the warm nodes whose time is up.
func (p *planner) shedSurplus() {
	if p.Demand.Paused(events.Down) {
		return
	}
	need := p.Need(books.SharedLane)
	if p.Cloud.Counted {
		p.writeOff(p.Supply(books.SharedLane, nil) - need)
		// What passes for a late delivery may be the successor of a node whose loss has yet to settle.
		need += p.Fleet.Count(func(n *fleet.Node) bool { return n.Phase == fleet.Held && n.Lost() })
	}
	if booting := p.Fleet.Where(func(n *fleet.Node) bool { return n.BootingIn(books.SharedLane) }); len(booting) > need {
		for _, node := range fleet.ProtectedLast(booting)[:len(booting)-need] {
			p.shed(node)
		}
	}
	p.coolWarm()
}

// writeOff stops counting on nodes that a counting cloud has yet to deliver, the newest first.
func (p *planner) writeOff(surplus int) {
	for _, step := range slices.Backward(p.Steps.All) {
		if n := min(surplus, step.Outstanding()); n > 0 && step.Answered && step.Lane == books.SharedLane {
			p.Steps.WriteOff(step, n)
			surplus -= n
		}
	}
	p.Steps.DropWhere(func(s *steps.Step) bool { return s.Kind == steps.Grow && s.Answered && s.Outstanding() == 0 })
}

// shed sets a booting node going, for the oldest request that took back capacity on its way.
func (p *planner) shed(node *fleet.Node) {
	open := p.Answers.First(func(o *answers.Open) bool { return o.Shed > 0 })
	if open == nil {
		p.Fleet.Dismiss(node, fleet.Surplus, 0)
		return
	}
	defer p.ActFor(open)()
	why := fleet.Surplus
	if open.Shed--; open.Holder == demand.TheBase && open.Action != events.Replace {
		why = fleet.Shrunk
	}
	p.Fleet.Dismiss(node, why, open.Serial)
}

// coolWarm ends scaleDownDelay: when it has run, for outdated nodes, and for those that keep a lane from growing.
func (p *planner) coolWarm() {
	warm := p.Fleet.Where(func(n *fleet.Node) bool { return n.Phase == fleet.Warm && !n.Protected() })
	if len(warm) == 0 {
		return
	}
	lacking, roll := 0, p.Roll()
	for _, lane := range p.Lanes() {
		lacking += lane.Lacking
	}
	inTheWay := min(lacking-p.Room()-p.Fleet.Count((*fleet.Node).Leaving), lacking)
	for i, node := range fleet.InVictimOrder(warm) {
		if (i < inTheWay || roll.Outdated(node) || !p.ColdAt(node).After(p.Horizon)) && p.Come(node.Removal.NextTry) && p.Lists.Fresh() {
			p.Fleet.Hasten(node)
		}
	}
}

// withdraw lowers a counting cloud's count by what it owes.
func (p *planner) withdraw() {
	if p.Withdrawing() && p.Come(p.Steps.Owed.Tries.NextTry) && p.mayStart(steps.Withdraw) {
		p.Steps.Owed.Begun, p.Cloud.Withdrawn = true, p.Now
		p.start(&steps.Step{Kind: steps.Withdraw, Total: p.CloudCount()})
	}
}
