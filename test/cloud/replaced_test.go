package cloud

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/sim/asg"
	"github.com/scaler/scaler/test/rigs/sim/ess"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// replacements are the ways in which a cloud replaces a machine. Each begins one, and returns what ends it.
var replacements = map[string]func(simkit.Replacer, string) (finish func()){
	"at once": func(c simkit.Replacer, id string) func() {
		c.Interrupt(web, id)
		return func() {}
	},
	"slowly": func(c simkit.Replacer, id string) func() {
		c.SetBootTime(300 * time.Millisecond)
		c.SetDeleteTime(500 * time.Millisecond)
		c.SetListLag(50 * time.Millisecond)
		c.Interrupt(web, id)
		return func() {}
	},
	"when stock returns": func(c simkit.Replacer, id string) func() {
		c.SetStock(web, 0)
		c.Interrupt(web, id)
		return func() { c.SetStock(web, simkit.Unlimited) }
	},
	"after a health check": func(c simkit.Replacer, id string) func() {
		c.FailHealthCheck(web, id)
		return func() { c.Interrupt(web, id) }
	},
	"launching first": func(c simkit.Replacer, id string) func() { return c.LaunchAhead(web, id) },
	"launching first, after a health check": func(c simkit.Replacer, id string) func() {
		c.FailHealthCheck(web, id)
		return c.LaunchAhead(web, id)
	},
}

// startClaimed brings web to a base of 3 and a claim of 2.
func (w *world) startClaimed() (simkit.Replacer, *scalertest.Worker) {
	w.t.Helper()
	w.open(web)
	worker := w.env.StartWorker()
	w.do(web, set, "base", 3, completed)
	w.do(web, claim, "claim", 2, completed)
	return w.cloud.(simkit.Replacer), worker
}

// expectOnlyTheBaseAfterARelease is given how many machines the cloud has made in all.
func (w *world) expectOnlyTheBaseAfterARelease(made int) {
	w.t.Helper()
	w.awaitSize(5)
	w.expectSettled(5, made)
	equal(w, "the claim's nodes", len(w.status().Claims[0].Nodes), 2)
	w.do(web, release, "release", 0, completed)
	w.awaitSize(3)
	w.expectSettled(3, made)
	w.expectTarget(3)
	w.expectNoDrift()
}

// onEachReplacement runs a test for each way on each cloud that has it.
func onEachReplacement(t *testing.T, test func(w *world, begin func(id string) (finish func()))) {
	t.Parallel()
	for name, begin := range replacements {
		clouds := []string{"aws", "ess-desired"}
		if strings.HasPrefix(name, "launching first") {
			clouds = append(clouds, "ess")
		}
		t.Run(name, func(t *testing.T) {
			onClouds(t, simulators(clouds...), settings{}, func(w *world) {
				w.startClaimed()
				test(w, func(id string) func() { return begin(w.cloud.(simkit.Replacer), id) })
				w.expectNoDrift()
			})
		})
	}
}

func TestRecurringReplacementsMoveNeitherBaseNorClaim(t *testing.T) {
	onEachReplacement(t, func(w *world, begin func(string) func()) {
		for round := range 3 {
			victim := w.status().Claims[0].Nodes[0]
			if round == 1 {
				victim = w.cloud.Inventory(web)[0]
			}
			finish := begin(victim)
			w.settle()
			finish()
			w.awaitSize(5)
			w.expectSettled(5, 6+round)
			equal(w, "the claim's nodes", len(w.status().Claims[0].Nodes), 2)
		}
		w.expectOnlyTheBaseAfterARelease(8)
	})
}

func TestAReleaseAmidAReplacementLeavesTheBase(t *testing.T) {
	onEachReplacement(t, func(w *world, begin func(string) func()) {
		finish := begin(w.status().Claims[0].Nodes[0])
		w.do(web, release, "release", 0, completed)
		w.settle()
		finish()
		w.awaitSize(3)
		w.settle()
		equal(w, "machines", len(w.cloud.Inventory(web)), 3)
		w.expectTarget(3)
	})
}

func TestAnAddAmidAReplacementGetsItsOwnMachine(t *testing.T) {
	onEachReplacement(t, func(w *world, begin func(string) func()) {
		finish := begin(w.status().Claims[0].Nodes[0])
		w.settle()
		w.cloud.SetStock(web, simkit.Unlimited)
		w.publish(web, add("add", 1))
		w.settle()
		finish()
		w.await(web, "add", completed)
		w.awaitSize(6)
		w.expectSettled(6, 7)
		w.do(web, release, "release", 0, completed)
		w.awaitSize(4)
		w.expectTarget(4)
	})
}

