package github

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/internal/front/connector"
)

// maxFailures in a row are taken for a fault of the session itself.
const maxFailures = 5

var errNoCount = errors.New("GitHub's count of jobs is missing or makes no sense")

// listener holds the session when it can, and keeps the system's reading up to date.
type listener struct {
	*System
	prompt func()
	level  level
	retry  backoff.BackOff

	// session is kept until it is known to be closed: else this gateway would stand by for itself.
	session *session
	// counts are the latest statistics, or nil if those were unsound.
	counts *statistics
	// swept is when the jobs on offer were last listed, and sweepFailed whether that failed.
	swept       time.Time
	sweepFailed bool
}

// Listen holds the scale set's one session, or stands by for it, until ctx ends. Then it closes the session, so that
// another gateway need not wait for it to expire.
func (s *System) Listen(ctx context.Context, prompt func()) {
	l := &listener{System: s, prompt: prompt, level: level{patience: s.timing.stuck}, retry: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(s.timing.retry), backoff.WithMaxInterval(s.timing.longestRetry), backoff.WithMaxElapsedTime(0))}

	// A session that is being opened at shutdown must be closed too, so those calls get a little longer.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.timing.farewell, cancel) })()

	for ctx.Err() == nil {
		err := l.reopen(lasting)
		if err == nil {
			err = l.follow(ctx)
		}
		l.fail(ctx, err)
	}
	s.note(0, errors.New("no longer listening to GitHub"))
	if l.session != nil {
		if err := l.session.close(lasting); err != nil {
			s.options.Log.Warn().Err(err).Msg("no gateway can read the demand until GitHub lets this one's session expire")
		}
	}
}

// fail makes an error the reading, and waits until it is time for another try.
func (l *listener) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	wait := l.timing.standby
	if errors.Is(err, connector.ErrStandby) {
		l.retry.Reset()
	} else {
		wait = max(l.retry.NextBackOff(), refused(err).wait)
	}
	l.report(0, err)
	connector.Sleep(ctx, wait)
}

func (l *listener) report(jobs int, err error) {
	if l.note(jobs, err) {
		l.prompt()
	}
}

func (l *listener) reopen(ctx context.Context) error {
	var unclosed error
	if l.session != nil {
		if unclosed = l.session.close(ctx); unclosed == nil {
			l.session = nil
		}
	}
	opened, counts, err := l.openSession(ctx)
	if opened != nil {
		l.session, l.counts = opened, counts
	}
	if refused(err).status != http.StatusConflict {
		return err
	}
	if unclosed != nil {
		return unclosed
	}
	if before := l.latest.Load(); before == nil || !errors.Is(before.err, connector.ErrStandby) {
		l.options.Log.Info().Msg("standing by: the scale set's one session is held by another gateway or program, or by one that crashed")
	}
	// What it had made of the counts will be out of date.
	l.level = level{patience: l.timing.stuck}
	return connector.ErrStandby
}

// follow reads a new session's messages until the session is of no more use.
func (l *listener) follow(ctx context.Context) error {
	l.options.Log.Info().Msg("holding the scale set's session")
	if l.count(l.counts, nil, false) {
		l.sweep(ctx, 0)
	}
	if err := l.relabel(ctx); err != nil && ctx.Err() == nil {
		l.options.Log.Warn().Err(err).Msg("the scale set may lack its labels")
	}
	for failures, fruitless := 0, 0; ; {
		began, last := time.Now(), l.session.last
		var err error
		if failures > 0 {
			// The next message may be long in coming, and the reading is an error until there is a count.
			if err = l.recount(ctx, false); refused(err).final() {
				return err
			}
		}
		if err == nil || errors.Is(err, errNoCount) {
			err = l.turn(ctx)
		}
		if err != nil {
			if failures++; failures == maxFailures || ctx.Err() != nil {
				return err
			}
			l.fail(ctx, err)
			continue
		}
		failures = 0
		l.retry.Reset()
		if fruitless++; l.session.last > last {
			fruitless = 0
		} else if fruitless > 2 {
			connector.Sleep(ctx, l.timing.pace-time.Since(began))
		}
	}
}

// turn handles one message, or a wait that brought none.
func (l *listener) turn(ctx context.Context) error {
	m, err := l.session.next(ctx)
	if err != nil {
		return err
	}
	if m.MessageID == 0 {
		return l.recount(ctx, true)
	}
	// The statistics of a message that is repeated or overtaken may be old.
	events := m.events()
	counted := m.MessageID > l.session.last && l.count(m.Statistics, events, false)

	// Acquiring comes first, so that a crash leaves the message to the next session.
	offered := slices.DeleteFunc(events, func(e event) bool { return e.MessageType != "JobAvailable" })
	if err := l.session.acquire(ctx, offered); refused(err).final() {
		l.options.Log.Warn().Err(err).Msg("GitHub refused jobs that it had offered")
	} else if err != nil {
		return err
	}
	if err := l.session.acknowledge(ctx, m.MessageID); err != nil {
		return err
	}
	if !counted {
		return l.recount(ctx, false)
	}
	if time.Since(l.swept) >= l.timing.standby {
		l.sweep(ctx, len(offered))
	}
	return nil
}

// recount asks for the statistics, so that a lost message misleads for one wait at most.
func (l *listener) recount(ctx context.Context, quiet bool) error {
	counts, err := l.session.renew(ctx)
	if err != nil {
		return err
	}
	if counts == nil {
		if !quiet {
			return nil
		}
		// An empty queue says that nothing has changed.
		counts = l.counts
	}
	if !l.count(counts, nil, quiet) {
		return errNoCount
	}
	l.sweep(ctx, 0)
	return nil
}

// count makes a reading of statistics, and reports whether they were sound.
func (l *listener) count(counts *statistics, events []event, quiet bool) bool {
	if !counts.sound() {
		l.counts = nil
		l.report(0, errNoCount)
		return false
	}
	l.counts = counts
	phantoms := l.level.phantoms
	jobs := l.level.read(time.Now(), *counts, events, quiet)
	if l.level.phantoms > phantoms {
		l.options.Log.Warn().Int("jobs", l.level.phantoms).
			Msg("GitHub counts jobs that it gives to no idle runner: keeping one runner for them all until its count moves")
	}
	l.report(jobs, nil)
	return true
}

// sweep acquires the jobs whose offer was lost, if the statistics show more on offer than were just asked for.
func (l *listener) sweep(ctx context.Context, asked int) {
	if l.counts.Available <= asked {
		return
	}
	err := l.session.acquireAll(ctx)
	if err != nil && !l.sweepFailed && ctx.Err() == nil {
		l.options.Log.Warn().Err(err).Msg("jobs may wait until GitHub offers them again")
	}
	l.swept, l.sweepFailed = time.Now(), err != nil
}
