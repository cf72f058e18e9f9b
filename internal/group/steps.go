package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/pkg/providers"
)

// StepKind is the provider method that a step calls.
type StepKind string

// The kinds of step.
const (
	GrowStep     StepKind = "grow"
	RemoveStep   StepKind = "remove"
	WithdrawStep StepKind = "withdraw"
)

// maxUnanswered is how many calls of one kind a group has under way, when the earlier ones are slow.
const maxUnanswered = 4

// Step is one provider change, with a key and fixed arguments.
type Step struct {
	Key   string   `json:"key"`
	Kind  StepKind `json:"kind"`
	Count int      `json:"count,omitempty"`
	Total int      `json:"total,omitempty"`
	Spec  *Spec    `json:"spec,omitempty"`
	IDs   []string `json:"ids,omitempty"`
	Epoch int      `json:"epoch,omitempty"`
	// For is the lane that its nodes are reserved for.
	For uint64 `json:"for,omitempty"`
	// UpTo is the newest request that it was last sent for.
	UpTo uint64 `json:"upTo,omitempty"`
	// Cause is the oldest request that it was last sent for, for logs and traces.
	Cause *Ticket `json:"-"`

	Began    time.Time `json:"began,omitzero"`
	Answered bool      `json:"answered,omitempty"`
	// Doubt is set once a send may have taken effect without saying so.
	Doubt bool `json:"doubt,omitempty"`
	// Quiet is when anything was last heard of it. Its nodes get settleTime from then to appear.
	Quiet time.Time `json:"quiet,omitzero"`
	Tries Tries     `json:"tries,omitzero"`
	// Failed is set once its failure has been counted.
	Failed bool `json:"failed,omitempty"`
	// Verdict is why a removal that is in doubt failed. It stands only if a settled list still shows the nodes.
	Verdict Cause  `json:"verdict,omitzero"`
	Ref     string `json:"ref,omitempty"`
	// Expect is how many nodes are counted on from it, and Got how many have appeared.
	Expect int `json:"expect,omitempty"`
	Got    int `json:"got,omitempty"`
	// Made names those that appeared while it could still be sent again.
	Made []string `json:"made,omitempty"`
	// Absorbed is the owed capacity that its total takes up again.
	Absorbed int `json:"absorbed,omitempty"`
}

// Grow is the step as a provider takes it.
func (s *Step) Grow() providers.GrowStep {
	return providers.GrowStep{Key: s.Key, Count: s.Count, Total: s.Total, Resend: s.Doubt || s.Tries.Failures > 0}
}

func (s *Step) direction() events.Direction {
	if s.Kind == GrowStep {
		return events.Up
	}
	return events.Down
}

func (s *Step) outstanding() int { return max(s.Expect-s.Got, 0) }

func (r *Record) step(key string) *Step {
	return find(r.Steps, func(s *Step) bool { return s.Key == key })
}

func (r *Record) oldestOutstanding() *Step {
	return find(r.Steps, func(s *Step) bool { return s.outstanding() > 0 })
}

func (d *decision) flying(step *Step) bool {
	_, flying := d.mem.inFlight[step.Key]
	return flying
}

// mayStart reports whether a new step can be sent now. Waiting for the last one's answer is what merges a burst.
func (d *decision) mayStart(kind StepKind) bool {
	unanswered := 0
	for _, step := range d.Steps {
		if step.Answered || (step.Kind != kind && !d.Cloud.Counted) {
			continue
		}
		// A counting cloud's total depends on the order of its calls, so they go one at a time.
		if unanswered++; d.Cloud.Counted || unanswered >= maxUnanswered {
			return false
		}
		if sent, flying := d.mem.inFlight[step.Key]; flying && !d.come(sent.Add(d.Settings.PollInterval)) {
			return false
		}
	}
	return d.listIsFresh()
}

func (d *decision) start(step *Step) {
	d.StepCount++
	step.Key = idempotency.StepKey(d.ID, d.StepCount, uint16(d.random.Uint32()))
	step.Began = d.now
	d.Steps = append(d.Steps, step)
	d.send(step)
}

func (d *decision) send(step *Step) {
	step.UpTo, step.Cause = d.Serial, nil
	for _, open := range d.servedBy(step) {
		open.Attempts++
		if step.Cause == nil {
			step.Cause = new(open.Ticket)
		}
	}
	d.mem.inFlight[step.Key] = d.now
	d.out.Calls = append(d.out.Calls, *step)
}

