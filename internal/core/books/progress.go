package books

import (
	"fmt"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/providers"
)

// Progress is what open requests wait on, counted in one pass over the nodes.
type Progress struct {
	b *Books
	// Going counts nodes by request; warm and asked are parts of it.
	Going, warm, asked map[uint64]int
	Unsettled          map[demand.Holder]int
	// Failed has one node of each holder that has any that will never serve.
	Failed map[demand.Holder]*fleet.Node
}

// Progress counts as things stand.
func (b *Books) Progress() Progress {
	p := Progress{
		b: b, Going: map[uint64]int{}, warm: map[uint64]int{}, asked: map[uint64]int{},
		Unsettled: map[demand.Holder]int{}, Failed: map[demand.Holder]*fleet.Node{},
	}
	for _, node := range b.Fleet.Astir() {
		switch {
		case node.Reason != "" && (node.For != 0 || len(node.Watchers) > 0):
			p.Going[node.For]++
			if node.Phase == fleet.Warm {
				p.warm[node.For]++
			} else if node.AwaitsConsent() {
				p.asked[node.For]++
			}
			for _, watcher := range node.Watchers {
				p.Going[watcher]++
			}
		case node.Phase != fleet.Held:
		case node.Unsettled():
			p.Unsettled[node.Holder]++
		case node.State == providers.Failed:
			p.Failed[node.Holder] = node
		}
	}
	return p
}

// HoldUp names what keeps a request from the provider, if anything does.
func (p Progress) HoldUp(open *answers.Open) string {
	b := p.b
	switch claim := b.Demand.Claim(open.Holder); {
	case b.Held:
		return "the group's hold to end"
	case b.Settings.Pool():
		return b.pooledWait(open)
	case open.Queued && claim != nil && claim.Partial:
		return fmt.Sprintf("room for the rest of its %s under the max of %d", turn.Nodes(open.Count), b.Ceiling())
	case open.Queued:
		return fmt.Sprintf("room for %s under the max of %d", turn.Nodes(open.Count), b.Ceiling())
	case b.Demand.Paused(open.Direction):
		return "the group to be resumed"
	case p.asked[open.Serial] > 0:
		return "nodes to drain"
	case p.warm[open.Serial] > 0 && b.Settings.ScaleDownDelay > 0:
		return "scaleDownDelay to pass"
	}
	return ""
}

// WaitingFor says in words what a request waits for.
func (p Progress) WaitingFor(open *answers.Open) string {
	switch holdUp := p.HoldUp(open); {
	case holdUp != "":
		return holdUp
	case open.Wants():
		return turn.Nodes(open.Want) + " to become ready"
	case open.Rolls() && p.Going[open.Serial] == 0:
		left, _ := p.b.RollLeft(open)
		return "successors for " + turn.Nodes(left+open.Vacated)
	case p.Going[open.Serial] > 0:
		return turn.Nodes(p.Going[open.Serial]) + " to be removed"
	case open.Shed > 0:
		return turn.Nodes(open.Shed) + " to be withdrawn"
	case p.Unsettled[open.Holder] > 0:
		return turn.Nodes(p.Unsettled[open.Holder]) + " that the provider does not show as ready"
	}
	return "earlier changes, or a fresh list"
}

// WhyUndecided says what the requests that cannot be decided wait for.
func (b *Books) WhyUndecided(served bool) string {
	switch {
	case !served:
		return "no live worker serves the group"
	case !b.Lists.Retry.IsZero() && b.LastError != nil:
		return "the group cannot be listed: " + b.LastError.Message
	}
	return "the provider has not listed the group yet"
}
