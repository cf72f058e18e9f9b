package plan

import (
	"slices"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// remove drains the nodes that are to go, and starts a step for those that may.
func (p *planner) remove() {
	if p.Demand.Paused(events.Down) {
		return
	}
	sent := p.Steps.Removals()
	due := p.Fleet.Where(func(n *fleet.Node) bool {
		return n.Leaving() && !n.Going() && !p.AwaitsVerdict(n) && sent[n.ID] == nil && p.Come(n.Removal.NextTry) && p.lookedFor(n)
	})
	// A drain is begun only on a fresh list, so that the cloud's own refusals come first.
	if slices.ContainsFunc(due, func(n *fleet.Node) bool { return !n.AwaitsConsent() }) && !p.Lists.Fresh() {
		due = each.Filter(due, (*fleet.Node).AwaitsConsent)
	}
	slices.SortStableFunc(due, func(a, b *fleet.Node) int { return each.FalseFirst(a.Drain.Since.IsZero(), b.Drain.Since.IsZero()) })
	due = p.allowedToGo(due, len(sent))
	// Only so many are asked about at once, so they take turns.
	slices.SortStableFunc(due, func(a, b *fleet.Node) int { return p.Fleet.LastAsked(a).Compare(p.Fleet.LastAsked(b)) })
	var ids []string
	for _, node := range due {
		if !p.Fleet.NeedsConsent(node) {
			ids = append(ids, node.ID)
		} else if cause := p.Fleet.SeekConsent(node); cause != nil && p.Hopeless(node) {
			p.Fleet.Waive(node)
			p.Again()
		} else if cause != nil {
			setback.Stay(p.Books, node, cause)
		}
	}
	if len(ids) > 0 && p.mayStart(steps.Remove) {
		p.start(&steps.Step{Kind: steps.Remove, IDs: ids})
	}
}

// lookedFor reports whether a list has had the chance to show a node, and asks for one if not. The absence of a
// node that no list ever showed proves nothing until settleTime has passed, which would hold its request that long.
func (p *planner) lookedFor(node *fleet.Node) bool {
	if node.Unlisted.IsZero() || !node.Missing.IsZero() {
		return true
	}
	p.Lists.Want(node.Unlisted)
	return false
}

// allowedToGo keeps back the nodes that the cloud would refuse to remove.
func (p *planner) allowedToGo(due []*fleet.Node, inSteps int) []*fleet.Node {
	bounds, allowed := p.Cloud.Bounds, len(due)
	if bounds != nil {
		allowed = p.CloudCount() - inSteps - bounds.Min
	}
	return each.Filter(due, func(node *fleet.Node) bool {
		switch {
		case node.MustStay():
			setback.PassOver(p.Books, node, node.WhyProtected())
		case allowed > 0:
			allowed--
			return true
		case node.Vanished():
			// It is about to prove gone.
		case p.Demand.Target() < bounds.Min, node.Reason.Rolled() && p.Need(books.SharedLane)+p.Supply(books.SharedLane, nil) == 0:
			setback.Stay(p.Books, node, turn.Because(events.Blocked, "the cloud's own minimum of %s forbids the removal", turn.Nodes(bounds.Min)))
		}
		// Otherwise it waits: its replacement will lift the cloud's count.
		return false
	})
}

// spareProtected calls off the removals, not sent yet, of nodes that have come to be protected.
func (p *planner) spareProtected() {
	sent := p.Steps.Removals()
	for _, node := range p.Fleet.Where(func(n *fleet.Node) bool {
		return n.MustStay() && !n.Going() && (n.Leaving() || (n.Phase == fleet.Warm && n.Awaited()))
	}) {
		if sent[node.ID] == nil && !node.Removal.NextTry.After(p.Now) {
			setback.PassOver(p.Books, node, node.WhyProtected())
		}
	}
}

// closeRemoval drops a step that is known to do nothing more, and keeps those of its nodes that have had enough tries.
func (p *planner) closeRemoval(step *steps.Step) {
	p.Steps.Drop(step)
	p.Fleet.NoteUnsent(p.Fleet.Nodes(step.IDs))
	setback.Keep(p.Books, each.Filter(p.Fleet.Nodes(step.IDs), func(n *fleet.Node) bool {
		return step.Failed && n.Leaving() && !n.Going() && n.Removal.Failures >= p.Settings.Retry.Attempts
	}), step.Verdict)
}
