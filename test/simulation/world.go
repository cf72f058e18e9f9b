// Package simulation runs the real loop, core and records among models of all that surrounds them: workers, NATS
// and clouds. One thing runs at a time, on one fake clock and one source of chance, so a seed always plays out the same.
//
// [Run] plays a random history. The state machine's story tests script a [World] by hand.
package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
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
	Others settings.Resources
	// GatewayDown keeps every call of a machine from the workers.
	GatewayDown bool
	// HistoryDown has the history stream take nothing.
	HistoryDown bool
	hasTokens   bool

	random  *rand.Rand
	groups  []*Group
	workers []*worker
	// joins counts the sessions of all workers, and secrets their seeds for tokens.
	joins, secrets int
	stream         []*message
	// rosterLags and feedLags are the times that news of a worker, and a request, may take to reach a worker.
	rosterLags, feedLags []time.Duration
	// With eager set every save is encoded, and with thorough read back too. PartSize is the most that a message holds.
	eager, thorough bool
	partSize        int
	// calm is set if nothing befalls workers or NATS.
	calm bool
	// unheard is set while workers join that may not listen, and so are never ousted.
	unheard bool
	trap    *trap

	// agenda is in reverse order of time.
	agenda       []appointment
	appointments uint64
	// current is the task that is running, if any, and failure what has gone wrong in it.
	current *task
	failure string
	fail    func(message string)
	// history is kept only if telling is set.
	history []string
	telling bool
}

type appointment struct {
	at time.Time
	id uint64
	// by is the worker that does it, if any.
	by *worker
	do func()
}

// NewWorld returns a world with no group or worker. A broken promise is passed to fail, which must not return.
func NewWorld(seed uint64, fail func(message string)) *World {
	return &World{
		Now: Dawn, random: rand.New(rand.NewPCG(seed, 2)),
		rosterLags: []time.Duration{0}, feedLags: []time.Duration{0},
		eager: true, thorough: true, partSize: 4 << 10, fail: fail, telling: true,
	}
}

func pick[T any](w *World, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *World) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// past reports whether an event has a time, and that time has come.
func past(event, at time.Time) bool { return !event.IsZero() && !event.After(at) }

func (w *World) after(wait time.Duration, do func()) { w.schedule(wait, nil, do) }

func (w *World) schedule(wait time.Duration, by *worker, do func()) (id uint64) {
	at := w.Now.Add(wait)
	i := len(w.agenda)
	for i > 0 && !w.agenda[i-1].at.After(at) {
		i--
	}
	w.appointments++
	w.agenda = slices.Insert(w.agenda, i, appointment{at, w.appointments, by, do})
	return w.appointments
}

func (w *World) cancel(id uint64) bool {
	i := slices.IndexFunc(w.agenda, func(a appointment) bool { return a.id == id })
	if i >= 0 {
		w.agenda = slices.Delete(w.agenda, i, i+1)
	}
	return i >= 0
}

// Close lets the workers' tasks end.
func (w *World) Close() {
	w.fail, w.telling = func(string) {}, false
	for _, k := range w.workers {
		k.crash()
		k.unwind()
	}
}

func (w *World) group(name string) *Group {
	return each.Find(w.groups, func(g *Group) bool { return g.name == name })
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
		if next.by != nil {
			next.by.do(next.do)
		} else {
			next.do()
		}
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

// Fatalf ends the run. A task goes on until it next waits: the loop would take its panic for a bug of its own.
func (w *World) Fatalf(format string, args ...any) {
	failure := fmt.Sprintf("at %.2fs: ", w.Now.Sub(Dawn).Seconds()) + fmt.Sprintf(format, args...)
	if w.current == nil {
		w.fail(failure)
	} else {
		w.failure = cmp.Or(w.failure, failure)
	}
}
