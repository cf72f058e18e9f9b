package equinixmetal

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ledgerLife is how long a step is remembered, on top of the time that lists take to show its devices.
const ledgerLife = time.Hour

// ledger remembers the devices of recent steps. A step that was throttled halfway is sent again at once,
// when no list need show its first half yet.
type ledger struct {
	mu    sync.Mutex
	steps map[stepID]*stepEntry
}

// lastHalt is when any provider of this process last left a step half made, to be sent again at once. A reload of the
// configuration hands such a step to a new provider, whose ledger is empty. Another process needs no such warning:
// a worker that takes a group over waits for the lists itself.
var lastHalt atomic.Pointer[time.Time]

type stepID struct{ group, key string }

type stepEntry struct {
	// unseenUntil is the latest that another provider of this process can have halted the step. It never changes.
	unseenUntil time.Time

	mu      sync.Mutex
	touched time.Time
	devices []device
}

// open returns a step's entry, and drops those of other steps that have been idle for longer than life.
func (l *ledger) open(id stepID, firstSend bool, life time.Duration) *stepEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.steps == nil {
		l.steps = map[stepID]*stepEntry{}
	}
	if l.steps[id] == nil {
		l.steps[id] = &stepEntry{}
		if halted := lastHalt.Load(); halted != nil && !firstSend {
			l.steps[id].unseenUntil = *halted
		}
	}
	l.steps[id].note()
	maps.DeleteFunc(l.steps, func(_ stepID, entry *stepEntry) bool { return entry.idle() > life })
	return l.steps[id]
}

// note adds devices, or brings them up to date.
func (e *stepEntry) note(devices ...device) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.touched = time.Now()
	for _, d := range devices {
		if i := slices.IndexFunc(e.devices, func(known device) bool { return known.ID == d.ID }); i >= 0 {
			e.devices[i] = d
		} else {
			e.devices = append(e.devices, d)
		}
	}
}

func (e *stepEntry) made() []device {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.devices)
}

func (e *stepEntry) idle() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.touched)
}
