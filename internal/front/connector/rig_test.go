package connector

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/front/gateway"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const config = `
accounts: {dev: {provider: local, dir: ./nodes}}
defaults:
  reuse: never
  pollInterval: 50ms
  retry: {max: 200ms}
  checkIn: {url: "http://127.0.0.1:1"}
  drain: {via: nats}
  spec: {start: 'echo "$SCALER_NODE_TOKEN" >"%s/$SCALER_NODE_ID"'}
groups:
  ci: {max: 10}
  first: {max: 2}
  second: {max: 10}
  reused: {max: 10, reuse: always}
  # Only here are there drains that nobody answers.
  spare: {max: 5, spares: 1, drain: {via: nats, timeout: 1s}}
pools: {both: {groups: [first, second]}}
`

// fakeCI is a CI system whose every answer the test sets.
type fakeCI struct {
	mu      sync.Mutex
	demand  int
	away    error
	reads   int
	lists   int
	runners map[int64]Runner
	busy    map[string]bool
	// registering, if set, is called before a runner is made.
	registering func()
	lastID      int64
}

func (f *fakeCI) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeCI) Demand(context.Context) (jobs int, err error) {
	f.with(func() { f.reads, jobs, err = f.reads+1, f.demand, f.away })
	return jobs, err
}

func (f *fakeCI) Runners(_ context.Context, name string) (found []Runner, err error) {
	f.with(func() {
		if found, err = slices.Collect(maps.Values(f.runners)), f.away; name == "" {
			f.lists++
		}
	})
	return slices.DeleteFunc(found, func(r Runner) bool { return err != nil || (name != "" && r.Name != name) }), err
}

func (f *fakeCI) Register(_ context.Context, name string) ([]byte, error) {
	var hook func()
	if f.with(func() { hook = f.registering }); hook != nil {
		hook()
	}
	f.add(name, false)
	return []byte(name), nil
}

func (f *fakeCI) add(name string, online bool) {
	f.with(func() {
		f.lastID++
		f.runners[f.lastID] = Runner{ID: f.lastID, Name: name, Online: online}
	})
}

func (f *fakeCI) Remove(_ context.Context, runner Runner) (err error) {
	f.with(func() {
		if f.busy[runner.Name] {
			err = ErrBusy
		} else {
			delete(f.runners, runner.ID)
		}
	})
	return err
}

func (f *fakeCI) Check(context.Context) error { return nil }

func (f *fakeCI) names() (names []string) {
	f.with(func() {
		for _, runner := range f.runners {
			names = append(names, runner.Name)
		}
	})
	slices.Sort(names)
	return names
}

// rig is a worker, a gateway, and two connectors of the same settings. Its machines check in by themselves.
type rig struct {
	*testing.T
	*scalertest.Env
	*Connector
	ci      *fakeCI
	gateway http.Handler
	tokens  string
}

func start(t *testing.T, group string, idleTimeout time.Duration) *rig {
	t.Parallel()
	r := &rig{T: t, tokens: t.TempDir(), ci: &fakeCI{runners: map[int64]Runner{}, busy: map[string]bool{}}}
	r.Env = scalertest.Start(t, scalertest.Options{Config: fmt.Sprintf(config, r.tokens)})
	var err error
	r.gateway, err = gateway.New(gateway.Options{Conn: jsapi.Conn{Conn: r.Conn}, Namespace: events.DefaultNamespace, Timeout: proctest.Patience, Log: zerolog.Nop()})
	proctest.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	settings := Settings{Name: "forge", Group: group, Kind: "fake", Max: 5, Poll: leastGap, ShrinkDelay: 2 * leastGap, IdleTimeout: idleTimeout}
	for range 2 {
		c := New(settings, r.ci, r.Client, zerolog.New(zerolog.SyncWriter(t.Output())))
		running.Go(func() {
			if err := c.Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
		r.Connector = c
	}
	running.Go(func() {
		heard := map[string]bool{}
		for Sleep(t.Context(), 20*time.Millisecond) {
			nodes, _ := os.ReadDir(r.tokens)
			for _, node := range nodes {
				heard[node.Name()] = heard[node.Name()] || r.call(node.Name(), http.MethodPost, "check-in").Code == http.StatusOK
			}
		}
	})
	return r
}

func (r *rig) call(node, method, route string) *httptest.ResponseRecorder {
	token, _ := os.ReadFile(filepath.Join(r.tokens, node))
	request, response := httptest.NewRequestWithContext(r.Context(), method, "/v1/node/"+route, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	r.gateway.ServeHTTP(response, request)
	return response
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	if proctest.Until(proctest.Context(r.T), holds) != nil {
		statuses, _ := r.Client.Statuses(r.Context())
		r.Fatalf("waited in vain for %s: %+v", what, statuses)
	}
}

func (r *rig) setDemand(jobs int) { r.ci.with(func() { r.ci.demand = jobs }) }

// machines lists all that exist, in any group.
func (r *rig) machines() (ids []string) {
	for _, group := range []string{"ci", "first", "second", "reused"} {
		found, _ := proctest.NodeFiles(filepath.Join(r.Dir, "nodes"), group)
		ids = append(ids, found...)
	}
	return ids
}

// awaitHeld waits until the claim has so many machines, and there is no other.
func (r *rig) awaitHeld(count int) (nodes []events.Node) {
	r.Helper()
	r.until(fmt.Sprint(count, " machines"), func() bool {
		status, err := r.Client.Status(r.Context(), r.Group)
		_, nodes = r.held(status)
		return err == nil && len(nodes) == count && len(r.machines()) == count
	})
	return nodes
}

// boot has a machine fetch its runner, and returns that runner's name.
func (r *rig) boot(node events.Node) (name string) {
	r.Helper()
	r.until("bootstrap data", func() (given bool) {
		name, given = strings.CutPrefix(r.call(node.ID, http.MethodGet, "bootstrap").Body.String(), "fake\n")
		return given
	})
	return name
}

// awaitRounds lets the connectors read the demand and tidy up, often enough for any delay of theirs to pass.
func (r *rig) awaitRounds() {
	r.Helper()
	r.ci.with(func() { r.ci.reads, r.ci.lists = 0, 0 })
	r.until("some rounds", func() (enough bool) {
		r.ci.with(func() { enough = r.ci.reads >= 16 && r.ci.lists >= 8 })
		return enough
	})
}
