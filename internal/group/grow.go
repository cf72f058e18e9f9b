package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// Growth runs in lanes. An atomic request has one of its own, named by its serial, so that its nodes are of one
// spec and can be given up together. So has a pinned claim. Everything else shares one.
const sharedLane uint64 = 0

// whole reports whether a lane takes all that it lacks or nothing.
func (r *Record) whole(lane uint64) bool { return r.open(lane) != nil }

// demand is how many nodes a lane lacks.
func (d *decision) demand(lane uint64) int {
	if open := d.open(lane); open != nil {
		return open.Want
	}
	demand := d.Target() - d.held() + d.surge()
	for _, repair := range d.repairs() {
		if repair.claim.Pin.Lane == lane {
			return repair.demand()
		}
		demand -= repair.demand()
	}
	if lane != sharedLane {
		return 0
	}
	for _, open := range d.Open {
		if open.Atomic {
			demand -= open.Want
		}
	}
	return max(demand, 0)
}

// supply is how many nodes are on their way in a lane, leaving out those that one step still owes.
func (d *decision) supply(lane uint64, except *Step) int {
	supply := count(d.Nodes, func(n *Node) bool { return n.Use == Incoming && n.For == lane })
	for _, step := range d.Steps {
		if step.For == lane && step != except {
			supply += step.outstanding()
		}
	}
	return supply
}

// room is how many more nodes fit under max. A node counts until it is gone.
func (d *decision) room() int { return d.ceiling() - len(d.Nodes) - d.outstanding() }

func (r *Record) outstanding() int {
	outstanding := 0
	for _, step := range r.Steps {
		outstanding += step.outstanding()
	}
	return outstanding
}

// cloudCount is what a counting cloud's count should be.
func (r *Record) cloudCount() int {
	return count(r.Nodes, func(n *Node) bool { return !n.going() }) + r.outstanding()
}

// eachUncovered visits, oldest first, the lane's requests for which too few nodes are on their way.
// It returns the supply that is left for shortage that no request waits for.
func (d *decision) eachUncovered(lane uint64, except *Step, visit func(open *Open, missing int)) int {
	supply := d.supply(lane, except)
	for _, open := range d.Open {
		if open.Want == 0 || laneOf(open) != lane {
			continue
		}
		covered := min(open.Want, supply)
		supply -= covered
		if covered < open.Want {
			visit(open, open.Want-covered)
		}
	}
	return supply
}

func laneOf(open *Open) uint64 {
	if open.Atomic {
		return open.Serial
	}
	return sharedLane
}

type lane struct {
	serial uint64
	// lacking is its demand less its supply.
	lacking int
}

// lanes lists the lanes that lack nodes, by their oldest request.
func (d *decision) lanes() []lane {
	supply := map[uint64]int{}
	for _, node := range d.Nodes {
		if node.Use == Incoming {
			supply[node.For]++
		}
	}
	for _, step := range d.Steps {
		supply[step.For] += step.outstanding()
	}
	var lanes []lane
	shared := false
	add := func(serial uint64) {
		if lacking := d.demand(serial) - supply[serial]; lacking > 0 {
			lanes = append(lanes, lane{serial, lacking})
		}
		shared = shared || serial == sharedLane
	}
	for _, open := range d.Open {
		if open.Want > 0 && (open.Atomic || !shared) {
			add(laneOf(open))
		}
	}
	if !shared {
		add(sharedLane)
	}
	for _, repair := range d.repairs() {
		if serial := repair.claim.Pin.Lane; repair.demand() > supply[serial] {
			lanes = append(lanes, lane{serial, repair.demand() - supply[serial]})
		}
	}
	return lanes
}

// grow starts a step for the first lane that lacks nodes.
func (d *decision) grow() {
	if d.Target() <= d.held() && len(d.retirees()) == 0 {
		d.Growth = Tries{}
		return
	}
	if d.paused(events.Up) || slices.ContainsFunc(d.Nodes, func(n *Node) bool { return n.Recovered && n.State == providers.Pending }) {
		return
	}
	duds := d.dudsToWaitFor()
	for _, next := range d.lanes() {
		lane := next.serial
		if !d.come(d.triesOf(lane).NextTry) {
			continue
		}
		spec := d.specFor(lane)
		lacking := d.demand(lane) - d.supply(lane, nil)
		n := lacking
		if lane == sharedLane {
			n -= duds + d.surgeHeldBack()
		} else if duds > 0 {
			n = 0
		}
		n = min(n, d.room())
		if n <= 0 || (d.whole(lane) && n < lacking) {
			d.failIfCrowdedOut(lane)
			continue
		}
		if !d.mayStart(GrowStep) {
			return
		}
		if n = d.affordable(lane, spec, n); n == 0 {
			return
		}
		total := d.countToRaise() + n
		absorbed := min(d.Owed.Count, n)
		d.Owed.Count -= absorbed
		d.start(&Step{Kind: GrowStep, Count: n, Expect: n, Total: total, Absorbed: absorbed, Spec: spec, Epoch: d.epoch().Number, For: lane})
	}
}

