package connector

import (
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// stallLimit is how many lists may show a runner stalled. One that is well takes a job within seconds.
const stallLimit = 3

// idleClock tells which held machines are of no use. It knows each by its runner's name.
type idleClock struct {
	mu       sync.Mutex
	machines map[string]idleness
}

type idleness struct {
	// since is when the machine was first seen, given its runner, or found busy.
	since time.Time
	// expired has the machine looked at now.
	expired bool
	// hadRunner is set once it is known to have had one, and missed counts the lists in a row that have lacked that.
	hadRunner bool
	missed    int
	// stalled counts the lists in a row that have shown its runner so.
	stalled int
	// unheld is set if the last status did not show it held.
	unheld bool
}

func (i *idleClock) set(name string, state idleness) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.machines == nil {
		i.machines = map[string]idleness{}
	}
	i.machines[name] = state
}

// restart gives every machine its time afresh.
func (i *idleClock) restart() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for name, state := range i.machines {
		state.since = time.Now()
		i.machines[name] = state
	}
}

// overdue names the held machines whose time is up. If jobs need their places, it also names
// those whose runner has vanished: Gitea drops that of a cancelled job, whose machine works on.
func (i *idleClock) overdue(held map[string]events.Node, runners []Runner, timeout time.Duration, needed bool) (names []string) {
	listed, stalled := map[string]bool{}, map[string]bool{}
	for _, runner := range runners {
		listed[runner.Name], stalled[runner.Name] = true, runner.Stalled
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	earlier := i.machines
	i.machines = make(map[string]idleness, len(held))
	// A status may be older than what is known of a machine, so it takes two in a row to forget one.
	for name, state := range earlier {
		if !state.unheld {
			state.unheld = true
			i.machines[name] = state
		}
	}
	for name := range held {
		state := earlier[name]
		state.unheld = false
		if state.since.IsZero() {
			state.since = time.Now()
		}
		if state.missed++; listed[name] || !state.hadRunner {
			state.hadRunner, state.missed = listed[name], 0
		}
		if state.stalled++; !stalled[name] {
			state.stalled = 0
		}
		// One whose job has just ended is missed once, and then says done.
		if i.machines[name] = state; state.expired || state.stalled > stallLimit || time.Since(state.since) >= timeout || (needed && state.missed > 1) {
			names = append(names, name)
		}
	}
	return names
}
