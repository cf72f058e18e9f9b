package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Phase is where a node is in its life.
type Phase string

// The phases of a node.
const (
	Booting  Phase = "booting"  // a step made it, and nobody has been given it
	Held     Phase = "held"     // by the base or a claim
	Spare    Phase = "spare"    // ready, and kept for the next claim
	Warm     Phase = "warm"     // freed; it goes after scaleDownDelay unless it is needed again
	Draining Phase = "draining" // it is to go, once its work allows and the provider has been asked
	Removing Phase = "removing" // the provider has taken that on

	Foreign Phase = "foreign" // somebody else made it
	// Successor is a foreign node that a counting cloud launched in place of another, which is not yet known to be lost.
	Successor Phase = "successor"
	// Recovered is a foreign node that a step made after the backup that the record is from. The request that it was
	// made for may be decided again, so it fills a shortage before any new node is made.
	Recovered Phase = "recovered"
)

// moves has the phases that each can lead to. A node enters as Foreign, and can be found gone in any.
var moves = map[Phase][]Phase{
	Foreign:   {Booting, Held, Warm, Draining, Removing, Successor, Recovered},
	Successor: {Booting, Held, Draining, Foreign},
	Recovered: {Booting, Held, Draining},
	Booting:   {Held, Spare, Warm, Draining},
	Spare:     {Held, Warm, Draining, Removing},
	Held:      {Warm, Draining, Removing},
	Warm:      {Held, Spare, Warm, Draining, Removing, Booting},
	Draining:  {Removing, Draining, Warm, Held, Booting},
	Removing:  {Removing, Draining},
}

// move is the one place where a node's phase or reason changes. An illegal move is a bug, so it stops the group
// before anything of the decision is saved.
func (f *Fleet) move(n *Node, to Phase, why Reason) {
	_, reasoned := reasons[why]
	if !slices.Contains(moves[n.Phase], to) || reasoned != (to == Warm || to == Draining || to == Removing) {
		panic(fmt.Sprintf("node %s cannot go from %s to %s for the reason %q", n.ID, n.Phase, to, why))
	}
	f.noteMove(n, to, why)
	if n.Phase == Held || to == Held {
		f.indexHeld(n, to == Held)
		n.WasHeld = to != Held
	}
	n.Phase, n.Reason = to, why
	f.touch(n)
}

// begin is a move that starts afresh: whoever waited on the node's last phase is forgotten, and its drain is called off.
func (f *Fleet) begin(n *Node, to Phase, why Reason, at time.Time) {
	f.move(n, to, why)
	if !n.Drain.Since.IsZero() {
		n.Undrain = turn.Latest(at, n.Drain.Since)
	}
	n.Since, n.For, n.Watchers, n.Accepted, n.Ended, n.Removal, n.Drain = at, 0, nil, time.Time{}, time.Time{}, turn.Tries{}, Drain{}
}

// Order is what a node of scaler's own was made by.
type Order struct {
	Spec  *settings.Spec
	Epoch int
	Lane  uint64
	// Sent is when it was asked for, if that is known, and Strikes how many boots in a row had failed.
	Sent    time.Time
	Strikes int
}

// Credit makes a foreign node scaler's own.
func (f *Fleet) Credit(n *Node, order Order) {
	f.Label(n, order.Spec.ID, order.Epoch)
	// Its history begins then. Clouds round a creation time down to the second, or tell none.
	n.Price, n.Since = cmp.Or(order.Spec.Price, n.Price), cmp.Or(turn.Latest(n.CreatedAt, order.Sent), n.Since)
	f.begin(n, Booting, "", f.t.Now)
	n.For, n.NeverReady, n.Strikes = order.Lane, n.State != providers.Ready, order.Strikes
}

// Regard takes a foreign node for another kind of foreign node.
func (f *Fleet) Regard(n *Node, as Phase) { f.begin(n, as, "", f.t.Now) }

// Give has a holder hold a node. That a claim has is saved before any result or reply can show it.
func (f *Fleet) Give(n *Node, holder demand.Holder) {
	if f.Spent(n) && holder != n.Holder {
		panic(fmt.Sprintf("node %s is for a single use, and has had it", n.ID))
	}
	n.Holder, n.Source, n.Used = holder, "", n.Used || holder != demand.TheBase
	f.begin(n, Held, "", f.t.Now)
}

// Keep makes a node a spare.
func (f *Fleet) Keep(n *Node) { f.begin(n, Spare, "", f.t.Now) }

