package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

func (r *Record) claimNamed(source, name string) *Claim {
	return find(r.Claims, func(c *Claim) bool { return c.Name == name && c.Source == source && !c.Scheduled })
}

func (c *Claim) holder() Holder { return Holder(c.Serial) }

// claim decides a new claim, or the renewal and resizing of one.
func (d *decision) claim(open *Open, request events.Request) *Cause {
	expiresAt := request.Until.UTC()
	if request.Until.IsZero() {
		expiresAt = open.Stored.Add(cmp.Or(request.TTL, events.DefaultClaimTTL))
	}
	if !expiresAt.After(open.Stored) {
		return &Cause{events.Expired, "the claim would have ended at " + expiresAt.Format(time.RFC3339)}
	}
	claim := d.claimNamed(open.source(), request.Name)
	size, cause := d.boundedCount(open.source(), claim, request)
	if cause != nil {
		return cause
	}
	if claim == nil && count(d.Claims, func(c *Claim) bool { return !c.Scheduled }) >= MaxClaims {
		return &Cause{events.Limit, fmt.Sprintf("the group already has %d claims", MaxClaims)}
	}
	if cause := d.crowded(); cause != nil && (claim == nil || size > claim.Count) {
		return cause
	}

	if claim == nil {
		claim = &Claim{Serial: open.Serial, Source: open.source(), Name: request.Name}
		d.Claims = append(d.Claims, claim)
	}
	open.Holder, open.Count = claim.holder(), size
	open.Changed = claim.Count != size || !claim.ExpiresAt.Equal(expiresAt)
	claim.ExpiresAt, claim.Reason = expiresAt, cmp.Or(clip(request.Reason), claim.Reason)
	d.resizeClaim(claim, size, open)
	d.takeOnLeftovers(open)
	open.Asked = open.Want
	open.Queued = size > claim.Granted
	return nil
}

// boundedCount is the size that a claim asks for. One that does not grow is always allowed.
func (d *decision) boundedCount(source string, claim *Claim, request events.Request) (int, *Cause) {
	size, had := request.Count, 0
	if claim != nil {
		had = claim.Count
	}
	if size <= had {
		return size, nil
	}
	if quota := d.Settings.Sources[source].Max; quota != nil {
		left := *quota
		for _, other := range d.Claims {
			if other.Source == source && other != claim && !other.Scheduled {
				left -= other.Count
			}
		}
		if size > left && !request.Clamp {
			return 0, &Cause{events.Limit, fmt.Sprintf("source %q may claim %s, and has %d left", source, plural(*quota), max(left, 0))}
		}
		size = min(size, left)
	}
	if request.Clamp {
		return max(min(size, d.ceiling()-d.Base), had), nil
	}
	if size > d.ceiling() {
		return 0, &Cause{events.OutOfBounds, fmt.Sprintf("a claim of %s can never fit under the max of %d", plural(size), d.ceiling())}
	}
	return size, nil
}

// resizeClaim changes what a claim asks for. Growth waits for grant; shrinking happens at once, and nobody waits
// for the freed nodes to go.
func (d *decision) resizeClaim(claim *Claim, size int, by *Open) {
	holder := claim.holder()
	if size < claim.Count {
		for _, open := range filter(d.Open, func(o *Open) bool { return o.Holder == holder && o.Queued && o.Count > size }) {
			open.Want = 0
			d.supersede(open, by)
		}
	}
	if cut := claim.Granted - size; cut > 0 {
		cut -= d.takeBack(by, holder, cut)
		by.Shed = 0
		held := inVictimOrder(filter(d.Nodes, func(n *Node) bool { return n.heldBy(holder) }))
		slices.SortStableFunc(held, func(a, b *Node) int { return falseFirst(a.protected(), b.protected()) })
		for _, node := range held[:cut] {
			d.free(node, nil)
		}
		claim.Granted = size
	}
	claim.Count = size
	switch {
	case claim.Count == claim.Granted:
		claim.Waiting = 0
	case claim.Waiting == 0:
		claim.Waiting = by.Serial
	}
}

