package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/base/nodetoken"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/runtime/members"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

var errOwned = errors.New("another live worker has calls under way")

// tenure is what a loop knows from one load of the record until it loses a swap or lets go.
type tenure struct {
	*books.Books
	record Record
	// ctx ends the provider calls and the publishing.
	ctx    context.Context
	cancel context.CancelFunc
	due    time.Time
	seed   nodetoken.Seed
	// hold is the last that was logged.
	hold string

	// queue holds the requests after the cursor, up to readTo, that the core has not consumed.
	queue  []answers.Message
	readTo uint64
	// catchingUp is set while a backlog is being read from the stream.
	catchingUp bool
	// unannounced are a burst's accepted events, which wait until announceAt.
	unannounced []events.Event
	announceAt  time.Time
	// echoes spares the fetch of small requests when their results are published.
	echoes map[events.Key]json.RawMessage
	// handedOut counts the outbox's results that the publisher has been given. They are its first.
	handedOut int
	// calls counts the steps that are sent and not yet decided on.
	calls int
	// nextTemplate is the soonest that templates are asked for again, and templatesExpire when they are though none is missing.
	nextTemplate, templatesExpire time.Time

	// These are guarded by the loop's mutex.
	mail        group.Input
	unpublished batch
	publishing  bool

	chronicle chronicle
	// members belongs to the sight that is under way.
	members members.Reader
	// denied is why NATS does not take the pool's requests, while that is so.
	denied atomic.Pointer[error]
}

// load starts a tenure from the stored record.
func (l *Loop) load() error {
	record, err := l.open()
	if err != nil {
		return err
	}
	t := &tenure{Books: record.Books(), record: record, echoes: map[events.Key]json.RawMessage{}}
	l.s.Clock.Secret(t.seed[:])
	t.readTo, err = t.Answers.Cursor.Resume(func(from uint64) (answers.Cursor, error) {
		next, err := l.s.Broker.RequestFrom(l.ctx, from)
		return answers.Cursor{Sequence: next.Sequence, Time: next.Time}, err
	})
	if err != nil {
		return err
	}
	if t.Owner != "" && t.Owner != l.s.ID {
		l.s.Meter.TookOver()
		l.log(zerolog.InfoLevel).Str("from", t.Owner).Msg("took the group over")
	}
	t.ctx, t.cancel = context.WithCancel(l.ctx)
	l.tenure = t
	return nil
}

// open returns errOwned if the record's owner is another worker that lives.
func (l *Loop) open() (Record, error) {
	record, err := l.s.Broker.Open(l.ctx, l.Group)
	if err != nil {
		return nil, err
	}
	owner := record.Books().Owner
	if owner == "" || owner == l.s.ID {
		return record, nil
	}
	// The roster may not have heard yet of a worker that has just joined.
	alive := l.s.Roster().Live(owner)
	if !alive {
		var lapses time.Time
		if alive, lapses, err = l.s.Broker.Alive(l.ctx, owner); !lapses.IsZero() {
			record.Books().Steps.Inherit(lapses)
		}
	}
	if alive {
		return nil, errOwned
	}
	return record, err
}

// endTenure drops what the loop knows, so that its next turn loads the record.
func (l *Loop) endTenure() {
	if l.tenure != nil {
		l.tenure.cancel()
		l.tenure = nil
	}
	l.register.Store(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.basis = basis{}
}

// letGo gives the group up: it waits for the answers to its calls, saves them, and clears the record's owner.
func (l *Loop) letGo(by time.Time) {
	// A save that seemed lost may have landed, and nobody takes a group whose record names a live worker.
	if l.tenure == nil && l.claimed {
		if err := l.load(); err != nil && !errors.Is(err, errOwned) && !errors.Is(err, status.ErrNewer) {
			l.recoverFrom(err)
			return
		}
	}
	if t := l.tenure; t != nil && (t.calls > 0 || t.Owner == l.s.ID) {
		l.mu.Lock()
		unanswered := t.calls - len(t.mail.Receipts)
		l.mu.Unlock()
		if unanswered > 0 && by.After(l.now()) {
			l.pokeAt(by)
			return
		}
		t.cancel()
		input := l.takeMail(t)
		l.setUp(t, &input)
		input.Setup.Served = false
		if effects := l.decide(t, input); l.save(t, false, false) == nil {
			l.announce(effects.Events)
		}
	}
	l.s.remove(l, false)
}

// stopOnPanic is deferred. It keeps a bug that one group meets from ending this worker, and then each that takes the
// group over. The decision is thrown away unsaved, as in a crash.
func (l *Loop) stopOnPanic(leaving bool) {
	cause := recover()
	if cause == nil {
		return
	}
	l.log(zerolog.ErrorLevel).Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("the group is stopped by a bug in scaler")
	l.endTenure()
	if err := l.noteStop(); err != nil {
		l.log(zerolog.WarnLevel).Err(err).Msg("cannot note in the record that the group is stopped")
	}
	if l.stoppedUntil = l.now().Add(recheck); leaving {
		l.s.remove(l, false)
	} else {
		l.pokeAt(l.stoppedUntil)
	}
}

// noteStop has the group's status say that it is stopped, and lets any worker take it. The panic's own words stay in
// the log, since they could quote anything.
func (l *Loop) noteStop() (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("reading or saving it meets the same bug")
		}
	}()
	record, err := l.open()
	if err != nil || !record.Exists() {
		return err
	}
	b := record.Books()
	b.Owner, b.Held, b.Now = "", true, l.now()
	b.Note(*turn.Because(events.ProviderError, "the group is stopped by a bug in scaler, and is tried again each minute: see the log of worker %s", l.s.ID))
	_, err = record.Save(l.ctx, false)
	return err
}