// servedBy lists the open requests that a step is sent for, oldest first.
func (d *decision) servedBy(step *Step) []*Open {
	var served []*Open
	switch step.Kind {
	case GrowStep:
		d.eachUncovered(step.For, step, func(open *Open, _ int) { served = append(served, open) })
		if step.For == sharedLane {
			served = append(served, filter(d.Open, (*Open).rolls)...)
		}
	case RemoveStep:
		waiting := map[uint64]bool{}
		for _, node := range d.nodesOf(step) {
			waiting[node.For] = true
		}
		served = filter(d.Open, func(o *Open) bool { return waiting[o.Serial] })
	case WithdrawStep:
	}
	return served
}

// resendSteps sends unanswered steps again, unchanged, for as long as they are wanted.
func (d *decision) resendSteps() {
	for _, step := range d.Steps {
		if step.Answered || d.flying(step) || d.paused(step.direction()) || !d.wanted(step) || !d.come(step.Tries.NextTry) {
			continue
		}
		if step.Kind == GrowStep && step.Doubt && d.Settings.Keyless && !d.settled(step.Quiet) {
			continue
		}
		if d.listIsFresh() {
			d.send(step)
		}
	}
}

// wanted reports whether sending a step again would do more good than harm.
func (d *decision) wanted(step *Step) bool {
	switch {
	case d.Cloud.Counted && d.paused(step.direction()):
		// It would hold up the other direction for as long as the pause lasts.
		return false
	case step.Kind == RemoveStep:
		// A node can become ready, and get work, between two sends.
		return !step.Failed && !slices.ContainsFunc(d.nodesOf(step), d.needsDrain)
	case slices.ContainsFunc(step.Made, func(id string) bool { n := d.byID[id]; return n == nil || n.Use == Leaving || n.going() }):
		// The provider would make anew a node that has gone by then, and no room is kept for that.
		return false
	}
	lacking := d.demand(step.For) - d.supply(step.For, step)
	return step.outstanding() > 0 && 2*lacking >= step.outstanding() && d.room() >= 0
}

// closeSteps drops the grow steps that nothing more will come of, and the removals that must not be sent again.
func (d *decision) closeSteps() {
	for _, step := range slices.Clone(d.Steps) {
		switch {
		case d.flying(step):
		case step.Kind == WithdrawStep:
			// Its total may be out of date, so a new one takes its place.
			d.dropStep(step)
		case step.Kind == RemoveStep:
			if !d.wanted(step) && (!step.Doubt || d.settled(step.Quiet)) {
				d.closeRemoval(step)
			}
		case step.outstanding() == 0:
			d.dropStep(step)
		case !step.Answered && d.wanted(step):
		case !step.Answered && !step.Doubt:
			d.retract(step)
			d.dropStep(step)
		case d.settled(step.Quiet):
			lost := step.outstanding()
			d.writeOff(step, lost)
			d.dropStep(step)
			if step.Answered && !step.Failed {
				d.growthFailed(step, failureOf(providers.Errorf(providers.Transient, "%s that the provider accepted never appeared", plural(lost))))
			}
		}
	}
}

func (d *decision) dropStep(step *Step) {
	d.Steps = slices.DeleteFunc(d.Steps, func(s *Step) bool { return s == step })
}

func (d *decision) absorbAnswer(answer Answer) {
	delete(d.mem.inFlight, answer.Key)
	d.mem.called = d.now
	step := d.step(answer.Key)
	if step == nil || step.Answered {
		return
	}
	failure := failureOf(answer.Err)
	if failure != nil && failure.passing() {
		for _, open := range d.servedBy(step) {
			if open.Serial <= step.UpTo {
				open.Attempts = max(open.Attempts-1, 0)
			}
		}
	}
	switch step.Kind {
	case GrowStep:
		d.absorbGrow(step, answer.Grown, failure)
	case RemoveStep:
		d.absorbRemove(step, answer.Removed, failure)
	case WithdrawStep:
		d.absorbWithdraw(step, failure)
	}
}

// resendLater keeps a step whose answer was not definite.
func (d *decision) resendLater(step *Step, failure *failure) {
	if failure.kind == providers.Unknown {
		step.Doubt, step.Quiet = true, d.now
	}
	d.backOff(&step.Tries, failure)
	if failure.passing() {
		d.noteFailure(failure)
		d.tellRetry(d.servedBy(step), failure, step.Tries.NextTry)
	}
}
