package connector

import (
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestAnOlderStatusDoesNotEraseWhatIsKnownOfAMachine(t *testing.T) {
	for what, known := range map[string]idleness{"given a runner": {hadRunner: true}, "undrained": {expired: true}} {
		var clock idleClock
		clock.set("new", known)
		if names := clock.overdue(nil, nil, time.Hour, true); len(names) != 0 {
			t.Errorf("%s: %v is overdue, though not held", what, names)
		}
		held := map[string]events.Node{"new": {}}
		clock.overdue(held, nil, time.Hour, true)
		if names := clock.overdue(held, nil, time.Hour, true); !slices.Equal(names, []string{"new"}) {
			t.Errorf("%s, and in no list of runners since: overdue are %v", what, names)
		}

		for range 2 {
			clock.overdue(nil, nil, time.Hour, true)
		}
		if len(clock.machines) != 0 {
			t.Errorf("%s, and gone: %v is remembered", what, clock.machines)
		}
	}
}

func TestARunnerThatWasFoundBusyIsMissedWhenItVanishes(t *testing.T) {
	ci := &fakeCI{runners: map[int64]Runner{}}
	c := New(Settings{Name: "forge", Group: "ci", IdleTimeout: time.Hour}, ci, nil, zerolog.Nop())
	node := events.Node{ID: "a", Group: "ci"}
	name := c.runnerName(node.Group, node.ID)
	ci.add(name, true)
	ci.busy = map[string]bool{name: true}
	c.idle.set(name, idleness{expired: true})
	status := events.Status{Nodes: []events.NodeStatus{{Node: node, Use: "claim", Source: c.Name, Claim: claimName}}}
	proctest.Must(t, c.giveBackIdle(t.Context(), []Runner{ci.runners[ci.lastID]}, status))

	for lists, want := range [][]string{nil, {name}} {
		if got := c.idle.overdue(map[string]events.Node{name: node}, nil, c.IdleTimeout, true); !slices.Equal(got, want) {
			t.Errorf("after %d lists without it, overdue are %v, want %v", lists+1, got, want)
		}
	}
}
