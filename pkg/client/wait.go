package client

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// A wait is woken by the result's own publication. Its reads of the stream start close together, because a
// replica may lag, and spread out to a safety net that costs little even for thousands of waits.
const (
	firstReread    = 50 * time.Millisecond
	rereadAfterCue = 2 * time.Millisecond
	slowestReread  = 10 * time.Second
	rereadGrowth   = 3

	// missRereads is how often a replica's miss is put down to lag.
	missRereads = 3
)

// Wait returns a request's result once it is stored, however long ago it was published, and lasts through
// reconnects. A request that failed is a result, not an error. If the result answers other content than the
// receipt's, Wait returns it together with [ErrConflict].
func (c *Client) Wait(ctx context.Context, receipt Receipt) (events.Result, error) {
	if err := checkGroup(receipt.Group); err != nil {
		return events.Result{}, err
	}
	if receipt.ID == "" {
		return events.Result{}, fmt.Errorf("%w: there is no id to wait for", ErrInvalid)
	}
	result, err := c.await(ctx, receipt.key())
	if err != nil {
		return result, fmt.Errorf("wait for request %q: %w", receipt.ID, err)
	}
	if receipt.Fingerprint != "" && result.Fingerprint != receipt.Fingerprint {
		return result, fmt.Errorf("request %q: %w", receipt.ID, ErrConflict)
	}
	return result, nil
}

func (c *Client) await(ctx context.Context, key events.Key) (events.Result, error) {
	// A subscriber sees a result before the stream has it, and even one that the stream refuses.
	// So it is only a cue to read the stream.
	cues := make(chan *nats.Msg, 4)
	subscription, err := c.conn.ChanSubscribe(c.namespace.ResultFilter(key), cues)
	if err != nil {
		return events.Result{}, err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	connection := c.conn.StatusChanged(nats.CONNECTED, nats.CLOSED)
	defer c.conn.RemoveStatusListener(connection)

	pace := backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstReread), backoff.WithMultiplier(rereadGrowth),
		backoff.WithMaxInterval(slowestReread), backoff.WithMaxElapsedTime(0))
	var lastFault error
	for reads, since := uint(1), time.Now(); ; reads++ {
		result, err := c.readAnyReplica(ctx, key, 1)
		// A miss may be a mirror's, so now and then it is put to the test.
		if errors.Is(err, jsapi.ErrMirrored) || errors.Is(err, ErrNoResult) && reads > missRereads && bits.OnesCount(reads) == 1 {
			result, err = c.readSurely(ctx, key)
		}
		if err != nil && time.Since(since) > slowestReread {
			c.conn.MoveOnIfBlind()
		}
		switch {
		case err == nil:
			return result, nil
		case ctx.Err() != nil:
		case errors.Is(err, ErrNoResult):
			lastFault = nil
		case final(err):
			return result, err
		default:
			lastFault = err
		}
		select {
		case <-ctx.Done():
			return events.Result{}, withCause(ctx.Err(), lastFault)
		case <-time.After(pace.NextBackOff()):
		case <-cues:
			pace.InitialInterval, reads = rereadAfterCue, 0
			pace.Reset()
		case <-connection:
			pace.InitialInterval, reads, since = firstReread, 0, time.Now()
			pace.Reset()
		}
	}
}

// Result returns the result of a request, or [ErrNoResult]. An empty source is the default one.
func (c *Client) Result(ctx context.Context, group, source, id string) (events.Result, error) {
	if err := checkGroup(group); err != nil {
		return events.Result{}, err
	}
	key := Receipt{Group: group, Source: source, ID: id}.key()
	var lastFault error
	misses := 0
	result, err := backoff.RetryWithData(func() (events.Result, error) {
		result, err := c.readAnyReplica(ctx, key, 1)
		if errors.Is(err, ErrNoResult) || errors.Is(err, jsapi.ErrMirrored) {
			result, err = c.readSurely(ctx, key)
		}
		switch {
		case errors.Is(err, errUnconfirmed) && misses < missRereads:
			misses++
		case err == nil, errors.Is(err, ErrNoResult), errors.Is(err, jsapi.ErrUnreadable), final(err):
			return result, backoff.Permanent(err)
		case ctx.Err() == nil:
			lastFault = err
		}
		return result, err
	}, backoff.WithContext(jsapi.Backoff(), ctx))
	if errors.Is(err, ErrNoResult) {
		return result, ErrNoResult
	}
	if err != nil {
		err = withCause(err, lastFault)
	}
	return result, err
}

// final reports whether reading a result again would fail in the same way.
func final(err error) bool {
	return errors.Is(err, errUnreadable) || !transient(err)
}
