package simulation

import (
	"bytes"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// maxTurnsAtOnce is how many decisions at one instant make a busy loop.
	maxTurnsAtOnce = 100
	// loadRetry is how soon a loop looks again at a record that it lost, or that another worker owns.
	loadRetry = 500 * time.Millisecond
)

// loop runs one group on one worker. It follows internal/runtime/engine's turn.go and gather.go, and must be kept in step.
type loop struct {
	k      *worker
	g      *Group
	tenure *tenure
	// letGoBy is set once the group is to be given up, and claimed once the loop has tried to save itself as owner.
	letGoBy time.Time
	claimed bool

	// wake is when the next turn is; busy is set while one is under way.
	wake        time.Time
	busy, poked bool
	lastTurn    time.Time
	turnsAtOnce int
}

// tenure is what a loop knows from one load of the record until it loses a swap or lets go.
type tenure struct {
	record   *group.Record
	memory   group.Memory
	revision int
	readTo   uint64
	saved    []byte
	mail     group.Input
	due      time.Time
	// calls counts the steps that are sent and not yet decided on.
	calls     int
	handedOut map[events.Key]bool
	// informed is set while the last list that it was given is a good one.
	informed, ended bool
}

func (l *loop) poke() {
	l.poked = true
	l.pokeAt(l.k.w.Now)
}

func (l *loop) pokeAt(at time.Time) {
	if at.IsZero() || l.busy || past(l.wake, at) {
		return
	}
	l.wake = at
	l.k.after(max(at.Sub(l.k.w.Now), 0), func() {
		if l.wake.Equal(at) && l.k.loops[l.g] == l {
			l.wake, l.poked = time.Time{}, false
			l.turn()
		}
	})
}

// turn is the order of side effects: gather, decide, save, act.
func (l *loop) turn() {
	g, now := l.g, l.k.w.Now
	if g.turns++; !l.lastTurn.Equal(now) {
		l.lastTurn, l.turnsAtOnce = now, 0
	}
	if l.turnsAtOnce++; l.turnsAtOnce > maxTurnsAtOnce {
		g.fatalf("busy loop")
	}
	if !l.letGoBy.IsZero() {
		l.letGo()
		return
	}
	if l.tenure == nil && !l.load() {
		l.pokeAt(now.Add(loadRetry))
		return
	}
	t := l.tenure
	input := l.takeMail(t)
	l.gather(t, &input)
	exact, results := l.contested(), len(t.record.Outbox)
	effects := l.decide(t, input, exact)
	if effects.Observe != nil {
		l.observe(t, effects.Observe)
		if exact && t.saved != nil && len(t.record.Outbox) == results && onlyLists(input, effects) {
			l.planNextTurn(t, input, effects)
			return
		}
	}
	// A resend may change nothing in the record, but only a swap shows that the record is still this worker's.
	if len(effects.Calls) > 0 || slices.ContainsFunc(effects.Asks, func(a group.Ask) bool { return a.Action == events.Undrain }) {
		t.saved = nil
	}
	l.save(t, t.record.Engaged() && (input.Setup.Served || t.calls > 0), exact, func(won bool) {
		if !won {
			l.endTenure()
			l.pokeAt(l.k.w.Now.Add(loadRetry))
			return
		}
		l.act(t, effects)
		l.planNextTurn(t, input, effects)
	})
}

// onlyLists reports whether a turn can leave its save to the one that its list brings.
func onlyLists(input group.Input, effects group.Effects) bool {
	return len(input.Requests)+len(input.Answers)+len(input.Replies)+len(input.Stored) == 0 && input.List == nil && !input.Awaited.IsZero() &&
		len(effects.Calls)+len(effects.Asks)+len(effects.Events) == 0 && effects.Book == nil
}

// load starts a tenure, unless the record's owner is another worker that lives.
func (l *loop) load() bool {
	k, g := l.k, l.g
	if owner := g.Record().Owner; owner != "" && owner != k.id {
		if k.view.Live(owner) || slices.ContainsFunc(k.w.workers, func(o *worker) bool { return o.id == owner && o.live() }) {
			return false
		}
	}
	g.note("%s loads the record", k.id)
	l.tenure = &tenure{record: g.decode(), saved: g.stored, revision: g.revision, handedOut: map[events.Key]bool{}}
	l.tenure.readTo = g.resume(l.tenure.record.Cursor)
	return true
}

func (l *loop) endTenure() {
	if l.tenure != nil {
		l.tenure.ended, l.tenure = true, nil
	}
}

// takeMail also says which settings apply: this worker's if all agree or there are no others, else the record's.
func (l *loop) takeMail(t *tenure) group.Input {
	k, g, input := l.k, l.g, t.mail
	t.mail, t.calls = group.Input{}, t.calls-len(input.Answers)
	local := k.config[g]
	input.Now, input.Seed = k.w.Now, k.w.random.Uint64()
	input.Setup = group.Setup{
		Settings: t.record.Settings, Agreed: local != nil && k.view.Agreed(g.name, k.catalog[g.name]),
		Counted: local != nil && g.Cloud.counts(), Started: k.started,
	}
	if local != nil && (input.Setup.Agreed || t.record.Settings == nil) {
		input.Setup.Settings = new(*local)
	}
	input.Setup.Served = local != nil && local.Home == input.Setup.Settings.Home
	return input
}

