package group

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// maxRetryEvents is how many requests hear of one failed call. The rest can read it in the group's status.
const maxRetryEvents = 100

// emit queues an event about a request, or about the group if ticket is nil.
func (d *decision) emit(ticket *Ticket, event events.Event) {
	if ticket != nil {
		event.ID, event.Source = ticket.id(), ticket.source()
	}
	d.out.Events = append(d.out.Events, event)
}

func (d *decision) tellRetry(opens []*Open, failure *failure, nextTry time.Time) {
	event := events.Event{Kind: events.Retrying, Reason: failure.Reason, Message: failure.Message, NextTry: nextTry}
	if len(opens) == 0 {
		d.emit(nil, event)
	}
	for _, open := range opens[:min(len(opens), maxRetryEvents)] {
		event.Attempt = open.Attempts
		d.emit(&open.Ticket, event)
	}
}

// report emits the progress of this run, and stamps every event with the group's size.
func (d *decision) report() {
	if len(d.Open) > 0 || len(d.arrived)+len(d.departed) > 0 {
		p := d.progress()
		d.out.Events = slices.Grow(d.out.Events, count(d.Open, func(o *Open) bool { return o.Serial >= d.firstNew }))
		for _, open := range d.Open {
			if open.Serial >= d.firstNew {
				d.emit(&open.Ticket, events.Event{Kind: events.Accepted, Total: open.Asked + open.Shed + p.going[open.Serial]})
			}
			holdUp := d.holdUp(open, p)
			if holdUp != "" && holdUp != open.Told {
				d.emit(&open.Ticket, events.Event{Kind: events.Waiting, Message: "waiting for " + holdUp})
			}
			open.Told = holdUp
		}
		d.reportNodes(events.NodeReady, d.arrived, func(o *Open) (int, int) { return len(o.Added), o.Want })
		d.reportNodes(events.NodeRemoved, d.departed, func(o *Open) (int, int) { return o.RemovedCount, p.going[o.Serial] })
	}
	if len(d.out.Events) == 0 {
		return
	}
	target, ready := d.Target(), d.Ready()
	for i := range d.out.Events {
		event := &d.out.Events[i]
		event.Group, event.Target, event.Ready, event.Time = d.Group, target, ready, d.now
	}
}

// reportNodes sends one event for each request that is still open. The nodes of the others, whose results say
// the same, share one.
func (d *decision) reportNodes(kind events.Kind, byRequest map[uint64][]*Node, tally func(*Open) (done, left int)) {
	var others []*Node
	for _, serial := range slices.Sorted(maps.Keys(byRequest)) {
		open := d.open(serial)
		if open == nil {
			others = append(others, byRequest[serial]...)
			continue
		}
		done, left := tally(open)
		d.emit(&open.Ticket, events.Event{Kind: kind, Nodes: shown(byRequest[serial]), Done: done, Total: done + left})
	}
	for nodes := range slices.Chunk(others, events.MaxListedNodes) {
		d.emit(nil, events.Event{Kind: kind, Nodes: shown(nodes)})
	}
}

// holdUp names what keeps a request from the provider, if anything does.
func (r *Record) holdUp(open *Open, p progress) string {
	switch {
	case r.Held:
		return "the group's hold to end"
	case open.Queued:
		return fmt.Sprintf("room for %s under the max of %d", plural(open.Count), r.ceiling())
	case r.paused(open.Direction):
		return "the group to be resumed"
	case p.draining[open.Serial] > 0:
		return "nodes to drain"
	case p.warm[open.Serial] > 0 && r.Settings.ScaleDownDelay > 0:
		return "scaleDownDelay to pass"
	}
	return ""
}

// waitingFor says in words what a request waits for.
func (r *Record) waitingFor(open *Open) string { return r.waitingForGiven(open, r.progress()) }

func (r *Record) waitingForGiven(open *Open, p progress) string {
	switch holdUp := r.holdUp(open, p); {
	case holdUp != "":
		return holdUp
	case open.Want > 0:
		return plural(open.Want) + " to become ready"
	case open.rolls() && p.going[open.Serial] == 0:
		left, _ := r.rollLeft(open)
		return "successors for " + plural(left+open.Vacated)
	case p.going[open.Serial] > 0:
		return plural(p.going[open.Serial]) + " to be removed"
	case open.Shed > 0:
		return plural(open.Shed) + " to be withdrawn"
	case p.unsettled[open.Holder] > 0:
		return plural(p.unsettled[open.Holder]) + " that the provider does not show as ready"
	}
	return "earlier changes, or a fresh list"
}