// dudsToWaitFor counts the failed nodes that are replaced only once they are gone, lest a broken clean-up pile
// them up. That is all but those that the cloud's own minimum keeps until their replacements are asked for.
func (d *decision) dudsToWaitFor() int {
	duds := count(d.Nodes, func(n *Node) bool { return n.Dud })
	if bounds := d.Cloud.Bounds; bounds != nil && duds > 0 {
		going := count(d.Nodes, func(n *Node) bool { return n.Dud && n.going() })
		return min(duds, going+max(d.cloudCount()-bounds.Min, 0))
	}
	return duds
}

// crowdedOut reports whether a lane's growth will never fit: max was lowered, outside nodes took the room, or an atomic
// request needs that of a node which the cloud's own minimum keeps until the request has begun.
func (d *decision) crowdedOut(lane uint64) bool {
	passing := filter(d.Nodes, func(n *Node) bool { return n.Use != Held && n.Use != Incoming })
	if len(passing) == 0 {
		return d.Target() > d.ceiling()
	}
	bounds := d.Cloud.Bounds
	return d.whole(lane) && bounds != nil && d.cloudCount() <= bounds.Min && len(d.Steps) == 0 &&
		!slices.ContainsFunc(d.lanes(), d.fits) &&
		!slices.ContainsFunc(passing, func(n *Node) bool { return n.Use != Leaving || n.going() || n.vanished() })
}

// fits reports whether a lane has room to begin.
func (d *decision) fits(l lane) bool {
	return d.room() >= l.lacking || (!d.whole(l.serial) && d.room() > 0)
}

func (d *decision) failIfCrowdedOut(lane uint64) {
	if !d.crowdedOut(lane) {
		return
	}
	spare := d.eachUncovered(lane, nil, func(open *Open, missing int) {
		d.giveUp(open, missing, Cause{events.OutOfBounds, fmt.Sprintf("no room is left under the max of %d", d.ceiling())})
		d.wakeAt(d.now)
	})
	// So does the base's shortage that no request waits for, such as the place of a node that a roll sent ahead.
	if n := min(d.unowned(theBase)-spare, d.Target()-d.ceiling(), d.Base-d.Settings.Min); n > 0 && lane == sharedLane {
		d.Orphaned = max(d.Orphaned-n, 0)
		d.forfeit(theBase, n, d.Serial)
	}
}

// unreserve moves a lane's nodes and steps to the shared one, where they go unless somebody needs them.
func (d *decision) unreserve(lane uint64) { d.relane(lane, sharedLane) }

func (d *decision) relane(from, to uint64) {
	for _, node := range d.Nodes {
		if node.Use == Incoming && node.For == from {
			node.For = to
		}
	}
	for _, step := range d.Steps {
		if step.For == from {
			step.For = to
		}
	}
}

// growthFailed counts a failed try against the requests that it leaves short, and gives up on those that
// have had enough.
func (d *decision) growthFailed(step *Step, failure *failure) {
	d.noteFailure(failure)
	if failure.ofSpec {
		switch fallback := d.markRefused(step.Spec.ID, failure); {
		case d.pinnedSpec(d.claimOfLane(step.For)) != nil:
		case fallback:
			d.tellRetry(d.servedBy(&Step{Kind: GrowStep, For: step.For}), failure, d.now)
			return
		default:
			failure = d.mildestRefusal(failure)
		}
	}
	tries := d.triesOf(step.For)
	d.backOff(tries, failure)
	nextTry := tries.NextTry
	if !step.Answered {
		nextTry = step.Tries.NextTry
	}

	var retried []*Open
	spare := d.eachUncovered(step.For, step, func(open *Open, missing int) {
		if open.Serial > step.UpTo {
			return
		}
		if open.Failures++; failure.fatal() || open.Failures >= d.Settings.Retry.Attempts {
			d.giveUp(open, missing, failure.Cause)
		} else {
			retried = append(retried, open)
		}
	})
	if step.For == sharedLane && (failure.fatal() || d.Growth.Failures >= d.Settings.Retry.Attempts) {
		dropped := min(d.Orphaned, max(d.unowned(theBase)-spare, 0))
		d.Orphaned -= dropped
		d.forfeit(theBase, dropped, d.Serial)
	}
	if step.For == sharedLane {
		retried = append(retried, d.rollFailed(failure)...)
	} else if !d.whole(step.For) {
		retried = append(retried, d.failRolls(d.rollsIn(step.For), failure)...)
	}
	if len(retried) > 0 || d.demand(step.For) > d.supply(step.For, step) {
		d.tellRetry(retried, failure, nextTry)
	}
}

// giveUp takes what a request will not get out of the target. It stays open for the nodes that are on their way.
func (d *decision) giveUp(open *Open, missing int, cause Cause) {
	if open.Atomic {
		missing = open.Want
		open.Shed += d.supply(open.Serial, nil)
		d.unreserve(open.Serial)
	}
	open.condemn(cause)
	open.Want, open.Queued = open.Want-missing, false
	if heir := d.forfeit(open.Holder, missing, open.Serial); heir != nil {
		// The heir has waited through the same failures; this last one is counted when its turn comes.
		heir.Failures, heir.Attempts = max(heir.Failures, open.Failures-1), max(heir.Attempts, open.Attempts)
	}
}
