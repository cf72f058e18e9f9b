package hear

import (
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
)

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
		if node.Phase == fleet.Held {
			shrink(b, node.Holder)
		}
		b.Fleet.Finish(node)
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
	if b.Demand.Resize(claim, claim.Count-1, b.Answers.Serial); claim.Count == 0 && !awaited {
		b.Demand.Drop(claim)
	}
}
