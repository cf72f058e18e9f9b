package simulation

import (
	"cmp"
	"errors"
	"time"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Silence is what a machine says when nobody answers for it.
const Silence events.DrainStatus = "silence"

// Machine keeps the times of its life, so that a lagging list can show it as it was.
type Machine struct {
	ID                    string
	Boots                 time.Time
	Dud, Guarded, Stopped bool
	// Why is the cause that the cloud gives for a dud.
	Why error
	// Says is its answer to a drain, if not consent, and Asks how often it was asked.
	Says events.DrainStatus
	Asks int
	// Unreachable keeps every ask from it, and Slow holds its answers up.
	Unreachable bool
	Slow        time.Duration

	name, step, spec    string
	made, deleted, gone time.Time
	undated             bool
	// foreign is set if scaler did not make it, and lost if it was deleted by somebody else or by a late call.
	foreign, lost bool
	// replaced is set once its cloud has set out to replace it, and abandoned if a record that knew it was dropped.
	replaced, abandoned bool
	// given is set once it may have work: it was there from the start, or a result has listed it.
	given bool
	// slot and token are what it was made with, and served is the last claim that it is known to have been given to.
	slot          int
	token, served string
	// While it is hung its agent does not call. It is hurt once it has been unhealthy.
	hung, hurt, saidDone bool
	// warned is set once its cloud has said that it will take it back, and interrupted once it has.
	warned, interrupted bool
	hungSince           time.Time
	// It is cordoned from a drain until an undrain.
	cordoned, drained bool
}

// Live reports whether the machine is not on its way out.
func (m *Machine) Live() bool { return m.deleted.IsZero() }

func (m *Machine) exists(at time.Time) bool { return past(m.made, at) && !past(m.gone, at) }

// Shown is the machine as a list of that time shows it.
func (m *Machine) Shown(at time.Time) providers.Node {
	node := providers.Node{ID: m.ID, Name: m.name, CreatedAt: m.made, Step: m.step, Slot: m.slot, Protected: m.Guarded, State: providers.Ready}
	if m.undated {
		node.CreatedAt = time.Time{}
	}
	switch {
	case past(m.deleted, at):
		node.State = providers.Removing
	case !past(m.Boots, at):
		node.State = providers.Pending
	case m.Dud:
		node.State, node.Err = providers.Failed, m.Why
	case m.Stopped:
		node.State = providers.Stopped
	}
	return node
}

// respond is the drain responder.
func (g *Group) respond(ask fleet.Ask) (reply events.DrainReply, err error) {
	m := g.Cloud.Machine(ask.Node.ID)
	if m.Unreachable {
		return reply, errors.New("unreachable")
	}
	if ask.Action != events.Drain {
		g.note("%s %s", ask.Action, m.ID)
		m.cordoned, m.drained = false, false
		return reply, nil
	}
	status := cmp.Or(m.Says, events.Drained)
	if !m.cordoned || status == events.Drained {
		g.note("drain %s: %s", m.ID, status)
	}
	m.Asks++
	m.cordoned, m.drained = true, m.drained || status == events.Drained
	if status == Silence {
		return reply, errors.New("no answer")
	}
	return events.DrainReply{Status: status}, nil
}
