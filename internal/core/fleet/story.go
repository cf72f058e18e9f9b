package fleet

import (
	"cmp"
	"maps"
	"time"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// This file writes a node's history. Only move, booted and Forget call it, so no path can leave an entry out.

// Story is what a node's next entries need of its past.
type Story struct {
	// Stretch is when it was last created, held or freed. It is zero until the history has the node.
	// It, Price and Labels are stored where status shows them.
	Stretch time.Time `json:"-"`
	// Price is the cost of an hour, as it was when the node was made.
	Price float64 `json:"-"`
	// Labels are those that its claim had when it was given the node, if a renewal has changed them since.
	Labels *map[string]string `json:"-"`
	// Parting is why it is going, and Ended when its deletion began, as far as can be told.
	Parting Parting   `json:"parting,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Fading is when lists began to show it on its way out.
	Fading time.Time `json:"fading,omitzero"`
}

// Parting is the part of a removed entry that is known when the node is set going.
type Parting struct {
	Cause   events.Cause `json:"cause"`
	Source  string       `json:"source,omitempty"`
	Claim   string       `json:"claim,omitempty"`
	Pool    string       `json:"pool,omitempty"`
	Request string       `json:"request,omitempty"`
	By      string       `json:"by,omitempty"`
}

// Introduce enters the nodes that were the group's before it had a history.
func (f *Fleet) Introduce() {
	if f.introduced {
		return
	}
	f.introduced = true
	for _, n := range f.all {
		if n.Stretch.IsZero() && !n.Foreign() {
			f.introduce(n, n.Phase)
		}
	}
}

// introduce writes a node's first entries. One that scaler has just made counts from its creation, and any other from now.
func (f *Fleet) introduce(n *Node, to Phase) {
	created, at := events.HistoryEntry{Kind: events.ChangeCreated, Name: n.otherName()}, f.t.Now
	switch {
	case n.Foreign() && to == Booting:
		at = turn.Earliest(at, n.Since)
	case n.Foreign():
		at, created.Cause = n.Since, events.CauseOutside
	case n.Spec == "":
		created.Cause = events.CauseOutside
	}
	if !n.Foreign() || to != Booting {
		n.Price = cmp.Or(f.t.Settings.SpecOf(n.Spec, n.InstanceType).Price, n.Price)
	}
	n.Stretch, n.Parting.Cause = f.tell(n, created, at), reasons[n.Reason].cause
	if n.Phase == Removing {
		n.Ended = f.t.Now
	}
	if n.Ready() {
		f.tell(n, events.HistoryEntry{Kind: events.ChangeReady}, f.t.Now)
	}
	if n.Phase == Held {
		f.endStretch(n, f.ofHolder(n, events.ChangeHeld, turn.Actor{}), f.t.Now)
	}
	f.touch(n)
}

// noteMove is called before a node's phase or reason changes.
func (f *Fleet) noteMove(n *Node, to Phase, why Reason) {
	if n.Stretch.IsZero() && to != Foreign && to != Successor && to != Recovered {
		f.introduce(n, to)
	}
	cause := reasons[why].cause
	switch {
	case why == Evicted && f.t.Actor.Action == events.Release:
		cause = events.CauseReleased
	case why == Surplus && n.Aged:
		cause = events.CauseMaxAge
	}
	switch {
	case to == Held:
		n.Parting = Parting{}
		f.endStretch(n, f.ofHolder(n, events.ChangeHeld, f.t.Actor), f.t.Now)
	case n.Phase == Held:
		f.free(n, cause, f.t.Actor)
	case why == "":
		n.Parting = Parting{}
	case n.Reason == "" || (why.Named() && !n.Reason.Named()) || (why == Done && n.Parting.Cause != events.CauseReleased):
		// Whoever insists on a node that was only free is the one who has removed it.
		n.Parting.Cause = cause
		n.Parting.attribute(f.t.Actor)
	}
}

// free ends a holder's stretch.
func (f *Fleet) free(n *Node, cause events.Cause, actor turn.Actor) {
	freed := f.ofHolder(n, events.ChangeFreed, actor)
	if freed.Cause = cause; n.Labels != nil {
		freed.Labels, n.Labels = *n.Labels, nil
	}
	n.Parting = Parting{cause, freed.Source, freed.Claim, freed.Pool, freed.Request, freed.By}
	f.endStretch(n, freed, cmp.Or(n.End(), f.t.Now))
}

// noteGone is called as a node leaves the record. Unless scaler has deleted it, that is somebody else's doing.
func (f *Fleet) noteGone(n *Node) {
	if n.Stretch.IsZero() {
		return
	}
	if n.Phase == Held {
		f.free(n, events.CauseOutside, f.t.Actor)
	} else if n.Ended.IsZero() && !n.Reason.Dud() && !n.Reason.Unfit() && n.Parting.Cause != events.CauseOutside {
		n.Parting = Parting{Cause: events.CauseOutside}
		n.Parting.attribute(f.t.Actor)
	}
	p := n.Parting
	f.endStretch(n, events.HistoryEntry{
		Kind: events.ChangeRemoved, Name: n.otherName(), Source: p.Source, Claim: p.Claim, Pool: p.Pool, Request: p.Request, By: p.By, Cause: p.Cause,
	}, cmp.Or(n.End(), f.t.Now))
}

// NoteSent is called for each node of a remove step as that is sent, and again if it is known to be this send that the cloud took.
func (f *Fleet) NoteSent(n *Node) {
	if !n.Going() && !n.Vanished() {
		n.Ended = f.t.Now
		f.touch(n)
	}
}

// NoteUnsent undoes that for the nodes of a removal that is known to have done nothing.
func (f *Fleet) NoteUnsent(nodes []*Node) {
	for _, n := range nodes {
		if n.State != providers.Removing && !n.Vanished() {
			n.Ended = time.Time{}
			f.touch(n)
		}
	}
}

// KeepLabels is called before a claim's labels change, so that time which has passed is not billed to the new ones.
func (f *Fleet) KeepLabels(claim *demand.Claim) {
	for _, n := range f.HeldBy(claim.Holder()) {
		if n.Labels == nil {
			n.Labels = &map[string]string{}
			maps.Copy(*n.Labels, claim.Labels)
			f.touch(n)
		}
	}
}

// End is when the node's life ended, or zero if it has not.
func (n *Node) End() time.Time {
	if n.Vanished() {
		return cmp.Or(n.Ended, n.Fading, n.Missing)
	}
	return cmp.Or(n.Ended, n.Fading)
}

func (p *Parting) attribute(actor turn.Actor) {
	p.Request, p.By = actor.Request, ""
	if p.Claim == "" {
		p.Source = actor.Source
	} else if actor.Source != p.Source {
		p.By = actor.Source
	}
}

func (f *Fleet) ofHolder(n *Node, kind events.Change, actor turn.Actor) events.HistoryEntry {
	entry := events.HistoryEntry{Kind: kind}
	f.Attribute(&entry, n.Holder, actor)
	return entry
}

// Attribute has an entry name a holder, and the request that did it.
func (f *Fleet) Attribute(entry *events.HistoryEntry, holder demand.Holder, actor turn.Actor) {
	var p Parting
	if claim := f.demand.Claim(holder); claim != nil {
		p.Source, p.Claim, entry.Pool, entry.Labels = claim.Source, claim.Name, claim.Share.Pool, claim.Labels
	}
	p.attribute(actor)
	entry.Source, entry.Claim, entry.Request, entry.By = p.Source, p.Claim, p.Request, p.By
}

func (f *Fleet) endStretch(n *Node, entry events.HistoryEntry, at time.Time) {
	entry.Since, entry.InstanceType, entry.Price = n.Stretch, n.InstanceType, n.Price
	n.Stretch = f.tell(n, entry, turn.Latest(at, n.Stretch))
}

// tell adds an entry to the decision's, and returns its time.
func (f *Fleet) tell(n *Node, entry events.HistoryEntry, at time.Time) time.Time {
	entry.Node, entry.Time = n.ID, at.Truncate(time.Millisecond).UTC()
	f.t.History = append(f.t.History, entry)
	return entry.Time
}

func (n *Node) otherName() string {
	if n.Name == n.ID {
		return ""
	}
	return n.Name
}
