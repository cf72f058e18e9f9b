package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/fleet"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

var (
	errOwned = errors.New("another live worker has calls under way")
	hashSeed = maphash.MakeSeed()
	buffers  = sync.Pool{New: func() any { return new([]byte) }}
)

// turn is the order of side effects: gather, decide, save, act. A crash before the save loses nothing, as the
// requests are still after the cursor. After it, the next owner finds the steps and the outbox in the record.
func (l *loop) turn() error {
	if l.tenure == nil {
		if err := l.load(); err != nil {
			return err
		}
	}
	t := l.tenure

	input, err := l.gather(t)
	if err != nil {
		return err
	}
	link := l.setUp(t, &input)
	if t.unfounded(input) {
		return l.found(t)
	}

	results, hold := len(t.record.Outbox), t.memory.Hold()
	effects := group.Decide(t.record, &t.memory, input)
	if why := t.memory.Hold(); why != "" && why != hold {
		l.log(zerolog.WarnLevel).Msg(why)
	}
	if effects.Observe != nil {
		l.observe(t, link, effects.Observe)
		if t.revision.Sequence != 0 && len(t.record.Outbox) == results && onlyLists(input, effects) {
			// The list's answer brings another turn, which saves whatever this one changed.
			l.planNextTurn(t, input, effects)
			return nil
		}
	}

	if len(effects.Calls) > 0 || slices.ContainsFunc(effects.Asks, func(a group.Ask) bool { return a.Action == events.Undrain }) {
		// A resend may change nothing in the record, but only a swap shows that the record is still this worker's.
		t.saved = 0
	}
	// A worker that cannot call the provider owns nothing: its loop may end without letting go.
	if err := l.save(t, t.record.Engaged() && (input.Setup.Served || t.calls > 0)); err != nil {
		l.endTenure()
		return err
	}

	for _, step := range effects.Calls {
		l.call(t, link, step)
	}
	for _, ask := range effects.Asks {
		l.ask(t, ask)
	}
	if effects.Book != nil {
		l.book(t, *effects.Book)
	}
	l.announce(t.progress(input.Now, effects))
	l.handOutResults(t, input, effects.Consumed)
	l.fetchTemplates(t, link, input.Setup)
	l.measure(t, input, effects)
	l.planNextTurn(t, input, effects)
	return nil
}

// onlyLists reports whether a turn took in nothing that cannot be had again, and asks for nothing but a list.
func onlyLists(input group.Input, effects group.Effects) bool {
	return len(input.Requests)+len(input.Answers)+len(input.Replies)+len(input.Stored) == 0 && input.List == nil && !input.Awaited.IsZero() &&
		len(effects.Calls)+len(effects.Asks)+len(effects.Events) == 0 && effects.Book == nil
}

// load starts a tenure from the stored record.
func (l *loop) load() error {
	stored, err := l.s.Store.Load(l.ctx, store.Groups, l.token)
	if err != nil {
		return err
	}
	var record *group.Record
	if stored.Data == nil {
		record, err = l.blankRecord()
	} else {
		record, err = group.DecodeRecord(stored.Data)
	}
	if err != nil {
		return err
	}
	if err := l.checkFree(record.Owner); err != nil {
		return err
	}
	readTo, err := l.resume(record.Cursor)
	if err != nil {
		return err
	}
	if record.Owner != "" && record.Owner != l.s.id {
		l.s.Telemetry.TookOver()
		l.log(zerolog.InfoLevel).Str("from", record.Owner).Msg("took the group over")
	}

	t := &tenure{
		record: record, revision: stored.Revision, saved: maphash.Bytes(hashSeed, stored.Data), readTo: readTo, loadedAt: record.Cursor,
		echoes: map[events.Key]json.RawMessage{}, handedOut: map[events.Key]bool{},
	}
	t.ctx, t.cancel = context.WithCancel(l.ctx)
	l.tenure = t
	return nil
}

// checkFree returns errOwned if a record's owner is another worker that lives.
func (l *loop) checkFree(owner string) error {
	if owner == "" || owner == l.s.id {
		return nil
	}
	if l.s.view.Load().Live(owner) {
		return errOwned
	}
	// The view may not have heard yet of a worker that has just joined.
	alive, err := l.s.lease.Alive(l.ctx, owner)
	if alive {
		return errOwned
	}
	return err
}

// basis is what a group's setup depends on.
type basis struct {
	loaded bool
	local  *config.Group
	agreed bool
}

func (l *loop) basisIn(f *fleet.Fleet) basis {
	b := basis{loaded: true, local: f.Config.Groups[l.token]}
	b.agreed = b.local != nil && l.s.view.Load().Agreed(l.token, b.local.Digest)
	return b
}

// stale reports whether a new view or configuration could change what the loop does.
func (l *loop) stale() bool {
	current := l.basisIn(l.s.fleet.Load())
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running || l.basis != current
}

