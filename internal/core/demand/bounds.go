package demand

import (
	"fmt"
	"math"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// BaseFor is the base that a set, add or remove asks for, if the bounds allow it.
func (d *Demand) BaseFor(request events.Request) (int, *turn.Cause) {
	least, most := d.t.Settings.Min, d.t.Ceiling()-d.granted
	whose := "the group's bounds"
	if bounds := d.t.Cloud.Bounds; bounds != nil && (bounds.Min-d.granted > least || bounds.Max < d.t.Settings.Max) {
		least, whose = max(least, bounds.Min-d.granted), "the group's and the cloud's own bounds"
	}
	size := request.Size
	switch request.Action {
	case events.Add:
		// A group that is outside its bounds already may move towards them, and is never moved the other way.
		size, least, most = d.Base+request.Count, d.Base, max(most, d.Base)
	case events.Remove:
		size, least, most = d.Base-request.Count, min(least, d.Base), d.Base
	}
	switch {
	case size >= least && size <= most:
		return size, nil
	case request.Clamp:
		return max(least, min(size, most)), nil
	case size < least:
		return 0, turn.Because(events.OutOfBounds, "a base of %d is under %d, the least that %s allow", size, least, whose)
	}
	cause := turn.Because(events.OutOfBounds, "a base of %d is over %d, the most that %s allow", size, most, whose)
	if d.granted > 0 {
		cause.Message += fmt.Sprintf(" beside %s in claims", turn.Nodes(d.granted))
	}
	return 0, cause
}

// CountFor is the size that a claim asks for, if its source's quota and the group's limits allow it. A claim that does
// not grow is always allowed. The quota is the sender's, which for an admin is none.
func (d *Demand) CountFor(source string, quota *int, request events.Request) (int, *turn.Cause) {
	size, had, share := request.Count, 0, 0
	claim := d.Named(source, request.Name, request.Pool)
	if claim != nil {
		had, share = claim.Count, claim.share()
	}
	if quota != nil && size > share {
		if left := d.quotaLeft(source) + share; size > left && !request.Clamp {
			return 0, turn.Because(events.Limit, "source %q may claim %s, and has %d left", source, turn.Nodes(*quota), max(left, 0))
		}
		size = max(min(size, *quota), share)
	}
	if size > max(had, d.t.Ceiling()) && !request.Clamp && request.Pool == "" {
		return 0, turn.Because(events.OutOfBounds, "a claim of %s can never fit under the max of %d", turn.Nodes(size), d.t.Ceiling())
	}
	if claim == nil && len(d.claims) >= settings.MaxClaims && len(d.claims)-len(d.Scheduled()) >= settings.MaxClaims {
		return 0, turn.Because(events.Limit, "the group already has %d claims", settings.MaxClaims)
	}
	return size, nil
}

// share is what a claim counts against its source's quota. One with clamp counts only what it has been granted.
func (c *Claim) share() int {
	if c.Clamp {
		return c.Granted
	}
	return c.Count
}

func (d *Demand) quotaLeft(source string) int {
	if quota := d.t.Settings.Quota(source); quota != nil {
		return *quota - d.claimed[source]
	}
	return math.MaxInt
}

// Scheduled lists the claims that schedules have.
func (d *Demand) Scheduled() []*Claim {
	return each.Filter(d.claims, func(c *Claim) bool { return c.Scheduled })
}
