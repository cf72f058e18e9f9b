package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// progress is what open requests wait on, counted in one pass over the nodes.
type progress struct {
	// going counts nodes by request; warm and draining are parts of it.
	going, warm, draining map[uint64]int
	unsettled             map[Holder]int
	// failed has one node of each holder that has any that will never serve.
	failed map[Holder]*Node
}

func (r *Record) progress() progress {
	p := progress{
		going: map[uint64]int{}, warm: map[uint64]int{}, draining: map[uint64]int{}, unsettled: map[Holder]int{}, failed: map[Holder]*Node{},
	}
	for _, node := range r.Nodes {
		switch {
		case node.Use == Warm || node.Use == Leaving:
			p.going[node.For]++
			if node.Use == Warm {
				p.warm[node.For]++
			} else if node.draining() {
				p.draining[node.For]++
			}
			for _, watcher := range node.Watchers {
				p.going[watcher]++
			}
		case node.Use == Held && node.unsettled():
			p.unsettled[node.Holder]++
		case node.Use == Held && node.State == providers.Failed:
			p.failed[node.Holder] = node
		}
	}
	return p
}

// settledAt reports whether a holder has all its nodes and no request is changing it.
func (d *decision) settledAt(holder Holder) bool {
	return d.shortage(holder) == 0 && !slices.ContainsFunc(d.Nodes, func(n *Node) bool {
		return (n.heldBy(holder) && (n.unsettled() || n.State == providers.Failed)) || (holder == theBase && n.Lowered)
	}) && !slices.ContainsFunc(d.Open, func(o *Open) bool { return o.Holder == holder && o.Shed > 0 })
}

// waits reports whether a request that was just applied has anything to wait for.
func (d *decision) waits(open *Open, request events.Request) bool {
	switch {
	case open.Action == events.Claim && len(d.Open) >= 2*MaxWaiting:
		// Renewals are never refused, so past this they are answered with what the claim holds now.
		return false
	case open.Want > 0 || open.Shed > 0 || open.Queued || open.Before != 0:
		return true
	case open.Action == events.Protect || open.Action == events.Unprotect || (open.Action == events.Release && len(request.Nodes) == 0):
		return false
	case open.absolute() && !open.doomed() && (!d.settledAt(open.Holder) || (d.mem.listed.Before(open.Stored) && len(d.Open) < MaxWaiting)):
		return true
	case !open.Changed && open.Direction == "" && len(request.Nodes) == 0:
		return false
	}
	return slices.ContainsFunc(d.Nodes, func(n *Node) bool {
		return n.For == open.Serial || slices.Contains(n.Watchers, open.Serial) || slices.Contains(n.Retire, open.Serial)
	})
}

// conclude ends the open requests that have nothing left to wait for.
func (d *decision) conclude() {
	if len(d.Open) == 0 {
		return
	}
	p, excess := d.progress(), d.excessLeft()
	// Nothing may trickle in after a failure, so its result waits for the first try at withdrawing the rest.
	withdrawing := d.Owed.Tries.Failures == 0 && d.withdrawing()
	d.Outbox = slices.Grow(d.Outbox, count(d.Open, func(o *Open) bool { return o.Want == 0 && len(o.Added) > 0 }))
	growing, shrinking := map[Holder]bool{}, map[Holder]bool{}
	for _, open := range slices.Clone(d.Open) {
		if !excess {
			open.Shed = 0
		}
		grows, shrinks := open.Want > 0, open.Shed > 0 || p.going[open.Serial] > 0
		behind := open.absolute() && !open.doomed() &&
			(growing[open.Holder] || p.unsettled[open.Holder] > 0 || (shrinking[open.Holder] && open.Direction != events.Up))
		growing[open.Holder] = growing[open.Holder] || grows
		shrinking[open.Holder] = shrinking[open.Holder] || shrinks
		// Completed means that the provider shows it so, and not by a list from before the request.
		if open.Action == events.Replace && !d.rollIsOver(open) {
			continue
		}
		if grows || shrinks || behind || open.Queued || (!open.doomed() && d.mem.listed.Before(open.Stored)) {
			continue
		}
		if withdrawing && open.doomed() && open.Asked > len(open.Added) {
			continue
		}
		if node := p.failed[open.Holder]; node != nil && open.absolute() {
			open.condemn(Cause{events.ProviderError, fmt.Sprintf("node %s has failed; remove or replace it by name", node.ID)})
		}
		d.finish(open)
	}
}

