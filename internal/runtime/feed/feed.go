// Package feed follows the requests stream, so that a worker is woken by a request rather than polling for it.
//
// It drives a push consumer itself. nats.go's ordered consumers heal silently, even onto a stream that was deleted
// and made again, where the same sequence means another request.
package feed

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	// The stream is read without the consumer once that has been silent for suspectAfter heartbeats, and the consumer
	// is replaced after missedHeartbeats.
	suspectAfter, missedHeartbeats = 2, 4
	// While there is no consumer, a batch is read from the stream's leader each pollInterval.
	pollInterval         = 100 * time.Millisecond
	pollBatch, pollBytes = 256, 4 << 20
	// Flow control keeps the server to a few megabytes ahead, so only a flood of tiny messages fills this.
	// The gap that follows restarts the consumer.
	maxPending = 32 << 10

	stalledHeader = "Nats-Consumer-Stalled"
)

// ErrNewStream means that the stream is no longer the one that the feed began on.
var ErrNewStream = errors.New("the requests stream was deleted, replaced or cut short")

// Feed is a position in one generation of the requests stream.
type Feed struct {
	store       *store.Store
	Generations store.Generations
	// Start is the stream's last sequence when the feed was made.
	Start uint64

	last     uint64
	lastTime time.Time
	// subscription and its messages are those of the consumer, while there is one.
	subscription *nats.Subscription
	messages     chan *nats.Msg
}

// New starts at the end of the requests stream, as it is described. Close it in the end.
func New(s *store.Store, streams store.Streams) *Feed {
	end := streams.Requests.State.LastSeq
	return &Feed{store: s, Generations: streams.Generations, Start: end, last: end}
}

// Close lets the server drop the consumer.
func (f *Feed) Close() {
	if f.subscription != nil {
		_ = f.subscription.Unsubscribe()
		f.subscription = nil
	}
}

// Verify returns ErrNewStream if the stream is of another generation.
func (f *Feed) Verify(ctx context.Context) error {
	_, err := f.info(ctx)
	return err
}

func (f *Feed) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	info, err := f.store.Info(ctx, f.store.Namespace.RequestsStream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNewStream
	}
	if err != nil {
		return nil, err
	}
	generations, err := f.store.GenerationsOf(ctx, info)
	if err == nil && generations.Present() != f.Generations.Present() {
		return nil, ErrNewStream
	}
	return info, err
}

// Run delivers every later request, in order and once, until ctx ends, the stream is replaced or the feed has been
// down for longer than patience. It reports each interruption that it tries to recover from.
func (f *Feed) Run(ctx context.Context, patience time.Duration, deliver func(store.Request), interrupted func(error)) error {
	policy := jsapi.Backoff()
	var downSince time.Time
	return backoff.RetryNotify(func() error {
		err := f.consume(ctx, deliver, func() { policy.Reset(); downSince = time.Time{} })
		if downSince.IsZero() {
			downSince = time.Now()
		}
		if errors.Is(err, ErrNewStream) || time.Since(downSince) > patience {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(policy, ctx), func(err error, _ time.Duration) { interrupted(err) })
}

func (f *Feed) consume(ctx context.Context, deliver func(store.Request), heard func()) error {
	conn := f.store.Conn
	reconnects := conn.Stats().Reconnects
	defer f.Close()
	if f.subscription == nil {
		if err := f.reattach(ctx, deliver, heard); err != nil {
			return err
		}
	}

	watchdog := time.NewTicker(heartbeatInterval)
	defer watchdog.Stop()
	var delivered uint64
	for silent, ticked := 0, delivered; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-watchdog.C:
			if silent++; silent > missedHeartbeats || conn.Stats().Reconnects != reconnects {
				return errors.New("the requests feed fell silent")
			}
			// A consumer on a replica that lags goes on with its heartbeats.
			if (silent > suspectAfter || delivered == ticked && conn.Unsettled()) && len(f.messages) == 0 {
				if err := f.poll(ctx, deliver); errors.Is(err, ErrNewStream) {
					return err
				}
			}
			ticked = delivered
		case message := <-f.messages:
			// A consumer that only says that it is stalled does not get our answers.
			if message.Reply != "" || message.Header.Get(stalledHeader) == "" {
				silent = 0
				heard()
			}
			if err := f.handle(message, &delivered, deliver); err != nil {
				return err
			}
		}
	}
}

// Attach makes the consumer, and then checks that it is on the right stream.
func (f *Feed) Attach(ctx context.Context) error {
	if err := f.create(ctx, f.last+1); err != nil {
		return err
	}
	return f.check(ctx)
}

