package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/scaler/scaler/internal/base/span"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const maxWait = time.Hour

// accepted is the body of a 202. Only a POST knows the sequence, and whether it is a repeat.
type accepted struct {
	Group    string `json:"group"`
	Source   string `json:"source"`
	ID       string `json:"id"`
	Sequence uint64 `json:"sequence,omitempty"`
	Repeat   *bool  `json:"repeat,omitempty"`
}

func (g *Gateway) postRequest(w http.ResponseWriter, r *http.Request, source string) error {
	name, err := groupOf(r)
	if err != nil {
		return err
	}
	wait, err := waitOf(r)
	if err != nil {
		return err
	}
	envelope, err := g.readRequest(w, r, name, source)
	if err != nil {
		return err
	}
	var receipt client.Receipt
	traced := propagation.TraceContext{}.Extract(r.Context(), propagation.MapCarrier{"traceparent": envelope.TraceParent})
	err = g.withNATS(traced, func(ctx context.Context) (err error) {
		if err = g.requireGroup(ctx, name); err == nil {
			receipt, err = g.client.Publish(ctx, name, envelope.Request)
		}
		return err
	})
	switch {
	case errors.Is(err, client.ErrInvalid):
		return problemf(http.StatusBadRequest, "%v", err)
	case receipt.Conflict:
		return conflict(receipt)
	case err != nil:
		refusal := asProblem(err)
		refusal.ID = receipt.ID
		return refusal
	}
	g.Log.Debug().Str("group", name).Str("source", receipt.Source).Str("id", receipt.ID).Msg("stored a request")

	stored := accepted{
		Group: name, Source: receipt.Source, ID: events.Request{ID: receipt.ID, DryRun: receipt.DryRun}.ResultID(),
		Sequence: receipt.Sequence, Repeat: &receipt.Repeat,
	}
	w.Header().Set("Location", g.location(stored))
	return g.replyAfter(w, r, wait, receipt, stored)
}

func (g *Gateway) readRequest(w http.ResponseWriter, r *http.Request, name, source string) (events.Envelope, error) {
	key, err := idempotencyKey(r.Header)
	if err != nil {
		return events.Envelope{}, err
	}
	body, err := readBody(w, r, events.MaxRequestBytes)
	if err != nil {
		return events.Envelope{}, err
	}
	envelope := g.Namespace.Decode(events.Message{Subject: g.Namespace.RequestSubject(name, source), Header: r.Header, Body: body})
	if envelope.Err != nil {
		return envelope, problemf(http.StatusBadRequest, "%v", envelope.Err)
	}
	envelope.Request.ID = cmp.Or(key, envelope.Request.ID)
	envelope.Request.Source = cmp.Or(source, envelope.Request.Source)
	return envelope, nil
}

// idempotencyKey refuses an empty key, which an unset variable makes: its sender counts on a repeat doing nothing.
func idempotencyKey(header http.Header) (string, error) {
	values := slices.Compact(slices.Clone(header.Values("Idempotency-Key")))
	if len(values) == 0 {
		return "", nil
	}
	key := values[0]
	if strings.HasPrefix(key, `"`) {
		// One that is not well formed comes out empty.
		key, _ = strconv.Unquote(key)
	}
	if len(values) > 1 || key == "" || len(key) > events.MaxNameBytes {
		return "", problemf(http.StatusBadRequest, "Idempotency-Key must be one id of 1 to %d bytes, bare or in double quotes", events.MaxNameBytes)
	}
	return key, nil
}

func waitOf(r *http.Request) (time.Duration, error) {
	query := r.URL.Query()
	if !query.Has("wait") {
		return 0, nil
	}
	wait, err := span.Parse(query.Get("wait"))
	if err != nil || wait < 0 || wait > maxWait {
		return 0, problemf(http.StatusBadRequest, "wait must be a duration such as 60s, of at most 1h, not %q", query.Get("wait"))
	}
	return wait, nil
}

