package intake

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/demand"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// claim decides a new claim, or the renewal and resizing of one.
func (r *reader) claim(open *answers.Open, request events.Request) *turn.Cause {
	owner := ownerOf(open, request)
	claim := r.Demand.Named(owner, request.Name, request.Pool)
	if claim != nil {
		request.Count = max(request.Count-claim.Share.Done, 0)
	}
	expiresAt := endOf(claim, request, open.Stored)
	if !expiresAt.After(open.Stored) {
		return turn.Because(events.Expired, "the claim would have ended at %s", expiresAt.Format(time.RFC3339))
	}
	size, cause := r.Demand.CountFor(owner, r.Settings.Quota(open.Source()), request)
	if cause == nil && (claim == nil || size > claim.Count) {
		cause = r.Answers.Crowded()
	}
	if cause != nil {
		return cause
	}

	if claim == nil {
		claim = r.Demand.Add(&demand.Claim{Serial: open.Serial, Source: owner, Name: request.Name, Share: demand.Share{Pool: request.Pool}})
	}
	grows := size > claim.Count
	open.Holder, open.Count, open.Changed = claim.Holder(), size, claim.Count != size || !claim.ExpiresAt.Equal(expiresAt)
	terms := demand.Terms{
		ExpiresAt: expiresAt, Reason: cmp.Or(turn.Clip(request.Reason), claim.Reason), Labels: claim.Labels,
		Clamp: request.Clamp && request.Pool == "", Partial: request.Partial || (request.Pool != "" && !request.Atomic),
	}
	if len(request.Labels) > 0 && !maps.Equal(request.Labels, claim.Labels) {
		r.Fleet.KeepLabels(claim)
		terms.Labels, open.Changed = request.Labels, true
	}
	if r.Demand.Renew(claim, terms); r.Settings.Pool() {
		r.spread(open, claim, request)
		return nil
	}
	if r.resizeClaim(claim, size, open); claim.Clamp {
		r.Grant()
	} else if request.Pool != "" {
		r.takeShare(open, claim)
	}
	// It answers for all that the claim lacks, whoever left that.
	open.Want = r.Unawaited(open.Holder)
	open.Asked, open.Queued = open.Want, claim.Count > claim.Granted && !claim.Clamp
	r.followPin(open, claim, grows)
	return nil
}

// endOf is when a request has its claim end. Only one that names a time can bring that forward.
func endOf(claim *demand.Claim, request events.Request, stored time.Time) time.Time {
	switch {
	case !request.Until.IsZero():
		return request.Until.UTC()
	case request.TTL == 0 && claim != nil:
		return turn.Latest(claim.ExpiresAt, stored.Add(events.DefaultClaimTTL))
	}
	return stored.Add(cmp.Or(request.TTL, events.DefaultClaimTTL))
}

// resizeClaim changes what a claim asks for. Growth waits for room; shrinking happens at once, and nobody waits
// for the freed nodes to go.
func (r *reader) resizeClaim(claim *demand.Claim, size int, by *answers.Open) {
	holder := claim.Holder()
	// A request that waits for all of its room would have a claim with clamp hold up others.
	for _, open := range r.Answers.Where(func(o *answers.Open) bool {
		return o.Holder == holder && o.Queued && (claim.Clamp || (size < claim.Count && o.Count > size))
	}) {
		r.Fail(open, by.Supersedes())
	}
	if cut := claim.Granted - size; cut > 0 {
		cut -= r.takeBack(by, holder, cut)
		for _, node := range fleet.ProtectedLast(slices.Clone(r.Fleet.HeldBy(holder)))[:cut] {
			r.Fleet.GiveBack(node, fleet.Released, claim.Source)
		}
	}
	r.Demand.Resize(claim, size, by.Serial)
}

// followPin applies a claim request to the claim's pin. Only growth that does not ask to be atomic undoes it.
func (r *reader) followPin(open *answers.Open, claim *demand.Claim, grows bool) {
	if open.Atomic {
		r.Pin(claim)
	} else if grows {
		r.Demand.SetPin(claim, demand.Pin{})
	}
	if r.Demand.PinnedSpec(claim) != nil {
		if open.Atomic = true; open.Wants() {
			r.Relane(claim.Pin.Lane, open.Serial)
		}
	}
}

// endClaim frees a claim's nodes, and fails the requests that wait for it.
func (r *reader) endClaim(claim *demand.Claim, why fleet.Reason, cause *turn.Cause) {
	for _, node := range slices.Clone(r.Fleet.HeldBy(claim.Holder())) {
		r.Fleet.GiveBack(node, why, claim.Source)
	}
	r.Demand.Drop(claim)
	for _, open := range r.Answers.Where(func(o *answers.Open) bool { return o.Holder == claim.Holder() }) {
		r.Fail(open, cause)
	}
}
