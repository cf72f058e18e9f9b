package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// settleDrift accepts the outside changes that two lists, settleTime apart, agree on.
func (d *decision) settleDrift() {
	// A worker with other settings could explain a change, so the base moves only while all agree.
	agreed := d.in.Setup.Agreed
	var gone, failed, lost []*Node
	for _, node := range d.Nodes {
		switch {
		case node.Missing.IsZero() || !d.settled(node.Missing) || d.awaitsVerdict(node):
		case node.Use == Incoming:
			failed = append(failed, node)
		case node.Use != Held:
			gone = append(gone, node)
		case agreed || node.Holder != theBase:
			lost = append(lost, node)
		}
	}
	d.bury(gone)
	if len(failed) > 0 {
		d.discard(failed, func(node *Node) *failure {
			return failureOf(providers.Errorf(providers.Transient, "node %s vanished before it was put to use", node.ID))
		})
		d.forget(failed)
	}
	d.lose(lost)
	if agreed {
		d.adopt(filter(d.strangers(), func(n *Node) bool { return d.settled(n.Since) && !d.mayBeOwn(n) }))
	}
}

// mayBeOwn reports whether a step that is still open could have made a stranger. One that began later could not,
// so a group that is never calm adopts its strangers all the same.
func (d *decision) mayBeOwn(stranger *Node) bool {
	return slices.ContainsFunc(d.Steps, func(s *Step) bool {
		return s.Kind == GrowStep && !s.Began.After(stranger.Since) && (s.Answered || s.Doubt || d.flying(s))
	})
}

// lose takes held nodes that somebody else removed out of the record.
func (d *decision) lose(lost []*Node) {
	if len(lost) == 0 {
		return
	}
	before := d.Base
	strangers := filter(d.strangers(), func(n *Node) bool { return !d.mayBeOwn(n) })
	d.forget(lost)
	for _, node := range lost {
		switch {
		case len(strangers) > 0 && (node.Holder == theBase || d.Cloud.Counted):
			// One went and one came: that is a replacement, and moves nothing.
			strangers[0].giveTo(node.Holder, d.now)
			strangers = strangers[1:]
		case node.Holder == theBase && (!d.Settings.Heal || d.heir(theBase, 0) != nil || d.Target() > d.ceiling()):
			d.forfeit(theBase, 1, 0)
		}
	}
	outcome := "the base stays as it was"
	if d.Base != before {
		outcome = fmt.Sprintf("the base falls from %d to %d", before, d.Base)
	}
	d.emit(nil, events.Event{Kind: events.Drift, Nodes: shown(lost), Message: fmt.Sprintf("%s went without scaler asking; %s", plural(len(lost)), outcome)})
}
