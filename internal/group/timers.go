package group

import (
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// nextTimer is the earliest time at which something lapses that a request could still save.
func (d *decision) nextTimer() time.Time {
	var next time.Time
	for _, open := range d.Open {
		next = earliest(next, open.Deadline)
	}
	for _, pause := range d.Pauses {
		next = earliest(next, pause.Until)
	}
	for _, claim := range d.Claims {
		if !claim.Scheduled && d.holdsMayLapse() {
			next = earliest(next, claim.ExpiresAt)
		}
	}
	for _, node := range d.Nodes {
		for _, protection := range node.Protections {
			if d.holdsMayLapse() {
				next = earliest(next, protection.Until)
			}
		}
		if node.Use != Warm {
			continue
		}
		if cold := d.coldAt(node); cold.After(d.mem.horizon) {
			next = earliest(next, cold)
		}
	}
	return next
}

// holdsMayLapse reports whether claims and protections run out. They do not while a renewal could be among the
// requests that cannot be decided yet.
func (d *decision) holdsMayLapse() bool { return len(d.Parked) == 0 }

// fireTimers moves the stream's clock up to a time, firing the timers on the way in order.
func (d *decision) fireTimers(until time.Time) {
	for next := d.nextTimer(); reached(next, until); next = d.nextTimer() {
		d.at, d.mem.horizon = next, latest(d.mem.horizon, next)
		d.lift(func(p Pause) bool { return reached(p.Until, next) })
		for _, open := range filter(d.Open, func(o *Open) bool { return o.over(next) }) {
			d.abort(open, Cause{events.Timeout, "timed out waiting for " + d.waitingFor(open) + d.lastErrorSince(open.Stored)})
		}
		if d.holdsMayLapse() {
			d.expireClaims()
			for _, node := range d.Nodes {
				node.unprotect(func(p Protection) bool { return reached(p.Until, next) })
			}
		}
		d.grant()
	}
	d.at, d.mem.horizon = until, latest(d.mem.horizon, until)
}

func (r *Record) lastErrorSince(since time.Time) string {
	if r.LastError == nil || r.LastError.At.Before(since) {
		return ""
	}
	return "; last error: " + r.LastError.Message
}
