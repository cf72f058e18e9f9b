package cloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// drainer consents to every drain, and remembers what it was asked.
type drainer struct {
	mu    sync.Mutex
	heard map[events.DrainAction][]string
}

// openDrained is open for a group that drains over NATS. beforeConsent is called with each node that is to go.
func (w *world) openDrained(beforeConsent func(id string)) *drainer {
	w.t.Helper()
	w.cloud = w.addAccount("main", web)
	w.groups = []string{fmt.Sprintf("%s: {account: main, drain: {via: nats}, spec: %s}", web, simkit.SpecYAML(w.cloud, web))}
	w.startBroker()
	d := &drainer{heard: map[events.DrainAction][]string{}}
	_, err := w.env.Conn.Subscribe(namespace.DrainSubject(web), func(message *nats.Msg) {
		var request events.DrainRequest
		if err := json.Unmarshal(message.Data, &request); err != nil {
			w.t.Errorf("a drain request does not parse: %v", err)
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if id := request.Node.ID; !slices.Contains(d.heard[request.Action], id) {
			d.heard[request.Action] = append(d.heard[request.Action], id)
			if request.Action == events.Drain {
				beforeConsent(id)
			}
		}
		_ = message.Respond(fmt.Appendf(nil, `{"status":%q}`, events.Drained))
	})
	w.must(err)
	w.must(w.env.Conn.Flush())
	return d
}

func (d *drainer) asked(action events.DrainAction) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.heard[action])
}

// boundedClouds are those whose groups have a minimum of their own.
func boundedClouds(t *testing.T) []sim.Simulator {
	return slices.DeleteFunc(sim.All(), func(simulator sim.Simulator) bool {
		cloud, err := simulator.Start()
		proctest.Must(t, err)
		defer cloud.Close()
		cloud.AddGroup(web)
		return errors.Is(cloud.SetBounds(web, providers.Bounds{Max: 1}), simkit.ErrUnsupported)
	})
}

// A counting cloud that was left to choose would take the oldest machine, which is neither protected nor scaler's choice.
func TestOnlyUnprotectedNodesGoAndEachByItsID(t *testing.T) {
	// EC2 tells of protection only by refusing, which is after the drain.
	listsProtection := slices.DeleteFunc(sim.All(), func(simulator sim.Simulator) bool { return simulator.Name == "ec2" })
	onClouds(t, listsProtection, settings{}, func(w *world) {
		d := w.openDrained(func(string) {})
		existing := w.cloud.AddOutside(web, 3)
		oldest, guarded := existing[0], existing[1:]
		for _, id := range guarded {
			w.cloud.Protect(web, id, true)
		}
		w.env.StartWorker()
		added := ids(w.do(web, add, "grow", 2, completed).Added)

		w.publish(web, remove("named", added[0]))
		w.await(web, "named", completed)
		w.expectIDs("deleted by name", w.cloud.History(web).Deleted, added[:1])

		result := w.do(web, set, "empty", 0, events.Blocked)
		w.expectIDs("removed", ids(result.Removed), []string{oldest, added[1]})
		equal(w, "the target afterwards", result.TargetAfter, len(guarded))
		w.publish(web, remove("guarded", guarded[0]))
		w.await(web, "guarded", events.Blocked)

		w.expectSettled(len(guarded), 5)
		w.expectIDs("machines", w.cloud.Inventory(web), guarded)
		w.expectIDs("drained", d.asked(events.Drain), w.cloud.History(web).Deleted)
	})
}

func TestTheCloudsMinimumRefusesBeforeAnyDrain(t *testing.T) {
	onClouds(t, boundedClouds(t), settings{}, func(w *world) {
		d := w.openDrained(func(string) {})
		existing := w.cloud.AddOutside(web, 2)
		w.must(w.cloud.SetBounds(web, providers.Bounds{Min: 2, Max: 10}))
		w.env.StartWorker()

		w.do(web, set, "by-count", 1, events.OutOfBounds)
		w.publish(web, remove("by-name", existing[0]))
		w.await(web, "by-name", events.Blocked)
		w.expectSettled(2, 2)
		w.expectTarget(2)
		w.expectIDs("asked to drain", d.asked(events.Drain), nil)
		equal(w, "mutating calls", simkit.Count(w.cloud.Calls(), simkit.Write), 0)
	})
}

func TestADrainedNodeThatTheCloudKeepsReturnsToService(t *testing.T) {
	// The cloud's reason arises during the drain, so the worker cannot have known of it before.
	test := func(refuse func(w *world, id string)) func(*world) {
		return func(w *world) {
			d := w.openDrained(func(id string) { refuse(w, id) })
			existing := w.cloud.AddOutside(web, 2)
			w.env.StartWorker()

			w.publish(web, remove("shrink", existing[1]))
			result := w.awaitResults(1)[0]
			if result.Reason != events.Blocked && result.Reason != events.ProviderError {
				w.t.Fatalf("the removal %s with reason %q (%s)", result.Outcome, result.Reason, result.Message)
			}
			equal(w, "the target afterwards", result.TargetAfter, 2)
			w.until("the node to be put back in service", func() bool { return len(d.asked(events.Undrain)) > 0 })
			w.expectIDs("undrained", d.asked(events.Undrain), existing[1:])
			w.expectSettled(2, 2)
		}
	}
	t.Parallel()
	t.Run("protected", func(t *testing.T) {
		onEachCloud(t, settings{}, test(func(w *world, id string) { w.cloud.Protect(web, id, true) }))
	})
	t.Run("minimum", func(t *testing.T) {
		onClouds(t, boundedClouds(t), settings{}, test(func(w *world, _ string) {
			if err := w.cloud.SetBounds(web, providers.Bounds{Min: 2, Max: 10}); err != nil {
				w.t.Error(err)
			}
		}))
	})
}
