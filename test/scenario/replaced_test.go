package scenario

import (
	"fmt"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestACloudsOwnReplacementTakesOverTheHolder(t *testing.T) {
	t.Parallel()
	// Each way returns once the cloud has begun, and gives what ends it.
	ways := map[string]func(w *world, id string) (end func()){
		"at once": func(w *world, id string) func() {
			w.cloud.Replace(id)
			return func() {}
		},
		"the old one lingers": func(w *world, id string) func() {
			w.cloud.SetDeleteTime(fakecloud.Manual)
			w.cloud.Replace(id)
			w.cloud.SetDeleteTime(0)
			return func() { w.cloud.FinishDeletes(w.group) }
		},
		"the new one is late": func(w *world, id string) func() {
			w.cloud.SetStock("small", 0)
			w.cloud.Replace(id)
			return func() { w.cloud.SetStock("small", 100) }
		},
		"the new one comes first": func(w *world, id string) func() {
			w.cloud.LaunchAhead(w.group)
			return func() { w.cloud.Replace(id) }
		},
	}
	for name, begin := range ways {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Counting)
			w.start("web: {}")
			w.do("base", `"action":"set","size":3`, completed)
			w.do("claim", claiming("job", 2), completed)
			for round := range 4 {
				victim := w.status().Claims[0].Nodes[0]
				if round%2 == 1 {
					victim = w.nodes()[0]
				}
				end := begin(w, victim)
				w.settle()
				w.settle()
				end()
				w.until("five ready nodes", func() bool { s := w.status(); return s.Size == 5 && s.Ready == 5 && len(w.nodes()) == 5 })
				w.expectSettled(5, 6+round)
				w.expectTarget(5)
			}

			end := begin(w, w.status().Claims[0].Nodes[0])
			if name == "the new one comes first" {
				end()
				end = func() {}
			}
			w.do("release", releasing("job"), completed)
			w.settle()
			end()
			w.awaitNodes(3)
			w.settle()
			w.settle()
			w.expectTarget(3)
			equal(w, "machines", len(w.nodes()), 3)
			equal(w, "drift events", len(w.progress(events.Drift)), 0)
		})
	}
}

func TestAMachineReplacedJustBeforeItsRemovalLeavesNothingBehind(t *testing.T) {
	w := newWorld(t, fakecloud.Counting)
	w.start("web: {}")
	node := w.do("claim", claiming("job", 1), completed).Nodes[0].ID
	removal := w.inject(fakecloud.Remove, fakecloud.Fault{Hold: true})
	w.do("release", releasing("job"), completed)
	w.awaitHeld(removal)
	w.cloud.Replace(node)
	w.settle()
	removal.Lift()
	w.awaitNodes(0)
	w.expectSettled(0, 2)
	w.expectTarget(0)
}

func TestDriftIsNoticedInAGroupThatAlwaysHasAStepOpen(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {max: 100, callTimeout: 1h}")
	nodes := ids(w.do("base", `"action":"set","size":3`, completed).Added)
	w.inject(fakecloud.Remove, fakecloud.Fault{Hold: true})
	w.send("stuck", removing(nodes[0]))
	w.until("a removal", func() bool { return len(w.cloud.Calls(w.group, fakecloud.Remove)) > 0 })

	w.cloud.Delete(nodes[1])
	w.expectIDs("reported lost", ids(w.awaitEvent(events.Drift).Nodes), nodes[1:2])

	// Each create is answered only once the next has been sent.
	creating := func(n int) *fakecloud.Script {
		create := w.inject(fakecloud.Grow, fakecloud.Fault{Hold: true, Times: 1})
		w.send(fmt.Sprint("add-", n), `"action":"add","count":1`)
		w.awaitHeld(create)
		return create
	}
	first := creating(1)
	stranger := w.cloud.Add(w.group, 1)
	w.settle()
	creating(2)
	first.Lift()
	w.until("a second drift event", func() bool { return len(w.progress(events.Drift)) == 2 })
	w.expectIDs("reported new", ids(w.progress(events.Drift)[1].Nodes), stranger)
}

func TestASuccessorThatGoesBeforeItsPredecessorHasASuccessor(t *testing.T) {
	w := newWorld(t, fakecloud.Counting)
	w.start("web: {}")
	old := w.do("claim", claiming("job", 1), completed).Nodes[0].ID
	w.cloud.LaunchAhead(w.group)
	w.settle()

	// One list shows the first leaving and the second come.
	list := w.inject(fakecloud.Observe, fakecloud.Fault{Hold: true})
	w.awaitHeld(list)
	w.cloud.SetDeleteTime(fakecloud.Manual)
	w.cloud.Replace(w.nodes()[1])
	w.cloud.LaunchAhead(w.group)
	list.Lift()
	w.settle()
	w.settle()

	w.cloud.SetDeleteTime(0)
	w.cloud.FinishDeletes(w.group)
	w.cloud.Replace(old)
	w.settle()
	w.expectSettled(1, 3)
	w.expectTarget(1)
	equal(w, "drift events", len(w.progress(events.Drift)), 0)
}
