package feed

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// follower runs a feed from the start of an empty stream, and checks its order.
type follower struct {
	last, interruptions atomic.Uint64
	ended               chan struct{}
	err                 error
}

func follow(t *testing.T, s *store.Store) *follower {
	streams, err := s.EnsureStreams(t.Context(), store.StreamOptions{})
	storetest.Must(t, err)
	f := &follower{ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() { cancel(); <-f.ended })
	go func() {
		defer close(f.ended)
		f.err = New(s, streams).Run(ctx, time.Hour, func(request store.Request) {
			if before := f.last.Swap(request.Sequence); request.Sequence != before+1 {
				t.Errorf("sequence %d came after %d", request.Sequence, before)
			}
		}, func(error) { f.interruptions.Add(1) })
	}()
	return f
}

func (f *follower) await(t *testing.T, sequence uint64) {
	t.Helper()
	storetest.Eventually(t, "the feed", func() bool { return f.last.Load() == sequence })
}

func publish(t *testing.T, s *store.Store, count int) {
	t.Helper()
	messages := make([]*nats.Msg, count)
	for i := range messages {
		messages[i] = &nats.Msg{Subject: "scale.request.g", Data: make([]byte, 300)}
	}
	for _, ack := range jsapi.PublishAll(t.Context(), s.Conn, messages) {
		storetest.Must(t, ack.Err)
	}
}

// The feed meets a stall by starting again, so a burst without an interruption had none.
func TestABurstDoesNotStallTheFeed(t *testing.T) {
	server, s := storetest.Start(t)
	f := follow(t, storetest.Connect(t, server.URL()))
	for range 20 {
		publish(t, s, 1000)
	}
	f.await(t, 20_000)
	if n := f.interruptions.Load(); n > 0 {
		t.Errorf("the feed was interrupted %d times", n)
	}
}

func TestTheFeedCarriesOnAfterAServerRestart(t *testing.T) {
	server, s := storetest.Start(t)
	f := follow(t, s)
	publish(t, s, 3)
	f.await(t, 3)
	storetest.Must(t, server.Restart())
	publish(t, storetest.Connect(t, server.URL()), 3)
	f.await(t, 6)
}

// A paused consumer stands in for one on a replica that lags: it brings nothing, and goes on with its heartbeats.
func TestAfterAMoveTheFeedDoesNotTrustAConsumerThatBringsNothing(t *testing.T) {
	t.Parallel()
	server, direct := storetest.Start(t)
	s := storetest.Connect(t, server.URL()+","+strings.Replace(server.URL(), "127.0.0.1", "localhost", 1))
	stream, probes := s.Namespace.RequestsStream(), make(chan *nats.Msg, 64)
	_, err := direct.Conn.ChanSubscribe("$JS.API.STREAM.INFO."+stream, probes)
	storetest.Must(t, cmp.Or(err, direct.Conn.Flush()))
	s.Conn.Roam(t.Context(), []string{stream}, zerolog.Nop())
	<-probes
	storetest.Must(t, server.Restart())
	storetest.Eventually(t, "the move to be noticed", s.Conn.Unsettled)

	f := follow(t, s)
	storetest.Eventually(t, "the consumer to be paused", func() bool {
		requests, err := s.Conn.JetStream().Stream(t.Context(), stream)
		storetest.Must(t, err)
		for name := range requests.ConsumerNames(t.Context()).Name() {
			_, err := requests.PauseConsumer(t.Context(), name, time.Now().Add(time.Hour))
			return err == nil
		}
		return false
	})
	// The feed may still be reading the stream as it did before it had the consumer.
	for sequence := range uint64(2) {
		publish(t, s, 1)
		f.await(t, sequence+1)
	}
}

func TestTheFeedEndsWithItsStream(t *testing.T) {
	_, s := storetest.Start(t)
	f := follow(t, s)
	publish(t, s, 2)
	f.await(t, 2)
	storetest.Remake(t, s, s.Namespace.RequestsStream())
	publish(t, s, 5)
	<-f.ended
	if !errors.Is(f.err, ErrNewStream) || f.last.Load() != 2 {
		t.Errorf("the feed ended at %d with %v", f.last.Load(), f.err)
	}
}

func TestRequestsFlowWhileNoConsumerCanBeMade(t *testing.T) {
	broker, err := embedded.Start(embedded.Options{Dir: t.TempDir(), Customize: func(o *server.Options) {
		o.NoAuthUser, o.Users = "u", []*server.User{{
			Username: "u", Password: "p", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.CONSUMER.>"}}},
		}}
	}})
	storetest.Must(t, err)
	t.Cleanup(broker.Stop)
	s := storetest.Connect(t, broker.URL())
	f := follow(t, s)
	publish(t, s, pollBatch+3)
	f.await(t, pollBatch+3)
	storetest.Remake(t, s, s.Namespace.RequestsStream())
	publish(t, s, pollBatch+5)
	<-f.ended
	if !errors.Is(f.err, ErrNewStream) || f.last.Load() != pollBatch+3 {
		t.Errorf("the feed ended at %d with %v", f.last.Load(), f.err)
	}
}
