package main

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
)

// startBareLoop answers requests with the least that JetStream allows: consume, publish an event, and acknowledge
// once that is stored. It keeps no order, no state and no memory of ids, and never waits for one event before the next.
// An event is its request and the padding.
func (r *rig) startBareLoop(ctx context.Context, padding []byte) error {
	conn, err := r.connect()
	if err != nil {
		return err
	}
	const inFlight = 1000
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	consumer, err := js.CreateConsumer(ctx, namespace.RequestsStream(), jetstream.ConsumerConfig{Durable: "bare", MaxAckPending: inFlight})
	if err != nil {
		return err
	}

	type answer struct {
		request jetstream.Msg
		event   jetstream.PubAckFuture
	}
	answers := make(chan answer, inFlight)
	running, stop := context.WithCancel(ctx)
	r.onClose(stop)
	go func() {
		for running.Err() == nil {
			select {
			case a := <-answers:
				select {
				case <-a.event.Ok():
					// A request that is not acknowledged comes again, and only slows the baseline.
					_ = a.request.Ack()
				case <-a.event.Err():
				case <-running.Done():
				}
			case <-running.Done():
			}
		}
	}()

	answered := 0
	consuming, err := consumer.Consume(func(request jetstream.Msg) {
		answered++
		key := events.Key{Group: strings.Split(request.Subject(), ".")[2], Source: events.DefaultSource, ID: strconv.Itoa(answered)}
		if event, err := js.PublishAsync(namespace.ResultSubject(key, events.Completed), append(request.Data(), padding...)); err == nil {
			answers <- answer{request, event}
		}
	})
	if err == nil {
		r.onClose(consuming.Stop)
	}
	return err
}

// beBareServer answers every HTTP call with an empty 200, and asks nobody.
func beBareServer(ctx context.Context, address string) error {
	server := &http.Server{Addr: address, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
