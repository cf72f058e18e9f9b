package engine

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/runtime/feed"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// turnPlaces is how many turns of each kind run at once.
var turnPlaces = [...]int{loop.Usual: 128, loop.Backlog: 8, loop.Stray: 4}

var cloudEventHeader = nats.Header{"Content-Type": {events.ContentType}}

// broker is NATS, as a session's loops use it.
type broker struct {
	*store.Store
	*lookups
	s      *session
	shelf  records.Shelf
	places [len(turnPlaces)]chan struct{}
}

func newBroker(s *session, strayTTL time.Duration) *broker {
	b := &broker{Store: s.Store, s: s, shelf: records.Shelf{Store: fencedStore{s.Store, s.lease}, StrayTTL: strayTTL, NewID: randomID}}
	b.lookups = newLookups(s.ctx, s.results.Lookup, idempotency.NewStoreInDomain(b.Conn.Conn, b.Conn.Domain, b.Namespace).Lookup)
	for kind, n := range turnPlaces {
		b.places[kind] = make(chan struct{}, n)
	}
	return b
}

// fencedStore does not send or resend a save while the group may be another worker's, which would not notice it.
type fencedStore struct {
	*store.Store
	lease *membership.Lease
}

func (f fencedStore) Swap(ctx context.Context, kind store.Kind, name string, expected store.Revision, data []byte, ttl time.Duration) (store.Revision, error) {
	return f.SwapWhen(ctx, f.lease.Await, kind, name, expected, data, ttl)
}

func (b *broker) Open(ctx context.Context, group string) (loop.Record, error) {
	return b.shelf.Open(ctx, group)
}

func (b *broker) Alive(ctx context.Context, worker string) (bool, time.Time, error) {
	return b.s.lease.Alive(ctx, worker)
}

func (b *broker) Verify(ctx context.Context) error {
	err := b.s.feed.Verify(ctx)
	if errors.Is(err, feed.ErrNewStream) {
		b.s.fail(err)
	}
	return err
}

func (b *broker) Decode(request store.Request) answers.Message {
	b.s.clock.Observe(request.Time)
	envelope := b.Store.Decode(request, b.s.feed.Generations)
	return answers.Message{Envelope: envelope, Sequence: request.Sequence, Stored: request.Time, Fingerprint: idempotency.FingerprintOf(envelope)}
}

func (b *broker) Put(ctx context.Context, entries []idempotency.Entry) ([]idempotency.Entry, error) {
	return b.s.results.Put(ctx, entries)
}

// Announce spreads the nodes over several events if they outgrow the server's max_payload.
func (b *broker) Announce(event events.Event) error {
	body, err := event.Encode()
	if err != nil {
		return err
	}
	err = b.Conn.PublishMsg(&nats.Msg{Subject: b.Namespace.EventSubject(event.Group, event.Kind), Header: cloudEventHeader, Data: body})
	if half := len(event.Nodes) / 2; half > 0 && errors.Is(err, nats.ErrMaxPayload) {
		rest := event
		event.Nodes, rest.Nodes = event.Nodes[:half], event.Nodes[half:]
		return errors.Join(b.Announce(event), b.Announce(rest))
	}
	return err
}

func (b *broker) LastHistory(ctx context.Context, group string) (uint64, []byte, error) {
	// Every group asks after a takeover, and the server queues only so many reads.
	release, err := take(ctx, b.places[loop.Backlog])
	if err != nil {
		return 0, nil, err
	}
	defer release()
	return b.Store.LastHistory(ctx, group)
}

func (b *broker) Take(ctx context.Context, kind loop.TurnKind) (func(), error) {
	// The roster may be out of date, and an owner that is idle would not notice what this worker saved.
	if err := b.s.lease.Await(ctx); err != nil {
		return nil, err
	}
	return take(ctx, b.places[kind])
}

// take waits for one of some places. If those are nil, there is no limit.
func take(ctx context.Context, places chan struct{}) (release func(), err error) {
	if places == nil {
		return func() {}, nil
	}
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
