package fleet

import (
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// maxAsks is how many of a group's nodes are asked about at once.
const maxAsks = 256

// Deregister is an Ask, for a cluster only, to drop its record of a node that is gone.
const Deregister events.DrainAction = "forget"

// Ask is one question to whoever knows a node's work. It is saved before it is asked, so that the next worker
// carries on with the same node.
type Ask struct {
	Action events.DrainAction
	Node   events.Node
	// These tell whose work the node may have, as in an [events.DrainRequest].
	Source, Claim, Pool string
	Cause               events.Cause
	Unused              bool
	// Since tells this drain of the node from an earlier one.
	Since time.Time
}

// Reply answers an Ask.
type Reply struct {
	Ask
	events.DrainReply
	Err error
}

// asks paces the questions. It is not stored.
type asks struct {
	last       map[string]asked
	unanswered int
	unsent     []Ask
}

type asked struct {
	at       time.Time
	action   events.DrainAction
	answered bool
}

// TakeAsks returns the questions of this decision, which must each be answered.
func (f *Fleet) TakeAsks() (unsent []Ask) {
	unsent, f.asks.unsent = f.asks.unsent, nil
	return unsent
}

// LastAsked is when a node was asked about, if that is still going on.
func (f *Fleet) LastAsked(n *Node) time.Time { return f.asks.last[n.ID].at }

// about makes a question about a node's present drain.
func (f *Fleet) about(n *Node, action events.DrainAction) Ask {
	ask := Ask{Action: action, Node: n.Node, Since: n.Drain.Since, Cause: n.Parting.Cause}
	ask.Unused = n.CheckIn != "" && n.Phase != Held && !n.WasHeld && !n.Used
	if claim := f.demand.Claim(n.Holder); claim != nil && n.Phase == Held {
		ask.Source, ask.Claim, ask.Pool = claim.Source, claim.Name, claim.Share.Pool
	} else if n.Parting.Claim != "" {
		ask.Source, ask.Claim, ask.Pool = n.Parting.Source, n.Parting.Claim, n.Parting.Pool
	}
	return ask
}

// ask puts one question about a node at a time, and the same one once each pollInterval.
func (f *Fleet) ask(ask Ask) {
	a := &f.asks
	last, before := a.last[ask.Node.ID]
	if (before && !last.answered) || (last.action == ask.Action && !f.t.Come(last.at.Add(f.t.Settings.PollInterval))) || a.unanswered >= maxAsks {
		return
	}
	if a.last == nil {
		a.last = map[string]asked{}
	}
	a.last[ask.Node.ID] = asked{at: f.t.Now, action: ask.Action}
	a.unanswered, a.unsent = a.unanswered+1, append(a.unsent, ask)
}

func (a *asks) answer(id string) (sent time.Time, awaited bool) {
	last, known := a.last[id]
	if awaited = known && !last.answered; awaited {
		a.unanswered--
		a.last[id] = asked{last.at, last.action, true}
	}
	return last.at, awaited
}

// forget leaves a question that is under way, whose answer frees its place.
func (a *asks) forget(id string) {
	if a.last[id].answered {
		delete(a.last, id)
	}
}
