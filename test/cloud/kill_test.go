package cloud

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/sim/simkit"
	"github.com/scaler/scaler/pkg/events"
)

const grownSize, shrunkSize = 3, 1

// moments are where a call stands when its worker dies.
var moments = map[string]simkit.Mishap{
	"before": simkit.Hang,       // it never has its effect
	"during": simkit.HoldBefore, // it has its effect once the worker is dead
	"after":  simkit.HoldAfter,  // it has had its effect, which the worker never learns
}

// story is a grow and a shrink of one group in a cloud of its own, with at most one call held up.
type story struct {
	group string
	cloud simkit.Cloud
	held  *simkit.Injection
	// certain is set if no run can do without the held call. How often a group is polled varies.
	certain bool

	ended         chan struct{}
	grown, shrunk events.Result
	err           error
}

func (w *world) addStory(group string) *story {
	s := &story{group: group, cloud: w.addAccount(group, group), ended: make(chan struct{})}
	s.cloud.SetBootTime(w.poll / 2)
	s.cloud.SetDeleteTime(w.poll / 2)
	return s
}

func (s *story) tell(ctx context.Context, w *world) {
	defer close(s.ended)
	if s.grown, s.err = w.env.Client.Do(ctx, s.group, events.Request{ID: "grow", Action: events.Add, Count: grownSize}); s.err == nil {
		s.shrunk, s.err = w.env.Client.Do(ctx, s.group, events.Request{ID: "shrink", Action: events.Remove, Count: grownSize - shrunkSize})
	}
}

func (s *story) check(w *world) {
	w.t.Helper()
	w.must(s.err)
	w.expectReason(s.grown, completed)
	w.expectReason(s.shrunk, completed)
	history := s.cloud.History(s.group)
	equal(w, s.group+": machines", len(s.cloud.Inventory(s.group)), shrunkSize)
	equal(w, s.group+": machines ever made", len(history.Made), grownSize)
	w.expectIDs(s.group+": added", ids(s.grown.Added), history.Made)
	w.expectIDs(s.group+": removed", ids(s.shrunk.Removed), history.Deleted)
}

// rehearse returns the calls of a story that nothing disturbs.
func rehearse(w world) []simkit.Call {
	s := w.addStory(web)
	w.startBroker()
	worker := w.env.StartWorker()
	s.tell(w.context(), &w)
	worker.Stop()
	s.check(&w)
	return s.cloud.Calls()
}

// One worker runs a story for each moment of each call. Every story stops at its own, so one SIGKILL meets them all.
func TestAWorkerProcessKilledAtAnyCallLeavesExactlyTheNodesAskedFor(t *testing.T) {
	onEachCloud(t, settings{poll: 200 * time.Millisecond, resync: time.Hour}, func(w *world) {
		var stories []*story
		earlier := map[string]int{}
		for i, call := range rehearse(*w) {
			for moment, mishap := range moments {
				s := w.addStory(fmt.Sprintf("%s-call-%d", moment, i+1))
				s.held = s.cloud.Inject(simkit.Fault{Name: call.Name, Skip: earlier[call.Name], Do: mishap})
				s.certain = call.Mutating() || earlier[call.Name] == 0 && call.Kind == simkit.FirstPage
				stories = append(stories, s)
			}
			earlier[call.Name]++
		}
		w.startBroker()
		doomed := w.startProcess("--lease", "4s")
		ctx := w.context()
		for _, s := range stories {
			go s.tell(ctx, w)
		}
		w.until("every story to reach its call or its end", func() bool {
			return !slices.ContainsFunc(stories, func(s *story) bool { return !struck(s.held) && !isClosed(s.ended) })
		})
		doomed.Kill()
		met := 0
		for _, s := range stories {
			if s.held.Release(); struck(s.held) {
				met++
			} else if s.certain {
				w.t.Errorf("%s never made its call", s.group)
			}
		}
		w.t.Logf("killed at %d of %d moments of the calls %v", met, len(stories), earlier)

		w.startProcess("--lease", longLease.String())
		for _, s := range stories {
			<-s.ended
			w.must(s.err)
		}
		// Polling so many idle groups would swamp a small machine, so requests bring about the further lists.
		const probes = 3
		for probe := range probes {
			time.Sleep(w.settleTime)
			for _, s := range stories {
				w.publish(s.group, add(fmt.Sprint("probe-", probe), 0))
			}
			w.awaitResultCount((2 + probe + 1) * len(stories))
		}
		for _, s := range stories {
			s.check(w)
		}
		for _, result := range w.awaitResults((2 + probes) * len(stories)) {
			if result.ID != "grow" {
				equal(w, result.Group+": the target after "+result.ID, result.TargetAfter, shrunkSize)
			}
		}
		w.expectNoDrift()
	})
}