func TestARefreshOfEveryMachineMovesNeitherBaseNorClaim(t *testing.T) {
	onClouds(t, simulators("aws", "ess", "ess-desired"), settings{}, func(w *world) {
		cloud, _ := w.startClaimed()
		switch cloud := cloud.(type) {
		case *asg.Cloud:
			cloud.SetSource(web, asg.Source{TemplateID: "lt-1", Version: "2"})
		case *ess.Cloud:
			cloud.SetSource(web, ess.Source{InstanceType: "ecs.g6.large", LaunchTemplateVersion: "2"})
		}
		for _, id := range cloud.Inventory(web) {
			finish := cloud.LaunchAhead(web, id)
			w.settle()
			finish()
		}
		w.expectOnlyTheBaseAfterARelease(10)
	})
}

func TestMachinesThatAreReplacedTogetherKeepTheirHolders(t *testing.T) {
	onClouds(t, simulators("aws", "ess-desired"), settings{}, func(w *world) {
		cloud, _ := w.startClaimed()
		cloud.SetStock(web, 2)
		for _, id := range cloud.Inventory(web) {
			cloud.Interrupt(web, id)
		}
		w.settle()
		w.settle()
		cloud.SetStock(web, simkit.Unlimited)
		w.expectOnlyTheBaseAfterARelease(10)
	})
}

func TestASuccessorThatIsReplacedInItsTurnKeepsTheHolder(t *testing.T) {
	onClouds(t, simulators("aws", "ess-desired"), settings{}, func(w *world) {
		cloud, _ := w.startClaimed()
		cloud.SetDeleteTime(300 * time.Millisecond)
		victim := w.status().Claims[0].Nodes[0]
		for round := range 6 {
			cloud.Interrupt(web, victim)
			w.until("a successor", func() bool { return len(cloud.History(web).Made) == 6+round })
			victim = cloud.History(web).Made[5+round]
			if round%2 == 0 {
				w.awaitSeen(victim)
			}
		}
		w.expectOnlyTheBaseAfterARelease(11)
	})
}

func TestReplacementsWhileNoWorkerRunsKeepTheirHolders(t *testing.T) {
	onClouds(t, simulators("aws", "ess-desired"), settings{}, func(w *world) {
		cloud, worker := w.startClaimed()
		claimed := w.status().Claims[0].Nodes
		worker.Stop()
		cloud.Interrupt(web, cloud.Inventory(web)[0])
		cloud.Interrupt(web, claimed[0])
		finish := cloud.LaunchAhead(web, claimed[1])
		w.env.StartWorker()
		w.settle()
		finish()
		w.expectOnlyTheBaseAfterARelease(8)
	})
}

func TestAMachineThatIsReplacedWhileItBootsIsNotAskedForAgain(t *testing.T) {
	onClouds(t, simulators("aws", "ess-desired"), settings{}, func(w *world) {
		w.open(web)
		w.env.StartWorker()
		w.do(web, set, "base", 3, completed)
		w.cloud.SetBootTime(time.Hour)
		w.publish(web, claim("claim", 2))
		w.until("both launches", func() bool { return len(w.cloud.History(web).Made) == 5 })
		booting := w.cloud.History(web).Made[3:]
		w.awaitSeen(booting[1])
		w.cloud.SetBootTime(0)
		for _, id := range booting {
			w.cloud.(simkit.Replacer).Interrupt(web, id)
		}
		w.await(web, "claim", completed)
		w.expectOnlyTheBaseAfterARelease(7)
	})
}

func TestScalerReplacesWhatACloudWithoutACountLoses(t *testing.T) {
	onClouds(t, simulators("ess"), settings{}, func(w *world) {
		cloud, _ := w.startClaimed()
		for round := range 3 {
			cloud.Interrupt(web, w.status().Claims[0].Nodes[0])
			w.awaitSize(5)
			w.expectSettled(5, 6+round)
		}
		w.do(web, release, "release", 0, completed)
		w.awaitSize(3)
		w.expectSettled(3, 8)
		w.expectTarget(3)
	})
}

func (w *world) awaitSeen(id string) {
	w.t.Helper()
	w.until("the worker to list "+id, func() bool {
		return slices.ContainsFunc(w.status().Nodes, func(n events.NodeStatus) bool { return n.ID == id })
	})
}
