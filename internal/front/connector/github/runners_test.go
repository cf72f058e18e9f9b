package github

import (
	"errors"
	"slices"
	"testing"

	"github.com/scaler/scaler/internal/front/connector"
	sim "github.com/scaler/scaler/test/rigs/sim/github"
)

func TestOnlyAnIdleRunnerIsRemovedOrReplaced(t *testing.T) {
	r := newRig(t, sim.Options{})
	g := r.gateway().listen()
	r.Queue(1, "vm", forever)
	g.run("busy")
	r.await("the job", func(s sim.State) bool { return s.Running == 1 })
	busy := g.runner("busy")
	if err := g.Remove(r.ctx, busy); !errors.Is(err, connector.ErrBusy) || !busy.Online {
		t.Errorf("removing %+v: %v", busy, err)
	}
	if _, err := g.Register(r.ctx, "busy"); !errors.Is(err, connector.ErrBusy) {
		t.Errorf("replacing a busy runner: %v", err)
	}

	lost, err := g.Register(r.ctx, "idle")
	must(t, err)
	if g.runner("idle").Online {
		t.Error("a runner that never connected is online")
	}
	g.run("idle")
	r.await("the second configuration to work", func(s sim.State) bool { return s.Idle == 1 })
	if r.Run(r.ctx, string(lost), "idle") == nil {
		t.Error("the first configuration still works")
	}
	idle := g.runner("idle")
	must(t, g.Remove(r.ctx, idle))
	must(t, g.Remove(r.ctx, idle))
	if got := r.State().Runners; !slices.Equal(got, []string{"busy"}) {
		t.Errorf("left: %v", got)
	}
}

func TestOthersRunnersAreLeftAlone(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.AddRunner("laptop")
	r.gateway(func(o *Options) { o.RunnerGroup = sim.RunnerGroup }).run("neighbour")
	g := r.gateway()
	g.run("ours")
	if got := g.runner(""); got.Name != "ours" {
		t.Errorf("listed %+v", got)
	}
	for _, name := range []string{"laptop", "neighbour"} {
		_, err := g.Register(r.ctx, name)
		says(t, err, "outside this scale set")
	}
	if state := r.State(); state.Calls["remove"] != 0 {
		t.Errorf("removed one: %+v", state)
	}
}

func TestAVanishedScaleSetIsMadeAgain(t *testing.T) {
	r := newRig(t, sim.Options{})
	holder, registrar, lister := r.gateway().listen(), r.gateway(), r.gateway()
	holder.demands(0)
	registrar.run("old")
	lister.runner("old")

	r.Vanish()
	r.Queue(2, "vm", forever)
	registrar.run("new")
	lister.runner("new")
	holder.demands(2)
}

func TestGarbageIsNeverAnAnswer(t *testing.T) {
	r := newRig(t, sim.Options{})
	g := r.gateway()
	g.run("one")
	r.Queue(1, "vm", forever)
	g.listen()
	r.await("the job", func(s sim.State) bool { return s.Running == 1 })
	one := g.runner("one")
	for name, call := range map[string]func() error{
		"runners":  func() error { _, err := g.Runners(r.ctx, ""); return err },
		"register": func() error { _, err := g.Register(r.ctx, "two"); return err },
		"remove":   func() error { return g.Remove(r.ctx, one) },
		"findSet":  func() error { return g.Check(r.ctx) },
	} {
		r.SetFaults(sim.Faults{Garbage: 1, Only: name})
		for range 14 {
			says(t, call(), "")
		}
	}
}
