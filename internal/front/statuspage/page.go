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
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// sampleEvery is how often sizes are noted while nobody looks. Not every change of size raises an event.
	sampleEvery = 15 * time.Second
	// answerWithin bounds a browser's wait. The follower carries on past it, for the next request.
	answerWithin = 8 * time.Second
)

var errNATSAway = errors.New("the gateway is not connected to NATS")

// Page serves one namespace. It is safe for concurrent use.
type Page struct {
	store   *store.Store
	reader  *status.Reader
	history history
	results recentResults

	// Browsers share one follower, which refreshes lets only one goroutine use at a time.
	follower  *status.Follower
	refreshes singleflight.Group
	mu        sync.Mutex
	latest    *overview

	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{}
}

// New starts following the groups' sizes, until [Page.Close]. NATS need not be up. The connection stays the caller's.
func New(conn jsapi.Conn, ns events.Namespace) *Page {
	streams := store.New(conn, ns)
	reader := status.NewReader(streams)
	p := &Page{
		store: streams, reader: reader, follower: reader.Follow(nil),
		results: recentResults{store: streams}, stopped: make(chan struct{}),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	// This fails only on a closed connection, which every request then reports.
	progress, _ := conn.Subscribe(ns.EventSubject("*", "*"), p.history.overhear)
	go func() {
		defer close(p.stopped)
		defer func() { _ = progress.Unsubscribe() }()
		for p.ctx.Err() == nil {
			// A failure is reported to whoever next asks.
			_, _ = p.overview(p.ctx)
			select {
			case <-p.ctx.Done():
			case <-time.After(sampleEvery):
			}
		}
	}()
	return p
}

// Close stops what New started.
func (p *Page) Close() {
	p.stop()
	<-p.stopped
}

// ServeData answers GET /ui/ for a caller who is already authenticated. Unless the viewer has no source, or
// is an admin of the group that it asks for, the answer holds nothing from another source's results.
func (p *Page) ServeData(w http.ResponseWriter, r *http.Request, who status.Viewer) {
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	name, isGroup := strings.CutPrefix(r.URL.Path, "/ui/groups/")
	switch {
	case isGroup:
		detail, err := p.detail(ctx, name, who)
		answer(w, detail, err)
	case r.URL.Path == "/ui/groups":
		list, err := p.list(ctx, r.URL.Query(), who.Source)
		answer(w, list, err)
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
	case errors.Is(err, errBadPage):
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
