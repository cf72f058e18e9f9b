package github

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
	sim "github.com/scaler/scaler/test/rigs/sim/github"
)

func TestDemandIsTheAssignedJobs(t *testing.T) {
	r := newRig(t, sim.Options{})
	g := r.gateway(func(o *Options) { o.Max, o.Labels = 120, []string{"linux", "VM"} }).listen()
	g.demands(0)
	r.Queue(5, "another's", 0)
	r.Queue(1, "linux", 0)
	r.Queue(2, "vm", forever)
	g.demands(3)

	g.run("first")
	g.demands(2)
	r.ExpireTokens()
	g.run("second")
	r.Queue(200, "vm", forever)
	g.demands(120)
	state := r.await("acknowledgements", func(s sim.State) bool { return s.Unacknowledged == 0 })
	if state.Calls["open"] != 1 || g.logged("error") || !slices.Equal(state.Labels["vm"], []string{"vm", "linux"}) {
		t.Errorf("%+v", state)
	}
}

func TestOneGatewayListensAndAnotherStandsBy(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.Queue(2, "vm", forever)
	first := r.gateway().listen()
	first.demands(2)
	second := r.gateway(func(o *Options) { o.Labels = []string{"new"} }).listen()
	second.fails(connector.ErrStandby)
	must(t, second.Check(r.ctx))
	second.run("one")
	if got := r.State().Labels["vm"]; len(got) != 1 {
		t.Errorf("relabelled from standby: %v", got)
	}

	first.stop()
	if _, err := first.Demand(r.ctx); err == nil {
		t.Error("a demand without a listener")
	}
	second.demands(2)
	r.await("the new label", func(s sim.State) bool { return len(s.Labels["vm"]) == 2 })
}

func TestACrashLeavesItsMessageToTheNextSession(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{NoAcquirable: true})
	r.Queue(3, "vm", forever)
	crashed, _, err := r.gateway().openSession(r.ctx)
	must(t, err)
	_, err = crashed.next(r.ctx)
	must(t, err)

	g := r.gateway().listen()
	g.fails(connector.ErrStandby)
	r.ExpireSessions()
	g.demands(3)
	r.ExpireSessions()
	r.Queue(1, "vm", forever)
	g.demands(4)
}

func TestAnOfferIsKeptUntilItIsAcquired(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{NoAcquirable: true, Garbage: 1, Only: "acquire"})
	g := r.gateway().listen()
	g.demands(0)
	r.Queue(1, "vm", forever)
	r.await("a failed try", func(s sim.State) bool { return s.Calls["acquire"] > 0 })
	r.SetFaults(sim.Faults{NoAcquirable: true})
	g.demands(1)
}

func TestDemandNeedsNoMessage(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief})
	r.SetFaults(sim.Faults{Lose: 1})
	g := r.gateway().listen()
	g.demands(0)
	r.Queue(2, "vm", 0)
	g.demands(2)
	g.run("one")
	g.demands(1)
}

func TestAnEmptyQueueKeepsTheCount(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief})
	r.SetFaults(sim.Faults{BareRenewals: true})
	r.Queue(2, "vm", forever)
	g := r.gateway().listen()
	g.demands(2)
	renewals := r.State().Calls["renew"]
	r.await("empty waits", func(s sim.State) bool { return s.Calls["renew"] > renewals+2 })
	if jobs, err := g.Demand(r.ctx); jobs != 2 || g.logged("error") {
		t.Errorf("got %d, %v", jobs, err)
	}
}

func TestNonsenseIsNotZero(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief})
	r.Queue(2, "vm", forever)
	g := r.gateway().listen()
	for _, statistics := range []string{`{}`, `{"totalAssignedJobs":-1}`, `{"totalAssignedJobs":2147483647}`, `{"totalAssignedJobs":"x"}`} {
		g.demands(2)
		r.SetFaults(sim.Faults{Statistics: statistics})
		g.until(func(jobs int, err error) bool {
			if err == nil && jobs != 2 {
				t.Fatalf("%s gave %d", statistics, jobs)
			}
			return err != nil
		})
		r.SetFaults(sim.Faults{})
	}
	g.demands(2)
	r.SetFaults(sim.Faults{Statistics: "null"})
	r.Queue(1, "vm", forever)
	g.fails(errNoCount)
}

func TestAnOldReadingIsNoAnswer(t *testing.T) {
	r := newRig(t, sim.Options{})
	g := r.gateway()
	g.note(3, nil)
	g.latest.Load().at = time.Now().Add(-3 * time.Minute)
	_, err := g.Demand(r.ctx)
	says(t, err, "has not counted the jobs for 3m")
}

func TestASessionWithNoQueueIsGivenBack(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{EmptyQueueURL: true})
	r.Queue(1, "vm", forever)
	g := r.gateway().listen()
	g.fails(errNoQueue)
	r.SetFaults(sim.Faults{})
	g.demands(1)
}

func TestDroppedLabelsAreReported(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{DropLabels: true})
	g := r.gateway(func(o *Options) { o.Labels = []string{"linux"} }).listen()
	r.await("a poll", func(s sim.State) bool { return s.Calls["poll"] > 0 })
	if !g.logged("did not take the labels") {
		t.Error("nothing was logged")
	}
}

func TestJobsRunWhileTheCountIsStuckAtZero(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{StuckZero: true})
	g := r.gateway().listen()
	r.Queue(2, "vm", forever)
	g.demands(1)
	g.run("one")
	g.demands(2)
}

func TestACountStuckHighCostsOneRunner(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief})
	r.SetFaults(sim.Faults{StuckHigh: 15})
	g := r.gateway()
	g.timing.stuck = brief
	g.listen().demands(15)
	g.run("idle")
	g.demands(1)
}

func TestEveryJobRunsThroughEveryFault(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief, SessionLife: 2 * brief, ReassignAfter: brief})
	r.SetFaults(sim.Faults{Lose: 0.2, Double: 0.2, Late: 0.2, ExpireTokens: 0.05, Garbage: 0.15})
	g := r.gateway().listen()
	for i := range 40 {
		r.Queue(1, "vm", 0)
		g.until(func(jobs int, _ error) bool { return jobs > 0 })
		config, err := []byte(nil), errors.ErrUnsupported
		for err != nil && r.ctx.Err() == nil {
			if config, err = g.Register(r.ctx, fmt.Sprint("runner-", i)); err != nil {
				says(t, err, "")
			}
		}
		must(t, r.Run(r.ctx, string(config), "machine"))
	}
	// An idle runner settles any doubt that lost messages have left.
	r.SetFaults(sim.Faults{})
	g.run("idle")
	g.demands(0)
	if state := r.State(); state.Passed != 40 || len(state.Runners) != 1 || len(state.Struck) < 5 {
		t.Errorf("%+v", state)
	}
}
