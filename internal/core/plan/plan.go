// Package plan is the stage that turns what is lacking and what is left over into provider calls. Each call is a step,
// which the worker saves before it sends it.
package plan

import (
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Call is a step to send, and the oldest request that it is sent for, if any.
type Call struct {
	steps.Step
	For *answers.Ticket
	// CheckIn has secrets, which are nowhere else.
	CheckIn *providers.CheckIn
}

// planner collects one decision's calls.
type planner struct {
	*books.Books
	calls []Call
}

// Calls plans what to ask of the provider, and of whoever knows the nodes' work.
func Calls(b *books.Books) []Call {
	if !b.Seen || !b.Setup.Served {
		return nil
	}
	p := &planner{Books: b}
	b.Steps.NoteBusy()
	p.closeSteps()
	p.resendSteps()
	b.Fleet.Deregister()
	// An overdue timer means that a backlog is being read: what is wanted now may have lapsed long ago.
	if !b.Answers.Full() && !turn.Reached(b.NextTimer(), b.Now) {
		p.spareProtected()
		p.advanceRoll()
		p.shedSurplus()
		p.withdraw()
		warm := b.Fleet.Count(b.Usable)
		if p.remove(); b.Fleet.Count(b.Usable) > warm {
			// A removal that was called off has freed a node, which is given out before any is made.
			b.Again()
		} else {
			p.grow()
		}
	}
	b.Fleet.Undrain()
	return p.calls
}

func (p *planner) mayStart(kind steps.Kind) bool { return p.Steps.MayStart(kind) && p.Lists.Fresh() }

func (p *planner) start(step *steps.Step) { p.send(p.Steps.Start(step)) }

func (p *planner) send(step *steps.Step) {
	p.Steps.Send(step, p.Answers.Serial)
	call := Call{Step: *step}
	for _, node := range p.Fleet.Nodes(step.IDs) {
		p.Fleet.NoteSent(node)
	}
	if url := p.Settings.CheckIn.URL; url != "" && step.Kind == steps.Grow {
		call.CheckIn = &providers.CheckIn{URL: url, Tokens: step.Issue(p.Setup.Seed, p.Group)}
	}
	for _, open := range p.ServedBy(step) {
		if open.Attempts++; call.For == nil {
			call.For = new(open.Ticket)
		}
	}
	p.calls = append(p.calls, call)
}

// resendSteps sends unanswered steps again, unchanged, for as long as they are wanted.
func (p *planner) resendSteps() {
	for _, step := range p.Steps.All {
		switch {
		case step.Answered || p.Steps.Flying(step) || p.Demand.Paused(step.Direction()) || !p.wanted(step) || !p.Come(step.Tries.NextTry):
		case p.Steps.Contested(step):
		case step.Kind == steps.Grow && step.Doubt && p.Settings.Keyless && !p.Lists.Settled(step.Quiet):
		case p.Lists.Fresh():
			p.send(step)
		}
	}
}

// wanted reports whether sending a step again would do more good than harm.
func (p *planner) wanted(step *steps.Step) bool {
	switch {
	case p.Cloud.Counted && p.Demand.Paused(step.Direction()):
		// It would hold up the other direction for as long as the pause lasts.
		return false
	case step.Kind == steps.Remove:
		// A node can become ready, and get work, between two sends.
		return !step.Failed && !slices.ContainsFunc(p.Fleet.Nodes(step.IDs), p.Fleet.NeedsConsent)
	case slices.ContainsFunc(step.Made, func(id string) bool { n := p.Fleet.Node(id); return n == nil || n.Leaving() || n.Going() }):
		// The provider would make anew a node that has gone by then, and no room is kept for that.
		return false
	}
	lacking := p.Need(step.Lane) - p.Supply(step.Lane, step)
	return step.Outstanding() > 0 && 2*lacking >= step.Outstanding() && p.Room() >= 0
}

// closeSteps drops the grow steps that nothing more will come of, and the removals that must not be sent again.
func (p *planner) closeSteps() {
	for _, step := range slices.Clone(p.Steps.All) {
		switch {
		case p.Steps.Flying(step), p.Steps.Contested(step):
		case step.Kind == steps.Remove:
			if !p.wanted(step) && (!step.Doubt || p.Lists.Settled(step.Quiet)) {
				p.closeRemoval(step)
			}
		case step.Outstanding() == 0:
			// That takes in a withdrawal, whose total may be out of date: a new one takes its place.
			p.Steps.Drop(step)
		case !step.Answered && p.wanted(step):
		case !step.Answered && !step.Doubt:
			p.Steps.Retract(step)
			p.Steps.Drop(step)
		case p.Lists.Settled(step.Quiet):
			lost := step.Outstanding()
			p.Steps.WriteOff(step, lost)
			if p.Steps.Drop(step); step.Answered && !step.Failed {
				setback.GrowthFailed(p.Books, setback.TryOf(step), turn.Transient("%s that the provider accepted never appeared", turn.Nodes(lost)))
			}
		}
	}
}
