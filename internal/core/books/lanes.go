package books

import (
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/steps"
)

// SharedLane is where a group grows for all but its atomic requests and its pinned claims. Each of those has a lane of
// its own, named by a serial, so that its nodes are of one spec and can be given up together.
const SharedLane uint64 = 0

// Lane is one that lacks nodes.
type Lane struct {
	Serial uint64
	// Lacking is its need less its supply.
	Lacking int
}

// Whole reports whether a lane takes all that it lacks or nothing.
func (b *Books) Whole(lane uint64) bool { return b.Answers.Get(lane) != nil }

// Need is how many nodes a lane is to bring.
func (b *Books) Need(lane uint64) int {
	if open := b.Answers.Get(lane); open != nil {
		return open.Want
	}
	need := b.Short() + b.Surge()
	for _, repair := range b.Repairs() {
		if repair.Claim.Pin.Lane == lane {
			return repair.need()
		}
		need -= repair.need()
	}
	if lane != SharedLane {
		return 0
	}
	for _, open := range b.Answers.Open {
		if open.Atomic {
			need -= open.Want
		}
	}
	return max(need, 0) + b.SparesLacking()
}

// Supply is how many nodes are on their way in a lane, leaving out those that one step still owes.
func (b *Books) Supply(lane uint64, except *steps.Step) int {
	supply := b.Fleet.Count(func(n *fleet.Node) bool { return n.BootingIn(lane) })
	for _, step := range b.Steps.All {
		if step.Lane == lane && step != except {
			supply += step.Outstanding()
		}
	}
	return supply
}

// Lacking is how many more nodes a lane needs than are on their way. Below zero, it has a surplus.
func (b *Books) Lacking(lane uint64) int { return b.Need(lane) - b.Supply(lane, nil) }

// Lanes lists the lanes that lack nodes, by their oldest request.
func (b *Books) Lanes() (lanes []Lane) {
	supply := map[uint64]int{}
	for _, node := range b.Fleet.Astir() {
		if node.Phase == fleet.Booting {
			supply[node.For]++
		}
	}
	for _, step := range b.Steps.All {
		supply[step.Lane] += step.Outstanding()
	}
	shared := false
	add := func(serial uint64, need int) {
		if lacking := need - supply[serial]; lacking > 0 {
			lanes = append(lanes, Lane{serial, lacking})
		}
		shared = shared || serial == SharedLane
	}
	for _, open := range b.Answers.Open {
		if open.Wants() && (open.Atomic || !shared) {
			add(LaneOf(open), b.Need(LaneOf(open)))
		}
	}
	if !shared {
		add(SharedLane, b.Need(SharedLane))
	}
	for _, repair := range b.Repairs() {
		add(repair.Claim.Pin.Lane, repair.need())
	}
	return lanes
}

// LaneOf is the lane that a request grows in.
func LaneOf(open *answers.Open) uint64 {
	if open.Atomic {
		return open.Serial
	}
	return SharedLane
}

// EachUncovered visits, oldest first, the lane's requests for which too few nodes are on their way.
// It returns the supply that is left for shortage that no request waits for.
func (b *Books) EachUncovered(lane uint64, except *steps.Step, visit func(open *answers.Open, missing int)) int {
	supply := b.Supply(lane, except)
	for _, open := range b.Answers.Open {
		if !open.Wants() || LaneOf(open) != lane {
			continue
		}
		covered := min(open.Want, supply)
		if supply -= covered; covered < open.Want {
			visit(open, open.Want-covered)
		}
	}
	return supply
}

// ServedBy lists the open requests that a step is sent for, oldest first.
func (b *Books) ServedBy(step *steps.Step) (served []*answers.Open) {
	switch step.Kind {
	case steps.Grow:
		b.EachUncovered(step.Lane, step, func(open *answers.Open, _ int) { served = append(served, open) })
		if step.Lane == SharedLane {
			served = append(served, b.Answers.Where((*answers.Open).Rolls)...)
		}
	case steps.Remove:
		waiting := map[uint64]bool{}
		for _, node := range b.Fleet.Nodes(step.IDs) {
			waiting[node.For] = true
		}
		served = b.Answers.Where(func(o *answers.Open) bool { return waiting[o.Serial] })
	case steps.Withdraw:
	}
	return served
}

// Relane moves a lane's nodes and steps to another. In the shared one they go unless somebody needs them.
func (b *Books) Relane(from, to uint64) {
	b.Fleet.Relane(from, to)
	for _, step := range b.Steps.All {
		if step.Lane == from {
			step.Lane = to
		}
	}
}

// SpecBegun is the id of the spec that an atomic request's nodes have so far, or "".
func (b *Books) SpecBegun(lane uint64) string {
	if !b.Whole(lane) {
		return ""
	}
	if node := each.Find(b.Fleet.Astir(), func(n *fleet.Node) bool { return n.BootingIn(lane) }); node != nil {
		return node.Spec
	}
	if step := b.Steps.First(func(s *steps.Step) bool { return s.Lane == lane && s.Outstanding() > 0 }); step != nil {
		return step.Spec.ID
	}
	return ""
}