// Retract sets a node going that is of no more use, in whatever phase. Whoever waits for it to go still does.
func (f *Fleet) Retract(n *Node, why Reason) {
	switch {
	case n.Reason == "":
		f.Dismiss(n, why, 0)
	case n.Phase != Removing:
		f.move(n, Draining, why)
		f.Waive(n)
	}
}

// Free makes a node warm as of a time, for a request that waits to see it go, or none.
func (f *Fleet) Free(n *Node, why Reason, at time.Time, request uint64) {
	f.begin(n, Warm, why, at)
	n.For = request
}

// GiveBack frees a claim's node. Its source may still name it in a release.
func (f *Fleet) GiveBack(n *Node, why Reason, source string) {
	f.Free(n, why, f.t.At, 0)
	n.Source = source
}

// Swap has a held node go in place of one that will not, which its holder gets instead. A claim may have given its
// node work, so that is asked before anybody else can be given it.
func (f *Fleet) Swap(stays, goes *Node) {
	was := f.t.Actor
	f.t.Actor = turn.Actor{Source: cmp.Or(stays.Parting.By, stays.Parting.Source), Request: stays.Parting.Request}
	f.Free(goes, stays.Reason, stays.Since, stays.For)
	if f.t.Actor = was; goes.Holder != demand.TheBase {
		goes.Source = stays.Source
		f.Hasten(goes)
	}
	f.Give(stays, goes.Holder)
}

// FreeUsed frees a foreign node that a claim may have held.
func (f *Fleet) FreeUsed(n *Node) {
	f.Free(n, Surplus, f.t.Now, 0)
	n.Used = true
}

// Reuse calls a node's removal off, and offers it to whoever lacks one.
func (f *Fleet) Reuse(n *Node) {
	if n.Ready() {
		f.Free(n, Surplus, f.t.Now, 0)
	} else {
		f.begin(n, Booting, "", f.t.Now)
	}
}

// Dismiss sets a node going with no delay, for a request or none.
func (f *Fleet) Dismiss(n *Node, why Reason, request uint64) {
	f.begin(n, Draining, why, f.t.Now)
	if n.For = request; why.Rolled() {
		n.Retire = nil
	}
}

// Hasten ends a warm node's scaleDownDelay.
func (f *Fleet) Hasten(n *Node) { f.move(n, Draining, n.Reason) }

// Reclaim undoes Hasten, and calls the drain off.
func (f *Fleet) Reclaim(n *Node) {
	f.move(n, Warm, n.Reason)
	n.Drain, n.Undrain = Drain{}, f.t.Now
}

// Insist has a node that nobody holds go with no delay and no substitute. The rolls that name it wait for it to go.
func (f *Fleet) Insist(n *Node) {
	if n.Phase == Removing {
		f.move(n, Removing, n.Reason.with(named))
	} else {
		f.move(n, Draining, n.Reason.with(named))
	}
	n.Watchers, n.Retire = append(n.Watchers, n.Retire...), nil
}

// Relent undoes Insist, as far as the reason goes.
func (f *Fleet) Relent(n *Node) { f.move(n, n.Phase, n.Reason.without(named)) }

// SetLowered says whether the base takes a node back if it stays.
func (f *Fleet) SetLowered(n *Node, is bool) {
	if is {
		f.move(n, n.Phase, n.Reason.with(lowered))
	} else {
		f.move(n, n.Phase, n.Reason.without(lowered))
	}
}

// Accept notes that the provider has taken on a node's removal, or that the cloud has lost it by itself.
func (f *Fleet) Accept(n *Node) {
	f.move(n, Removing, cmp.Or(n.Reason, Lost))
	n.Accepted = f.t.Now
}

// Rebuff notes that a node's removal has not worked, and how it is tried again.
func (f *Fleet) Rebuff(n *Node, tries turn.Tries) {
	f.move(n, Draining, n.Reason)
	n.Accepted, n.Removal = time.Time{}, tries
}

// PutOff leaves a node that would not go alone until a time. Meanwhile it is warm, if it can serve and was not named.
func (f *Fleet) PutOff(n *Node, until time.Time) {
	switch {
	case n.Phase == Held:
		f.touch(n)
	case n.Ready() && !n.Reason.Named():
		f.begin(n, Warm, n.Reason, n.Since)
	default:
		f.begin(n, Draining, n.Reason, n.Since)
	}
	n.Removal.NextTry = until
}
