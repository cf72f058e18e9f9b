package group

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// maxRollDuds is how many new nodes in a row may miss readyTimeout before a roll stops. Each takes that long.
const maxRollDuds = 3

// replace decides a roll.
func (d *decision) replace(open *Open, request events.Request) *Cause {
	if cause := d.crowded(); cause != nil {
		return cause
	}
	if len(request.Nodes) == 0 {
		if len(d.Nodes)+d.outstanding() == 0 {
			return nil
		}
		if !slices.ContainsFunc(d.Nodes, func(n *Node) bool { return n.Epoch < d.epoch().Number && n.Use != Leaving }) {
			d.openEpoch(d.epoch().Revision, fmt.Sprintf("replace %q", open.id()))
		}
		open.Before, open.Changed = d.epoch().Number, true
		d.epoch().Halted, d.epoch().Failures = false, 0
		return nil
	}

	nodes, cause := d.resolveFor(open, request.Nodes)
	if cause != nil {
		return cause
	}
	if node := find(nodes, func(n *Node) bool { return n.Guarded && !n.going() }); node != nil {
		return new(protectedCause(node))
	}
	if node := find(nodes, (*Node).succeeds); node != nil {
		return &Cause{events.Blocked, fmt.Sprintf("the cloud has just launched node %s in place of another; it can be replaced once it has taken over", node.ID)}
	}
	for _, node := range nodes {
		if node.Use != Held {
			// Whoever needs its capacity is short already, and gets a new node.
			d.evict(node, open)
		} else if node.Retire = append(node.Retire, open.Serial); len(node.Retire) == 1 {
			open.Changed = true
		}
	}
	return nil
}

// rolling is which epochs are being replaced, worked out once for many nodes.
type rolling struct {
	// asked is the epoch before which requests roll nodes, and auto that before which rollout.auto does.
	asked, auto int
}

func (d *decision) rolling() rolling {
	if d.roll == nil {
		d.roll = &rolling{}
		if d.Settings.Rollout.Auto && d.Seen && !d.epoch().Halted {
			d.roll.auto = d.epoch().Number
		}
		for _, open := range d.Open {
			if !open.doomed() {
				d.roll.asked = max(d.roll.asked, open.Before)
			}
		}
	}
	return *d.roll
}

// outdated reports whether a node is to be replaced. One that scaler did not make is so only when asked.
func (d *decision) outdated(node *Node) bool {
	roll := d.rolling()
	return len(node.Retire) > 0 || node.Epoch < roll.asked || (node.Epoch < roll.auto && node.Spec != "")
}

// retirees lists the held nodes that wait for a successor, oldest epoch first. Unless it is named, a node that is
// protected or that a claim holds is left to finish its work.
func (d *decision) retirees() []*Node {
	nodes := filter(d.Nodes, func(n *Node) bool {
		return n.Use == Held && (len(n.Retire) > 0 || (n.Holder == theBase && !n.protected() && d.outdated(n)))
	})
	slices.SortStableFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), falseFirst(a.ready(), b.ready()), a.Refused.Compare(b.Refused))
	})
	return nodes
}

// surge is how many nodes a roll adds to the demand. A replaced node counts against maxSurge until it is gone;
// it is negative while nodes that went ahead of their successors leave no room for those.
func (d *decision) surge() int {
	replaced := count(d.Nodes, func(n *Node) bool { return n.Replaced })
	ahead := 0
	if replaced > 0 {
		ahead = min(replaced, d.Settings.Rollout.MaxUnavailable, d.unowned(theBase))
	}
	return max(min(len(d.retirees()), d.Settings.Rollout.MaxSurge-replaced), -ahead)
}

// lingers reports whether a node uses up surge though no roll replaced it, as the successors of a failed one do.
// Those that claims gave back do not, or a busy group would never roll.
func (d *decision) lingers(n *Node) bool {
	due := n.Use == Leaving || (n.Use == Warm && (n.Epoch < d.epoch().Number || d.outdated(n) || reached(d.coldAt(n), d.now)))
	return due && !n.Replaced && n.Holder == theBase && !n.Dud && !n.protected()
}

// surgeHeldBack is how much of the surge waits for lingering nodes to go.
func (d *decision) surgeHeldBack() int {
	surge := d.surge()
	if surge <= 0 {
		return 0
	}
	going := count(d.Nodes, func(n *Node) bool { return n.Replaced || d.lingers(n) })
	return min(surge, max(surge+going-d.Settings.Rollout.MaxSurge, 0))
}

