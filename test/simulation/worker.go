package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/loop"
)

const (
	lease = 10 * time.Second
	// Each heartbeat lets a worker that listens act for a term.
	term, beat = 1250 * time.Millisecond, 500 * time.Millisecond
)

// worker is one session of a worker process: the real loops, and models of all their parts. A process that has lost
// its lease joins again as another.
type worker struct {
	w     *World
	id    string
	loops *loop.Loops
	end   context.CancelFunc
	// config has the groups that it serves. If settings is set, it takes up each edit of theirs at once.
	config   configuration
	settings map[string]settings.Settings
	catalog  membership.Catalog
	// loaded has its last load of each record.
	loaded map[*Group]*record
	fedAt  time.Time

	dead, frozen, turning bool
	// listens is set if NATS can tell others that it has no connection, and ousted once they have acted on that.
	listens, ousted bool
	// expires is when its heartbeat runs out, and unsure when that stops letting it act. Both are zero while the worker
	// keeps writing one.
	expires, unsure time.Time
	// waiting are its tasks that have begun, and backlog is what came its way while it was frozen.
	waiting []*task
	backlog []func()
}

type configuration map[string]*config.Group

func (c configuration) catalog() membership.Catalog {
	catalog := membership.Catalog{}
	for name, g := range c {
		catalog[name] = g.Digest
	}
	return catalog
}

func (k *worker) live() bool { return !k.ousted && !k.lapsed() }

func (k *worker) lapsed() bool { return past(k.expires, k.w.Now) }

// sure is all that the worker itself knows: it is not told that it has been ousted.
func (k *worker) sure() bool { return !k.lapsed() && !past(k.unsure, k.w.Now) }

// await holds the running task up until the worker is sure.
func (k *worker) await() error {
	for !k.sure() {
		if k.lapsed() || k.wait(beat) != nil {
			return errFenced
		}
	}
	return nil
}

// do has the worker do something: now, when it wakes, or never.
func (k *worker) do(job func()) {
	switch {
	case k.dead:
	case k.frozen:
		k.backlog = append(k.backlog, job)
	default:
		job()
	}
}

func (k *worker) after(wait time.Duration, job func()) { k.w.schedule(wait, k, job) }

// Start starts a worker that serves every group, and takes up each change to their settings at once.
func (w *World) Start() { w.join(w.config()).settings = map[string]settings.Settings{} }

// Crash kills every worker, and has their heartbeats run out at once. The calls that they have sent still arrive.
func (w *World) Crash() {
	for _, k := range w.running() {
		k.crash()
		k.expires = w.Now
	}
}

// Kill kills every worker, and has NATS say so. It returns when their leases would have run out.
func (w *World) Kill() (lapses time.Time) {
	for _, k := range w.running() {
		k.crash()
		k.disconnect(0)
		lapses = k.expires
	}
	return lapses
}

// Serve has every worker take a group into its configuration, or out of it, at once.
func (g *Group) Serve(served bool) {
	for _, k := range g.w.running() {
		next := maps.Clone(k.config)
		if next[g.name] = g.configured(); !served {
			delete(next, g.name)
		}
		k.configure(next)
	}
}

func (w *World) running() []*worker {
	return each.Filter(w.workers, func(k *worker) bool { return !k.dead })
}

func (w *World) join(served configuration) *worker {
	w.joins++
	k := &worker{w: w, id: fmt.Sprint("w", w.joins), loaded: map[*Group]*record{}, listens: !w.unheard}
	w.note("%s joins, serving %d groups", k.id, len(served))
	logger := zerolog.New(k)
	if !w.eager {
		logger = logger.Level(zerolog.WarnLevel)
	}
	var ctx context.Context
	ctx, k.end = context.WithCancel(context.Background())
	k.loops = loop.New(ctx, loop.Parts{ID: k.id, Clock: k, Broker: k, Outside: k, Meter: unmetered{}, Logger: logger, Audit: k.audit}, uint64(len(w.stream)))
	w.workers = append(slices.DeleteFunc(w.workers, func(old *worker) bool { return old.dead && old.lapsed() && len(old.waiting) == 0 }), k)
	k.configure(served)
	return k
}

func (k *worker) configure(served configuration) {
	if k.config, k.catalog = maps.Clone(served), served.catalog(); k.loops.Reconsider() {
		k.startLoops()
	}
	k.w.spreadNews()
}

