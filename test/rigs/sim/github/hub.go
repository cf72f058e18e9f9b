// Package github simulates GitHub's side of runner scale sets, as a GitHub Enterprise Server on loopback. It follows the
// source of GitHub's own client and its users' reports, and has never been compared with GitHub.
package github

import (
	"cmp"
	"context"
	"crypto/rsa"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// What exists, and who may manage it.
const (
	Organization = "acme"
	Repository   = "acme/app"
	Enterprise   = "enterprises/megacorp"
	// RunnerGroup is there besides the default one.
	RunnerGroup = "big machines"

	// Secret is in every token, signed URL and runner's configuration, so that one search finds a leak of any.
	Secret = "simsecret"
	// Token manages every scope until it is rotated. WeakToken is known, and may do nothing.
	Token     = "ghp_" + Secret
	WeakToken = "ghp_weak" + Secret

	AppID          = "Iv1.sim"
	InstallationID = 42
)

// Options are GitHub's waits, and the App's key.
type Options struct {
	// PollWait is how long a wait for messages lasts: 50 s if zero.
	PollWait time.Duration
	// SessionLife is how long a session outlives its holder, and ReassignAfter how long a job waits for a runner before
	// it is offered anew. Zero is for ever.
	SessionLife, ReassignAfter time.Duration
	AppKey                     *rsa.PublicKey
}

// Hub is one GitHub.
type Hub struct {
	// URL followed by a slash and a scope is a connector's url.
	URL string

	options Options
	server  *httptest.Server

	mu sync.Mutex
	// changed is closed and replaced at every change.
	changed chan struct{}
	dice    *rand.Rand
	serial  int64
	faults  Faults
	struck  map[string]int
	calls   map[string]int

	token string
	// grants has the tokens that were given out and are still good, with what each is for.
	grants  map[string]string
	sets    map[int64]*scaleSet
	runners map[int64]*runner
	jobs    []*job
}

// Start returns a GitHub with no scale set. The caller closes it.
func Start(options Options) *Hub {
	options.PollWait = cmp.Or(options.PollWait, 50*time.Second)
	h := &Hub{
		options: options, changed: make(chan struct{}), dice: rand.New(rand.NewPCG(1, 1)), struck: map[string]int{}, calls: map[string]int{},
		token: Token, grants: map[string]string{}, sets: map[int64]*scaleSet{}, runners: map[int64]*runner{},
	}
	h.server = httptest.NewUnstartedServer(h.routes())
	h.URL = "http://" + h.server.Listener.Addr().String()
	h.server.Start()
	return h
}

// Close ends every call and stops serving.
func (h *Hub) Close() {
	h.server.Config.Close()
	h.server.Close()
}

// State is what a test can see.
type State struct {
	// Labels has those of each scale set, by its name.
	Labels map[string][]string
	// Sessions counts those that are open, and Unacknowledged the messages that were delivered and will be again.
	Sessions, Unacknowledged int
	// Runners names all that are registered. Idle of them are connected and have no job.
	Runners []string
	Idle    int
	// Jobs by state. One fails if its runner goes away.
	Waiting, Running, Passed, Failed int
	// Machines has the number of jobs that each has begun.
	Machines map[string]int
	// Calls counts by the names in routes, and Struck by those of the fields of [Faults], and Reassigned.
	Calls, Struck map[string]int
}

// State returns a copy of how things are.
func (h *Hub) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state()
}

func (h *Hub) state() State {
	s := State{Labels: map[string][]string{}, Machines: map[string]int{}, Calls: maps.Clone(h.calls), Struck: maps.Clone(h.struck)}
	for _, set := range h.sets {
		for _, l := range set.Labels {
			s.Labels[set.Name] = append(s.Labels[set.Name], l.Name)
		}
		if set.session != nil {
			s.Sessions++
		}
		if set.delivered != nil {
			s.Unacknowledged++
		}
	}
	for _, r := range h.runners {
		s.Runners = append(s.Runners, r.Name)
		if r.idle() {
			s.Idle++
		}
	}
	slices.Sort(s.Runners)
	for _, j := range h.jobs {
		switch j.phase {
		case running:
			s.Running++
		case passed:
			s.Passed++
		case failed:
			s.Failed++
		default:
			s.Waiting++
		}
		if j.phase >= running {
			s.Machines[j.machine]++
		}
	}
	return s
}

// Await returns the state once it is as wanted, or as it is when ctx ends.
func (h *Hub) Await(ctx context.Context, wanted func(State) bool) (State, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.wait(ctx, func() bool { return wanted(h.state()) }) {
		return h.state(), ctx.Err()
	}
	return h.state(), nil
}

// wait gives up the lock until a condition holds, and reports whether it did before ctx ended.
func (h *Hub) wait(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		if holds() {
			return true
		}
		changed := h.changed
		h.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		h.mu.Lock()
	}
	return false
}

// change makes a change and all that follows from it.
func (h *Hub) change(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
	h.settle()
}

func (h *Hub) settle() {
	h.dispatch()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *Hub) nextID() int64 {
	h.serial++
	return h.serial
}

func (h *Hub) newSecret() string { return fmt.Sprintf("%s%d", Secret, h.nextID()) }
