package demand

import (
	"cmp"
	"slices"
)

// Grant is the room that a queued claim has got.
type Grant struct {
	Holder   Holder
	From, To int
	// Target is the group's, with this grant in it.
	Target int
}

// Grant puts queued claims into the target, by priority and then oldest first, and returns what they got. Each goes in
// whole, or as far as it can if it is partial, and holds up the rest until it has. Those with clamp share what room
// is left then, within their sources' quotas.
func (d *Demand) Grant() (grants []Grant) {
	if len(d.queued) == 0 {
		return nil
	}
	queue := slices.SortedFunc(slices.Values(d.queued), func(a, b *Claim) int {
		return cmp.Or(cmp.Compare(d.priority(b), d.priority(a)), cmp.Compare(a.Place, b.Place))
	})
	ceiling := d.t.Ceiling()
	for _, claim := range queue {
		switch had := claim.Granted; {
		case claim.Clamp:
		case claim.Partial && d.Target() < ceiling:
			d.raise(claim, min(claim.Count-had, ceiling-d.Target()))
			grants = append(grants, Grant{claim.Holder(), had, claim.Granted, d.Target()})
		case claim.Count > ceiling-d.Base:
			// One that would not fit even alone must not hold up those that do.
		case d.Target()+claim.Count-had > ceiling:
			return grants
		default:
			d.raise(claim, claim.Count-had)
			grants = append(grants, Grant{claim.Holder(), had, claim.Count, d.Target()})
		}
	}
	for _, claim := range queue {
		if more := min(claim.Count-claim.Granted, ceiling-d.Target(), d.quotaLeft(claim.Source)); claim.Clamp && more > 0 {
			d.raise(claim, more)
		}
	}
	return grants
}

func (d *Demand) priority(claim *Claim) int {
	if claim.Scheduled {
		return 0
	}
	return d.t.Settings.Sources[claim.Source].Priority
}

func (d *Demand) raise(claim *Claim, by int) {
	d.edit(claim, func() {
		if claim.Granted += by; claim.Granted == claim.Count {
			claim.Place = 0
		}
	})
}
