package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// concurrentReads keeps thousands of waits from queueing at the server ahead of the connection's other calls.
	concurrentReads = 64
	// spread is how many replicas a user who may not ask the leader asks at once. NATS picks each at random, so
	// beside a mirror with as many replicas as the stream, one such round in 65,536 hears only from the mirror.
	spread = 16
)

var (
	errUnreadable  = errors.New("the stored result cannot be read")
	errUnconfirmed = fmt.Errorf("%w, says a replica or a mirror", ErrNoResult)
	errNoLeader    = errors.New("this user may not ask the stream's leader")
)

// readSurely reads a result from the leader if this user may, and otherwise from many replicas.
func (c *Client) readSurely(ctx context.Context, key events.Key) (events.Result, error) {
	result, err := c.readLeader(ctx, jsapi.Query{LastFor: c.namespace.ResultFilter(key)})
	if errors.Is(err, errNoLeader) {
		result, err = c.readAnyReplica(ctx, key, spread)
	}
	if errors.Is(err, jsapi.ErrMirrored) {
		err = fmt.Errorf("%w; to get past it, this user needs %s", err, c.leaderSubject())
	}
	return result, err
}

func (c *Client) leaderSubject() string {
	return c.conn.API("STREAM.MSG.GET." + c.namespace.ResultsStream())
}

func (c *Client) readLeader(ctx context.Context, query jsapi.Query) (result events.Result, err error) {
	err = errNoLeader
	c.leaderAccess.try(ctx, func() error {
		result, err = c.read(ctx, c.leaderSubject(), ErrNoResult, func(ctx context.Context) (*jsapi.Message, error) {
			return jsapi.Get(ctx, c.conn, c.namespace.ResultsStream(), query)
		})
		return err
	})
	// An account that does not import the call has nobody to answer it.
	if jsapi.Denied(err) || errors.Is(err, nats.ErrNoResponders) {
		err = errNoLeader
	}
	return result, err
}

// readAnyReplica needs only the permission for one source's results.
func (c *Client) readAnyReplica(ctx context.Context, key events.Key, times int) (events.Result, error) {
	stream, filter := c.namespace.ResultsStream(), c.namespace.ResultFilter(key)
	// Refusals for one source's other ids count too: among many reads, the last refusal is seldom this one's.
	mention := "DIRECT.GET." + stream + "." + filter[:len(filter)-len(key.ID+".*")]
	return c.read(ctx, mention, errUnconfirmed, func(ctx context.Context) (*jsapi.Message, error) {
		return jsapi.Direct(ctx, c.conn, stream, filter, times)
	})
}

// read makes one try, and returns miss if get finds nothing. Mention is part of the subject that NATS may refuse.
func (c *Client) read(ctx context.Context, mention string, miss error, get func(context.Context) (*jsapi.Message, error)) (events.Result, error) {
	select {
	case c.reads <- struct{}{}:
		defer func() { <-c.reads }()
	case <-ctx.Done():
		return events.Result{}, ctx.Err()
	}
	if err := c.connected(); err != nil {
		return events.Result{}, err
	}
	var message *jsapi.Message
	err := c.conn.UnlessDenied(ctx, mention, func(ctx context.Context) (err error) {
		message, err = get(ctx)
		return err
	})
	if message == nil {
		return events.Result{}, cmp.Or(explain(err, c.namespace.ResultsStream()), miss)
	}
	result, err := events.DecodeResult(message.Data)
	if err != nil {
		return result, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return result, nil
}
