package connector

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func inGroupAndPool(t *testing.T, idleTimeout time.Duration, story func(*rig)) {
	t.Parallel()
	for _, group := range []string{"ci", "both"} {
		t.Run(group, func(t *testing.T) { story(start(t, group, idleTimeout)) })
	}
}

func TestOnlyIdleMachinesGoWhenDemandFalls(t *testing.T) {
	inGroupAndPool(t, time.Hour, func(r *rig) {
		r.setDemand(9)
		nodes := r.awaitHeld(r.Max)
		for _, node := range nodes {
			r.boot(node)
		}
		// The newest, in the last member, is the first that scaler would choose.
		busy := nodes[len(nodes)-1]
		name := r.runnerName(busy.Group, busy.ID)
		r.ci.with(func() { r.ci.busy[name], r.ci.demand, r.ci.away = true, 0, errors.New("away") })
		r.awaitRounds()
		if len(r.machines()) != r.Max || len(r.ci.names()) != r.Max {
			r.Fatalf("an outage has left %v and %v", r.machines(), r.ci.names())
		}

		r.ci.with(func() { r.ci.demand, r.ci.away = 0, nil })
		r.until("the idle machines to go", func() bool { return len(r.machines()) == 1 })
		r.awaitRounds()
		if !slices.Equal(r.machines(), []string{busy.ID}) || !slices.Equal(r.ci.names(), []string{name}) {
			r.Fatalf("%s is busy, and %v and %v are left", busy.ID, r.machines(), r.ci.names())
		}
		r.ci.with(func() { clear(r.ci.busy) })
		r.awaitHeld(0)
	})
}

func TestAMachineThatIsDoneIsReplacedWhileJobsWaitAndLeavesNoRunner(t *testing.T) {
	inGroupAndPool(t, time.Hour, func(r *rig) {
		r.setDemand(1)
		for range 3 {
			node := r.awaitHeld(1)[0]
			r.boot(node)
			r.until("an answer to done", func() bool { return r.call(node.ID, http.MethodPost, "done").Code != http.StatusServiceUnavailable })
			r.until("the machine to go", func() bool { return !slices.Contains(r.machines(), node.ID) })
		}
		r.until("no runner", func() bool { return len(r.ci.names()) == 0 })
	})
}

func TestAMachineThatGetsNoJobIsGivenBack(t *testing.T) {
	inGroupAndPool(t, 2*time.Second, func(r *rig) {
		var nodes []events.Node
		r.setDemand(1)
		r.until("a busy runner", func() bool {
			nodes = r.awaitHeld(1)
			r.ci.with(func() { r.ci.busy[r.runnerName(nodes[0].Group, nodes[0].ID)] = true })
			return r.call(nodes[0].ID, http.MethodGet, "bootstrap").Code == http.StatusOK
		})
		r.setDemand(2)
		idle := slices.DeleteFunc(r.awaitHeld(2), func(n events.Node) bool { return n.ID == nodes[0].ID })[0]
		r.call(idle.ID, http.MethodGet, "bootstrap")
		r.until("another in its place", func() bool { return !slices.Contains(r.machines(), idle.ID) && len(r.machines()) == 2 })
		if !slices.Contains(r.machines(), nodes[0].ID) || len(r.ci.names()) != 1 {
			r.Errorf("%s is busy, and %v and %v are left", nodes[0].ID, r.machines(), r.ci.names())
		}
	})
}

func TestAMachineWhoseRunnerHasVanishedMakesWayForTheNextJob(t *testing.T) {
	inGroupAndPool(t, time.Hour, func(r *rig) {
		r.setDemand(2)
		nodes := r.awaitHeld(2)
		r.boot(nodes[0])
		r.ci.with(func() { clear(r.ci.runners) })
		r.until("another in its place", func() bool { return !slices.Contains(r.machines(), nodes[0].ID) && len(r.machines()) == 2 })
		if r.awaitRounds(); !slices.Contains(r.machines(), nodes[1].ID) {
			r.Error("a machine that has yet to ask for its runner has gone too")
		}
	})
}

func TestAStalledRunnersMachineIsReplaced(t *testing.T) {
	r := start(t, "ci", time.Hour)
	r.setDemand(1)
	node := r.awaitHeld(1)[0]
	name := r.boot(node)
	r.ci.with(func() { r.ci.runners[r.ci.lastID] = Runner{ID: r.ci.lastID, Name: name, Online: true, Stalled: true} })
	r.until("another in its place", func() bool { return !slices.Contains(r.machines(), node.ID) && len(r.machines()) == 1 })
}

