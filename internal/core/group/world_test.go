package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

var lostAnswer = simulation.Fault{Kind: providers.Unknown, TookEffect: true}

// world is one simulated group, for a story to script. The simulation checks the promises as it goes.
type world struct {
	*simulation.World
	*simulation.Group
}

func newWorld(t *testing.T, kind simulation.Kind) *world {
	w := &world{}
	w.World = simulation.NewWorld(1, func(message string) {
		t.Fatalf("%s\n%s\n%s", message, strings.Join(w.History(), "\n"), w.Stored())
	})
	t.Cleanup(w.Close)
	w.Group = w.AddGroup("g", kind)
	return w
}

// onBothClouds runs a story against a cloud that names its machines and one that counts them.
func onBothClouds(t *testing.T, story func(w *world)) {
	t.Parallel()
	for _, kind := range []simulation.Kind{simulation.Naming, simulation.Counting} {
		t.Run(string(kind), func(t *testing.T) { story(newWorld(t, kind)) })
	}
}

// begin starts a worker on a group that has some machines already, and lets it see them.
func (w *world) begin(machines int) {
	w.Cloud.Populate(machines)
	w.Run(time.Minute)
	w.Start()
	w.Run(time.Second)
}

// await waits for a request's result. A reason of "" means that it must complete.
func (w *world) await(id string, reason events.Reason) events.Result {
	if !w.RunUntil(20*time.Minute, func() bool { return w.Results[id].ID != "" }) {
		w.Fatalf("request %s hangs", id)
	}
	result := w.Results[id]
	if result.Reason != reason {
		w.Fatalf("request %s ended with reason %q, want %q", id, result.Reason, reason)
	}
	return result
}

// settleAt also checks how many machines there are, and how many there ever were.
func (w *world) settleAt(size, ever int) {
	w.Settle()
	w.equal("machines", len(w.Cloud.Live()), size)
	w.equal("machines ever made", len(w.Cloud.Machines), ever)
}

func (w *world) equal(what string, got, want int) {
	if got != want {
		w.Fatalf("%s: got %d, want %d", what, got, want)
	}
}

func (w *world) expect(so bool, what string) {
	if !so {
		w.Fatalf("expected %s", what)
	}
}

// expectLive checks exactly which machines are not on their way out.
func (w *world) expectLive(ids ...string) {
	w.equal("machines", len(w.Cloud.Live()), len(ids))
	for _, id := range ids {
		w.expect(w.Cloud.Machine(id).Live(), id+" to stay")
	}
}

func (w *world) set(size int) string { return w.Send(events.Request{Action: events.Set, Size: size}) }
func (w *world) add(n int) string    { return w.Send(events.Request{Action: events.Add, Count: n}) }
func (w *world) remove(n int) string { return w.Send(events.Request{Action: events.Remove, Count: n}) }

func (w *world) removeNodes(names ...string) string {
	return w.Send(events.Request{Action: events.Remove, Nodes: names})
}

func (w *world) cancel(id string) string {
	return w.Send(events.Request{Action: events.Cancel, Request: id})
}

func (w *world) claim(source, name string, n int) string {
	return w.Send(events.Request{Action: events.Claim, Source: source, Name: name, Count: n})
}

func (w *world) release(source, name string, nodes ...string) string {
	return w.Send(events.Request{Action: events.Release, Source: source, Name: name, Nodes: nodes})
}

func (w *world) protect(source string, nodes ...string) string {
	return w.Send(events.Request{Action: events.Protect, Source: source, Nodes: nodes, TTL: time.Hour})
}

func (w *world) replace(nodes ...string) string {
	return w.Send(events.Request{Action: events.Replace, Nodes: nodes})
}
