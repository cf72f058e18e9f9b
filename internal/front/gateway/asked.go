package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// asked is what one source has asked of one group, as of one message on its subject. It lasts for one webhook.
//
// A request moves from the stream through the group's record to the results. The record is read first, so one that
// it does not hold is either after its cursor or has a result. A write names the last message read, and is refused
// if another gateway has written since: no request rests on a history that is out of date.
type asked struct {
	gateway       *Gateway
	group, source string
	cursor        status.Cursor
	// last is the sequence of the subject's last message, and read that of the last one taken in.
	last, read uint64
	// releases holds those that have been met or looked up, and nil for an id that none has.
	releases map[events.Key]*resolution
	// pending holds the requests that the record has, which keeps no reasons of those that are decided.
	pending map[events.Key]*status.Request
	// live holds the starts of each claim that stands once all that is stored is decided.
	live map[string][]time.Time
}

func (g *Gateway) readAsked(ctx context.Context, name, source string) (*asked, error) {
	group, err := g.readGroup(ctx, name, status.Claims, status.Requests)
	if err != nil {
		return nil, err
	}
	h := &asked{
		gateway: g, group: name, source: cmp.Or(source, events.DefaultSource), cursor: group.Cursor,
		releases: map[events.Key]*resolution{}, pending: group.Pending(), live: map[string][]time.Time{},
	}
	for _, claim := range group.Claims {
		if claim.Source == h.source && !claim.Scheduled && claim.Pool == "" {
			h.live[claim.Name] = startsIn(claim.Reason)
		}
	}
	for _, request := range group.Requests {
		if request.Stage == status.Undecided && request.From(h.source) {
			h.note(h.key(request.ID), request.Asked(), request.Stored)
		}
	}
	return h, h.catchUp(ctx)
}

func (h *asked) subject() string { return h.gateway.Namespace.RequestSubject(h.group, h.source) }

func (h *asked) key(id string) events.Key { return events.NewKey(h.group, h.source, id) }

func (h *asked) note(key events.Key, request events.Request, stored time.Time) {
	switch {
	case request.DryRun || request.Pool != "":
	case request.Action == events.Claim:
		h.live[request.Name] = startsIn(request.Reason)
	case request.Action == events.Release:
		delete(h.live, request.Name)
		h.releases[key] = newResolution(request.Reason, stored)
	}
}

// catchUp takes in the requests that no worker had read, and those stored since.
func (h *asked) catchUp(ctx context.Context) error {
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
		if envelope := h.decode(next); envelope.Err == nil {
			h.note(envelope.Key, envelope.Request, next.Time)
		}
		h.read = next.Sequence
	}
	h.last = last.Sequence
	return nil
}

// resolutions are those of the alert's episode with this start. One without a start has none.
func (h *asked) resolutions(ctx context.Context, a alert, start time.Time) (found []resolution, err error) {
	for !start.IsZero() {
		key := h.key(a.resolutionID(start, len(found)))
		if _, known := h.releases[key]; !known {
			release, err := h.lookUp(ctx, key)
			if err != nil {
				return nil, err
			}
			h.releases[key] = release
		}
		if h.releases[key] == nil {
			break
		}
		found = append(found, *h.releases[key])
	}
	return found, nil
}

// lookUp finds a release that a worker has read. One that cannot be decoded has used its id all the same.
func (h *asked) lookUp(ctx context.Context, key events.Key) (*resolution, error) {
	conn, namespace := h.gateway.Conn, h.gateway.Namespace
	answer, err := jsapi.Get(ctx, conn, namespace.ResultsStream(), jsapi.Query{LastFor: namespace.ResultFilter(key)})
	if answer != nil {
		var request struct {
			Reason string `json:"reason"`
		}
		result, _ := events.DecodeResult(answer.Data)
		_ = json.Unmarshal(result.Request, &request)
		return newResolution(request.Reason, answer.Time), nil
	}
	if err != nil || h.pending[key] == nil {
		return nil, err
	}
	asked, err := jsapi.Get(ctx, conn, namespace.RequestsStream(), jsapi.Query{Sequence: h.pending[key].Sequence})
	if asked == nil {
		return &resolution{stored: time.Now()}, err
	}
	return newResolution(h.decode(asked).Request.Reason, asked.Time), nil
}

func (h *asked) decode(request *jsapi.Message) events.Envelope {
	return h.gateway.Namespace.Decode(events.Message{Subject: request.Subject, Header: request.Header(), Body: request.Data})
}

// append stores what an alert calls for, and returns the id of the request if there is one.
func (h *asked) append(ctx context.Context, a alert) (outcome alertOutcome, id string, err error) {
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

func (h *asked) try(ctx context.Context, a alert) (alertOutcome, string, error) {
	earlier, err := h.resolutions(ctx, a, a.startsAt)
	switch {
	case err != nil:
		return unstored, "", err
	case a.resolved:
		return h.resolve(ctx, a, earlier)
	case slices.ContainsFunc(earlier, resolution.recent):
		return stale, "", nil
	}
	claim := a.claim(h.live[a.fingerprint])
	return claimed, claim.ID, h.write(ctx, claim)
}

func (h *asked) resolve(ctx context.Context, a alert, earlier []resolution) (outcome alertOutcome, id string, err error) {
	live, claiming := h.live[a.fingerprint]
	superseded := a.supersededBy(live, len(earlier) > 0)
	if same := slices.IndexFunc(earlier, func(r resolution) bool { return r.endsAt.Equal(a.endsAt) }); same >= 0 {
		firedAgain := !a.endsAt.IsZero() && (len(live) == 0 || slices.ContainsFunc(live, a.startsAt.Equal))
		switch id := a.resolutionID(a.startsAt, same); {
		case !claiming:
			return released, id, nil
		case superseded || firedAgain:
			return stale, id, nil
		}
	}
	if superseded {
		// This names a claim that does not exist: it changes nothing, and is still remembered.
		release := a.release(a.fingerprint+"-superseded", a.resolutionID(a.startsAt, len(earlier)))
		return stale, release.ID, h.write(ctx, release)
	}
	// The episode ends under each start that it has had.
	starts := a.starts(live)
	if len(starts) == 0 {
		starts = append(starts, time.Now())
	}
	for _, start := range starts {
		earlier, err := h.resolutions(ctx, a, start)
		if err != nil {
			return unstored, "", err
		}
		release := a.release(a.fingerprint, a.resolutionID(start, len(earlier)))
		if err := h.write(ctx, release); err != nil {
			return unstored, "", err
		}
		if id == "" || start.Equal(a.startsAt) {
			id = release.ID
		}
	}
	return released, id, nil
}

func (h *asked) write(ctx context.Context, request events.Request) error {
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
		h.note(h.key(request.ID), request, time.Now())
	}
	return err
}
