package hear

import (
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Interruptions sets going the nodes that the cloud takes back. Their holders are then short, and get others, from
// another spec if there is one. The same ids may come again.
func Interruptions(b *books.Books, ids []string) {
	for _, node := range b.Fleet.Nodes(ids) {
		failure := turn.FailureOf(providers.Errorf(providers.OutOfStock, "the cloud has taken node %s back", node.ID))
		switch {
		case node.Foreign() || node.Leaving():
		case node.Phase == fleet.Booting:
			setback.Discard(b, []*fleet.Node{node}, fleet.Interrupted, func(*fleet.Node) *turn.Failure { return failure })
		default:
			b.Steps.Refused(b.Settings.SpecOf(node.Spec, node.InstanceType).ID, failure)
			b.Fleet.Retract(node, fleet.Interrupted)
			b.Warn(&failure.Cause)
		}
	}
}