// setUp says which settings apply: this worker's if all agree or there are no others, else the record's.
func (l *loop) setUp(t *tenure, input *group.Input) fleet.Link {
	f := l.s.fleet.Load()
	current := l.basisIn(f)
	l.mu.Lock()
	l.basis = current
	l.mu.Unlock()

	settings := t.record.Settings
	if current.local != nil && (current.agreed || settings == nil) {
		settings = current.local.Settings
	}
	link, served := f.Link(l.token, settings)
	_, templated := link.Provider.(providers.Templater)
	if settings != t.record.Settings {
		t.nextTemplate = time.Time{}
	}
	input.Setup = group.Setup{
		Settings: settings, Agreed: current.agreed, Served: served, Counted: link.Can.KeepsCount, Templated: templated, Started: l.s.started,
	}
	return link
}

// save writes the record if it has changed. It goes on trying while NATS is away or full, because the answers
// that were folded into the record cannot be had again.
func (l *loop) save(t *tenure, own bool) error {
	if l.spareRecord(t) {
		return nil
	}
	t.record.Owner = ""
	if own {
		t.record.Owner, l.claimed = l.s.id, true
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	data, err := t.record.AppendTo((*buffer)[:0])
	if err != nil {
		return fmt.Errorf("encode the record: %w", err)
	}
	*buffer = data
	sum := maphash.Bytes(hashSeed, data)
	if sum == t.saved {
		return nil
	}
	var ttl time.Duration
	if t.record.Settings == nil {
		ttl = l.s.strayTTL
	}
	revision, err := backoff.RetryNotifyWithData(func() (store.Revision, error) {
		revision, err := l.s.Store.Swap(l.ctx, store.Groups, l.token, t.revision, data, ttl)
		if errors.Is(err, store.ErrLost) {
			return revision, backoff.Permanent(err)
		}
		return revision, err
	}, backoff.WithContext(jsapi.Backoff(), l.ctx), func(err error, _ time.Duration) {
		if time.Since(l.complained) > complainEvery {
			l.complained = time.Now()
			l.log(zerolog.ErrorLevel).Err(store.Explain(err)).Msg("cannot save the record; the group does nothing until it can")
		}
	})
	if err != nil {
		return err
	}
	t.revision, t.saved = revision, sum
	l.s.Telemetry.Saved()
	return nil
}

func (l *loop) planNextTurn(t *tenure, input group.Input, effects group.Effects) {
	blocked := effects.Consumed < len(input.Requests)
	t.queue, t.due = t.queue[effects.Consumed:], effects.Due
	if len(t.queue) == 0 {
		t.queue = nil
	}

	now := l.s.clock.Now()
	next := effects.Wake
	sooner := func(at time.Time) {
		if !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	switch {
	case blocked:
		// Whatever unblocks the machine wakes it, and no timer can pass the request that it is stuck on.
	case len(t.queue) > 0:
		sooner(t.memory.DecideAt(t.queue[0].Stored, now))
	case l.hasUnread(t) && (l.behind(t) || !l.lingering()):
		sooner(now)
	default:
		sooner(effects.Due)
	}

	sooner(t.announceAt)

	record := t.record
	idle := len(t.queue)+len(record.Parked)+len(record.Open)+len(record.Outbox)+t.calls == 0 && !l.hasUnread(t)
	if idle && l.basis.local == nil && l.s.remove(l, true) {
		return
	}
	if !next.IsZero() {
		l.pokeIn(next.Sub(now))
	}
}

// letGo gives the group up: it waits for the answers to its calls, saves them, and clears the record's owner.
func (l *loop) letGo(by time.Time) {
	// A save that seemed lost may have landed, and nobody takes a group whose record names a live worker.
	if l.tenure == nil && l.claimed {
		if err := l.load(); err != nil && !errors.Is(err, errOwned) && !errors.Is(err, group.ErrNewerFormat) {
			l.recoverFrom(err)
			return
		}
	}
	if t := l.tenure; t != nil && (t.calls > 0 || t.record.Owner == l.s.id) {
		l.mu.Lock()
		unanswered := t.calls - len(t.mail.Answers)
		l.mu.Unlock()
		if wait := time.Until(by); unanswered > 0 && wait > 0 {
			l.pokeIn(wait)
			return
		}
		t.cancel()
		input := l.takeMail(t, l.s.clock.Now())
		l.setUp(t, &input)
		input.Setup.Served = false
		effects := group.Decide(t.record, &t.memory, input)
		if l.save(t, false) == nil {
			l.announce(effects.Events)
		}
	}
	l.s.remove(l, false)
}

func (l *loop) takeMail(t *tenure, now time.Time) group.Input {
	l.mu.Lock()
	defer l.mu.Unlock()
	input := t.mail
	t.mail = group.Input{}
	t.calls -= len(input.Answers)
	input.Now, input.Seed = now, rand.Uint64()
	return input
}
