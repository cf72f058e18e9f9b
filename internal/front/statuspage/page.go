// Package statuspage is the gateway's read-only web page, and the data behind it.
package statuspage

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// answerWithin bounds a browser's wait. The follower carries on past it, for the next request.
	answerWithin = 8 * time.Second
)

var (
	errNATSAway = errors.New("the gateway is not connected to NATS")
	errBadQuery = errors.New("bad query")
)

// Page serves one namespace. It is safe for concurrent use, and reads nothing while nobody looks.
type Page struct {
	store   *store.Store
	reader  *status.Reader
	history *history.Reader

	// Browsers share one follower, which refreshes lets only one goroutine use at a time.
	follower  *status.Follower
	refreshes singleflight.Group
	mu        sync.Mutex
	latest    *overview

	// wholeFollower has every group's tables, from the first search on. Only the one reading of wholes uses it.
	wholeFollower        *status.Follower
	wholes               *memo[[]status.Listed]
	unread               *memo[[]int]
	results              *memo[resultPage]
	pasts                *memo[past]
	timelines            *memo[timeline]
	usages               *memo[usageChart]
	liveFinds, pastFinds *memo[finds]

	ctx  context.Context
	stop context.CancelFunc
}

// New contacts nothing. The connection stays the caller's.
func New(conn jsapi.Conn, ns events.Namespace) *Page {
	streams := store.New(conn, ns)
	reader := status.NewReader(streams)
	ctx, stop := context.WithCancel(context.Background())
	return &Page{
		store: streams, reader: reader, history: history.NewReader(streams), ctx: ctx, stop: stop,
		follower: reader.Follow(nil, status.Settings), wholeFollower: reader.Follow(nil, status.Described...),
		wholes: newMemo[[]status.Listed](ctx), unread: newMemo[[]int](ctx), results: newMemo[resultPage](ctx), pasts: newMemo[past](ctx),
		timelines: newMemo[timeline](ctx), usages: newMemo[usageChart](ctx), liveFinds: newMemo[finds](ctx), pastFinds: newMemo[finds](ctx),
	}
}

// Close ends the readings that are under way.
func (p *Page) Close() { p.stop() }

// ServeData answers GET /ui/ for a caller who is already authenticated. Unless the viewer has no source, or
// is an admin of a group, the answer holds nothing from another source's results or history there.
func (p *Page) ServeData(w http.ResponseWriter, r *http.Request, who status.Viewer) {
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	rest, isGroup := strings.CutPrefix(r.URL.Path, "/ui/groups/")
	group, part, _ := strings.Cut(rest, "/")
	switch query := r.URL.Query(); {
	case isGroup && part == "":
		view, err := p.detail(ctx, group, query.Get("range"), who)
		answer(w, view, err)
	case isGroup && part == "results":
		view, err := p.olderResults(ctx, group, query.Get("before"), who)
		answer(w, view, err)
	case isGroup && part == "node":
		view, err := p.node(ctx, group, query.Get("id"), who)
		answer(w, view, err)
	case r.URL.Path == "/ui/groups":
		view, err := p.list(ctx, query, who)
		answer(w, view, err)
	case r.URL.Path == "/ui/find":
		view, err := p.find(ctx, query.Get("q"), who)
		answer(w, view, err)
	case r.URL.Path == "/ui/usage":
		view, err := p.usage(ctx, query, who)
		answer(w, view, err)
	default:
		writeProblem(w, http.StatusNotFound, "the status page has no such data")
	}
}

func answer[T any](w http.ResponseWriter, body T, err error) {
	switch {
	case err == nil:
		writeJSON(w, http.StatusOK, "application/json", body)
	case errors.Is(err, status.ErrUnknownGroup):
		writeProblem(w, http.StatusNotFound, err.Error())
	case errors.Is(err, errBadQuery):
		writeProblem(w, http.StatusBadRequest, err.Error())
	case errors.Is(err, errSlow):
		writeProblem(w, http.StatusGatewayTimeout, err.Error())
	default:
		w.Header().Set("Retry-After", "2")
		writeProblem(w, http.StatusServiceUnavailable, err.Error())
	}
}

type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	writeJSON(w, status, "application/problem+json", problem{Title: http.StatusText(status), Status: status, Detail: detail})
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	writeHeader(w, status, contentType)
	// An error here means that the browser has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func writeHeader(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}
