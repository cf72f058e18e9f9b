package books

import (
	"slices"

	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
)

// Repair is what a pinned claim's lane is to bring.
type Repair struct {
	Claim *demand.Claim
	// Lacking is the claim's shortage that no request waits for.
	Lacking  int
	Retirees []*fleet.Node
}

func (r Repair) need() int { return r.Lacking + len(r.Retirees) }

// Repairs lists the pinned claims that need nodes.
func (b *Books) Repairs() (repairs []Repair) {
	if len(b.Demand.Pinned()) == 0 || len(b.Settings.Specs) < 2 {
		return nil
	}
	lacking, retirees := b.AllUnawaited(), map[demand.Holder][]*fleet.Node{}
	for _, node := range b.Retirees()[:max(b.Surge(), 0)] {
		retirees[node.Holder] = append(retirees[node.Holder], node)
	}
	if len(lacking)+len(retirees) == 0 {
		return nil
	}
	for _, claim := range b.Demand.Pinned() {
		if r := (Repair{claim, lacking[claim.Holder()], retirees[claim.Holder()]}); r.need() > 0 && b.Demand.PinnedSpec(claim) != nil {
			repairs = append(repairs, r)
		}
	}
	return repairs
}

// Pin ties a claim to the one spec that all its nodes have, if there is one.
func (b *Books) Pin(claim *demand.Claim) {
	held := b.Fleet.HeldBy(claim.Holder())
	if claim.Pin.Lane != 0 || len(held) == 0 || slices.ContainsFunc(held, func(n *fleet.Node) bool { return n.Spec != held[0].Spec }) {
		return
	}
	if spec := b.Settings.Spec(held[0].Spec); spec != nil {
		b.Demand.SetPin(claim, demand.Pin{Label: spec.Label, Lane: b.Answers.NextSerial()})
	}
}

// ClaimOfLane returns the claim that a lane grows for, by its pin or by its atomic request, or nil.
func (b *Books) ClaimOfLane(lane uint64) *demand.Claim {
	if lane == SharedLane {
		return nil
	}
	if open := b.Answers.Get(lane); open != nil {
		return b.Demand.Claim(open.Holder)
	}
	return each.Find(b.Demand.Pinned(), func(c *demand.Claim) bool { return c.Pin.Lane == lane })
}

// TriesOf is a lane's backoff. Only a pinned claim's is its own.
func (b *Books) TriesOf(lane uint64) turn.Tries {
	if claim := b.ClaimOfLane(lane); claim != nil && claim.Pin.Lane == lane {
		return claim.Pin.Tries
	}
	return b.Steps.Growth
}

// SetTries replaces a lane's backoff.
func (b *Books) SetTries(lane uint64, tries turn.Tries) {
	if claim := b.ClaimOfLane(lane); claim != nil && claim.Pin.Lane == lane {
		b.Demand.SetPin(claim, demand.Pin{Label: claim.Pin.Label, Lane: lane, Tries: tries})
	} else {
		b.Steps.Growth = tries
	}
}
