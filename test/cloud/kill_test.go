package cloud

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const grownSize, shrunkSize = 3, 1

var (
	growth    = events.Request{ID: "grow", Action: events.Add, Count: grownSize}
	shrinking = events.Request{ID: "shrink", Action: events.Remove, Count: grownSize - shrunkSize}
)

// moments are where a call stands when its worker dies.
var moments = map[string]simkit.Mishap{
	"before": simkit.Hang,       // it never has its effect
	"during": simkit.HoldBefore, // it has its effect once the worker is dead
	"after":  simkit.HoldAfter,  // it has had its effect, which the worker never learns
}

// story is a few requests, one after another, to one group in a cloud of its own, with at most one call held up.
type story struct {
	group    string
	cloud    simkit.Cloud
	requests []events.Request
	held     *simkit.Injection
	// certain is set if no run can do without the held call. How often a group is polled varies.
	certain bool

	ended   chan struct{}
	results []events.Result
	err     error
}

func (w *world) addStory(group string, requests ...events.Request) *story {
	s := &story{group: group, cloud: w.addAccount(group, group), requests: requests, ended: make(chan struct{})}
	s.cloud.SetBootTime(w.poll / 2)
	s.cloud.SetDeleteTime(w.poll / 2)
	return s
}

func (s *story) tell(ctx context.Context, w *world) {
	defer close(s.ended)
	s.results = make([]events.Result, len(s.requests))
	for i := 0; i < len(s.requests) && s.err == nil; i++ {
		s.results[i], s.err = w.env.Client.Do(ctx, s.group, s.requests[i])
	}
}

// killAmid has one worker process run all the stories. Each stops at its own call, so one SIGKILL meets them all.
// It returns once a second process has brought them to their ends.
func (w *world) killAmid(stories []*story) {
	w.t.Helper()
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
	w.t.Logf("killed at %d of %d moments", met, len(stories))

	w.startProcess("--lease", longLease.String())
	for _, s := range stories {
		<-s.ended
		w.must(s.err)
	}
}

// expectRest gives the worker further lists on which to do wrong, and checks that every story's target stays at size.
// Polling so many idle groups would swamp a small machine, so requests bring those lists about.
func (w *world) expectRest(stories []*story, size int) {
	w.t.Helper()
	const probes = 3
	total := len(stories) * len(stories[0].requests)
	for probe := range probes {
		time.Sleep(w.settleTime)
		for _, s := range stories {
			w.publish(s.group, add(fmt.Sprint("probe-", probe), 0))
		}
		total += len(stories)
		w.awaitResultCount(total)
	}
	for _, result := range w.awaitResults(total) {
		if result.ID != growth.ID {
			equal(w, result.Group+": the target after "+result.ID, result.TargetAfter, size)
		}
	}
	w.expectNoDrift()
}

func (s *story) checkGrowthAndShrinking(w *world) {
	w.t.Helper()
	w.must(s.err)
	grown, shrunk := s.results[0], s.results[1]
	w.expectReason(grown, completed)
	w.expectReason(shrunk, completed)
	history := s.cloud.History(s.group)
	equal(w, s.group+": machines", len(s.cloud.Inventory(s.group)), shrunkSize)
	equal(w, s.group+": machines ever made", len(history.Made), grownSize)
	w.expectIDs(s.group+": added", ids(grown.Added), history.Made)
	w.expectIDs(s.group+": removed", ids(shrunk.Removed), history.Deleted)
}

// rehearse returns the calls of a grow and a shrink that nothing disturbs.
func rehearse(w world) []simkit.Call {
	s := w.addStory(web, growth, shrinking)
	w.startBroker()
	worker := w.env.StartWorker()
	s.tell(w.context(), &w)
	worker.Stop()
	s.checkGrowthAndShrinking(&w)
	return s.cloud.Calls()
}

func TestAWorkerProcessKilledAtAnyCallLeavesExactlyTheNodesAskedFor(t *testing.T) {
	onEachCloud(t, settings{poll: 200 * time.Millisecond, resync: time.Hour}, func(w *world) {
		var stories []*story
		earlier := map[string]int{}
		for i, call := range rehearse(*w) {
			for moment, mishap := range moments {
				s := w.addStory(fmt.Sprintf("%s-call-%d", moment, i+1), growth, shrinking)
				s.held = s.cloud.Inject(simkit.Fault{Name: call.Name, Skip: earlier[call.Name], Do: mishap})
				s.certain = call.Mutating() || earlier[call.Name] == 0 && call.Kind == simkit.FirstPage
				stories = append(stories, s)
			}
			earlier[call.Name]++
		}
		w.t.Log("calls:", earlier)
		w.killAmid(stories)
		w.expectRest(stories, shrunkSize)
		for _, s := range stories {
			s.checkGrowthAndShrinking(w)
		}
	})
}

func TestAWorkerProcessKilledAtAnyCallOfAWithdrawalLeavesWhatWasDelivered(t *testing.T) {
	const delivered = grownSize - 1
	// The writes of a withdrawal, each with how many of its name come before it.
	writes := map[string][]simkit.Fault{
		"ess-desired": {{Name: "TagResources"}, {Name: "SuspendProcesses"}, {Name: "ModifyScalingGroup"}, {Name: "ResumeProcesses"}, {Name: "UntagResources"}},
		"aws": {
			{Name: "CreateOrUpdateTags", Skip: 2}, {Name: "SuspendProcesses"}, {Name: "SetDesiredCapacity", Skip: 1}, {Name: "ResumeProcesses"}, {Name: "DeleteTags"},
		},
	}
	desired := slices.DeleteFunc(sim.All(), func(s sim.Simulator) bool { return writes[s.Name] == nil })
	onClouds(t, desired, settings{poll: 200 * time.Millisecond, resync: time.Hour, attempts: 1}, func(w *world) {
		var stories []*story
		for _, call := range writes[w.simulator.Name] {
			for moment, mishap := range moments {
				s := w.addStory(moment+"-"+call.Name, events.Request{ID: "sold-out", Action: events.Add, Count: grownSize})
				s.cloud.SetStock(s.group, delivered)
				s.held, s.certain = s.cloud.Inject(simkit.Fault{Name: call.Name, Skip: call.Skip, Do: mishap}), true
				stories = append(stories, s)
			}
		}
		w.killAmid(stories)
		// Whatever is still desired would now be launched.
		for _, s := range stories {
			s.cloud.SetStock(s.group, simkit.Unlimited)
		}
		w.expectRest(stories, delivered)
		for _, s := range stories {
			made := s.cloud.History(s.group).Made
			w.expectReason(s.results[0], events.OutOfStock)
			equal(w, s.group+": machines ever made", len(made), delivered)
			w.expectIDs(s.group+": added", ids(s.results[0].Added), made)
			w.expectIDs(s.group+": machines", s.cloud.Inventory(s.group), made)
			capacity, suspended := s.launches()
			equal(w, s.group+": desired capacity", capacity, delivered)
			equal(w, s.group+": launches are suspended", suspended, false)
		}
	})
}

func (s *story) launches() (desired int, suspended bool) {
	if cloud, ok := s.cloud.(*ess.Cloud); ok {
		return cloud.Desired(s.group), cloud.ScaleOutSuspended(s.group)
	}
	state := s.cloud.(*asg.Cloud).State(s.group)
	return state.Desired, state.LaunchSuspended
}
