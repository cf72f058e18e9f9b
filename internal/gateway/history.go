package gateway

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// history is what one source has asked of one group, as of one message on its subject. It lasts for one webhook.
//
// A request moves from the stream through the group's record to the results. The record is read first, so one that
// it does not hold is either after its cursor or has a result. A write names the last message read, and is refused
// if another gateway has written since: no request rests on a history that is out of date.
type history struct {
	gateway       *Gateway
	group, source string
	cursor        group.Cursor
	// last is the sequence of the subject's last message, and read that of the last one taken in.
	last, read uint64
	// sent says, of each id that has been met or looked up, whether a request has it.
	sent map[events.Key]bool
	// live holds the starts of each claim that stands once all that is stored is decided.
	live map[string][]time.Time
}

func (g *Gateway) readHistory(ctx context.Context, name, source string) (*history, error) {
	record, err := g.record(ctx, name)
	if err != nil {
		return nil, err
	}
	h := &history{
		gateway: g, group: name, source: cmp.Or(source, events.DefaultSource), cursor: record.Cursor,
		sent: map[events.Key]bool{}, live: map[string][]time.Time{},
	}
	for key := range record.Pending(0) {
		h.sent[key] = true
	}
	for _, claim := range record.Claims {
		if claim.Source == h.source && !claim.Scheduled {
			h.live[claim.Name] = startsIn(claim.Reason)
		}
	}
	for _, parked := range record.Parked {
		if parked.Key.Source == events.Token(h.source) {
			h.note(parked.Key, parked.Request)
		}
	}
	return h, h.catchUp(ctx)
}

func (h *history) subject() string { return h.gateway.Namespace.RequestSubject(h.group, h.source) }

func (h *history) key(id string) events.Key { return events.NewKey(h.group, h.source, id) }

func (h *history) note(key events.Key, request events.Request) {
	h.sent[key] = true
	switch {
	case request.DryRun:
	case request.Action == events.Claim:
		h.live[request.Name] = startsIn(request.Reason)
	case request.Action == events.Release:
		delete(h.live, request.Name)
	}
}

// catchUp takes in the requests that no worker had read, and those stored since.
func (h *history) catchUp(ctx context.Context) error {
	conn, namespace := h.gateway.Conn, h.gateway.Namespace
	last, err := jsapi.Get(ctx, conn, namespace.RequestsStream(), jsapi.Query{LastFor: h.subject()})
	if last == nil {
		h.last = 0
		return err
	}
	for h.read = max(h.read, readUpTo(h.cursor, last)); h.read < last.Sequence; {
		next, err := jsapi.Get(ctx, conn, namespace.RequestsStream(), jsapi.Query{Sequence: h.read + 1, NextFor: h.subject()})
		if next == nil {
			return err
		}
		if envelope := namespace.Decode(events.Message{Subject: next.Subject, Header: next.Header(), Body: next.Data}); envelope.Err == nil {
			h.note(envelope.Key, envelope.Request)
		}
		h.read = next.Sequence
	}
	h.last = last.Sequence
	return nil
}

func (h *history) has(ctx context.Context, id string) (bool, error) {
	key := h.key(id)
	if sent, known := h.sent[key]; known {
		return sent, nil
	}
	ended, err := h.gateway.results.Lookup(ctx, []events.Key{key})
	if err != nil {
		return false, err
	}
	_, h.sent[key] = ended[key]
	return h.sent[key], nil
}

// append stores what an alert calls for, and returns the id of the request if there is one.
func (h *history) append(ctx context.Context, a alert) (outcome alertOutcome, id string, err error) {
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond), backoff.WithMaxInterval(100*time.Millisecond), backoff.WithMaxElapsedTime(0))
	var lastFault error
	err = backoff.Retry(func() (err error) {
		if lastFault != nil {
			err = h.catchUp(ctx)
		}
		if err == nil {
			outcome, id, err = h.try(ctx, a)
		}
		if ctx.Err() == nil {
			lastFault = err
		}
		// The sender tries again after a refusal, such as a full stream's, and after an outage.
		if _, refused := errors.AsType[*jetstream.APIError](err); refused || err != nil && !h.gateway.Conn.IsConnected() {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pace, ctx))
	if errors.Is(err, context.DeadlineExceeded) {
		err = cmp.Or(lastFault, err)
	}
	return outcome, id, err
}

func (h *history) try(ctx context.Context, a alert) (alertOutcome, string, error) {
	if !a.resolved {
		if over, err := h.has(ctx, a.resolutionID(a.startsAt)); over || err != nil {
			return stale, "", err
		}
		claim := a.claim(h.live[a.fingerprint])
		return claimed, claim.ID, h.write(ctx, claim)
	}
	releases, outcome := a.releases(h.live[a.fingerprint])
	for _, release := range releases {
		sent, err := h.has(ctx, release.ID)
		if !sent && err == nil {
			err = h.write(ctx, release)
		}
		if err != nil {
			return unstored, "", err
		}
	}
	return outcome, a.resolutionID(a.startsAt), nil
}

func (h *history) write(ctx context.Context, request events.Request) error {
	request.Source = h.source
	body, err := request.MarshalJSON()
	if err != nil {
		return err
	}
	sequence, err := jsapi.Publish(ctx, h.gateway.Conn, &nats.Msg{
		Subject: h.subject(), Data: body, Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(h.last, 10)}},
	})
	if err == nil {
		h.last, h.read = sequence, sequence
		h.note(h.key(request.ID), request)
	}
	return err
}
