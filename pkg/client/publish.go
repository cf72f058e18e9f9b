package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// window is how many requests are sent before their acknowledgements are read.
const window = 256

// ErrOutOfOrder means that [Client.PublishAll] stopped because NATS stored a request and did not acknowledge
// an earlier one for the same group. Sending the earlier one again may put it after the later one.
var ErrOutOfOrder = errors.New("a later request for the group was stored first")

// Receipt names a request that was published. To wait for one that somebody else published, fill in Group, Source and ID.
type Receipt struct {
	Group  string `json:"group"`
	Source string `json:"source"`
	ID     string `json:"id"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Sequence is where this copy of the request stands in the stream.
	Sequence    uint64 `json:"sequence"`
	Fingerprint string `json:"fingerprint"`
	// Repeat is set when the id was seen to have a result already, or to be open. It may miss a request that
	// no worker has read yet, and an open one if NATS does not let this user read a group's status.
	Repeat bool `json:"repeat"`
	// Conflict is set when the earlier request had other content. That one stands, and this one does nothing.
	Conflict bool `json:"conflict"`
}

func (r Receipt) key() events.Key {
	return events.NewKey(r.Group, r.Source, events.Request{ID: r.ID, DryRun: r.DryRun}.ResultID())
}

// Submission is a request and the group that it is for.
type Submission struct {
	Group   string
	Request events.Request
}

// Publish stores a request, making up an id if it has none. While NATS or the stream is away it sends the same
// id again, until ctx ends. After any error but [ErrInvalid] the request may be stored all the same: the
// receipt holds its id, and sending that again is safe. If ctx has an OpenTelemetry span, the request continues its trace.
func (c *Client) Publish(ctx context.Context, group string, request events.Request) (Receipt, error) {
	receipts, err := c.PublishAll(ctx, []Submission{{Group: group, Request: request}})
	if len(receipts) == 0 {
		return Receipt{}, err
	}
	return receipts[0], err
}

// PublishAll is [Client.Publish] for many requests, in order and without a round trip for each. If one is invalid
// it sends none and returns no receipts. After another error, those not acknowledged have a Sequence of zero.
func (c *Client) PublishAll(ctx context.Context, submissions []Submission) ([]Receipt, error) {
	receipts := make([]Receipt, len(submissions))
	messages := make([]*nats.Msg, len(submissions))
	header := traceHeader(ctx)
	var named []*Receipt
	for i, submission := range submissions {
		var err error
		if receipts[i], messages[i], err = c.prepare(submission, header); err != nil {
			if len(submissions) > 1 {
				err = fmt.Errorf("request %d: %w", i+1, err)
			}
			return nil, err
		}
		if submission.Request.ID != "" {
			named = append(named, &receipts[i])
		}
	}
	c.markRepeats(ctx, named)
	for start := 0; start < len(messages); start += window {
		end := min(start+window, len(messages))
		if err := c.deliver(ctx, messages[start:end], receipts[start:end]); err != nil {
			return receipts, err
		}
	}
	return receipts, nil
}

// traceHeader is nil unless ctx has an OpenTelemetry span.
func traceHeader(ctx context.Context) nats.Header {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return nil
	}
	return nats.Header{"traceparent": {fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())}}
}

// prepare sets no Nats-Msg-Id: JetStream would drop another group's or source's request with the same id.
func (c *Client) prepare(submission Submission, header nats.Header) (Receipt, *nats.Msg, error) {
	group, request := submission.Group, submission.Request
	if err := checkGroup(group); err != nil {
		return Receipt{}, nil, err
	}
	if request.ID == "" {
		request.ID = nuid.Next()
	}
	request.Source = cmp.Or(request.Source, events.DefaultSource)
	if err := request.Validate(); err != nil {
		return Receipt{}, nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	body, err := request.MarshalJSON()
	if err != nil {
		return Receipt{}, nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	message := &nats.Msg{Subject: c.namespace.RequestSubject(group, request.Source), Header: header, Data: body}
	if err := c.conn.CheckSize(message); err != nil {
		return Receipt{}, nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	receipt := Receipt{
		Group: group, Source: request.Source, ID: request.ID, DryRun: request.DryRun,
		Fingerprint: idempotency.Fingerprint(request),
	}
	return receipt, message, nil
}

// deliver sends messages until each is acknowledged, and puts the sequences in their receipts.
func (c *Client) deliver(ctx context.Context, messages []*nats.Msg, receipts []Receipt) error {
	var lastFault error
	err := backoff.Retry(func() error {
		err := c.conn.UnlessDenied(ctx, `"`+string(c.namespace)+".request.", func(ctx context.Context) error {
			return c.sendUnacknowledged(ctx, messages, receipts)
		})
		if ctx.Err() == nil {
			lastFault = err
		}
		if err != nil && !transient(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(jsapi.Backoff(), ctx))
	if err == nil {
		return nil
	}
	first := receipts[slices.IndexFunc(receipts, func(r Receipt) bool { return r.Sequence == 0 })]
	return fmt.Errorf("store request %q: %w", first.ID, withCause(err, lastFault))
}

func (c *Client) sendUnacknowledged(ctx context.Context, messages []*nats.Msg, receipts []Receipt) error {
	if err := cmp.Or(ctx.Err(), c.connected()); err != nil {
		return err
	}
	var (
		indexes []int
		batch   []*nats.Msg
	)
	for i, receipt := range receipts {
		if receipt.Sequence == 0 {
			indexes, batch = append(indexes, i), append(batch, messages[i])
		}
	}
	var fault error
	overtaken := false
	behind := map[string]bool{}
	for n, ack := range jsapi.PublishAll(ctx, c.conn, batch) {
		receipt := &receipts[indexes[n]]
		if ack.Err != nil {
			fault = cmp.Or(fault, explain(ack.Err, c.namespace.RequestsStream()))
			behind[receipt.Group] = true
			continue
		}
		receipt.Sequence = ack.Sequence
		overtaken = overtaken || behind[receipt.Group]
	}
	if overtaken {
		return fmt.Errorf("%w: %w", ErrOutOfOrder, fault)
	}
	return fault
}

// connected keeps calls out of the reconnect buffer, from which they would be sent after their caller has given up.
func (c *Client) connected() error {
	switch c.conn.Status() {
	case nats.CONNECTED:
		return nil
	case nats.CLOSED, nats.DRAINING_SUBS, nats.DRAINING_PUBS:
		return nats.ErrConnectionClosed
	default:
		return nats.ErrConnectionReconnecting
	}
}

// transient reports whether trying again may help.
func transient(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && !errors.Is(err, ErrOutOfOrder) {
		return jsapi.Unreachable(refusal) || refusal.Code == http.StatusTooManyRequests
	}
	return !jsapi.Denied(err) && !errors.Is(err, ErrOutOfOrder) &&
		!errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, nats.ErrMaxPayload)
}

func explain(err error, stream string) error {
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("stream %s does not answer; workers create it when they start: %w", stream, err)
	}
	return err
}

// withCause adds to the end of a context what kept the call from succeeding until then.
func withCause(err, lastFault error) error {
	if lastFault == nil || errors.Is(err, lastFault) {
		return err
	}
	return fmt.Errorf("%w: %w", err, lastFault)
}
