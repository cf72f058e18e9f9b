package demand

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/pkg/events"
)

// maxPauses is for each direction.
const maxPauses = 1000

// Pause holds provider changes in one direction. It is replaced, never changed.
type Pause struct {
	Direction events.Direction `json:"direction"`
	Source    string           `json:"source"`
	Reason    string           `json:"reason,omitempty"`
	Since     time.Time        `json:"since"`
	Until     time.Time        `json:"until,omitzero"`
}

// Paused reports whether a direction is held; for the empty one, whether either is.
func (d *Demand) Paused(direction events.Direction) bool {
	return slices.ContainsFunc(d.Pauses, func(p *Pause) bool { return direction == "" || p.Direction == direction })
}

// Pause holds a direction, or both if none is given. There is one pause for each source and direction, so that a short
// one never ends another source's long one.
func (d *Demand) Pause(pause Pause) (changed bool, refusal *turn.Cause) {
	directions := []events.Direction{pause.Direction}
	if pause.Direction == "" {
		directions = []events.Direction{events.Up, events.Down}
	}
	for _, direction := range directions {
		if each.Count(d.Pauses, func(p *Pause) bool { return p.Direction == direction && p.Source != pause.Source }) >= maxPauses {
			return false, turn.Because(events.Limit, "%d other sources have paused scaling %s already", maxPauses, direction)
		}
	}
	for _, direction := range directions {
		next := pause
		next.Direction = direction
		i := slices.IndexFunc(d.Pauses, func(p *Pause) bool { return p.Direction == direction && p.Source == pause.Source })
		if i < 0 {
			d.Pauses, changed = append(d.Pauses, &next), true
			continue
		}
		changed = changed || !d.Pauses[i].Until.Equal(pause.Until)
		next.Since, d.Pauses[i] = d.Pauses[i].Since, &next
	}
	return changed, nil
}

// Lift ends the pauses that match, and reports whether there were any.
func (d *Demand) Lift(match func(*Pause) bool) bool {
	before := len(d.Pauses)
	if d.Pauses = slices.DeleteFunc(d.Pauses, match); len(d.Pauses) == before {
		return false
	}
	d.t.Resumed = d.t.Now
	return true
}
