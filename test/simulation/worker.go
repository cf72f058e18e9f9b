package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/group"
)

const (
	lease = 10 * time.Second
	// moveGrace is how long a group that another worker should have waits for its calls to be answered.
	moveGrace = 2 * time.Second
)

// worker is one session of a worker process. A process that has lost its lease joins again as another.
type worker struct {
	w       *World
	id      string
	started time.Time
	// config has the groups that it serves.
	config  map[*Group]*group.Settings
	catalog membership.Catalog
	view    membership.View
	loops   map[*Group]*loop

	dead, frozen bool
	// expires is when its heartbeat runs out. It is zero while the worker keeps writing one.
	expires time.Time
	// backlog is what came its way while it was frozen.
	backlog []func()
}

func (k *worker) live() bool { return !past(k.expires, k.w.Now) }

// do has the worker do something: now, when it wakes, or never.
func (k *worker) do(task func()) {
	switch {
	case k.dead:
	case k.frozen:
		k.backlog = append(k.backlog, task)
	default:
		task()
	}
}

func (k *worker) after(wait time.Duration, task func()) { k.w.after(wait, func() { k.do(task) }) }

// Start starts a worker that serves every group, and takes up each change to their settings at once.
func (w *World) Start() {
	config := map[*Group]*group.Settings{}
	for _, g := range w.groups {
		config[g] = &g.Settings
	}
	w.join(config)
}

// Crash kills every worker, and has their heartbeats run out at once. The calls that they have sent still arrive.
func (w *World) Crash() {
	for _, k := range w.running() {
		k.crash()
		k.expires = w.Now
	}
	for _, g := range w.groups {
		g.checkEncoding()
	}
}

// Serve has every worker take a group into its configuration, or out of it, at once.
func (g *Group) Serve(served bool) {
	for _, k := range g.w.running() {
		config := maps.Clone(k.config)
		if config[g] = &g.Settings; !served {
			delete(config, g)
		}
		k.configure(config)
	}
}

func (w *World) running() []*worker {
	return slices.DeleteFunc(slices.Clone(w.workers), func(k *worker) bool { return k.dead })
}

func (w *World) join(config map[*Group]*group.Settings) {
	w.joins++
	k := &worker{w: w, id: fmt.Sprint("w", w.joins), started: w.Now, loops: map[*Group]*loop{}}
	w.note("%s joins, serving %d groups", k.id, len(config))
	w.workers = append(slices.DeleteFunc(w.workers, func(old *worker) bool { return old.dead && !old.live() }), k)
	k.configure(config)
}

func (k *worker) configure(config map[*Group]*group.Settings) {
	k.config, k.catalog = config, catalogOf(config)
	k.w.spreadNews()
}

func catalogOf(config map[*Group]*group.Settings) membership.Catalog {
	catalog := membership.Catalog{}
	for g, settings := range config {
		catalog[g.name] = fmt.Sprint(settings.Specs[0].ID, settings.Min, settings.Max, settings.Home)
	}
	return catalog
}

func (w *World) spreadNews() {
	for _, k := range w.workers {
		k.after(pick(w, w.viewLags...), k.regroup)
	}
}

// regroup takes a new view of the workers, and starts and lets go of groups to match.
func (k *worker) regroup() {
	k.view = nil
	for _, member := range k.w.workers {
		if member.live() || member == k {
			k.view = append(k.view, membership.Member{ID: member.id, Catalog: member.catalog})
		}
	}
	for _, g := range k.w.groups {
		l, mine := k.loops[g], k.view.Assignee(g.name) == k.id
		switch {
		case l == nil && !mine:
			continue
		case l == nil:
			l = &loop{k: k, g: g}
			k.loops[g] = l
		case !mine && l.letGoBy.IsZero():
			l.letGoBy = k.w.Now.Add(moveGrace)
		}
		l.poke()
	}
}

// fallSilent stops the worker's heartbeats, the last of which is up to a fifth of a lease old.
func (k *worker) fallSilent() {
	if k.expires.IsZero() {
		left := lease - time.Duration(k.w.random.Int64N(int64(lease/5)))
		k.expires = k.w.Now.Add(left)
		k.w.after(left, k.w.spreadNews)
	}
}

func (k *worker) crash() {
	k.w.note("%s dies", k.id)
	k.fallSilent()
	k.dead = true
	for _, l := range k.loops {
		if l.tenure != nil {
			l.tenure.ended = true
		}
	}
}

// freeze stops the worker for a while. If its lease has run out by then, it does what it was about to before it notices.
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
		if k.frozen = false; k.live() {
			k.expires = time.Time{}
		} else {
			k.after(pick(k.w, 0, 3*Latency), func() { k.crash(); k.w.join(k.config) })
		}
		backlog := k.backlog
		k.backlog = nil
		for _, task := range backlog {
			k.do(task)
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

// pass takes the worker past a point and on to what comes next, unless a trap stops it there.
func (k *worker) pass(at point, next func()) {
	if t := k.w.trap; t != nil && t.at == at && !k.dead && !k.frozen {
		k.w.trap = nil
		k.w.note("%s is %s", k.id, at)
		t.spring(k)
	}
	k.do(next)
}
