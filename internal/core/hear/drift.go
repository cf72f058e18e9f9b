package hear

import (
	"fmt"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// settleDrift accepts the outside changes that two lists, settleTime apart, agree on.
func settleDrift(b *books.Books) {
	// A worker with other settings could explain a change, so the base moves only while all agree.
	agreed := b.Setup.Agreed
	var gone, failed, lost []*fleet.Node
	for _, node := range b.Fleet.Astir() {
		switch {
		case node.Missing.IsZero() || !b.Lists.Settled(node.Missing):
		case node.Phase == fleet.Booting:
			failed = append(failed, node)
		case b.AwaitsVerdict(node):
		case node.Phase != fleet.Held:
			gone = append(gone, node)
		case agreed || node.Holder != demand.TheBase:
			lost = append(lost, node)
		}
	}
	bury(b, gone)
	setback.Discard(b, failed, fleet.Failed, func(node *fleet.Node) *turn.Failure {
		return turn.Transient("node %s vanished before it was put to use", node.ID)
	})
	b.Fleet.Forget(failed)
	lose(b, lost)
	if agreed {
		b.Adopt(each.Filter(b.Adoptable(), func(n *fleet.Node) bool { return b.Lists.Settled(n.Since) && !mayBeOwn(b, n) }))
	}
}

// mayBeOwn reports whether a step that is still open could have made a foreign node. One that began later could not,
// so a group that is never calm adopts such nodes all the same.
func mayBeOwn(b *books.Books, node *fleet.Node) bool {
	return b.Steps.First(func(s *steps.Step) bool {
		return s.Kind == steps.Grow && !s.Began.After(node.Since) && (s.Answered || s.Doubt || b.Steps.Flying(s))
	}) != nil
}

// lose takes held nodes that somebody else removed out of the record.
func lose(b *books.Books, lost []*fleet.Node) {
	if len(lost) == 0 {
		return
	}
	before := b.Demand.Base
	foreign := each.Filter(b.Adoptable(), func(n *fleet.Node) bool { return !mayBeOwn(b, n) })
	b.Fleet.Forget(lost)
	for _, node := range lost {
		ofBase := node.Holder == demand.TheBase
		switch {
		case len(foreign) > 0 && (ofBase || b.Cloud.Counted):
			// One went and one came: that is a replacement, and moves nothing.
			b.Fleet.Give(foreign[0], node.Holder)
			foreign = foreign[1:]
		case ofBase && (!b.Settings.Heal || b.Answers.Heir(demand.TheBase, 0) != nil || b.Demand.Target() > b.Ceiling()):
			b.Forfeit(demand.TheBase, 1, 0)
		}
	}
	outcome := "the base stays as it was"
	if b.Demand.Base != before {
		outcome = fmt.Sprintf("the base falls from %d to %d", before, b.Demand.Base)
	}
	b.Emit(events.Event{Kind: events.Drift, Nodes: fleet.Shown(lost), Message: turn.Nodes(len(lost)) + " went without scaler asking; " + outcome})
}