func TestItListensOnlyWhileItCanReachScaler(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{})
	ci := &listeningCI{states: make(chan bool, 2)}
	ctx := proctest.Context(t)
	go New(Settings{Group: "demo", Poll: leastGap}, ci, env.Client, zerolog.Nop()).keepClaim(ctx)
	for _, want := range []bool{true, false} {
		select {
		case got := <-ci.states:
			if got != want {
				t.Fatalf("listening is %t", got)
			}
		case <-ctx.Done():
			t.Fatalf("listening never became %t", want)
		}
		env.Conn.Close()
	}
}

type listeningCI struct {
	fakeCI
	states chan bool
}

func (l *listeningCI) Listen(ctx context.Context, _ func()) {
	l.states <- true
	<-ctx.Done()
	l.states <- false
}

func TestOnlyOurOwnStrayRunnersAreRemoved(t *testing.T) {
	r := start(t, "ci", time.Hour)
	r.setDemand(1)
	kept := []string{r.boot(r.awaitHeld(1)[0]), "forge-1", r.RunnerPrefix() + "online"}
	for _, other := range []Settings{{Name: "forge-arm", Group: "ci"}, {Name: "forge", Group: "first"}, {Name: "forge", Group: "ci", Namespace: "staging"}} {
		kept = append(kept, other.runnerName("ci", "n1"))
	}
	for _, name := range append(kept[1:], r.runnerName("ci", "n1")) {
		r.ci.add(name, strings.HasSuffix(name, "online"))
	}
	r.awaitRounds()
	if slices.Sort(kept); !slices.Equal(r.ci.names(), kept) {
		t.Errorf("the runners are %v, want %v", r.ci.names(), kept)
	}
}

func TestAMachineHasOneRunnerHoweverOftenItAsks(t *testing.T) {
	r := start(t, "ci", time.Hour)
	r.setDemand(1)
	node := r.awaitHeld(1)[0]
	r.boot(node)
	name := r.boot(node)
	r.ci.with(func() { r.ci.busy[name] = true })
	if code := r.call(node.ID, http.MethodGet, "bootstrap").Code; code != http.StatusServiceUnavailable || len(r.ci.names()) != 1 {
		t.Errorf("a job that asks gets %d, and the runners are %v", code, r.ci.names())
	}
}

func TestAMachineThatIsDrainedWhileItsRunnerIsMadeGetsNone(t *testing.T) {
	r := start(t, "ci", time.Hour)
	r.setDemand(1)
	node := r.awaitHeld(1)[0]
	r.ci.with(func() {
		r.ci.registering = func() {
			if result, err := r.Client.Do(proctest.Context(t), "ci", events.Request{Action: events.Remove, Source: "forge", Nodes: []string{node.ID}}); result.RemovedCount != 1 {
				t.Error(result, err)
			}
		}
	})
	if data, err := r.bootstrap(t.Context(), events.BootstrapRequest{Group: "ci", Node: node}); err == nil || len(r.ci.names()) > 0 {
		t.Errorf("it got %q, and the runners are %v", data, r.ci.names())
	}
}

func TestItConsentsForSparesAndNotForWhatOthersHaveHeld(t *testing.T) {
	r := start(t, "spare", time.Hour)
	do := func(request events.Request) events.Result {
		result, err := r.Client.Do(proctest.Context(t), "spare", request)
		proctest.Must(t, err)
		return result
	}
	r.until("a spare to be let go", func() bool {
		status, _ := r.Client.Status(t.Context(), "spare")
		return status.Spares.Ready == 1 && do(events.Request{Action: events.Remove, Nodes: []string{status.Nodes[0].ID}}).RemovedCount == 1
	})
	base := do(events.Request{Action: events.Set, Size: 1}).Added[0].ID
	if result := do(events.Request{Action: events.Remove, Nodes: []string{base}}); result.Reason != events.Blocked {
		t.Errorf("a node of the base: %+v", result)
	}
	theirs := do(events.Request{Action: events.Claim, Source: "web", Name: claimName, Count: 1}).Nodes[0].ID
	if result := do(events.Request{Action: events.Release, Source: "web", Name: claimName, Nodes: []string{theirs}}); result.Reason != events.Blocked {
		t.Errorf("another source's node: %+v", result)
	}
}

func TestItClaimsNothingInAGroupThatIsNotSafe(t *testing.T) {
	r := start(t, "reused", time.Hour)
	r.setDemand(1)
	r.awaitRounds()
	if err := r.Check(t.Context()); len(r.machines()) > 0 || err == nil || !strings.Contains(err.Error(), "reuse: never") {
		t.Errorf("the machines are %v, and check says %v", r.machines(), err)
	}
}

func TestRunnersNamesAreShortPlainAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 100)
	s := Settings{Name: long}
	a, b := s.runnerName("ci", `/"é`+long+"a"), s.runnerName("ci", `/"é`+long+"b")
	if a == b || len(a) > 64 || unsafeInName.MatchString(a) {
		t.Error(a, b)
	}
}
