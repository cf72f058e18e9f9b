package github

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/front/connector"
	sim "github.com/scaler/scaler/test/rigs/sim/github"
)

const (
	forever = time.Hour
	// brief is the simulator's wait for messages in tests that need empty ones. In the others, none ends.
	brief = 10 * time.Millisecond
)

type rig struct {
	*sim.Hub
	t   *testing.T
	ctx context.Context
}

func newRig(t *testing.T, options sim.Options) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	hub := sim.Start(options)
	t.Cleanup(hub.Close)
	return &rig{hub, t, ctx}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) file(text string) connector.SecretFile {
	path := filepath.Join(r.t.TempDir(), "credential")
	must(r.t, os.WriteFile(path, []byte(text+"\n"), 0o600))
	return connector.SecretFile(path)
}

func (r *rig) await(what string, wanted func(sim.State) bool) sim.State {
	r.t.Helper()
	state, err := r.Await(r.ctx, wanted)
	if err != nil {
		r.t.Fatalf("waiting for %s: %+v", what, state)
	}
	return state
}

// gateway is a system, with what it has logged. The test fails if that or any reading has a secret.
type gateway struct {
	*System
	rig      *rig
	prompted chan struct{}
	stop     func()

	mu  sync.Mutex
	log bytes.Buffer
}

func (g *gateway) Write(line []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.log.Write(line)
}

func (g *gateway) logged(text string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Contains(g.log.String(), text)
}

func (r *rig) gateway(changes ...func(*Options)) *gateway {
	r.t.Helper()
	g := &gateway{rig: r, prompted: make(chan struct{}, 1)}
	options := Options{URL: r.URL + "/" + sim.Organization, ScaleSet: "vm", Max: 100, TokenFile: r.file(sim.Token), Log: zerolog.New(g)}
	for _, change := range changes {
		change(&options)
	}
	var err error
	g.System, err = New(options)
	must(r.t, err)
	g.timing.retry, g.timing.longestRetry, g.timing.pace, g.timing.standby = time.Millisecond, brief, time.Millisecond, brief
	r.t.Cleanup(func() {
		if g.logged(sim.Secret) {
			r.t.Errorf("a secret was logged: %s", &g.log)
		}
	})
	return g
}

func (g *gateway) listen() *gateway {
	ctx, cancel := context.WithCancel(g.rig.ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		g.Listen(ctx, func() {
			if _, err := g.Demand(ctx); err != nil {
				g.options.Log.Info().Err(err).Send()
			}
			select {
			case g.prompted <- struct{}{}:
			default:
			}
		})
	})
	g.stop = func() { cancel(); listening.Wait() }
	g.rig.t.Cleanup(g.stop)
	return g
}

// until reads the demand only when it is prompted to.
func (g *gateway) until(wanted func(int, error) bool) {
	g.rig.t.Helper()
	for {
		jobs, err := g.Demand(g.rig.ctx)
		if wanted(jobs, err) {
			return
		}
		select {
		case <-g.prompted:
		case <-g.rig.ctx.Done():
			g.rig.t.Fatalf("the demand stays at %d, %v: %+v", jobs, err, g.rig.State())
		}
	}
}

func (g *gateway) demands(want int) {
	g.rig.t.Helper()
	g.until(func(jobs int, err error) bool { return err == nil && jobs == want })
}

func (g *gateway) fails(want error) {
	g.rig.t.Helper()
	g.until(func(_ int, err error) bool { return errors.Is(err, want) })
}

// run registers a runner and connects it.
func (g *gateway) run(name string) {
	g.rig.t.Helper()
	config, err := g.Register(g.rig.ctx, name)
	must(g.rig.t, err)
	go func() { _ = g.rig.Run(g.rig.ctx, string(config), name) }()
}

func (g *gateway) runner(name string) connector.Runner {
	g.rig.t.Helper()
	found, err := g.Runners(g.rig.ctx, name)
	if err != nil || len(found) != 1 {
		g.rig.t.Fatalf("runners named %s: %v, %v", name, found, err)
	}
	return found[0]
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), sim.Secret) {
		t.Errorf("got %v, want an error with %q and no secret", err, want)
	}
}
