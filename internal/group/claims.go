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
	claim := d.claimNamed(open.source(), request.Name)
	expiresAt := endOf(claim, request, open.Stored)
	if !expiresAt.After(open.Stored) {
		return &Cause{events.Expired, "the claim would have ended at " + expiresAt.Format(time.RFC3339)}
	}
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
	claim.ExpiresAt, claim.Reason, claim.Clamp = expiresAt, cmp.Or(clip(request.Reason), claim.Reason), request.Clamp
	grows := size > claim.Count
	d.resizeClaim(claim, size, open)
	if claim.Clamp {
		d.grant()
	}
	d.takeOnLeftovers(open)
	d.followPin(open, claim, grows)
	open.Asked = open.Want
	open.Queued = size > claim.Granted && !claim.Clamp
	return nil
}

// endOf is when a request has its claim end. Only one that names a time can bring that forward.
func endOf(claim *Claim, request events.Request, stored time.Time) time.Time {
	switch {
	case !request.Until.IsZero():
		return request.Until.UTC()
	case request.TTL == 0 && claim != nil:
		return latest(claim.ExpiresAt, stored.Add(events.DefaultClaimTTL))
	}
	return stored.Add(cmp.Or(request.TTL, events.DefaultClaimTTL))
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
		return max(size, had), nil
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
	// A request that waits for all of its room would have a claim with clamp hold up others.
	if size < claim.Count || claim.Clamp {
		for _, open := range filter(d.Open, func(o *Open) bool { return o.Holder == holder && o.Queued && (o.Count > size || claim.Clamp) }) {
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
			d.giveBack(node, claim)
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

// settleClaim leaves a claim with what it has been granted and what its open requests still wait for.
// One that is left with nothing ends.
func (d *decision) settleClaim(claim *Claim) {
	claim.Count = claim.Granted
	wanted := false
	for _, open := range d.Open {
		if open.Holder == claim.holder() && !open.doomed() {
			wanted = true
			if open.Queued || claim.Clamp {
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
			d.giveBack(node, claim)
		}
	}
	for _, open := range filter(d.Open, func(o *Open) bool { return o.Holder == claim.holder() }) {
		open.Want = 0
		open.condemn(cause)
		d.finish(open)
	}
}

// giveBack frees a claim's node. Its source may still name it in a release.
func (d *decision) giveBack(node *Node, claim *Claim) {
	d.free(node, nil)
	node.Source = claim.Source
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
		if claim.Clamp && claim.Granted < claim.Count && !open.doomed() {
			result.Message += fmt.Sprintf("; the claim has room for %d of %s, and grows as more appears", claim.Granted, plural(claim.Count))
		}
	}
}
