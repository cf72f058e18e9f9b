package group_test

import (
	"cmp"
	"errors"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

// silence is what a machine says when nobody answers for it.
const silence events.DrainStatus = "silence"

func (w *world) drainOverNATS() {
	w.settings.Drain = group.Drain{Via: "nats", Timeout: time.Minute}
}

// respond is the drain responder.
func (w *world) respond(ask group.Ask) group.Reply {
	m, reply := w.cloud.machine(ask.Node.ID), group.Reply{Ask: ask}
	if ask.Action == events.Undrain {
		w.note("undrain %s", m.id)
		m.cordoned, m.drained = false, false
		return reply
	}
	status := cmp.Or(m.says, events.Drained)
	if !m.cordoned || status == events.Drained {
		w.note("drain %s: %s", m.id, status)
	}
	m.asks++
	m.cordoned, m.drained = true, status == events.Drained
	if status == silence {
		reply.Err = errors.New("no answer")
	} else {
		reply.Status = status
	}
	return reply
}

// account is the ledger: the group's entry, and what the other groups use.
type account struct {
	entry, others group.Resources
	number        uint64
}

func (w *world) book(booking group.Booking) group.Booked {
	booked := group.Booked{Booking: booking}
	if booking.Number < w.account.number {
		booked.Err = errors.New("late")
		return booked
	}
	room, limit := w.settings.Limits.Room(w.account.others.Plus(1, booking.Have), booking.Each)
	if booked.Granted = min(room, booking.Count); room < booking.Count {
		if booked.Full = limit; booking.Whole {
			booked.Granted = 0
		}
	}
	w.account.entry, w.account.number = booking.Have.Plus(booked.Granted, booking.Each), booking.Number
	w.note("ledger: has %d, gets %d of %d", booking.Have.Nodes, booked.Granted, booking.Count)
	return booked
}

// reconfigure gives the worker changed settings.
func (w *world) reconfigure() { w.poke(w.mail) }

// changeSpec makes the settings need new machines.
func (w *world) changeSpec() {
	spec := w.settings.Specs[0]
	spec.ID, spec.Machine = spec.ID+"'", spec.Machine+"'"
	w.settings.Specs = append([]group.Spec{spec}, w.settings.Specs[1:]...)
	w.note("the spec is now %s", spec.ID)
	w.reconfigure()
}

func (w *world) addFallbacks(ids ...string) {
	for _, id := range ids {
		w.settings.Specs = append(w.settings.Specs, group.Spec{ID: id, Machine: id, Label: id})
	}
}

func (w *world) claim(source, name string, n int) string {
	return w.send(events.Request{Action: events.Claim, Source: source, Name: name, Count: n})
}

func (w *world) release(source, name string, nodes ...string) string {
	return w.send(events.Request{Action: events.Release, Source: source, Name: name, Nodes: nodes})
}

func (w *world) protect(source string, nodes ...string) string {
	return w.send(events.Request{Action: events.Protect, Source: source, Nodes: nodes, TTL: time.Hour})
}

func (w *world) replace(nodes ...string) string {
	return w.send(events.Request{Action: events.Replace, Nodes: nodes})
}

// expectLive checks exactly which machines are not on their way out.
func (w *world) expectLive(ids ...string) {
	w.t.Helper()
	w.equal("machines", len(w.cloud.live()), len(ids))
	for _, id := range ids {
		w.expect(w.cloud.machine(id).deleted.IsZero(), id+" to stay")
	}
}
