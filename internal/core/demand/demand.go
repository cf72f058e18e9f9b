// Package demand says how many nodes each holder should have: the base, the claims, and the room that they get under max.
package demand

import (
	"slices"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
)

// Holder is a claim's serial, or TheBase.
type Holder uint64

// TheBase is the holder that set, add and remove resize.
const TheBase Holder = 0

// Demand is all that a group's users want.
type Demand struct {
	Base int `json:"base"`
	// Orphaned is the part of the base's shortage that superseded requests left behind. Unlike
	// the shortage under min, it is given up when growth fails.
	Orphaned int `json:"orphaned,omitempty"`
	// Spares is the most that an open window of a schedule asks for.
	Spares int      `json:"spares,omitempty"`
	Pauses []*Pause `json:"-"`
	// Changes has the claims that are still to be saved.
	Changes each.Changes[Claim] `json:"-"`

	t *turn.Turn
	// These are in order of serial.
	claims, queued, pinned []*Claim
	named                  map[claimName]*Claim
	// granted is the sum over all claims, and claimed that of each source's shares of its quota.
	granted int
	claimed map[string]int
	// endsFirst is the claim that runs out first, or nil if that is to be worked out again.
	endsFirst *Claim
}

// New has no claims.
func New(t *turn.Turn) *Demand {
	return &Demand{t: t, named: map[claimName]*Claim{}, claimed: map[string]int{}}
}

// Clone is a copy in another turn.
func (d *Demand) Clone(t *turn.Turn) *Demand {
	c := New(t)
	c.Base, c.Orphaned, c.Spares, c.Pauses = d.Base, d.Orphaned, d.Spares, slices.Clone(d.Pauses)
	c.Load(each.Clone(d.claims))
	return c
}

// Clear drops the base and the claims.
func (d *Demand) Clear() {
	for _, claim := range slices.Backward(d.claims) {
		d.Drop(claim)
	}
	d.Base, d.Orphaned = 0, 0
}

// Target is how many nodes the group should have.
func (d *Demand) Target() int { return d.Base + d.granted }

// Size is how many nodes a holder should have.
func (d *Demand) Size(holder Holder) int {
	if holder == TheBase {
		return d.Base
	}
	if claim := d.Claim(holder); claim != nil {
		return claim.Granted
	}
	return 0
}

// Shrink takes capacity that will not be delivered from a holder. The base keeps min.
func (d *Demand) Shrink(holder Holder, n int) {
	if holder == TheBase {
		d.Base = max(d.Base-n, min(d.Base, d.t.Settings.Min))
	} else if claim := d.Claim(holder); claim != nil {
		d.edit(claim, func() { claim.Granted -= n })
	}
}
