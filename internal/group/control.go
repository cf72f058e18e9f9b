package group

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
)

// cancel ends an open or parked request of the same source. One that has ended, or never was, is left as it is.
func (d *decision) cancel(open *Open, request events.Request) {
	key := events.Key{Group: open.Key.Group, Source: open.Key.Source, ID: events.Token(request.Request)}
	cause := Cause{events.Cancelled, fmt.Sprintf("cancelled by %q", open.id())}
	if target := find(d.Open, func(o *Open) bool { return o.Key == key }); target != nil {
		d.abort(target, cause)
		open.Changed = true
	}
	if i := slices.IndexFunc(d.Parked, func(p *Parked) bool { return p.Key == key }); i >= 0 {
		d.refuse(d.Parked[i], cause)
		d.Parked = slices.Delete(d.Parked, i, i+1)
		open.Changed = true
	}
}

// paused reports whether a direction is held; for the empty one, whether either is.
func (r *Record) paused(direction events.Direction) bool {
	return slices.ContainsFunc(r.Pauses, func(p Pause) bool { return direction == "" || p.Direction == direction })
}

func directions(direction events.Direction) []events.Direction {
	if direction == "" {
		return []events.Direction{events.Up, events.Down}
	}
	return []events.Direction{direction}
}

// pause keeps one pause for each source and direction, so that a short one never ends another source's long one.
func (d *decision) pause(open *Open, request events.Request) *Cause {
	for _, direction := range directions(request.Direction) {
		if count(d.Pauses, func(p Pause) bool { return p.Direction == direction && p.Source != open.source() }) >= maxPauses {
			return &Cause{events.Limit, fmt.Sprintf("%d other sources have paused scaling %s already", maxPauses, direction)}
		}
	}
	for _, direction := range directions(request.Direction) {
		pause := Pause{Direction: direction, Source: open.source(), Reason: clip(request.Reason), Since: d.at}
		if request.TTL > 0 {
			pause.Until = open.Stored.Add(request.TTL)
		}
		i := slices.IndexFunc(d.Pauses, func(p Pause) bool { return p.Direction == direction && p.Source == pause.Source })
		if i < 0 {
			d.Pauses, open.Changed = append(d.Pauses, pause), true
			continue
		}
		open.Changed = open.Changed || !d.Pauses[i].Until.Equal(pause.Until)
		pause.Since = d.Pauses[i].Since
		d.Pauses[i] = pause
	}
	d.holdCountdowns()
	return nil
}

// resume lifts every source's pauses in its direction.
func (d *decision) resume(open *Open, request events.Request) {
	open.Changed = d.lift(func(p Pause) bool { return request.Direction == "" || p.Direction == request.Direction })
}

func (d *decision) lift(match func(Pause) bool) bool {
	before := len(d.Pauses)
	d.Pauses = slices.DeleteFunc(d.Pauses, match)
	if len(d.Pauses) == before {
		return false
	}
	d.mem.resumed = d.now
	d.holdCountdowns()
	return true
}

func (d *decision) holdCountdowns() {
	for _, open := range d.Open {
		open.hold(d.paused(open.Direction), d.at)
	}
	for _, parked := range d.Parked {
		parked.hold(d.paused(d.directionOf(parked.Request)), d.at)
	}
}
