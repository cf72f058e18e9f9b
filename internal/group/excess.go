package group

import (
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// Owed is capacity that a counting cloud was asked for and may still deliver, though no step counts on it.
// Nodes that arrive against it are scaler's own, and never raise the base.
type Owed struct {
	Count int `json:"count,omitempty"`
	// Since is when the cloud was last known to be working on it.
	Since time.Time `json:"since,omitzero"`
	// Withdrawn is when the cloud agreed to stop.
	Withdrawn time.Time `json:"withdrawn,omitzero"`
	Tries     Tries     `json:"tries,omitzero"`
	// Begun is set from the start of a withdrawal until one succeeds, even once nothing is owed: a provider may have
	// left it half done.
	Begun bool `json:"begun,omitempty"`
}

// writeOff stops counting on some of a step's nodes.
func (d *decision) writeOff(step *Step, n int) {
	step.Expect -= n
	d.owe(n)
}

// retract stops counting on a step that is known not to have moved the cloud's count.
func (d *decision) retract(step *Step) {
	d.owe(min(step.Absorbed, step.outstanding()))
	step.Expect = step.Got
}

func (d *decision) owe(n int) {
	if d.Cloud.Counted && n > 0 {
		d.Owed = Owed{Count: d.Owed.Count + n, Since: d.now, Tries: d.Owed.Tries, Begun: d.Owed.Begun}
	}
}

// shedExcess gives up what is on its way and no longer needed, and sets going the warm nodes whose time is up.
func (d *decision) shedExcess() {
	if d.paused(events.Down) {
		return
	}
	demand := d.demand(sharedLane)
	incoming := filter(d.Nodes, func(n *Node) bool { return n.Use == Incoming && n.For == sharedLane })
	if d.Cloud.Counted {
		excess := d.supply(sharedLane, nil) - demand
		for _, step := range slices.Backward(d.Steps) {
			if n := min(excess, step.outstanding()); n > 0 && step.Answered && step.For == sharedLane {
				d.writeOff(step, n)
				excess -= n
			}
		}
		d.Steps = slices.DeleteFunc(d.Steps, func(s *Step) bool { return s.Kind == GrowStep && s.Answered && s.outstanding() == 0 })
	}
	if d.Cloud.Counted {
		// What passes for a late delivery may be the successor of a node whose loss has yet to settle.
		demand += count(d.Nodes, func(n *Node) bool { return n.Use == Held && n.lost() })
	}
	if excess := len(incoming) - demand; excess > 0 {
		slices.SortStableFunc(inVictimOrder(incoming), func(a, b *Node) int { return falseFirst(a.protected(), b.protected()) })
		for _, node := range incoming[:excess] {
			node.become(Leaving, d.now)
			if open := find(d.Open, func(o *Open) bool { return o.Shed > 0 }); open != nil {
				open.Shed--
				node.For, node.Lowered = open.Serial, open.Holder == theBase && open.Action != events.Replace
			}
		}
	}

	// Warm nodes that a waiting lane cannot use must not keep it from growing.
	crowding := -d.room() - count(d.Nodes, func(n *Node) bool { return n.Use == Leaving })
	warm := filter(d.Nodes, func(n *Node) bool { return n.Use == Warm && !n.protected() })
	if len(warm) == 0 {
		return
	}
	lacking := 0
	for _, lane := range d.lanes() {
		lacking += lane.lacking
	}
	crowding = min(crowding+lacking, lacking)
	for i, node := range inVictimOrder(warm) {
		if (i < crowding || d.outdated(node) || !d.coldAt(node).After(d.mem.horizon)) && d.come(node.Removal.NextTry) && d.listIsFresh() {
			node.Use = Leaving
		}
	}
}

// coldAt is when a warm node's scaleDownDelay ends.
func (r *Record) coldAt(node *Node) time.Time { return node.Since.Add(r.Settings.ScaleDownDelay) }

// excessLeft reports whether capacity that nobody needs is still on its way.
func (d *decision) excessLeft() bool {
	return d.supply(sharedLane, nil) > d.demand(sharedLane) || (d.Owed.Count > 0 && d.Owed.Withdrawn.IsZero())
}

// withdrawing reports whether a counting cloud is to be told to stop. It is not if a new try is about to need
// what it owes.
func (d *decision) withdrawing() bool {
	if !d.Owed.Withdrawn.IsZero() || d.paused(events.Down) {
		return false
	}
	if d.Owed.Count == 0 {
		return d.Owed.Begun
	}
	return d.paused(events.Up) || !slices.ContainsFunc(d.lanes(), func(l lane) bool { return l.lacking >= d.Owed.Count })
}

// withdraw lowers a counting cloud's count by what it owes.
func (d *decision) withdraw() {
	if d.withdrawing() && d.come(d.Owed.Tries.NextTry) && d.mayStart(WithdrawStep) {
		d.Owed.Begun = true
		d.start(&Step{Kind: WithdrawStep, Total: d.cloudCount()})
	}
}

// absorbWithdraw never resends a step: a withdrawal is harmless to repeat, and its total may be out of date.
func (d *decision) absorbWithdraw(step *Step, failure *failure) {
	d.dropStep(step)
	d.Owed.Begun = failure != nil
	switch {
	case failure != nil:
		d.noteFailure(failure)
		d.backOff(&d.Owed.Tries, failure)
	case step.Total <= d.cloudCount():
		d.Owed.Withdrawn, d.Owed.Tries = d.now, Tries{}
	}
}

// settleOwed closes the account once the cloud has shown for settleTime that nothing more is coming.
// The list before this one began at a time.
func (d *decision) settleOwed(undelivered int, before time.Time) {
	switch {
	case d.Owed.Count == 0:
		d.Owed.close()
	case undelivered > d.outstanding() || slices.ContainsFunc(d.Steps, func(s *Step) bool { return s.Kind == GrowStep && !s.Answered }):
		d.refresh(&d.Owed.Since)
		if !d.Owed.Withdrawn.IsZero() && d.settled(d.Owed.Withdrawn) {
			d.Owed.Withdrawn = time.Time{}
		}
	case d.Owed.Withdrawn.IsZero() && d.mem.listed.Sub(before) > 2*d.Settings.PollInterval+d.Settings.SettleTime/2:
		// It may have delivered while nobody was looking, and lists lag.
		d.refresh(&d.Owed.Since)
	case d.settled(latest(d.Owed.Since, d.Owed.Withdrawn)):
		d.Owed.close()
	}
}

func (o *Owed) close() {
	if o.Begun {
		*o = Owed{Begun: true, Tries: o.Tries}
	} else {
		*o = Owed{}
	}
}
