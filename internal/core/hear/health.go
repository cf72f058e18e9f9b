package hear

import (
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Health marks the nodes that are too old, and sets the unhealthy ones going. Their holders are then short, and get others.
func Health(b *books.Books) {
	if !b.Seen || !b.Setup.Served {
		return
	}
	b.Fleet.Age()
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return n.Aged && n.Phase == fleet.Booting }) {
		b.BootFailed(node, *turn.Because(events.Timeout, "node %s was older than maxAge before it was put to use", node.ID))
	}
	if b.Settings.MaxUnhealthy == nil {
		brake(b, nil)
		return
	}
	for _, node := range b.Fleet.Where(func(n *fleet.Node) bool { return !n.Ailing.IsZero() && !n.Sick && b.Lists.Settled(n.Ailing) }) {
		b.Fleet.Diagnose(node)
	}
	reprieve(b)
	unhealthy := b.Fleet.Where((*fleet.Node).Unhealthy)
	if brake(b, unhealthy); b.Demand.Paused(events.Down) {
		return
	}
	for _, node := range unhealthy {
		if node.Reason != "" || node.Protected() || node.Vanished() || !b.Hopeless(node) {
			continue
		}
		if young(b, node) {
			b.BootFailed(node, *turn.Because(events.ProviderError, "node %s was unhealthy soon after it booted", node.ID))
		}
		b.Fleet.Dismiss(node, fleet.Unhealthy, 0)
	}
}

func young(b *books.Books, node *fleet.Node) bool {
	return b.Now.Sub(node.Born()) < bootLimit(b)+2*b.Settings.CheckIn.Timeout
}

// brake stops replacement while so many nodes are unhealthy that the fault is likely not theirs. Nodes that fall silent
// together time out one by one, so those that are only late count too.
func brake(b *books.Books, unhealthy []*fleet.Node) {
	was, suspects, allowed := b.Braked, len(unhealthy)+b.RollCall.Late, 0
	// Nodes that have yet to show that they can be heard must not dilute the share, nor those that are going anyway.
	judged := len(b.Fleet.All()) - b.Fleet.Count(func(n *fleet.Node) bool { return n.NeverReady || (n.Leaving() && !n.Unhealthy()) })
	if len(unhealthy) > 0 {
		allowed = max(b.Settings.MaxUnhealthy.Of(judged), 1)
	}
	switch b.Braked = len(unhealthy) > 0 && suspects > allowed; {
	case b.Braked && !was:
		b.Warn(turn.Because(events.Blocked, "%d of %s are silent or unhealthy, and maxUnhealthy allows %d, so none is replaced",
			suspects, turn.Nodes(judged), allowed))
	case was && !b.Braked:
		if b.Unbraked = b.Now; b.LastError != nil && b.LastError.Reason == events.Blocked {
			b.LastError = nil
		}
	}
}

// reprieve gives the nodes that have recovered back to their holders, if those still lack them and nothing has been sent.
func reprieve(b *books.Books) {
	recovered := b.Fleet.Where(func(n *fleet.Node) bool {
		return n.Reason == fleet.Unhealthy && n.Phase == fleet.Draining && n.Ready() && !n.Awaited() && !n.Drain.Done
	})
	for _, node := range recovered {
		if b.Steps.Removals()[node.ID] == nil && b.Unawaited(node.Holder) > 0 {
			b.Refill(node, node.Holder)
		}
	}
}
