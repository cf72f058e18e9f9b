package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
)

// Claim holds nodes on top of the base. Only Demand changes one.
type Claim struct {
	Serial uint64 `json:"serial"`
	Source string `json:"source"`
	Name   string `json:"name"`
	Count  int    `json:"count"`
	// Granted is the part of Count that is in the target.
	Granted int `json:"granted"`
	Terms
	// Place is its place in the queue for room under max, while Granted is less than Count.
	Place     uint64 `json:"waiting,omitempty"`
	Scheduled bool   `json:"scheduled,omitempty"`
	Pin       Pin    `json:"pin,omitzero"`
	Share     Share  `json:"share,omitzero"`
	// Listed is when a result last listed its nodes. Its source may have given work to any that it held by then.
	Listed time.Time `json:"listed,omitzero"`
}

// Terms are what a renewal sets, besides the size.
type Terms struct {
	ExpiresAt time.Time         `json:"expiresAt"`
	Reason    string            `json:"reason,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Rather than wait for all of its count, one with Clamp takes the room that the others leave, and one that is
	// Partial what there is when its turn comes.
	Clamp   bool `json:"clamp,omitempty"`
	Partial bool `json:"partial,omitempty"`
}

// Pin ties an atomic claim to the spec of its nodes. What it lacks later, and the successors of its nodes, grow in a
// lane of its own, which waits for that spec and holds up no other.
type Pin struct {
	// Label outlasts edits of the spec, as its id would not.
	Label string     `json:"label"`
	Lane  uint64     `json:"lane"`
	Tries turn.Tries `json:"tries,omitzero"`
}

// claimName tells claims apart. No request can name a schedule's.
type claimName struct {
	source, name, pool string
	scheduled          bool
}

// Holder is the claim as its nodes name it.
func (c *Claim) Holder() Holder { return Holder(c.Serial) }

// Rank orders claims by age.
func (c *Claim) Rank() uint64 { return c.Serial }

// Claims lists all claims, oldest first. The slice is Demand's own.
func (d *Demand) Claims() []*Claim { return d.claims }

// Pinned lists the claims that have a pin, oldest first. The slice is Demand's own.
func (d *Demand) Pinned() []*Claim { return d.pinned }

// Claim returns a holder's claim, or nil.
func (d *Demand) Claim(holder Holder) *Claim {
	if i, found := each.Search(d.claims, uint64(holder)); found {
		return d.claims[i]
	}
	return nil
}

// Named returns the claim that a source has under a name, for a pool or for none, or nil.
func (d *Demand) Named(source, name, pool string) *Claim {
	return d.named[claimName{source: source, name: name, pool: pool}]
}

// Load takes in stored claims.
func (d *Demand) Load(claims []*Claim) {
	for _, claim := range claims {
		d.tally(claim, 1)
		d.index(claim, true)
	}
}

// Add starts a claim, which asks for nothing until it is resized.
func (d *Demand) Add(claim *Claim) *Claim {
	d.Load([]*Claim{claim})
	d.Changes.Note(claim, true)
	return claim
}

// Drop ends a claim.
func (d *Demand) Drop(claim *Claim) {
	d.tally(claim, -1)
	d.index(claim, false)
	d.Changes.Note(claim, false)
}

// Renew sets all of a claim but its size.
func (d *Demand) Renew(claim *Claim, terms Terms) {
	d.edit(claim, func() { claim.Terms = terms })
}

// Resize changes what a claim asks for. It shrinks at once. To grow, it queues for Grant at a place, unless it has one.
func (d *Demand) Resize(claim *Claim, count int, place uint64) {
	d.edit(claim, func() {
		claim.Count, claim.Granted, claim.Place = count, min(claim.Granted, count), cmp.Or(claim.Place, place)
		if claim.Granted == count {
			claim.Place = 0
		}
	})
}

// SetPin replaces a claim's pin.
func (d *Demand) SetPin(claim *Claim, pin Pin) {
	if claim.Pin != pin {
		d.edit(claim, func() { claim.Pin = pin })
	}
}

// PinnedSpec returns the spec that a claim keeps to, or nil if any will do. The claim may be nil.
func (d *Demand) PinnedSpec(claim *Claim) *settings.Spec {
	if claim == nil || claim.Pin.Lane == 0 || len(d.t.Settings.Specs) < 2 {
		return nil
	}
	specs := d.t.Settings.Specs
	if i := slices.IndexFunc(specs, func(s settings.Spec) bool { return s.Label == claim.Pin.Label }); i >= 0 {
		return new(specs[i])
	}
	return nil
}

// NoteListed records that a result has just listed a claim's nodes.
func (d *Demand) NoteListed(claim *Claim) {
	claim.Listed = d.t.Now
	d.Changes.Note(claim, true)
}

// NextEnd is when the first claim that is no schedule's runs out, or zero.
func (d *Demand) NextEnd() time.Time {
	if d.endsFirst == nil {
		for _, claim := range d.claims {
			if !claim.Scheduled && (d.endsFirst == nil || claim.ExpiresAt.Before(d.endsFirst.ExpiresAt)) {
				d.endsFirst = claim
			}
		}
	}
	if d.endsFirst == nil {
		return time.Time{}
	}
	return d.endsFirst.ExpiresAt
}

// edit makes a change that the sums and indexes must follow.
func (d *Demand) edit(claim *Claim, change func()) {
	d.tally(claim, -1)
	change()
	d.tally(claim, 1)
	d.index(claim, true)
	d.Changes.Note(claim, true)
}

func (d *Demand) tally(claim *Claim, sign int) {
	d.granted += sign * claim.Granted
	if claim.Scheduled {
		return
	}
	if d.claimed[claim.Source] += sign * claim.share(); d.claimed[claim.Source] == 0 {
		delete(d.claimed, claim.Source)
	}
}

func (d *Demand) index(claim *Claim, kept bool) {
	d.claims = each.Include(d.claims, claim, kept)
	d.queued = each.Include(d.queued, claim, kept && claim.Place != 0)
	d.pinned = each.Include(d.pinned, claim, kept && claim.Pin.Lane != 0)
	name := claimName{claim.Source, claim.Name, claim.Share.Pool, claim.Scheduled}
	if d.named[name] = claim; !kept {
		delete(d.named, name)
	}
	if first := d.endsFirst; first == claim || (first != nil && claim.ExpiresAt.Before(first.ExpiresAt) && !claim.ExpiresAt.IsZero()) {
		d.endsFirst = nil
	}
}