func conflict(receipt client.Receipt) error {
	return problemf(http.StatusUnprocessableEntity, "the id %q belongs to an earlier request with other content, which stands; use a new id", receipt.ID)
}

func (g *Gateway) location(request accepted) string {
	id := url.PathEscape(request.ID)
	if id == "." || id == ".." {
		id = strings.ReplaceAll(id, ".", "%2E")
	}
	path := "/v1/groups/" + request.Group + "/requests/" + id
	if g.Tokens == nil && request.Source != events.DefaultSource {
		path += "?source=" + url.QueryEscape(request.Source)
	}
	return path
}

// replyAfter answers with the result if it comes in time. However else the wait ends, the request is still stored.
func (g *Gateway) replyAfter(w http.ResponseWriter, r *http.Request, wait time.Duration, receipt client.Receipt, pending accepted) error {
	if wait > 0 {
		ctx, release := g.untilStopping(r.Context())
		defer release()
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		result, err := g.client.Wait(ctx, receipt)
		if errors.Is(err, client.ErrConflict) {
			return conflict(receipt)
		}
		if err == nil {
			acknowledge(w, r, http.StatusOK, result)
			return nil
		}
	}
	acknowledge(w, r, http.StatusAccepted, pending)
	return nil
}

func (g *Gateway) getRequest(w http.ResponseWriter, r *http.Request, source string) error {
	name, err := groupOf(r)
	if err != nil {
		return err
	}
	wait, err := waitOf(r)
	if err != nil {
		return err
	}
	source, id := cmp.Or(source, r.URL.Query().Get("source"), events.DefaultSource), r.PathValue("id")
	var result *events.Result
	err = g.withNATS(r.Context(), func(ctx context.Context) (err error) {
		key := events.NewKey(name, source, id)
		if result, err = g.result(ctx, key); result != nil || err != nil {
			return err
		}
		if pending, err := g.mayBePending(ctx, key); pending || err != nil {
			return err
		}
		// It may have ended between the two reads.
		if result, err = g.result(ctx, key); result != nil || err != nil {
			return err
		}
		return problemf(http.StatusNotFound, "source %q has no request %q in the group %q: it was never stored, or its result is no longer kept", source, id, name)
	})
	if err != nil {
		return err
	}
	if result != nil {
		reply(w, http.StatusOK, result)
		return nil
	}
	return g.replyAfter(w, r, wait, client.Receipt{Group: name, Source: source, ID: id}, accepted{Group: name, Source: source, ID: id})
}

// result asks the stream's leader, because a lagging replica's miss would become a 404.
func (g *Gateway) result(ctx context.Context, key events.Key) (*events.Result, error) {
	message, err := jsapi.Get(ctx, g.Conn, g.Namespace.ResultsStream(), jsapi.Query{LastFor: g.Namespace.ResultFilter(key)})
	if message == nil {
		return nil, err
	}
	result, err := events.DecodeResult(message.Data)
	return &result, err
}

// mayBePending reports whether a request is open, or could be among those that no worker has read.
func (g *Gateway) mayBePending(ctx context.Context, key events.Key) (bool, error) {
	group, err := g.readGroup(ctx, key.Group, status.Requests)
	if err != nil {
		return false, err
	}
	if group.Pending()[key] != nil {
		return true, nil
	}
	subject := g.Namespace.RequestSubject(key.Group, "")
	lasts, err := jsapi.GetAll(ctx, g.Conn, g.Namespace.RequestsStream(), []jsapi.Query{{LastFor: subject}, {LastFor: subject + ".*"}})
	return slices.ContainsFunc(lasts, func(last *jsapi.Message) bool {
		return last != nil && last.Sequence > readUpTo(group.Cursor, last)
	}), err
}

// readUpTo is the cursor's sequence, unless a message shows that the stream has been made again since.
func readUpTo(cursor status.Cursor, message *jsapi.Message) uint64 {
	if message.Sequence <= cursor.Sequence && message.Time.After(cursor.Time) {
		return 0
	}
	return cursor.Sequence
}
