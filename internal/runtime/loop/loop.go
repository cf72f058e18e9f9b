package loop

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/runtime/rollcall"
	"github.com/scaler/scaler/internal/status"
)

const (
	// recheck is how often a record that this release cannot read, or panics on, is looked at again.
	recheck = time.Minute
	// complainEvery keeps a long outage from flooding the log.
	complainEvery = 10 * time.Second
)

// Loop runs one group. It has a goroutine only while it has something to do.
type Loop struct {
	Name
	s      *Loops
	ctx    context.Context
	cancel context.CancelFunc
	// begun is closed after the first turn.
	begun chan struct{}
	// warned holds the warnings of the last list, and complained is when a failure was last logged.
	warned     atomic.Pointer[[]string]
	complained atomic.Int64
	// register is the tenure's, from its first save.
	register atomic.Pointer[rollcall.Register]

	mu               sync.Mutex
	running, pending bool
	stopTimer        func() bool
	inbox            inbox
	warnings         []warning
	// letGoBy is set once the group is to be given up.
	letGoBy time.Time
	// basis is the configuration that the last turn used.
	basis basis

	// The rest belongs to the turn that is running.
	tenure *tenure
	retry  backoff.BackOff
	// stoppedUntil is when the group is tried again after a panic.
	stoppedUntil time.Time
	// claimed is set once the loop has tried to save itself as the owner.
	claimed bool
}

// Context ends with the loop.
func (l *Loop) Context() context.Context { return l.ctx }

// Begun is closed after the loop's first turn.
func (l *Loop) Begun() <-chan struct{} { return l.begun }

// Poke has the loop take a turn soon.
func (l *Loop) Poke() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pokeLocked()
}

func (l *Loop) pokeLocked() {
	l.pending = true
	// close takes the mutex after it cancels, so no goroutine starts once the session waits for them.
	if !l.running && l.ctx.Err() == nil {
		l.running = true
		l.s.goWrite(l.run)
	}
}

// wanted reports whether another turn is to come. A request that arrives while the inbox lingers pokes only later.
func (l *Loop) wanted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending || len(l.inbox.requests) > 0
}

// pokeAt replaces the loop's timer.
func (l *Loop) pokeAt(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopTimer != nil {
		l.stopTimer()
	}
	if wait := at.Sub(l.now()); wait <= 0 {
		l.pokeLocked()
	} else if l.ctx.Err() == nil {
		l.stopTimer = l.s.Clock.AfterFunc(wait, l.Poke)
	}
}

// post leaves input for the next turn of a tenure.
func (l *Loop) post(t *tenure, fill func(*group.Input)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.ctx.Err() == nil {
		fill(&t.mail)
		l.pokeLocked()
	}
}

// release has the loop give its group up, once its calls are answered or the grace has passed.
func (l *Loop) release(grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.letGoBy = turn.Earliest(l.letGoBy, l.now().Add(grace))
	l.pokeLocked()
}

func (l *Loop) close() {
	l.cancel()
	// The loop's context has ended, so a measure that races with this changes nothing.
	l.s.Meter.Forget(l.Group)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopTimer != nil {
		l.stopTimer()
	}
	l.s.buffered.Add(-l.inbox.bytes)
	l.inbox = inbox{}
}

func (l *Loop) run() {
	for {
		l.mu.Lock()
		l.running, l.pending = l.pending && l.ctx.Err() == nil, false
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

func (l *Loop) advance(letGoBy time.Time) {
	defer l.stopOnPanic(!letGoBy.IsZero())
	if !letGoBy.IsZero() {
		l.letGo(letGoBy)
	} else if l.stoppedUntil.After(l.now()) {
		l.pokeAt(l.stoppedUntil)
	} else if err := l.turnInPlace(); err != nil {
		l.recoverFrom(err)
	} else {
		l.retry = nil
	}
}

func (l *Loop) turnInPlace() error {
	kind, t := Usual, l.tenure
	if t != nil && t.catchingUp {
		if t.catchingUp = l.behind(t); t.catchingUp {
			kind = Backlog
		}
	}
	// A stray that has a record does not queue with the others, so that records go as fast as they come.
	if l.s.Outside.Local(l.Group) == nil && (t == nil || !t.record.Exists()) {
		kind = Stray
	}
	release, err := l.s.Broker.Take(l.ctx, kind)
	if err != nil {
		return err
	}
	defer release()
	return l.turn()
}

// recoverFrom arranges another turn after one that failed. Nothing was acted on that was not saved.
func (l *Loop) recoverFrom(err error) {
	if l.retry == nil {
		l.retry = l.s.Clock.Backoff()
	}
	wait := l.retry.NextBackOff()
	switch {
	case l.ctx.Err() != nil:
		return
	case errors.Is(err, errOwned), errors.Is(err, store.ErrLost):
		// This is routine, and must not hush a real complaint.
		l.log(zerolog.DebugLevel).Err(err).Msg("the group waits")
	case errors.Is(err, status.ErrNewer):
		l.complain(zerolog.ErrorLevel, err, "the group waits")
		wait = recheck
	default:
		l.complain(zerolog.WarnLevel, err, "the group waits")
	}
	l.pokeAt(l.now().Add(wait))
}

// persist tries a write until it succeeds, loses a swap, or ctx ends.
func (l *Loop) persist(ctx context.Context, complaint string, try func() error) error {
	var pace backoff.BackOff
	for {
		err := try()
		if err == nil || errors.Is(err, store.ErrLost) || ctx.Err() != nil {
			return err
		}
		if l.complain(zerolog.ErrorLevel, store.Explain(err), complaint); pace == nil {
			pace = l.s.Clock.Backoff()
		}
		if err := l.s.Clock.Sleep(ctx, pace.NextBackOff()); err != nil {
			return err
		}
	}
}

func (l *Loop) complain(level zerolog.Level, err error, complaint string) {
	if now := l.now(); now.Sub(time.Unix(0, l.complained.Load())) > complainEvery {
		l.complained.Store(now.UnixNano())
		l.log(level).Err(err).Msg(complaint)
	}
}

func (l *Loop) log(level zerolog.Level) *zerolog.Event {
	return l.s.Logger.WithLevel(level).Str("group", l.Group)
}

func (l *Loop) now() time.Time { return l.s.Clock.Now() }