func (w *World) spreadNews() {
	for _, k := range w.workers {
		k.after(pick(w, w.rosterLags...), k.readRoster)
	}
}

func (k *worker) readRoster() {
	var roster membership.Roster
	for _, member := range k.w.workers {
		if member.live() || member == k {
			roster = append(roster, membership.Member{ID: member.id, Catalog: member.catalog})
		}
	}
	k.loops.SetRoster(roster)
	k.startLoops()
}

func (k *worker) startLoops() {
	for _, g := range k.w.groups {
		k.loops.Start(g.loopName())
	}
}

// fallSilent stops the worker's heartbeats, the last of which may be as old as the time between two.
func (k *worker) fallSilent() {
	if k.expires.IsZero() {
		apart, acts := lease/5, lease
		if k.listens {
			apart, acts = beat, term
		}
		sent := k.w.Now.Add(-time.Duration(k.w.random.Int64N(int64(apart))))
		k.expires, k.unsure = sent.Add(lease), sent.Add(acts)
		k.w.after(k.expires.Sub(k.w.Now), k.w.spreadNews)
	}
}

// disconnect has NATS say that nobody listens for a silent worker. It is ousted a lag after its term, unless it is back.
func (k *worker) disconnect(lag time.Duration) {
	unsure := k.unsure
	k.w.after(max(unsure.Sub(k.w.Now), 0)+lag, func() {
		if k.listens && k.live() && k.unsure.Equal(unsure) {
			k.w.note("%s is ousted, and dead: %t", k.id, k.dead)
			k.ousted = true
			k.w.spreadNews()
		}
	})
}

// cutOff keeps a worker's heartbeats from landing for a while. It goes on with all else that it thinks it may do.
func (k *worker) cutOff(span time.Duration) {
	if !k.expires.IsZero() {
		return
	}
	k.w.note("%s is cut off for %s", k.id, span)
	k.fallSilent()
	k.after(min(span, k.expires.Sub(k.w.Now)), k.comeBack)
}

// comeBack is a silent worker's next heartbeat. If that is too late, it does what it was about to before it notices.
func (k *worker) comeBack() {
	if k.live() {
		k.expires, k.unsure = time.Time{}, time.Time{}
	} else {
		k.after(pick(k.w, 0, 3*Latency), func() { k.crash(); k.w.join(k.config) })
	}
}

func (k *worker) crash() {
	k.w.note("%s dies", k.id)
	k.fallSilent()
	k.dead = true
	k.end()
	k.w.after(0, k.unwind)
}

// freeze stops the worker for a while.
func (k *worker) freeze(span time.Duration) {
	if k.frozen {
		return
	}
	k.w.note("%s freezes for %s", k.id, span)
	k.fallSilent()
	k.frozen = true
	k.w.after(span, func() {
		if k.dead {
			return
		}
		k.w.note("%s wakes", k.id)
		k.frozen = false
		k.comeBack()
		backlog := k.backlog
		k.backlog = nil
		for _, job := range backlog {
			k.do(job)
		}
	})
}

// point is a place in a turn at which a worker can be stopped.
type point string

const (
	beforeSave    point = "before a save"
	duringSave    point = "while a save is on its way"
	afterSave     point = "after a save"
	pastFence     point = "between the lease check and a call"
	afterCall     point = "after a call"
	beforePublish point = "before a result is published"
	afterPublish  point = "after a result is published"
)

// trap is a mishap that waits for the next worker to pass a point.
type trap struct {
	at     point
	spring func(*worker)
}

func (t *trap) catchesSaves() bool {
	return t != nil && (t.at == beforeSave || t.at == duringSave || t.at == afterSave)
}

func (w *World) setTrap(at point, spring func(*worker)) {
	w.trap = nil
	for _, g := range w.groups {
		g.flush()
	}
	w.trap = &trap{at, spring}
}

func (k *worker) spring(at point) {
	if t := k.w.trap; t != nil && t.at == at && !k.dead && !k.frozen {
		k.w.trap = nil
		k.w.note("%s is %s", k.id, at)
		t.spring(k)
	}
}

// pass takes the running task past a point, unless a trap stops its worker there.
func (k *worker) pass(at point) error {
	if k.spring(at); k.frozen {
		return k.wait(0)
	}
	return k.err()
}
