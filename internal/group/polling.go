package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

// wantList asks for a list that begins at a time or later, unless there has been one.
func (d *decision) wantList(from time.Time) {
	if !d.mem.listed.Before(from) {
		return
	}
	if !d.mem.listWanted.After(d.mem.listed) {
		d.mem.listWanted = time.Time{}
	}
	d.mem.listWanted = earliest(d.mem.listWanted, from)
}

// settledBy reports whether the last list began more than settleTime after a time, and so shows all that
// had happened by then.
func (d *decision) settledBy(at time.Time) bool {
	return d.mem.listed.After(at.Add(d.Settings.SettleTime))
}

// settled is settledBy, counted from the takeover at the earliest. If it is too soon, it asks for that list.
func (d *decision) settled(at time.Time) bool {
	at = latest(at, d.mem.since)
	if d.settledBy(at) {
		return true
	}
	d.wantList(at.Add(d.Settings.SettleTime + time.Millisecond))
	return false
}

// listIsFresh reports whether the last list is good and recent enough to act on. If not, it asks for another.
func (d *decision) listIsFresh() bool {
	good := !d.mem.listed.IsZero() && d.mem.listed.Equal(d.mem.tried)
	if good && d.now.Sub(d.mem.triedUntil) <= max(d.Settings.PollInterval, time.Second) {
		return true
	}
	if d.mem.listing.IsZero() {
		d.wantList(d.now)
	}
	return false
}

func (d *decision) listFailed(failure *failure) {
	d.noteFailure(failure)
	tries := &d.mem.listTries
	if failure.passing() {
		tries.NextTry = d.now.Add(d.delay(tries.Failures+1, failure))
	} else {
		d.backOff(tries, failure)
		d.mem.listFailure = failure
	}
	d.NextList = tries.NextTry
	if len(d.Open)+len(d.Parked) > 0 {
		d.tellRetry(nil, failure, tries.NextTry)
	}
}

// listsBrokenFor reports whether a request stored at a time has had its share of tries to list the group.
func (d *decision) listsBrokenFor(stored time.Time) bool {
	failure := d.mem.listFailure
	return failure != nil && !d.mem.tried.Before(stored) && (failure.fatal() || d.mem.listTries.Failures >= d.Settings.Retry.Attempts)
}

// failOnBrokenLists ends the requests that cannot begin. Those whose nodes are on their way sit an outage out.
func (d *decision) failOnBrokenLists() {
	if d.mem.listFailure == nil {
		return
	}
	// These have no use for a list yet.
	delayed := map[uint64]bool{}
	for _, node := range d.Nodes {
		delayed[node.For] = delayed[node.For] || (node.Use == Warm && d.coldAt(node).After(d.now))
	}
	for _, open := range slices.Clone(d.Open) {
		if !delayed[open.Serial] && !d.paused(open.Direction) && d.listsBrokenFor(open.Stored) && (open.Attempts == 0 || d.mem.listFailure.fatal()) {
			d.abort(open, d.mem.listFailure.Cause)
		}
	}
}

// planList asks for a list now, or arranges to.
func (d *decision) planList() {
	if !d.in.Setup.Served || !d.mem.listing.IsZero() || !d.come(d.nextList()) {
		return
	}
	// A list is told from the one before by when it began.
	d.mem.listing = latest(d.now, d.mem.tried.Add(time.Nanosecond))
	observe := &Observe{Began: d.mem.listing}
	for _, step := range d.Steps {
		if step.Ref != "" {
			observe.Following = append(observe.Following, providers.Followed{Step: step.Grow(), Ref: step.Ref})
		}
	}
	d.out.Observe = observe
}

func (d *decision) nextList() time.Time {
	mem := d.mem
	newest := d.in.Awaited
	if len(d.Open) > 0 {
		newest = latest(newest, d.Open[len(d.Open)-1].Stored)
	}
	if len(d.Parked) > 0 {
		newest = latest(newest, d.Parked[len(d.Parked)-1].Stored)
	}
	asked := newest.After(mem.tried)

	switch {
	case mem.tried.IsZero():
		return d.now
	case mem.listFailure != nil && asked:
		// A new request gets a try of its own, without waiting out a long backoff.
		return earliest(mem.listTries.NextTry, mem.triedUntil.Add(max(d.Settings.Retry.Initial, mem.listFailure.hint)))
	case !mem.listTries.NextTry.IsZero():
		return mem.listTries.NextTry
	case asked:
		return d.now
	}
	next := mem.triedUntil.Add(d.Settings.ResyncInterval)
	if d.changing() {
		next = mem.triedUntil.Add(d.Settings.PollInterval)
	}
	if mem.listWanted.After(mem.listed) {
		next = earliest(next, mem.listWanted)
	}
	return next
}

// changing reports whether the next list is likely to differ.
func (d *decision) changing() bool {
	return len(d.Steps) > 0 || d.Owed.Count > 0 || slices.ContainsFunc(d.Nodes, func(n *Node) bool {
		return n.Use == Stranger || n.going() || !n.Missing.IsZero() || (!n.ready() && n.Use == Incoming) || (n.unsettled() && len(d.Open) > 0)
	})
}
