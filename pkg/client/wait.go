package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// A wait is woken by the result's own publication. Its reads of the stream start close together, because a
// replica may lag, and spread out to a safety net that costs little even for thousands of waits.
const (
	firstReread    = 50 * time.Millisecond
	rereadAfterCue = 2 * time.Millisecond
	slowestReread  = 10 * time.Second
	rereadGrowth   = 3

	// concurrentReads keeps thousands of waits from queueing at the server ahead of the connection's other calls.
	concurrentReads = 64
	// missRereads is how often Result reads again before it believes a miss.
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
	for {
		result, err := c.readResult(ctx, key)
		switch {
		case err == nil:
			return result, nil
		case ctx.Err() != nil:
		case errors.Is(err, ErrNoResult):
			lastFault = nil
		case errors.Is(err, errUnreadable) || !transient(err):
			return result, err
		default:
			lastFault = err
		}
		select {
		case <-ctx.Done():
			return events.Result{}, withCause(ctx.Err(), lastFault)
		case <-time.After(pace.NextBackOff()):
		case <-cues:
			pace.InitialInterval = rereadAfterCue
			pace.Reset()
		case <-connection:
			pace.InitialInterval = firstReread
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
		result, err := c.readResult(ctx, key)
		if errors.Is(err, ErrNoResult) {
			misses++
		} else if ctx.Err() == nil {
			lastFault = err
		}
		if err != nil && (misses > missRereads || errors.Is(err, errUnreadable) || !transient(err)) {
			return result, backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithContext(jsapi.Backoff(), ctx))
	if err != nil && !errors.Is(err, ErrNoResult) {
		err = withCause(err, lastFault)
	}
	return result, err
}

var errUnreadable = errors.New("the stored result cannot be read")

// readResult asks any replica, once. The result's subject is part of the API subject, so that NATS permissions can
// confine a user to one source's results.
func (c *Client) readResult(ctx context.Context, key events.Key) (events.Result, error) {
	select {
	case c.reads <- struct{}{}:
		defer func() { <-c.reads }()
	case <-ctx.Done():
		return events.Result{}, ctx.Err()
	}
	if err := c.connected(); err != nil {
		return events.Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, jsapi.Timeout, nats.ErrTimeout)
	defer cancel()
	stream := c.namespace.ResultsStream()
	subject := c.conn.API("DIRECT.GET." + stream + "." + c.namespace.ResultFilter(key))
	var reply *nats.Msg
	// Refusals for one source's other ids count too: among many reads, the last refusal is seldom this one's.
	err := c.conn.UnlessDenied(ctx, subject[:len(subject)-len(key.ID+".*")], func(ctx context.Context) (err error) {
		reply, err = c.conn.RequestWithContext(ctx, subject, nil)
		return err
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return events.Result{}, context.Cause(ctx)
	case err != nil:
		return events.Result{}, explain(err, stream)
	}
	switch status := reply.Header.Get("Status"); status {
	case "":
	case "404":
		return events.Result{}, ErrNoResult
	default:
		return events.Result{}, fmt.Errorf("read %s: %s %s", stream, status, reply.Header.Get("Description"))
	}
	result, err := events.DecodeResult(reply.Data)
	if err != nil {
		return result, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return result, nil
}
