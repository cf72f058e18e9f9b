package hear

import (
	"time"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// leastWork is how long the base must have held a node for its done to be believed to be about work.
const leastWork = 10 * time.Second

// RollCall takes in what nodes have said, and which have said nothing.
func RollCall(b *books.Books, call fleet.RollCall) {
	if b.Settings == nil {
		return
	}
	if b.RollCall = call; b.Settings.CheckIn.URL == "" {
		// If the setting has been taken away, nobody is waited for any more.
		b.NoGateway = false
		for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.CheckIn == fleet.Unheard || n.CheckIn == fleet.Silent }) {
			call.Heard = append(call.Heard, fleet.Hearing{ID: node.ID})
		}
	} else if !call.Until.IsZero() {
		b.NoGateway = call.NoGateway
	}
	for _, node := range b.Fleet.Nodes(call.Silent) {
		b.Fleet.FellSilent(node)
	}
	for _, heard := range call.Heard {
		if node := b.Fleet.Node(heard.ID); node != nil && b.Fleet.CheckedIn(node, heard.Digest) {
			b.Steps.Booted(node.Spec, node.Since)
		}
	}
	for _, node := range b.Fleet.Nodes(call.Done) {
		held := node.Phase == fleet.Held
		if !node.Used && node.Reason == "" && young(b, node) && (!held || b.Now.Sub(node.Since) < leastWork) {
			b.BootFailed(node, *turn.Because(events.ProviderError, "node %s said that it was done before it had any work", node.ID))
		}
		if b.Fleet.Retract(node, fleet.Done); held {
			shrink(b, node.Holder)
		}
	}
}

// shrink has a holder do with one node less. A claim that is left with nothing ends.
func shrink(b *books.Books, holder demand.Holder) {
	b.Demand.Shrink(holder, 1)
	claim := b.Demand.Claim(holder)
	if claim == nil {
		return
	}
	awaited := false
	for _, open := range b.Answers.Open {
		if open.Holder == holder {
			open.Count, awaited = max(open.Count-1, 0), true
		}
	}
	b.Demand.EditShare(claim, func(s *demand.Share) { s.Done++ })
	if b.Demand.Resize(claim, claim.Count-1, b.Answers.Serial); claim.Count == 0 && !awaited && claim.Share.Pool == "" {
		b.Demand.Drop(claim)
	}
}
