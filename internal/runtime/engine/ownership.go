package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
)

const (
	// coldStarts is how many groups that no request has woken load their records at once.
	coldStarts = 32
	// moveGrace is how long a group that another worker should have waits for its calls to be answered.
	moveGrace = 2 * time.Second
)

func (s *session) assigned(token string) bool { return s.view.Load().Assignee(token) == s.id }

// route hands a request from the feed to its group, if that is this worker's.
func (s *session) route(request store.Request) {
	s.clock.Observe(request.Time)
	token, spelled := s.Store.Namespace.GroupOf(request.Subject)
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, _ := s.loopFor(token, spelled); l != nil {
		l.deliver(request)
	}
	s.fed = request.Sequence
}

// loopFor returns a group's loop, and makes it if the group should have one here. The caller holds s.mu.
func (s *session) loopFor(token, spelled string) (l *loop, made bool) {
	if l := s.loops[token]; l != nil || s.stopping || !s.assigned(token) {
		return l, false
	}
	l = newLoop(s, token, spelled)
	s.loops[token] = l
	return l, true
}

// setView lets go of the groups that are now another worker's, and has the rest look at the new view.
func (s *session) setView(view membership.View) {
	s.Logger.Info().Str("worker", s.id).Int("workers", len(view)).Msg("sharing groups")
	s.view.Store(&view)
	s.mu.Lock()
	loops := slices.Collect(maps.Values(s.loops))
	s.mu.Unlock()
	for _, l := range loops {
		if !s.assigned(l.token) {
			l.release(moveGrace)
		} else if l.stale() {
			l.poke()
		}
	}
	s.searchForGroups()
}

func (s *session) searchForGroups() {
	for _, search := range []chan struct{}{s.regroup, s.sweep} {
		select {
		case search <- struct{}{}:
		default:
		}
	}
}

// keepGroups starts the loops of this worker's configured groups after each change of view.
func (s *session) keepGroups() error {
	for {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-s.regroup:
		}
		var groups []groupName
		for name := range s.fleet.Load().Catalog {
			groups = append(groups, groupName{name, name})
		}
		s.startLoops(groups)
		if !s.ready.Load() && s.ctx.Err() == nil {
			s.becomeReady()
		}
	}
}

// keepOtherGroups does that for the groups that only the streams know of. There may be any number, so neither
// readiness nor a takeover waits for it.
func (s *session) keepOtherGroups() error {
	for {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-s.sweep:
		}
		groups, err := backoff.RetryWithData(s.findGroups, backoff.WithContext(jsapi.Backoff(), s.ctx))
		if err != nil {
			return err
		}
		s.startLoops(groups)
	}
}

func (s *session) becomeReady() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopping {
		s.ready.Store(true)
		s.Logger.Info().Int("groups", len(s.loops)).Msg("ready")
		s.firstReadyOnce.Do(func() { close(s.firstReady) })
	}
}

type groupName struct{ token, spelled string }

// findGroups lists the groups that have requests, which may be waiting, and then those that have a record.
func (s *session) findGroups() ([]groupName, error) {
	subjects, err := s.Store.RequestSubjects(s.ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := s.Store.Names(s.ctx, store.Groups)
	if err != nil {
		return nil, err
	}
	var groups []groupName
	listed := map[string]bool{}
	list := func(token, spelled string) {
		if !listed[token] {
			groups, listed[token] = append(groups, groupName{token, spelled}), true
		}
	}
	for _, subject := range subjects {
		list(s.Store.Namespace.GroupOf(subject))
	}
	for _, name := range recorded {
		// A malformed group is known by its subject only, and has nothing to do once that holds no request.
		if name[0] != '~' {
			list(name, name)
		}
	}
	return groups, nil
}

func (s *session) startLoops(groups []groupName) {
	var starting sync.WaitGroup
	defer starting.Wait()
	slots := make(chan struct{}, coldStarts)
	for _, name := range groups {
		slots <- struct{}{}
		s.mu.Lock()
		l, made := s.loopFor(name.token, name.spelled)
		s.mu.Unlock()
		if !made {
			<-slots
			continue
		}
		starting.Go(func() {
			l.poke()
			select {
			case <-l.begun:
			case <-l.ctx.Done():
			}
			<-slots
		})
	}
}

// remove ends a loop. If idle is set it does so only if nothing has woken the loop, and reports whether it did.
func (s *session) remove(l *loop, idle bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if idle && l.poked() {
		return false
	}
	l.close()
	delete(s.loops, l.token)
	// The view may have changed back while the loop was letting go.
	if !idle {
		if next, made := s.loopFor(l.token, l.spelled); made {
			next.poke()
		}
	}
	return true
}
