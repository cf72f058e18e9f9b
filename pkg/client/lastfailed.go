package client

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
)

// spareReads is how many results may be read in vain, which is cheaper than counting once more.
const spareReads = 256

// LastFailed returns the newest limit of what [Client.Failed] yields, oldest first, and counts the older ones
// without reading them.
func (c *Client) LastFailed(ctx context.Context, filter Filter, limit int) (results []events.Result, older int, err error) {
	limit = max(limit, 0)
	err = c.eachFailed(ctx, filter, func(subject string, last uint64) (start uint64, err error) {
		start, older, err = c.startOfLast(ctx, subject, last, limit)
		return start, err
	}, func(result events.Result) bool {
		if results = append(results, result); len(results) > limit {
			results, older = results[1:], older+1
		}
		return true
	})
	if err != nil {
		return nil, 0, fmt.Errorf("list failed requests: %w", err)
	}
	return results, older, nil
}

// startOfLast finds a sequence from which a little more than limit results match up to last, and counts those before it.
// JetStream reads only forwards, so it steps back ever further, and halves the range once it has gone too far.
func (c *Client) startOfLast(ctx context.Context, subject string, last uint64, limit int) (start uint64, before int, err error) {
	total, err := c.countResults(ctx, subject, 1, last)
	start, found, tooLate := 1, total, last+1
	for step := uint64(limit) + spareReads; err == nil && found-spareReads > limit && tooLate-start > 1; step = min(8*step, last) {
		middle := tooLate - min(step, (tooLate-start)/2)
		var count int
		if count, err = c.countResults(ctx, subject, middle, last); count >= limit {
			start, found = middle, count
		} else {
			tooLate = middle
		}
	}
	return start, max(total-found, 0), err
}

// countResults counts the matches from first to last. JetStream counts only to the stream's end, which moves. What
// lies past last is counted second, so the answer is never too high.
func (c *Client) countResults(ctx context.Context, subject string, first, last uint64) (int, error) {
	all, err := c.resultsFrom(ctx, subject, first)
	if err != nil {
		return 0, err
	}
	later, err := c.resultsFrom(ctx, subject, last+1)
	return all - later, err
}

// resultsFrom asks a consumer that is never read how many results it would deliver.
func (c *Client) resultsFrom(ctx context.Context, subject string, first uint64) (count int, err error) {
	ctx, cancel := context.WithTimeout(ctx, slowestReread)
	defer cancel()
	js, stream := c.conn.JetStream(), c.namespace.ResultsStream()
	var consumer jetstream.Consumer
	err = c.conn.UnlessDenied(ctx, "CONSUMER.CREATE."+stream, func(ctx context.Context) (err error) {
		consumer, err = js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
			FilterSubject: subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	// One that is not deleted expires.
	_ = c.conn.UnlessDenied(ctx, "CONSUMER.DELETE."+stream, func(ctx context.Context) error {
		return js.DeleteConsumer(ctx, stream, consumer.CachedInfo().Name)
	})
	return int(consumer.CachedInfo().NumPending), nil
}
