package group

import (
	"cmp"
	"slices"
)

// grant puts waiting claims into the target, oldest first. Each goes in whole or holds up the rest, except those with
// clamp, which share what room is left then.
func (d *decision) grant() {
	waiting := filter(d.Claims, func(c *Claim) bool { return c.Waiting != 0 })
	if !d.Seen || len(waiting) == 0 {
		return
	}
	slices.SortFunc(waiting, func(a, b *Claim) int { return cmp.Compare(a.Waiting, b.Waiting) })
	queued := map[Holder][]*Open{}
	for _, open := range d.Open {
		if open.Queued {
			queued[open.Holder] = append(queued[open.Holder], open)
		}
	}

	target := d.Target()
	var clamped []*Claim
	for _, claim := range waiting {
		switch {
		case claim.Clamp:
			clamped = append(clamped, claim)
		case claim.Count > d.ceiling()-d.Base:
			// One that would not fit even alone must not hold up those that do.
		case target+claim.Count-claim.Granted > d.ceiling():
			return
		default:
			target += claim.Count - claim.Granted
			grantWhole(claim, queued[claim.holder()], target)
		}
	}
	for _, claim := range clamped {
		more := max(min(claim.Count-claim.Granted, d.ceiling()-target), 0)
		target += more
		if claim.Granted += more; claim.Granted == claim.Count {
			claim.Waiting = 0
		}
	}
}

// grantWhole shares a claim's new room among the requests that were queued for it.
func grantWhole(claim *Claim, queued []*Open, target int) {
	for _, open := range queued {
		more := max(min(open.Count, claim.Count)-claim.Granted, 0)
		open.Want, open.Asked, claim.Granted = open.Want+more, open.Asked+more, claim.Granted+more
		open.Queued, open.TargetAfter = false, target
	}
	claim.Granted, claim.Waiting = claim.Count, 0
}
