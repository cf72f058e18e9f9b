//go:build integration

package connectors

import (
	"fmt"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
	"github.com/scaler/scaler/internal/front/connector/github"
	"github.com/scaler/scaler/test/rigs/proctest"
	sim "github.com/scaler/scaler/test/rigs/sim/github"
)

// startGitHub writes github.token, and has the real github.sh start the simulator's runner. It comes before the workers.
func (s *site) startGitHub() *sim.Hub {
	hub := sim.Start(sim.Options{PollWait: 500 * time.Millisecond, SessionLife: 2 * time.Second, ReassignAfter: 3 * time.Second})
	s.Cleanup(hub.Close)
	me, err := user.Current()
	proctest.Must(s, err)
	s.env = append(s.env, "GH_RUNNER_DIR="+s.dir, "GH_RUNNER_USER="+me.Username)
	s.write("run.sh", hub.RunnerScript())
	s.write("github.token", sim.Token+"\n")
	return hub
}

func TestGitHubRunsEveryJobOnceThroughFaultsWhileAWorkerAndAGatewayAreKilled(t *testing.T) {
	t.Parallel()
	const jobs, spares = 500, 2
	s := newSite(t)
	hub := s.startGitHub()
	s.configure("", fmt.Sprintf("groups:\n  ci: {max: 40, spares: %d}", spares))
	s.write("connectors.yaml", fmt.Sprintf(`connectors:
  hub: {kind: github, url: %q, scaleSet: vm, tokenFile: github.token, group: ci, max: 30, shrinkDelay: 2s}`, hub.URL+"/"+sim.Organization))
	await := func(what string, holds func(sim.State) bool) (state sim.State) {
		t.Helper()
		s.until(what, func() bool {
			if state = hub.State(); state.Failed > 0 {
				t.Fatalf("%d jobs have lost their machines", state.Failed)
			}
			return holds(state)
		})
		return state
	}
	passed := func(count int) sim.State {
		t.Helper()
		return await(fmt.Sprint(count, " jobs to pass"), func(state sim.State) bool { return state.Passed >= count })
	}

	system, err := github.New(github.Options{URL: hub.URL + "/" + sim.Organization, ScaleSet: "vm", Max: 1, TokenFile: connector.SecretFile(s.dir + "/github.token")})
	proctest.Must(t, err)
	for _, name := range []string{"hub-of-somebody-else", connector.Settings{Name: "hub", Group: "ci", Namespace: "scale"}.RunnerPrefix() + "gone"} {
		_, err = system.Register(t.Context(), name)
		proctest.Must(t, err)
	}
	worker, holder := s.startWorker(), s.startGateway()
	s.awaitSpares("ci", spares)
	await("the session", func(state sim.State) bool { return state.Sessions == 1 })
	proctest.Run(t, 0, s.command("scaler-publisher", "check", "--connectors", "connectors.yaml"))
	standby := s.startGateway()
	s.until("a gateway to stand by", func() bool { return strings.Contains(standby.Stderr(), "standing by") })

	faults := sim.Faults{Lose: 0.1, Double: 0.1, Late: 0.1, ExpireTokens: 0.01, Garbage: 0.01, StuckHigh: 3}
	hub.SetFaults(faults)
	hub.Queue(5, "vm", 8*time.Second) // these outlast the kills
	hub.Queue(jobs-5, "vm", 50*time.Millisecond)
	passed(20)
	holder.Kill()
	worker.Kill()
	s.startWorker()
	passed(jobs / 2)
	s.write("github.token", hub.RotateToken())
	state := passed(jobs)
	t.Logf("faults: %v; calls: %v", state.Struck, state.Calls)
	if len(state.Machines) != jobs {
		t.Errorf("%d jobs ran on %d machines", jobs, len(state.Machines))
	}
	for _, fault := range []string{"Lose", "Double", "Late", "ExpireTokens", "Garbage"} {
		if state.Struck[fault] == 0 {
			t.Errorf("the fault %s never struck", fault)
		}
	}

	// The machines of the jobs that never were have idle runners, and must be drained.
	faults.StuckHigh = 0
	hub.SetFaults(faults)
	s.awaitSpares("ci", spares)
	await("no runner but another's", func(state sim.State) bool { return slices.Equal(state.Runners, []string{"hub-of-somebody-else"}) })

	hub.SetFaults(sim.Faults{})
	standby.Terminate(t)
	if hub.State().Sessions != 0 {
		t.Error("a gateway that stopped has left its session open")
	}
	s.expectNoneLogged(sim.Secret)
}