// reattach is Attach that reads the stream meanwhile. A consumer needs the cluster's own leader, which is elected apart
// from the stream's and may put it on the server that was lost, time after time.
func (f *Feed) reattach(ctx context.Context, deliver func(store.Request), heard func()) error {
	created, from := make(chan error, 1), f.last+1
	go func() { created <- f.create(ctx, from) }()
	for {
		polled := f.poll(ctx, deliver)
		select {
		case err := <-created:
			if err == nil {
				return f.check(ctx)
			} else if errors.Is(polled, ErrNewStream) {
				return polled
			} else if polled == nil && jsapi.Unreachable(err) {
				heard()
			}
			return err
		case <-time.After(pollInterval):
		}
	}
}

// poll delivers the next requests from the stream's leader.
func (f *Feed) poll(ctx context.Context, deliver func(store.Request)) error {
	var requests []store.Request
	for last, size := f.last, 0; len(requests) < pollBatch && size < pollBytes; {
		request, err := f.store.RequestFrom(ctx, last+1)
		if err != nil {
			return err
		} else if request.Sequence == 0 {
			break
		}
		requests, last, size = append(requests, request), request.Sequence, size+len(request.Body)
	}
	if len(requests) == 0 {
		return nil
	}
	if err := f.check(ctx); err != nil {
		return err
	}
	for _, request := range requests {
		f.pass(request, deliver)
	}
	return nil
}

// create makes a consumer that starts at a sequence.
func (f *Feed) create(ctx context.Context, from uint64) (err error) {
	conn, stream := f.store.Conn, f.store.Namespace.RequestsStream()
	f.messages = make(chan *nats.Msg, maxPending)
	if f.subscription, err = conn.ChanSubscribe(conn.NewInbox(), f.messages); err != nil {
		return err
	}
	err = conn.Within(ctx, jsapi.Timeout, func(ctx context.Context) error {
		return conn.UnlessDenied(ctx, "CONSUMER.CREATE."+stream, func(ctx context.Context) error {
			_, err := conn.JetStream().CreatePushConsumer(ctx, stream, jetstream.ConsumerConfig{
				Description: "scaler: a worker's feed", DeliverSubject: f.subscription.Subject,
				DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
				FlowControl: true, IdleHeartbeat: heartbeatInterval, InactiveThreshold: store.FeedLinger, Replicas: 1, MemoryStorage: true,
			})
			return err
		})
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNewStream
	}
	if err != nil {
		return fmt.Errorf("create the requests feed: %w", err)
	}
	return nil
}

// check fails unless the stream is still the one that the feed has its place in.
func (f *Feed) check(ctx context.Context) error {
	info, err := f.info(ctx)
	if err != nil {
		return err
	}
	// A server that lost unsynced writes gives their sequences out again.
	witness, err := f.store.RequestsAt(ctx, max(f.last, 1))
	if info.State.LastSeq < f.last || (len(witness) > 0 && !f.lastTime.IsZero() && !witness[0].Time.Equal(f.lastTime)) {
		return ErrNewStream
	}
	return err
}

var errGap = errors.New("the requests feed skipped a message")

func (f *Feed) handle(message *nats.Msg, delivered *uint64, deliver func(store.Request)) error {
	// Only a request has a reply subject with metadata, whatever headers its sender set.
	metadata, err := message.Metadata()
	if err != nil {
		return f.handleControl(message, *delivered)
	}
	if *delivered++; metadata.Sequence.Consumer != *delivered {
		return errGap
	}
	f.pass(store.Request{
		Sequence: metadata.Sequence.Stream, Time: metadata.Timestamp.UTC(), Subject: store.AsRead(message.Subject), Header: message.Header, Body: message.Data,
	}, deliver)
	return nil
}

func (f *Feed) pass(request store.Request, deliver func(store.Request)) {
	if request.Sequence > f.last {
		f.last, f.lastTime = request.Sequence, request.Time
		deliver(request)
	}
}

func (f *Feed) handleControl(message *nats.Msg, delivered uint64) error {
	if message.Reply != "" {
		return f.store.Conn.Publish(message.Reply, nil)
	}
	if last := message.Header.Get("Nats-Last-Consumer"); last != strconv.FormatUint(delivered, 10) {
		return errGap
	}
	if stalled := message.Header.Get(stalledHeader); stalled != "" {
		return f.store.Conn.Publish(stalled, nil)
	}
	return nil
}