// grant puts waiting claims into the target, whole and oldest first, for as long as they fit under max.
func (d *decision) grant() {
	if !d.Seen {
		return
	}
	waiting := filter(d.Claims, func(c *Claim) bool { return c.Waiting != 0 })
	slices.SortFunc(waiting, func(a, b *Claim) int { return cmp.Compare(a.Waiting, b.Waiting) })
	for _, claim := range waiting {
		// One that would not fit even alone must not hold up those that do.
		if claim.Count > d.ceiling()-d.Base {
			continue
		}
		target := d.Target() + claim.Count - claim.Granted
		if target > d.ceiling() {
			return
		}
		for _, open := range d.Open {
			if open.Holder == claim.holder() && open.Queued {
				more := max(min(open.Count, claim.Count)-claim.Granted, 0)
				open.Want, open.Asked, claim.Granted = open.Want+more, open.Asked+more, claim.Granted+more
				open.Queued, open.TargetAfter = false, target
			}
		}
		claim.Granted, claim.Waiting = claim.Count, 0
	}
}

// settleClaim leaves a claim with what it has been granted and what its open requests still wait for.
// One that is left with nothing ends.
func (d *decision) settleClaim(claim *Claim) {
	claim.Count = claim.Granted
	wanted := false
	for _, open := range d.Open {
		if open.Holder == claim.holder() && !open.doomed() {
			wanted = true
			if open.Queued {
				claim.Count = max(claim.Count, open.Count)
			}
		}
	}
	if claim.Count == claim.Granted {
		claim.Waiting = 0
	}
	if claim.Count == 0 && !wanted {
		d.dropClaim(claim)
	}
}

func (d *decision) dropClaim(claim *Claim) {
	d.Claims = slices.DeleteFunc(d.Claims, func(c *Claim) bool { return c == claim })
}

// endClaim frees a claim's nodes, and fails the requests that wait for it.
func (d *decision) endClaim(claim *Claim, cause Cause) {
	d.dropClaim(claim)
	for _, node := range d.Nodes {
		if node.heldBy(claim.holder()) {
			d.free(node, nil)
		}
	}
	for _, open := range filter(d.Open, func(o *Open) bool { return o.Holder == claim.holder() }) {
		open.Want = 0
		open.condemn(cause)
		d.finish(open)
	}
}

// release ends a claim, and removes the nodes that it names with no delay.
func (d *decision) release(open *Open, request events.Request) *Cause {
	claim := d.claimNamed(open.source(), request.Name)
	if claim == nil {
		return nil
	}
	nodes, cause := d.resolveFor(open, request.Nodes)
	if cause != nil {
		return cause
	}
	if node := find(nodes, func(n *Node) bool { return n.heldBy(theBase) || n.Use == Stranger }); node != nil && d.permit(open.source(), events.Remove) != nil {
		return &Cause{events.Forbidden, fmt.Sprintf("node %s is the base's, and source %q may not remove", node.ID, open.source())}
	}
	if nodes, cause = d.withoutGuarded(open, nodes); cause != nil {
		return cause
	}
	open.Changed = true
	d.endClaim(claim, supersededBy(open))
	for _, node := range nodes {
		d.evict(node, open)
	}
	return nil
}

func (d *decision) expireClaims() {
	for _, claim := range filter(d.Claims, func(c *Claim) bool { return !c.Scheduled && reached(c.ExpiresAt, d.at) }) {
		d.expire(claim)
	}
}

func (d *decision) expire(claim *Claim) {
	message := fmt.Sprintf("claim %q ended at %s", claim.Name, d.at.Format(time.RFC3339))
	d.emit(nil, events.Event{Kind: events.ClaimExpired, Claim: claim.Name, Source: claim.Source, Message: message})
	d.endClaim(claim, Cause{events.Expired, message})
}

// describeClaim adds to a claim's result all that it holds.
func (d *decision) describeClaim(open *Open, result *events.Result) {
	result.Nodes = []events.Node{}
	if claim := d.claimOf(open.Holder); claim != nil {
		held := filter(d.Nodes, func(n *Node) bool { return n.heldBy(open.Holder) })
		result.Nodes, result.NodeCount, result.ExpiresAt = shown(held), len(held), claim.ExpiresAt
		claim.Listed = d.now
	}
}

// permit checks a source against the group's list, if it has one.
func (d *decision) permit(source string, action events.Action) *Cause {
	if len(d.Settings.Sources) == 0 {
		return nil
	}
	rights, listed := d.Settings.Sources[source]
	switch {
	case !listed:
		return &Cause{events.Forbidden, fmt.Sprintf("the group's sources do not list %q", source)}
	case rights.Actions != nil && !slices.Contains(rights.Actions, action):
		return &Cause{events.Forbidden, fmt.Sprintf("source %q may not %s", source, action)}
	}
	return nil
}