// rollFor returns the oldest open request that a node is rolled for, or nil.
func (d *decision) rollFor(node *Node) *Open {
	return find(d.Open, func(o *Open) bool {
		return !o.doomed() && (node.Epoch < o.Before || slices.Contains(node.Retire, o.Serial))
	})
}

// succeed swaps retirees for the ready nodes that nobody else needed.
func (d *decision) succeed(retirees, pool []*Node) {
	if d.paused(events.Down) {
		return
	}
	for _, node := range pool {
		switch {
		case len(retirees) == 0:
			return
		case node.Epoch == d.epoch().Number:
			old := retirees[0]
			retirees = retirees[1:]
			open := d.retire(old)
			if open != nil {
				open.Added, open.Failures = append(open.Added, node.ID), 0
			}
			d.hand(node, old.Holder, open)
			d.epoch().Failures = 0
		case node.Use == Incoming:
			// It would pass for the successor that is on its way, and kept warm it would pass maxSurge.
			node.become(Leaving, d.now)
		}
	}
}

// retire sets a held node going for a roll, and returns the request that it goes for, if any.
func (d *decision) retire(node *Node) *Open {
	open, named := d.rollFor(node), node.Retire
	node.become(Leaving, d.now)
	node.Replaced, node.Named, node.Retire = true, len(named) > 0, nil
	if open != nil {
		node.For = open.Serial
		node.Watchers = filter(named, func(serial uint64) bool { return serial != open.Serial })
	}
	return open
}

// advanceRoll does what a roll can without a ready successor.
func (d *decision) advanceRoll() {
	for _, node := range filter(d.Nodes, func(n *Node) bool { return n.Use != Held && d.outdated(n) }) {
		d.dismiss(node)
	}
	retirees := d.retirees()
	if len(retirees) == 0 || d.paused("") {
		return
	}
	// The roll waits for these, so their scaleDownDelay is cut short.
	for _, node := range filter(d.Nodes, d.lingers) {
		if node.Removal.NextTry.IsZero() && node.Epoch < d.epoch().Number {
			node.Use = Leaving
		}
	}
	surges := d.room() > 0 && d.surge() > 0
	moving := d.outstanding() > 0 || d.Target() > d.held() || slices.ContainsFunc(d.Nodes, func(n *Node) bool {
		return n.unsettled() || n.Use == Incoming || n.Use == Leaving || (n.Use != Held && !n.protected())
	})
	// No node goes first while tries to make one are failing.
	if (surges || moving) && d.Growth.Failures > 0 {
		return
	}
	if !d.vacate(retirees) && !surges && !moving {
		cause := Cause{events.Blocked, "max and rollout.maxSurge leave no room for a successor, and " + d.whyNoneGoesFirst()}
		for _, open := range filter(d.Open, (*Open).rolls) {
			d.stopRoll(open, cause)
		}
	}
}

func (d *decision) whyNoneGoesFirst() string {
	switch bounds := d.Cloud.Bounds; {
	case d.Target() > d.ceiling():
		return "the group is over max"
	case bounds != nil && d.held() <= bounds.Min:
		return "the cloud's own minimum lets no node go first"
	}
	return "rollout.maxUnavailable lets no node go first"
}

// dismiss sees off an outdated node that nobody holds, and that so needs no successor.
func (d *decision) dismiss(node *Node) {
	switch {
	case len(node.Retire) > 0:
		node.leaveByName()
	case node.For != 0:
	default:
		if node.Use == Incoming && node.ready() {
			node.become(Warm, d.at)
		}
		if (node.Use == Warm || node.Use == Leaving) && !node.protected() && node.Epoch < d.rolling().asked {
			if open := d.rollFor(node); open != nil {
				node.For = open.Serial
			}
		}
	}
}

// vacate sets retirees going ahead of their successors, as far as maxUnavailable allows. It reports whether
// any went, or will shortly.
func (d *decision) vacate(retirees []*Node) (some bool) {
	allowed := d.Settings.Rollout.MaxUnavailable
	// Over max, a successor would not fit even once its predecessor had gone.
	if allowed == 0 || d.Target() > d.ceiling() || slices.ContainsFunc(d.Nodes, d.lingers) {
		return false
	}
	unavailable := d.Target() - count(d.Nodes, func(n *Node) bool { return n.Use == Held && n.ready() })
	for _, node := range retirees {
		// One that is not ready is unavailable already.
		if node.Holder != theBase || unavailable > allowed || (unavailable == allowed && node.ready()) {
			continue
		}
		if bounds := d.Cloud.Bounds; bounds != nil && d.held() <= bounds.Min {
			break
		}
		some = true
		if !d.come(node.Removal.NextTry) || !d.listIsFresh() {
			continue
		}
		if node.ready() {
			unavailable++
		}
		if open := d.retire(node); open != nil {
			open.Vacated++
		}
	}
	return some
}

