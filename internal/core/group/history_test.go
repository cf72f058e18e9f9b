package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

// expectStory checks a node's entries, each as its kind and those of source, claim, request, by and cause that it has.
func (w *world) expectStory(node string, want ...string) {
	var got []string
	for _, e := range w.Entries() {
		if e.Node == node {
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Source, e.Claim, e.Request, e.By, e.Cause)), " "))
		}
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		w.Fatalf("the story of %s is %q, want %q", node, got, want)
	}
}

func TestTheHistorySaysWhoCausedEachChangeAndWhy(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay, w.Settings.Admins = time.Minute, []string{"ops"}
		w.begin(1)
		a, b := w.claim("ci", "a", 1), w.add(1)
		w.await(a, "")
		w.await(b, "")
		w.release("ci", "a")
		w.await(w.Send(events.Request{Action: events.Claim, Source: "web", Name: "b", Count: 1}), "")
		w.await(w.Send(events.Request{Action: events.Release, Source: "ops", Owner: "web", Name: "b"}), "")
		w.await(w.Send(events.Request{Action: events.Remove, Source: "ops", Nodes: []string{"n3"}}), "")
		w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
		w.Settle()
		w.expectStory("n1", "created outside", "ready", "held", "freed outside", "removed outside")
		w.expectStory("n2", "created ci a r1", "ready", "held ci a r1", "freed ci a r3 released",
			"held web b r4", "freed web b r5 ops released", "removed web b r5 ops released")
		w.expectStory("n3", "created default r2", "ready", "held default r2", "freed ops r6 requested", "removed ops r6 requested")
	})
}

func TestTheHistoryNamesTheCausesThatNobodyAskedFor(t *testing.T) {
	w := checkingIn(t, 1)
	w.Settings.BootTimeout = time.Minute
	w.await(w.Send(events.Request{Action: events.Claim, Source: "ci", Name: "a", Count: 3, TTL: 20 * time.Minute}), "")
	w.Finish(w.Cloud.Machine("n2"))
	w.Hang(w.Cloud.Machine("n3"), true)
	w.Cloud.BadImage = true
	w.RunUntil(5*time.Minute, func() bool { return len(w.Cloud.Machines) == 5 })
	w.Cloud.BadImage = false
	w.Run(25 * time.Minute)
	w.Settings.MaxAge = 20 * time.Minute
	w.Poke()
	w.Run(2 * time.Minute)
	var causes []string
	for _, e := range w.Entries() {
		if e.Kind == events.ChangeRemoved {
			causes = append(causes, e.Node+" "+string(e.Cause))
		}
	}
	got := strings.Join(causes, ", ")
	w.expect(got == "n2 done, n3 unhealthy, n5 boot_timeout, n4 expired, n6 expired, n1 max_age", "other causes than "+got)
}

func TestANodeKeepsItsPriceAndItsLifeEndsWhenItsDeletionWasSent(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Specs[0].Price = 2
	w.begin(0)
	w.await(w.add(1), "")
	w.Settings.Specs = append(w.Settings.Specs[:0:0], w.Settings.Specs[0])
	w.Settings.Specs[0].Price = 3
	w.await(w.add(1), "")
	w.set(0)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Live()) == 0 })
	deleted := w.Now
	w.Crash()
	w.Run(time.Hour)
	w.Start()
	w.Settle()
	for _, e := range w.Entries() {
		if e.Kind == events.ChangeRemoved {
			w.expect(e.Price == map[string]float64{"n1": 2, "n2": 3}[e.Node] && deleted.Sub(e.Time).Abs() < time.Second && e.Cause == events.CauseRequested,
				fmt.Sprintf("another entry than %+v", e))
		}
	}
}

func TestALifeWithNoDateBeginsWithTheSendThatWorked(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Cloud.Undated, w.Settings.Retry.Initial = true, time.Minute
		w.begin(0)
		w.Cloud.Fail(steps.Grow, 1, simulation.Fault{Kind: providers.Throttled})
		w.add(1)
		w.RunUntil(5*time.Minute, func() bool { return len(w.Cloud.Live()) == 1 })
		made := w.Now
		w.Settle()
		// The counting cloud takes 3 s to act on a new count.
		w.expect(made.Sub(w.Entries()[0].Time).Abs() < 4*time.Second, fmt.Sprintf("another entry than %+v", w.Entries()[0]))
	})
}

func TestALifeGoesOnWhileItsDeletionIsHeldUp(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.begin(1)
	w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Delay: 5 * time.Second})
	w.set(0)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Live()) == 0 })
	deleted := w.Now
	w.Settle()
	last := w.Entries()[4]
	w.expect(last.Kind == events.ChangeRemoved && deleted.Sub(last.Time).Abs() < time.Second, fmt.Sprintf("another entry than %+v", last))
}

func TestScalingGoesOnWithoutTheHistoryStreamWhichCatchesUp(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.HistoryDown = true
	w.begin(0)
	w.await(w.add(2), "")
	w.Crash()
	w.Start()
	w.await(w.remove(1), "")
	w.Run(time.Hour)
	w.expect(w.Record().Chronicle.Stuck && len(w.Entries()) == 0, "the lines to wait")
	w.HistoryDown = false
	w.settleAt(1, 2)
	w.equal("entries", len(w.Entries()), 8)
}

func TestANodeKeepsTheLabelsThatItWasHeldWith(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.begin(0)
	for i, team := range []string{"a", "b", "c"} {
		w.await(w.Send(events.Request{Action: events.Claim, Name: "x", Count: min(i+1, 2), Labels: map[string]string{"team": team}}), "")
	}
	w.release(events.DefaultSource, "x")
	w.Settle()
	for _, e := range w.Entries() {
		w.expect(e.Kind != events.ChangeFreed || e.Labels["team"] == map[string]string{"n1": "a", "n2": "b"}[e.Node], fmt.Sprintf("another entry than %+v", e))
	}
}

func TestADeletionThatFailedDoesNotEndALife(t *testing.T) {
	for _, kind := range []providers.Kind{providers.Transient, providers.Throttled} {
		w := newWorld(t, simulation.Naming)
		w.Settings.Retry.Initial, w.Settings.Retry.Max, w.Settings.ResyncInterval = time.Hour, time.Hour, time.Minute
		w.begin(0)
		w.await(w.claim("ci", "a", 1), "")
		w.Cloud.Fail(steps.Remove, 1, simulation.Fault{Kind: kind})
		w.release("ci", "a")
		w.Run(10 * time.Minute)
		w.Cloud.DeleteOutside(w.Cloud.Machine("n1"))
		deleted := w.Now
		w.Run(2 * time.Hour)
		last := w.Entries()[4]
		w.expect(last.Cause == events.CauseOutside && !last.Time.Before(deleted), fmt.Sprintf("another entry than %+v", last))
	}
}

func TestASuccessorIsCreatedForTheClaimThatLacksIt(t *testing.T) {
	w := checkingIn(t, 0)
	w.await(w.claim("ci", "a", 1), "")
	w.Hang(w.Cloud.Machine("n1"), true)
	w.Run(5 * time.Minute)
	w.expectStory("n2", "created ci a", "ready", "held ci a")
}
