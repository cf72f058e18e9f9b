// Package simulation runs the real state machine, group.Decide, among models of all that surrounds it: workers, NATS
// and clouds. There is one goroutine, one fake clock and one source of chance, so a seed always plays out the same.
//
// [Run] plays a random history. The state machine's story tests script a [World] by hand.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/group"
)

// Dawn is when every world begins.
var Dawn = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// Latency is how long a message takes to or from the cloud.
const Latency = 50 * time.Millisecond

// World is one installation. The machine is asked to decide only when a request or an answer arrives or when its
// effects said so, so a wake-up that it forgets shows as a request that hangs.
type World struct {
	Now time.Time
	// Others is what groups outside the world use of the account's limits.
	Others group.Resources

	random  *rand.Rand
	groups  []*Group
	workers []*worker
	// joins counts the sessions of all workers.
	joins int
	// viewLags are the times that news of a worker may take to reach another.
	viewLags []time.Duration
	trap     *trap

	// agenda is in reverse order of time.
	agenda []appointment
	fail   func(message string)
	// history is kept only if telling is set.
	history []string
	telling bool
}

type appointment struct {
	at time.Time
	do func()
}

// NewWorld returns a world with no group or worker. A broken promise is passed to fail, which must not return.
func NewWorld(seed uint64, fail func(message string)) *World {
	return &World{Now: Dawn, random: rand.New(rand.NewPCG(seed, 2)), viewLags: []time.Duration{0}, fail: fail, telling: true}
}

func pick[T any](w *World, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *World) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// past reports whether an event has a time, and that time has come.
func past(event, at time.Time) bool { return !event.IsZero() && !event.After(at) }

func (w *World) after(wait time.Duration, do func()) {
	at := w.Now.Add(wait)
	i := len(w.agenda)
	for i > 0 && !w.agenda[i-1].at.After(at) {
		i--
	}
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

// Run lets time pass.
func (w *World) Run(span time.Duration) { w.RunUntil(span, func() bool { return false }) }

// RunUntil lets time pass until something is so, for a span at most.
func (w *World) RunUntil(span time.Duration, done func() bool) bool {
	end := w.Now.Add(span)
	for !done() {
		last := len(w.agenda) - 1
		if last < 0 || w.agenda[last].at.After(end) {
			w.moveTo(end)
			return false
		}
		next := w.agenda[last]
		w.agenda = w.agenda[:last]
		if next.at.After(w.Now) {
			w.moveTo(next.at)
		}
		next.do()
	}
	return true
}

func (w *World) moveTo(now time.Time) {
	for _, g := range w.groups {
		g.Cloud.noteCount(now)
	}
	w.Now = now
}

func (w *World) note(format string, args ...any) {
	if w.telling {
		w.history = append(w.history, fmt.Sprintf("%9.2fs ", w.Now.Sub(Dawn).Seconds())+fmt.Sprintf(format, args...))
	}
}

// History is what has happened, a line for each thing.
func (w *World) History() []string { return w.history }

// Fatalf ends the run.
func (w *World) Fatalf(format string, args ...any) {
	w.fail(fmt.Sprintf("at %.2fs: ", w.Now.Sub(Dawn).Seconds()) + fmt.Sprintf(format, args...))
}