func (o *Open) rolls() bool { return o.Action == events.Replace && !o.doomed() }

// rollFailed counts a failed try to make a successor.
func (d *decision) rollFailed(failure *failure) (retried []*Open) {
	if len(d.retirees()) == 0 && !slices.ContainsFunc(d.Open, func(o *Open) bool { return o.Vacated > 0 }) {
		return nil
	}
	retried = d.failRolls(filter(d.Open, (*Open).rolls), failure)
	if epoch := d.epoch(); d.rolling().auto != 0 {
		epoch.Failures++
		epoch.Halted, d.roll = d.endsRoll(failure, epoch.Failures), nil
	}
	return retried
}

func (d *decision) failRolls(rolls []*Open, failure *failure) (retried []*Open) {
	for _, open := range rolls {
		if open.Failures++; d.endsRoll(failure, open.Failures) {
			d.stopRoll(open, failure.Cause)
		} else {
			retried = append(retried, open)
		}
	}
	return retried
}

// endsRoll reports whether a roll stops at the last of so many failures in a row.
func (d *decision) endsRoll(failure *failure, failures int) bool {
	return failure.fatal() || failures >= d.Settings.Retry.Attempts || (failure.Reason == events.Timeout && failures >= maxRollDuds)
}

// stopRoll fails a roll. The old nodes stay; the request stays open until the new ones that are not needed are gone.
func (d *decision) stopRoll(open *Open, cause Cause) {
	open.condemn(cause)
	d.releaseRetirees(open)
	open.Vacated = 0
	open.Shed = max(d.supply(sharedLane, nil)-d.demand(sharedLane), 0)
	for _, node := range d.Nodes {
		if node.Dud && node.For == 0 {
			node.For = open.Serial
		}
	}
}

// releaseRetirees lets the nodes that a failed request would have rolled be, and keeps rollout.auto from taking them up.
func (d *decision) releaseRetirees(open *Open) {
	for _, node := range d.Nodes {
		node.Retire = slices.DeleteFunc(node.Retire, func(serial uint64) bool { return serial == open.Serial })
	}
	if open.doomed() && open.Before != 0 && open.Before == d.epoch().Number {
		d.epoch().Halted = true
	}
	d.roll = nil
}

// rollLeft counts the nodes that a roll has yet to set going, and those that it may not.
func (r *Record) rollLeft(open *Open) (left, kept int) {
	for _, node := range r.Nodes {
		switch {
		case slices.Contains(node.Retire, open.Serial):
			left++
		case node.Epoch >= open.Before || node.Use == Stranger:
		case node.Use != Leaving && (node.protected() || (node.Use == Held && node.Holder != theBase)):
			kept++
		default:
			left++
		}
	}
	for _, step := range r.Steps {
		if step.Epoch < open.Before {
			left += step.outstanding()
		}
	}
	return left, kept
}

// rollIsOver reports whether a roll has nothing left to do, and fails it if it had to leave old nodes.
func (d *decision) rollIsOver(open *Open) bool {
	if open.doomed() {
		d.releaseRetirees(open)
		return true
	}
	open.Vacated = min(open.Vacated, max(d.unowned(theBase), 0))
	left, kept := d.rollLeft(open)
	if left > 0 || open.Vacated > 0 {
		return false
	}
	if kept > 0 && !slices.ContainsFunc(d.Nodes, func(n *Node) bool { return n.For == open.Serial }) {
		// Nothing went wrong with the new machines, so rollout.auto may carry on.
		open.Before = 0
		open.condemn(Cause{events.Blocked, fmt.Sprintf("%s of older epochs may not go: protected, or held by a claim", plural(kept))})
	}
	return true
}

// unswap gives a replaced node that stays its place back, and frees its successor. It reports whether it could.
func (d *decision) unswap(node *Node) bool {
	claim := d.claimOf(node.Holder)
	successors := filter(d.Nodes, func(n *Node) bool {
		return n.heldBy(node.Holder) && !n.protected() && n.Epoch >= node.Epoch && n.Spec != "" && (claim == nil || n.Since.After(claim.Listed))
	})
	if len(successors) == 0 {
		return false
	}
	d.free(slices.MaxFunc(successors, func(a, b *Node) int { return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), a.Since.Compare(b.Since)) }), nil)
	node.giveTo(node.Holder, d.now)
	return true
}
