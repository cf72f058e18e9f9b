package engine

import (
	"sync"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/loop"
)

// coldStarts is how many groups that no request has woken load their records at once.
const coldStarts = 32

func (s *session) route(request store.Request) {
	s.clock.Observe(request.Time)
	s.loops.Route(s.nameIn(request.Subject), request)
}

func (s *session) nameIn(subject string) (name loop.Name) {
	name.Group, name.Spelled = s.Store.Namespace.GroupOf(subject)
	return name
}

func (s *session) setRoster(roster membership.Roster) {
	s.Logger.Info().Str("worker", s.loops.ID).Int("workers", len(roster)).Msg("sharing groups")
	s.loops.SetRoster(roster)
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

// keepGroups starts the loops of this worker's configured groups after each change of the roster.
func (s *session) keepGroups() error {
	for {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-s.regroup:
		}
		if err := s.hearNodes(); err != nil {
			return err
		}
		warns, err := s.watchClouds()
		if err != nil {
			return err
		}
		var groups []loop.Name
		for name := range s.accounts.Load().Catalog {
			groups = append(groups, loop.Name{Group: name, Spelled: name})
		}
		if s.startLoops(groups); warns {
			s.replayWarnings()
		}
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
		s.Logger.Info().Int("groups", len(s.loops.All())).Msg("ready")
		s.firstReadyOnce.Do(func() { close(s.firstReady) })
	}
}

// findGroups lists the groups that have requests, which may be waiting, and then those that have a record.
func (s *session) findGroups() ([]loop.Name, error) {
	subjects, err := s.Store.RequestSubjects(s.ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := s.Store.Names(s.ctx, store.Groups)
	if err != nil {
		return nil, err
	}
	var groups []loop.Name
	listed := map[string]bool{}
	list := func(name loop.Name) {
		if !listed[name.Group] {
			groups, listed[name.Group] = append(groups, name), true
		}
	}
	for _, subject := range subjects {
		list(s.nameIn(subject))
	}
	for _, name := range recorded {
		// A malformed group is known by its subject only, and has nothing to do once that holds no request.
		if name[0] != '~' {
			list(loop.Name{Group: name, Spelled: name})
		}
	}
	return groups, nil
}

func (s *session) startLoops(groups []loop.Name) {
	var starting sync.WaitGroup
	defer starting.Wait()
	slots := make(chan struct{}, coldStarts)
	for _, name := range groups {
		slots <- struct{}{}
		l := s.loops.Start(name)
		if l == nil {
			<-slots
			continue
		}
		starting.Go(func() {
			select {
			case <-l.Begun():
			case <-l.Context().Done():
			}
			<-slots
		})
	}
}
