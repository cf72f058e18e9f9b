package engine

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/runtime/feed"
)

const (
	// A worker that stops gives its calls handOverGrace to be answered, and NATS farewellTimeout for each last write.
	handOverGrace   = 300 * time.Millisecond
	farewellTimeout = 2 * time.Second

	maxTurns        = 128
	maxBacklogTurns = 8
)

// session is a worker's work under one lease, on one generation of the requests stream. When either ends,
// all that it knows is dropped and the next session starts from the records.
type session struct {
	*Engine
	// id is the session's own, so that the records that an earlier one owned are plainly free.
	id    string
	ctx   context.Context
	fail  context.CancelCauseFunc
	lease *membership.Lease
	feed  *feed.Feed
	tasks sync.WaitGroup

	started time.Time
	// strayTTL is how long the record or bookmark of a group that was never served is kept: as long as its requests.
	strayTTL time.Duration
	ready    atomic.Bool
	view     atomic.Pointer[membership.View]
	// buffered is the size of the requests in all inboxes.
	buffered                            atomic.Int64
	turnSlots, backlogSlots, straySlots chan struct{}
	// regroup asks for a search for the configured groups that this worker should have, and sweep for the others.
	regroup, sweep chan struct{}

	mu       sync.Mutex
	loops    map[string]*loop
	fed      uint64
	stopping bool
}

func (e *Engine) runSession(stop context.Context, joined func()) error {
	if !e.Store.Conn.IsConnected() {
		return nats.ErrDisconnected
	}
	streams, err := e.ensureStreams(stop)
	if err != nil {
		return err
	}
	if last := e.session.Load(); last != nil {
		// Its calls are cancelled, so the other workers need not wait for its heartbeat to run out.
		if err := last.lease.Leave(stop); err != nil {
			return err
		}
		e.session.Store(nil)
	}
	if e.nextID == "" {
		e.nextID = strings.ToLower(rand.Text()[:12])
	}
	id := e.nextID
	requests := feed.New(e.Store, streams)
	defer requests.Close()
	lease, err := membership.Join(stop, membership.Options{
		Store: e.Store, Clock: &e.clock, ID: id, Lease: e.Lease, Format: group.Format,
		Catalog: func() membership.Catalog { return e.fleet.Load().Catalog }, Prepare: requests.Attach,
	})
	if err != nil {
		return err
	}
	e.nextID = ""
	joined()

	s := &session{
		Engine: e, id: id, lease: lease, feed: requests, started: e.clock.Now(),
		strayTTL: streams.Requests.Config.MaxAge, regroup: make(chan struct{}, 1), sweep: make(chan struct{}, 1), loops: map[string]*loop{},
		turnSlots: make(chan struct{}, maxTurns), backlogSlots: make(chan struct{}, maxBacklogTurns),
		straySlots: make(chan struct{}, maxStrayTurns),
	}
	s.fed = s.feed.Start
	s.view.Store(&membership.View{})
	// The session outlives stop by the time that it takes to hand over.
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(stop))
	e.session.Store(s)
	return s.run(stop)
}

func (s *session) run(stop context.Context) error {
	for _, task := range []func() error{
		func() error { return s.lease.Keep(s.ctx) },
		func() error { return s.lease.Watch(s.ctx, s.setView) },
		func() error { return s.feed.Run(s.ctx, s.Lease, s.route, s.feedInterrupted) },
		s.keepGroups,
		s.keepOtherGroups,
		s.keepStreams,
	} {
		s.tasks.Go(func() { s.fail(task()) })
	}

	select {
	case <-s.ctx.Done():
	case <-stop.Done():
		s.handOver()
	}
	s.ready.Store(false)
	s.fail(context.Canceled)
	for _, l := range s.stopLoops() {
		l.close()
	}
	s.tasks.Wait()
	if stop.Err() == nil {
		return context.Cause(s.ctx)
	}

	farewell, cancel := context.WithTimeout(context.WithoutCancel(stop), farewellTimeout)
	defer cancel()
	if err := s.lease.Leave(farewell); err != nil {
		s.Logger.Warn().Err(err).Msg("stopped; the other workers take over when the lease runs out")
	} else {
		s.Logger.Info().Msg("stopped; groups handed over")
	}
	return stop.Err()
}

// handOver lets each group save the answers to its calls, so that its next owner need not ask again.
func (s *session) handOver() {
	s.ready.Store(false)
	loops := s.stopLoops()
	for _, l := range loops {
		l.release(handOverGrace)
	}
	waiting, cancel := context.WithTimeout(s.ctx, handOverGrace+200*time.Millisecond)
	defer cancel()
	for _, l := range loops {
		select {
		case <-l.ctx.Done():
		case <-waiting.Done():
			return
		}
	}
}

// stopLoops keeps new loops from starting, and returns those that there are.
func (s *session) stopLoops() []*loop {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	return slices.Collect(maps.Values(s.loops))
}

func (s *session) feedInterrupted(err error) {
	s.Logger.Debug().Err(err).Msg("restarting the requests feed")
	if s.Store.Conn.IsClosed() {
		s.fail(nats.ErrConnectionClosed)
	}
}
