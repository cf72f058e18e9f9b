package books

import (
	"cmp"
	"slices"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
)

// Roll is which epochs are being replaced.
type Roll struct {
	// Asked is the epoch before which requests roll nodes, and Auto that before which rollout.auto does.
	Asked, Auto int
}

// Roll works out what is being replaced now.
func (b *Books) Roll() (roll Roll) {
	if len(b.Fleet.Epochs) < 2 {
		return roll
	}
	if b.Settings.Rollout.Auto && b.Seen && !b.Fleet.Epoch().Halted {
		roll.Auto = b.Fleet.Epoch().Number
	}
	for _, open := range b.Answers.Open {
		if !open.Doomed() {
			roll.Asked = max(roll.Asked, open.Before)
		}
	}
	return roll
}

// Outdated reports whether a node is to be replaced. One that scaler did not make is so only when asked.
func (r Roll) Outdated(node *fleet.Node) bool { return node.Aged || r.Rolls(node) }

// Rolls is Outdated for any cause but age.
func (r Roll) Rolls(node *fleet.Node) bool {
	return len(node.Retire) > 0 || node.Epoch < r.Asked || (node.Epoch < r.Auto && node.Spec != "")
}

// Retirees lists the held nodes that wait for a successor, oldest epoch first. Unless it is named, a node that is
// protected or that a claim holds is left to finish its work.
func (b *Books) Retirees() []*fleet.Node {
	roll, among := b.Roll(), b.Fleet.Astir()
	if roll != (Roll{}) {
		among = b.Fleet.All()
	}
	nodes := each.Filter(among, func(n *fleet.Node) bool {
		return n.Phase == fleet.Held && (len(n.Retire) > 0 || (n.Holder == demand.TheBase && !n.Protected() && roll.Outdated(n)))
	})
	slices.SortFunc(nodes, func(a, b *fleet.Node) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), each.FalseFirst(a.Ready(), b.Ready()), a.Refused.Compare(b.Refused), cmp.Compare(a.Rank(), b.Rank()))
	})
	return nodes
}

// Surge is how many nodes a roll adds to the need. A rolled node counts against maxSurge until it is gone;
// it is negative while nodes that went ahead of their successors leave no room for those.
func (b *Books) Surge() int {
	rolled, ahead := b.Fleet.Count(func(n *fleet.Node) bool { return n.Reason.Rolled() }), 0
	if rolled > 0 {
		ahead = min(rolled, b.Settings.Rollout.MaxUnavailable, b.Unawaited(demand.TheBase))
	}
	return max(min(len(b.Retirees()), b.Settings.Rollout.MaxSurge-rolled), -ahead)
}

// RollFor returns the oldest open request that a node is rolled for, or nil.
func (b *Books) RollFor(node *fleet.Node) *answers.Open {
	return b.Answers.First(func(o *answers.Open) bool {
		return !o.Doomed() && (node.Epoch < o.Before || slices.Contains(node.Retire, o.Serial))
	})
}

// Retire sets a held node going for a roll, and returns the request that it goes for, if any.
func (b *Books) Retire(node *fleet.Node) *answers.Open {
	open, namers, why := b.RollFor(node), node.Retire, fleet.Rolled
	if len(namers) > 0 {
		why = fleet.Replaced
	} else if !b.Roll().Rolls(node) {
		why = fleet.TooOld
	}
	defer b.ActFor(open)()
	if open == nil {
		b.Fleet.Dismiss(node, why, 0)
		return nil
	}
	b.Fleet.Dismiss(node, why, open.Serial)
	b.Fleet.Watch(node, each.Filter(namers, func(serial uint64) bool { return serial != open.Serial })...)
	return open
}

// ReleaseRetirees lets the nodes that a failed request would have rolled be, and keeps rollout.auto from taking them up.
func (b *Books) ReleaseRetirees(open *answers.Open) {
	b.Fleet.Unmark(open.Serial)
	if open.Doomed() && open.Before != 0 && open.Before == b.Fleet.Epoch().Number {
		b.Fleet.Epoch().Halted = true
	}
}

// RollLeft counts the nodes that a roll has yet to set going, and those that it may not.
func (b *Books) RollLeft(open *answers.Open) (left, kept int) {
	nodes := b.Fleet.Astir()
	if open.Before != 0 {
		nodes = b.Fleet.All()
	}
	for _, node := range nodes {
		switch {
		case slices.Contains(node.Retire, open.Serial):
			left++
		case node.Epoch >= open.Before || node.Foreign():
		case !node.Leaving() && (node.Protected() || (node.Phase == fleet.Held && node.Holder != demand.TheBase)):
			kept++
		default:
			left++
		}
	}
	for _, step := range b.Steps.All {
		if step.Epoch < open.Before {
			left += step.Outstanding()
		}
	}
	return left, kept
}
