package books

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// Short is how many nodes all holders lack.
func (b *Books) Short() int { return b.Demand.Target() - b.Fleet.Held() }

// Shortage is how many nodes a holder lacks.
func (b *Books) Shortage(holder demand.Holder) int {
	return b.Demand.Size(holder) - len(b.Fleet.HeldBy(holder))
}

// Unawaited is the part of a holder's shortage that no open request waits for.
func (b *Books) Unawaited(holder demand.Holder) int {
	shortage := b.Shortage(holder)
	for _, open := range b.Answers.Open {
		if open.Holder == holder {
			shortage -= open.Want
		}
	}
	return shortage
}

// AllUnawaited is Unawaited for every holder that has any.
func (b *Books) AllUnawaited() map[demand.Holder]int {
	total := b.Short()
	for _, open := range b.Answers.Open {
		total -= open.Want
	}
	if total <= 0 {
		return nil
	}
	shortages := map[demand.Holder]int{demand.TheBase: b.Shortage(demand.TheBase)}
	for _, claim := range b.Demand.Claims() {
		if shortage := claim.Granted - len(b.Fleet.HeldBy(claim.Holder())); shortage > 0 {
			shortages[claim.Holder()] = shortage
		}
	}
	for _, open := range b.Answers.Open {
		shortages[open.Holder] -= open.Want
	}
	return shortages
}

// Room is how many more nodes fit under max. A node counts until it is gone.
func (b *Books) Room() int { return b.Ceiling() - len(b.Fleet.All()) - b.Steps.Outstanding() }

// CloudCount is what a counting cloud's count should be.
func (b *Books) CloudCount() int {
	return len(b.Fleet.All()) - b.Fleet.Count((*fleet.Node).Going) + b.Steps.Outstanding()
}

// ColdAt is when a warm node's scaleDownDelay ends. One that is spent has none.
func (b *Books) ColdAt(node *fleet.Node) time.Time {
	if b.Fleet.Spent(node) {
		return node.Since
	}
	return node.Since.Add(b.Settings.ScaleDownDelay)
}

// Usable reports whether a node is warm, and could be given out again.
func (b *Books) Usable(node *fleet.Node) bool {
	return node.Phase == fleet.Warm && !b.Fleet.Spent(node)
}

// AwaitsVerdict reports whether a node must stay in the record, gone or not, until it is known whether a counting
// cloud replaces it.
func (b *Books) AwaitsVerdict(node *fleet.Node) bool {
	return b.Cloud.Counted && node.Phase != fleet.Held && node.Lost()
}

// Withdrawing reports whether a counting cloud is to be told to stop. It is not if a new try is about to need
// what it owes.
func (b *Books) Withdrawing() bool {
	owed := &b.Steps.Owed
	if !owed.Withdrawn.IsZero() || b.Demand.Paused(events.Down) {
		return false
	}
	if owed.Count == 0 {
		return owed.Begun
	}
	return b.Demand.Paused(events.Up) || !slices.ContainsFunc(b.Lanes(), func(l Lane) bool { return l.Lacking >= owed.Count })
}

// Usage is what the group has, and what it may yet get, as its account's limits count it.
func (b *Books) Usage() (usage settings.Resources) {
	specs := b.Settings.Specs
	bySpec := map[string]int{specs[0].ID: b.Steps.Owed.Count}
	for kind, n := range b.Fleet.Kinds() {
		id := kind.Spec
		if _, described := b.Cloud.Templates[id]; !described {
			id = b.Settings.SpecOf("", kind.InstanceType).ID
		}
		bySpec[id] += n
	}
	for _, step := range b.Steps.All {
		if step.Kind == steps.Grow {
			bySpec[step.Spec.ID] += step.Outstanding()
		}
	}
	for id, n := range bySpec {
		usage = usage.Plus(n, b.SizeOf(id))
	}
	return usage
}

// NextTimer is the earliest time at which something lapses that a request could still save.
func (b *Books) NextTimer() (next time.Time) {
	for _, open := range b.Answers.Open {
		next = turn.Earliest(next, open.Deadline)
	}
	for _, pause := range b.Demand.Pauses {
		next = turn.Earliest(next, pause.Until)
	}
	lapsing := b.HoldsMayLapse()
	if lapsing {
		next = turn.Earliest(next, b.Demand.NextEnd())
	}
	for _, node := range b.Fleet.Astir() {
		for _, protection := range node.Protections {
			if lapsing {
				next = turn.Earliest(next, protection.Until)
			}
		}
		if node.Phase == fleet.Warm && b.ColdAt(node).After(b.Horizon) {
			next = turn.Earliest(next, b.ColdAt(node))
		}
	}
	return next
}

// HoldsMayLapse reports whether claims and protections run out. They do not while a renewal could be among the
// requests that cannot be decided yet.
func (b *Books) HoldsMayLapse() bool { return len(b.Answers.Undecided) == 0 }
