package streams

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/worker"
)

func TestAWorkerWithoutAFeedIsUnreadyAndTakesNoGroup(t *testing.T) {
	t.Parallel()
	t.Run("no permission", func(t *testing.T) {
		r := newRig(t, account{denied: []string{"$JS.API.CONSUMER.CREATE.>"}})
		w := r.launch()
		r.expectUnready(w, "feed", "$JS.API.CONSUMER.CREATE."+requests)
		r.start(func(o *worker.Options) { o.Conn = r.conn })
		r.do(add("a", 1))
	})
	t.Run("no room for it any more", func(t *testing.T) {
		r := newRig(t, account{})
		r.start().stop()
		r.remake(requests, func(c *config) { c.MaxConsumers = 2 })
		w := r.start(shortLease)
		stream := r.stream(requests)
		eventually(t, "others to have both consumers", func() bool {
			for name := range stream.ConsumerNames(r.ctx()).Name() {
				if len(name) > 1 {
					_ = stream.DeleteConsumer(r.ctx(), name)
				}
			}
			_, errA := stream.CreateConsumer(r.ctx(), jetstream.ConsumerConfig{Durable: "a"})
			_, errB := stream.CreateConsumer(r.ctx(), jetstream.ConsumerConfig{Durable: "b"})
			return errA == nil && errB == nil
		})
		r.expectUnready(w, "feed", "maximum consumers")
		must(t, stream.DeleteConsumer(r.ctx(), "a"))
		r.do(add("a", 1))
	})
}

func TestAFeedThatMayNotAnswerFlowControlGoesOn(t *testing.T) {
	r := newRig(t, account{denied: []string{"$JS.FC.>"}})
	r.start()
	for range 6 {
		r.send("demo", strings.Repeat(" ", 500_000))
	}
	r.do(add("a", 1))
}