// gather offers the requests that need not wait for a fresh list, and marks those that have a result already.
func (l *loop) gather(t *tenure, input *group.Input) {
	queue, now := l.g.after(t.readTo), input.Now
	if len(queue) == 0 {
		if past(t.due, now) {
			input.Horizon = now
		}
		return
	}
	pending := t.record.Pending(0)
	for _, request := range queue {
		listed := input.List != nil && !input.List.Began.Before(request.Stored)
		if l.k.config[l.g] != nil && request.NeedsList() && !listed && t.memory.DecideAt(request.Stored, now).After(now) {
			input.Horizon, input.Awaited = request.Stored, queue[len(queue)-1].Stored
			break
		}
		if result, ended := l.g.Results[request.Key.ID]; ended && !l.g.lapsed[request.Key.ID] && pending[request.Key] == "" {
			request.Ended, request.EndedAs = true, result.Fingerprint
		}
		input.Requests = append(input.Requests, request)
	}
}

// contested reports whether this turn's save could fail, or make another fail. Only then is it worth encoding.
func (l *loop) contested() bool {
	w, g := l.k.w, l.g
	trapped := w.trap != nil && (w.trap.at == beforeSave || w.trap.at == duringSave || w.trap.at == afterSave)
	return trapped || g.swaps > 0 || l.tenure.revision != g.revision || slices.ContainsFunc(w.workers, func(k *worker) bool {
		return k != l.k && !k.dead && k.loops[g] != nil && k.loops[g].tenure != nil
	})
}

func (l *loop) decide(t *tenure, input group.Input, exact bool) group.Effects {
	if exact {
		// The stored record may be the very one that is about to change.
		l.g.Stored()
	}
	if input.List != nil {
		t.informed = input.List.Err == nil
	}
	g, seen := l.g, t.record.Seen
	effects := group.Decide(t.record, &t.memory, input)
	if effects.Consumed > 0 {
		t.readTo = input.Requests[effects.Consumed-1].Sequence
	}
	if t.revision != g.revision {
		// This decision cannot be saved.
		return effects
	}
	g.strayed = g.strayed || (t.record.Settings != nil && t.record.Settings.Home != DefaultSettings().Home)
	if seen && !t.record.Seen {
		g.startAfresh()
	}
	if effects.Book != nil && !t.record.Seen {
		g.unbooked = len(g.Cloud.Machines)
	}
	g.checkBooks(t.record)
	g.checkCalls(t, effects.Calls)
	if len(effects.Calls) > 0 || effects.Observe != nil {
		g.checkHome(l.k.config[g].Home)
	}
	for _, event := range effects.Events {
		if g.Events = append(g.Events, event); event.Kind == events.Drift {
			g.note("drift: %s", event.Message)
		}
	}
	return effects
}

// save writes the record by compare-and-swap, if it has changed.
func (l *loop) save(t *tenure, own, exact bool, then func(won bool)) {
	k, g := l.k, l.g
	if t.record.Owner = ""; own {
		t.record.Owner, l.claimed = k.id, true
	}
	if !exact {
		g.writer = t
		then(true)
		return
	}
	data := g.encode(t.record)
	if bytes.Equal(data, t.saved) {
		then(true)
		return
	}
	land := func() {
		won := t.revision == g.revision
		if won {
			g.revision++
			g.stored, g.writer, t.saved, t.revision = data, nil, data, g.revision
		} else {
			g.note("%s loses a swap", k.id)
		}
		k.pass(afterSave, func() { l.busy = false; then(won) })
	}
	l.busy, l.wake = true, time.Time{}
	k.pass(beforeSave, func() {
		if k.w.trap == nil || k.w.trap.at != duringSave {
			land()
			return
		}
		// The swap lands whatever becomes of its sender.
		g.swaps++
		k.w.after(pick(k.w, time.Second, lease, 2*lease), func() {
			g.swaps--
			g.note("the swap of %s arrives", k.id)
			land()
		})
		k.pass(duringSave, func() {})
	})
}

func (l *loop) planNextTurn(t *tenure, input group.Input, effects group.Effects) {
	now := l.k.w.Now
	if t.due = effects.Due; l.poked {
		l.pokeAt(now)
	}
	next := effects.Due
	if queue := l.g.after(t.readTo); effects.Consumed < len(input.Requests) {
		next = time.Time{}
	} else if len(queue) > 0 {
		next = t.memory.DecideAt(queue[0].Stored, now)
	}
	if next.IsZero() || past(effects.Wake, next) {
		next = effects.Wake
	}
	l.pokeAt(next)
}

// letGo gives the group up: it waits for the answers to its calls, saves them, and clears the record's owner.
func (l *loop) letGo() {
	k := l.k
	if l.tenure == nil && l.claimed {
		l.load()
	}
	leave := func(bool) {
		l.endTenure()
		delete(k.loops, l.g)
		l.g.note("%s lets go", k.id)
		if k.view.Assignee(l.g.name) == k.id {
			k.regroup()
		}
	}
	t := l.tenure
	switch {
	case t == nil || (t.calls == 0 && t.record.Owner != k.id):
		leave(true)
	case t.calls > len(t.mail.Answers) && l.letGoBy.After(k.w.Now):
		l.pokeAt(l.letGoBy)
	default:
		input := l.takeMail(t)
		t.ended, input.Setup.Served = true, false
		l.decide(t, input, true)
		l.save(t, false, true, leave)
	}
}