// abort ends a request now, and takes back whatever of it has not happened.
func (d *decision) abort(open *Open, cause Cause) {
	open.condemn(cause)
	if want := open.Want; want > 0 {
		open.Want = 0
		d.forfeit(open.Holder, want, open.Serial)
	}
	if claim := d.claimOf(open.Holder); claim != nil && open.Queued {
		open.Queued = false
		d.settleClaim(claim)
	}
	heir := d.heir(theBase, open.Serial)
	steps := d.removalSteps()
	for _, node := range d.Nodes {
		step := steps[node.ID]
		switch {
		case node.For != open.Serial || node.Use == Incoming:
		case len(node.Watchers) > 0:
			node.For, node.Watchers = node.Watchers[0], node.Watchers[1:]
		case heir != nil && node.Lowered:
			node.For = heir.Serial
		case node.Dud || node.going() || (node.Use == Leaving && node.vanished()) || (step != nil && (d.flying(step) || step.Doubt)) || open.Direction == events.Up || (node.Use == Warm && !node.Lowered):
			// It is too late to call this off, or it was never wanted.
		default:
			// Only its sender's second thoughts let a named node be used again.
			node.Named = node.Named && cause.Reason != events.Cancelled
			d.restore(node)
		}
	}
	d.finish(open)
}

// finish puts a request's result in the outbox, and returns it there.
func (d *decision) finish(open *Open) *events.Result {
	if i := slices.Index(d.Open, open); i >= 0 {
		d.Open = slices.Delete(d.Open, i, i+1)
		d.detach(open)
	}
	added := make([]*Node, 0, len(open.Added))
	for _, id := range open.Added {
		if node := d.byID[id]; node != nil && (!open.doomed() || node.Use == Held) {
			added = append(added, node)
		}
	}
	result := events.Result{
		ID: open.id(), Source: open.source(), Group: open.Key.Group, Action: open.Action,
		Sequence: open.Sequence, Fingerprint: open.Fingerprint, Outcome: events.Completed,
		Changed: open.Changed || len(open.Added)+open.RemovedCount > 0, TargetBefore: open.TargetBefore, TargetAfter: open.TargetAfter,
		Attempts: open.Attempts, AddedCount: len(open.Added), Added: shown(added), RemovedCount: open.RemovedCount, Removed: open.Removed,
	}
	if open.doomed() {
		result.Outcome, result.Reason, result.Message = events.Failed, open.Verdict.Reason, open.Verdict.Message
		result.AddedCount, result.TargetAfter = len(added), d.Target()
		result.Changed = open.Changed && (len(added)+open.RemovedCount > 0 || result.TargetAfter != result.TargetBefore)
		if open.Asked > 0 {
			result.Message = fmt.Sprintf("%d of %s delivered: %s", len(added), plural(open.Asked), result.Message)
		}
	} else {
		result.Message = summary(&result)
	}
	if open.Action == events.Claim {
		d.describeClaim(open, &result)
	} else if open.Action == events.Forget && !open.doomed() {
		d.describeLeft(&result)
	}
	d.Outbox = append(d.Outbox, Outgoing{Key: open.Key, Result: result, Stored: open.Stored, Time: d.now, TraceParent: open.TraceParent})
	return &d.Outbox[len(d.Outbox)-1].Result
}

// detach lets go of the nodes and steps that name an ended request.
func (d *decision) detach(open *Open) {
	if open.Atomic {
		d.unreserve(open.Serial)
	}
	if open.Action == events.Replace {
		d.releaseRetirees(open)
		// Its successors are no longer needed.
		d.wakeAt(d.now)
	}
	for _, node := range d.Nodes {
		if len(node.Watchers) > 0 {
			node.Watchers = slices.DeleteFunc(node.Watchers, func(s uint64) bool { return s == open.Serial })
		}
		if node.For == open.Serial {
			node.For = 0
		}
	}
}

func summary(result *events.Result) string {
	switch {
	case result.AddedCount > 0 && result.RemovedCount > 0:
		return plural(result.AddedCount) + " ready, " + plural(result.RemovedCount) + " removed"
	case result.AddedCount > 0:
		return plural(result.AddedCount) + " ready"
	case result.RemovedCount > 0:
		return plural(result.RemovedCount) + " removed"
	case result.Changed:
		return "done"
	}
	return "nothing to change"
}
