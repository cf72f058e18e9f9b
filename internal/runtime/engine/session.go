package engine

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/runtime/feed"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/internal/runtime/records"
)

const (
	// A worker that stops gives its calls handOverGrace to be answered, and NATS farewellTimeout for each last write.
	handOverGrace   = 300 * time.Millisecond
	farewellTimeout = 2 * time.Second
)

// session is a worker's work under one lease, on one generation of the requests stream. When either ends,
// all that it knows is dropped and the next session starts from the records.
type session struct {
	*Engine
	ctx   context.Context
	fail  context.CancelCauseFunc
	lease *membership.Lease
	feed  *feed.Feed
	tasks sync.WaitGroup
	// commandPlaces has a channel for each group, so that one whose drain commands hang delays no other.
	commandPlaces sync.Map

	loops *loop.Loops
	// nodeCalls belongs to keepGroups.
	nodeCalls *nats.Subscription
	// deaf is set once NATS has refused what check-ins need.
	deaf atomic.Bool
	// watching belongs to keepGroups.
	watching watching
	ready    atomic.Bool
	// regroup asks for a search for the configured groups that this worker should have, and sweep for the others.
	regroup, sweep chan struct{}

	// mu orders becoming ready with stopping.
	mu       sync.Mutex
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
		e.nextID = randomID()
	}
	id := e.nextID
	presence, err := e.listen(id)
	if err != nil {
		return err
	}
	if presence != nil {
		defer func() { _ = presence.Unsubscribe() }()
	}
	requests := feed.New(e.Store, streams)
	defer requests.Close()
	lease, err := membership.Join(stop, membership.Options{
		Store: e.Store, Clock: &e.clock, ID: id, Lease: e.Lease, Format: records.Format, Listens: presence != nil,
		Catalog: func() membership.Catalog { return e.accounts.Load().Catalog }, Prepare: requests.Attach,
	})
	if err != nil {
		return err
	}
	e.nextID = ""
	joined()

	s := &session{Engine: e, lease: lease, feed: requests, regroup: make(chan struct{}, 1), sweep: make(chan struct{}, 1)}
	// The session outlives stop by the time that it takes to hand over.
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(stop))
	s.loops = loop.New(s.ctx, loop.Parts{
		ID: id, Clock: realClock{&e.clock}, Broker: newBroker(s, streams.Requests.Config.MaxAge), Outside: outside{s}, Meter: e.Telemetry, Logger: e.Logger,
	}, requests.Start)
	e.session.Store(s)
	return s.run(stop)
}

// listen lets NATS tell the other workers when this one's connection has closed. It returns nil if that is forbidden.
func (e *Engine) listen(id string) (*nats.Subscription, error) {
	if e.unheard {
		return nil, nil
	}
	presence, err := e.Store.Conn.Listen(membership.Subject(e.Store.Namespace, id), "", func(*nats.Msg) {})
	if e.unheard = jsapi.Denied(err); e.unheard {
		e.Logger.Warn().Msgf("a takeover from this worker will wait out its lease: let this NATS user publish and subscribe to %s, then restart the worker",
			membership.Subject(e.Store.Namespace, "*"))
		return nil, nil
	}
	return presence, err
}

func (s *session) run(stop context.Context) error {
	for _, task := range []func() error{
		func() error { return s.lease.Keep(s.ctx) },
		func() error { return s.lease.Watch(s.ctx, s.setRoster) },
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
	s.stopBeingReady()
	s.fail(context.Canceled)
	s.loops.Close()
	s.loops.Wait()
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
	s.stopBeingReady()
	loops := s.loops.HandOver(handOverGrace)
	waiting, cancel := context.WithTimeout(s.ctx, handOverGrace+200*time.Millisecond)
	defer cancel()
	for _, l := range loops {
		select {
		case <-l.Context().Done():
		case <-waiting.Done():
			return
		}
	}
}

func (s *session) stopBeingReady() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	s.ready.Store(false)
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

func (s *session) feedInterrupted(err error) {
	s.Logger.Debug().Err(err).Msg("restarting the requests feed")
	if s.Store.Conn.IsClosed() {
		s.fail(nats.ErrConnectionClosed)
	}
}
