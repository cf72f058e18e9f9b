// Package github is the connector's protocol for a GitHub Actions runner scale set.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/internal/front/connector"
)

// System is one scale set. It knows its demand only while [System.Listen] runs.
type System struct {
	options Options
	scope   scope
	http    http.Client
	timing  timing

	// signingIn is a lock on signedIn that a caller can give up waiting for.
	signingIn chan struct{}
	signedIn  signIn

	// setID is that of the scale set when it was last looked up, or 0.
	setID atomic.Int64

	latest   atomic.Pointer[reading]
	heard    chan struct{}
	hearOnce sync.Once
}

var _ interface {
	connector.System
	connector.Listener
} = (*System)(nil)

// timing has every wait, so that tests can shorten them.
type timing struct {
	// call bounds a call, poll one that waits for messages, and farewell those that outlast a shutdown.
	call, poll, farewell time.Duration
	// retry is the first wait after a failure, which grows to longestRetry.
	retry, longestRetry time.Duration
	// pace is the least time between repeats of a call that brought nothing.
	pace time.Duration
	// standby is the time between tries for the session.
	standby time.Duration
	// stale is the age from which a reading is no answer.
	stale time.Duration
	// stuck is how long a count may be at odds with what else GitHub says before that decides.
	stuck time.Duration
}

// reading is what the listener last made of the demand.
type reading struct {
	jobs int
	err  error
	at   time.Time
}

// New checks the options, and contacts nothing.
func New(o Options) (*System, error) {
	where, err := o.check()
	if err != nil {
		return nil, err
	}
	s := &System{options: o, scope: where, signingIn: make(chan struct{}, 1), heard: make(chan struct{}), timing: timing{
		call: 30 * time.Second, poll: 2 * time.Minute, farewell: 3 * time.Second,
		retry: 250 * time.Millisecond, longestRetry: 30 * time.Second, pace: time.Second, standby: 5 * time.Second,
		stale: 150 * time.Second, stuck: 6 * time.Minute,
	}}
	if o.HTTP != nil {
		s.http.Transport = o.HTTP.Transport
	}
	// A credential goes only where it was meant to.
	s.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return s, nil
}

// Demand is the listener's latest reading. Right after the start it waits for the first.
func (s *System) Demand(ctx context.Context) (int, error) {
	select {
	case <-s.heard:
	case <-ctx.Done():
	case <-time.After(s.timing.call):
	}
	switch latest := s.latest.Load(); {
	case latest == nil:
		return 0, errors.New("GitHub has not answered yet")
	case latest.err != nil:
		return 0, latest.err
	case time.Since(latest.at) > s.timing.stale:
		return 0, fmt.Errorf("GitHub has not counted the jobs for %s", time.Since(latest.at).Round(time.Second))
	default:
		return latest.jobs, nil
	}
}

// note keeps a reading, and reports whether it is news.
func (s *System) note(jobs int, err error) bool {
	before := s.latest.Swap(&reading{jobs, err, time.Now()})
	s.hearOnce.Do(func() { close(s.heard) })
	return before == nil || before.jobs != jobs || (before.err == nil) != (err == nil)
}

// Check signs in and reads. A scale set that is missing is no fault, as the first use makes it.
func (s *System) Check(ctx context.Context) error {
	if _, err := s.findSet(ctx); err != nil {
		return err
	}
	_, err := s.agents(ctx, s.options.ScaleSet)
	return err
}
