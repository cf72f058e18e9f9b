package engine

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/feed"
	"github.com/scaler/scaler/pkg/events"
)

// recheck is how often a record that this release cannot read, or panics on, is looked at again.
const recheck = time.Minute

// loop runs one group. It has a goroutine only while it has something to do.
type loop struct {
	s *session
	// token is the group as it stands in our subjects, and spelled as it does in its requests'.
	token, spelled string
	ctx            context.Context
	cancel         context.CancelFunc
	// begun is closed after the first turn.
	begun chan struct{}
	// warned holds the warnings of the last list.
	warned atomic.Pointer[[]string]

	mu               sync.Mutex
	running, pending bool
	timer            *time.Timer
	inbox            inbox
	// filling is set while the inbox is left to gather a burst, and delivered is when it last got a request.
	filling   bool
	delivered time.Time
	// letGoBy is set once the group is to be given up.
	letGoBy time.Time
	// basis is the configuration that the last turn used.
	basis basis

	// The rest belongs to the turn that is running.
	tenure     *tenure
	retry      backoff.BackOff
	complained time.Time
	// stoppedUntil is when the group is tried again after a panic.
	stoppedUntil time.Time
	// claimed is set once the loop has tried to save itself as the owner.
	claimed bool
}

// tenure is what a loop knows from one load of the record until it loses a swap or lets go.
type tenure struct {
	// ctx ends the provider calls and the publishing.
	ctx    context.Context
	cancel context.CancelFunc

	record   *group.Record
	memory   group.Memory
	revision store.Revision
	// saved is a hash of the record as stored.
	saved uint64
	due   time.Time
	// loadedAt is the cursor as it was loaded, or last put in a bookmark.
	loadedAt group.Cursor

	// queue holds the requests after the cursor, up to readTo, that the machine has not consumed.
	queue  []group.Request
	readTo uint64
	// catchingUp is set while a backlog is being read from the stream.
	catchingUp bool
	// unannounced are a burst's accepted events, which wait until announceAt.
	unannounced []events.Event
	announceAt  time.Time
	// echoes spares the fetch of small requests when their results are published.
	echoes map[events.Key]json.RawMessage
	// handedOut are the outbox's results that the publisher has been given.
	handedOut map[events.Key]bool
	// calls counts the steps that are sent and not yet decided on.
	calls int
	// nextTemplate is the soonest that templates are asked for again, and templatesExpire when they are though none is missing.
	nextTemplate, templatesExpire time.Time

	// mail and unpublished are guarded by the loop's mutex.
	mail        group.Input
	unpublished []group.Outgoing
	publishing  bool
}

// newLoop is called with s.mu held.
func newLoop(s *session, token, spelled string) *loop {
	l := &loop{s: s, token: token, spelled: spelled, begun: make(chan struct{}), inbox: inbox{after: s.fed}}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	return l
}

func (l *loop) log(level zerolog.Level) *zerolog.Event {
	return l.s.Logger.WithLevel(level).Str("group", l.token)
}

// poke has the loop take a turn soon.
func (l *loop) poke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pokeLocked()
}

func (l *loop) pokeLocked() {
	l.pending = true
	// close takes the mutex after it cancels, so no goroutine starts once the session waits for them.
	if !l.running && l.ctx.Err() == nil {
		l.running = true
		l.s.tasks.Go(l.run)
	}
}

func (l *loop) poked() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending
}

// pokeIn replaces the loop's timer.
func (l *loop) pokeIn(wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case wait <= 0:
		l.pokeLocked()
	case l.ctx.Err() != nil:
	case l.timer == nil:
		l.timer = time.AfterFunc(wait, l.poke)
	default:
		l.timer.Reset(wait)
	}
}

// post leaves input for the next turn of a tenure.
func (l *loop) post(t *tenure, fill func(*group.Input)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.ctx.Err() == nil {
		fill(&t.mail)
		l.pokeLocked()
	}
}

// release has the loop give its group up, once its calls are answered or the grace has passed.
func (l *loop) release(grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if by := time.Now().Add(grace); l.letGoBy.IsZero() || by.Before(l.letGoBy) {
		l.letGoBy = by
	}
	l.pokeLocked()
}

func (l *loop) close() {
	l.cancel()
	l.unmeasure()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.s.buffered.Add(-l.inbox.bytes)
	l.inbox = inbox{}
}

func (l *loop) run() {
	for {
		l.mu.Lock()
		l.running = l.pending && l.ctx.Err() == nil
		l.pending = false
		running, letGoBy := l.running, l.letGoBy
		l.mu.Unlock()
		if !running {
			return
		}

		l.advance(letGoBy)
		select {
		case <-l.begun:
		default:
			close(l.begun)
		}
	}
}

func (l *loop) advance(letGoBy time.Time) {
	defer l.stopOnPanic(!letGoBy.IsZero())
	if !letGoBy.IsZero() {
		l.letGo(letGoBy)
	} else if wait := time.Until(l.stoppedUntil); wait > 0 {
		l.pokeIn(wait)
	} else if err := l.turnInSlot(); err != nil {
		l.recoverFrom(err)
	} else {
		l.retry = nil
	}
}

// turnInSlot bounds what a worker asks of NATS at once. Without that, thousands of busy groups make calls time out,
// heartbeats among them. Groups that read a backlog queue apart, so that they hold up nobody else.
func (l *loop) turnInSlot() error {
	slots := l.s.turnSlots
	if t := l.tenure; t != nil && t.catchingUp {
		if t.catchingUp = l.behind(t); t.catchingUp {
			slots = l.s.backlogSlots
		}
	}
	if l.mayBeStray() {
		slots = l.s.straySlots
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return l.turn()
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

// recoverFrom arranges another turn after one that failed. Nothing was acted on that was not saved.
func (l *loop) recoverFrom(err error) {
	if l.retry == nil {
		l.retry = jsapi.Backoff()
	}
	wait := l.retry.NextBackOff()
	level := zerolog.WarnLevel
	switch {
	case l.ctx.Err() != nil:
		return
	case errors.Is(err, feed.ErrNewStream):
		l.s.fail(err)
		return
	case errors.Is(err, errOwned), errors.Is(err, store.ErrLost):
		level = zerolog.DebugLevel
	case errors.Is(err, group.ErrNewerFormat):
		level, wait = zerolog.ErrorLevel, recheck
	}
	if level == zerolog.DebugLevel {
		// This is routine, and must not hush a real complaint.
		l.log(level).Err(err).Msg("the group waits")
	} else if time.Since(l.complained) > complainEvery {
		l.complained = time.Now()
		l.log(level).Err(err).Msg("the group waits")
	}
	l.pokeIn(wait)
}

// endTenure drops what the loop knows, so that its next turn loads the record.
func (l *loop) endTenure() {
	if l.tenure != nil {
		l.tenure.cancel()
		l.tenure = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.basis = basis{}
}
