package hear

import (
	"cmp"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/setback"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// usualBootLimit is how long a node that no request waits for may take to become ready, in a group with no bootTimeout.
const usualBootLimit = 30 * time.Minute

// discardDuds sets going the new nodes that the provider shows as failed, or that somebody else is removing.
func discardDuds(b *books.Books, seen []providers.Node) {
	var duds []*fleet.Node
	causes := map[*fleet.Node]*turn.Failure{}
	for _, shown := range seen {
		node := b.Fleet.Node(shown.ID)
		if node == nil || node.Phase != fleet.Booting || node.State == providers.Pending || node.State == providers.Ready || node.State == providers.Stopped {
			continue
		}
		duds = append(duds, node)
		causes[node] = cmp.Or(turn.FailureOf(shown.Err), turn.Transient("node %s is %s before it was put to use", node.ID, node.State))
	}
	setback.Discard(b, duds, fleet.Failed, func(dud *fleet.Node) *turn.Failure { return causes[dud] })
}

// discardStuck gives up on nodes that never boot. Without bootTimeout, while a request that they may have been made
// for waits, its own timeout decides.
func discardStuck(b *books.Books) {
	slow := b.Fleet.Where(func(n *fleet.Node) bool { return n.Phase == fleet.Booting && !n.Ready() })
	if len(slow) == 0 {
		return
	}
	limit, oldest := bootLimit(b), b.Answers.First((*answers.Open).Wants)
	stuck := each.Filter(slow, func(n *fleet.Node) bool {
		switch {
		case !turn.Reached(n.Since.Add(limit), b.Lists.Listed()):
			return false
		case (n.OnlyUnheard() || n.CheckIn == fleet.Silent) && !b.GotThroughFor(limit, n.Since):
			return false
		}
		return b.Settings.BootTimeout > 0 || oldest == nil || oldest.Stored.After(n.Since.Add(limit/2))
	})
	setback.Discard(b, stuck, fleet.TimedOut, func(node *fleet.Node) *turn.Failure {
		cause := turn.Because(events.Timeout, "node %s was not ready after %s", node.ID, limit)
		if node.OnlyUnheard() {
			cause.Message += ": it has not checked in at " + b.Settings.CheckIn.URL
		}
		return &turn.Failure{Kind: providers.Transient, Cause: *cause}
	})
}

// bootLimit is how long a new node may take to become ready.
func bootLimit(b *books.Books) time.Duration {
	limit := b.Settings.Rollout.ReadyTimeout
	if len(b.Retirees()) == 0 && b.Answers.First((*answers.Open).Rolls) == nil {
		return cmp.Or(b.Settings.BootTimeout, max(limit, usualBootLimit))
	}
	return min(limit, cmp.Or(b.Settings.BootTimeout, limit))
}
