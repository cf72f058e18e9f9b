// Package gateway lets systems that speak HTTP send scale requests and read their results. It keeps no state, so
// any number can run, and it acknowledges only what JetStream has stored.
package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// Page is the status page.
type Page interface {
	// ServeShell writes the page itself, which holds no data.
	ServeShell(w http.ResponseWriter, r *http.Request, status int)
	// ServeData answers the page's own calls.
	ServeData(w http.ResponseWriter, r *http.Request, viewer status.Viewer)
}

// Options configure a [Gateway].
type Options struct {
	// Conn must have no reconnect buffer: that would send a request after its caller was told that it failed.
	Conn      jsapi.Conn
	Namespace events.Namespace
	// Tokens is nil for a gateway that only this machine can reach.
	Tokens *Tokens
	// PrivateClaims shows a token other sources' claims and requests only as totals.
	PrivateClaims bool
	Page          Page
	// Webhook hands a call to the named connector, and reports whether that has taken it. It may be nil.
	Webhook func(connector string, r *http.Request) bool
	// NodesApart leaves the node routes to [Gateway.ServeNodes].
	NodesApart bool
	// Timeout bounds what one call, or one alert of a webhook, asks of NATS. It does not bound a wait.
	Timeout time.Duration
	Log     zerolog.Logger
}

// Gateway is an [http.Handler].
type Gateway struct {
	Options
	client      *client.Client
	store       *store.Store
	reader      *status.Reader
	past        *past
	mux         *http.ServeMux
	door        *door
	relay       *relay
	crossOrigin http.CrossOriginProtection
	// stopping ends when a shutdown begins, and with it every wait.
	stopping context.Context
	stop     context.CancelFunc
}

// New contacts nothing.
func New(options Options) (*Gateway, error) {
	scaler, err := client.New(options.Conn.Conn, client.Options{Namespace: string(options.Namespace), Domain: options.Conn.Domain})
	if err != nil {
		return nil, err
	}
	streams := store.New(options.Conn, options.Namespace)
	g := &Gateway{
		Options: options, client: scaler, store: streams, reader: status.NewReader(streams), door: newDoor(),
		past: &past{Reader: history.NewReader(streams), turns: semaphore.NewWeighted(pastReads)},
	}
	g.stopping, g.stop = context.WithCancel(context.Background())
	g.relay = newRelay(options, newNodeGroups(options.Conn, streams.StateStream(), g.reader))
	routes := g.routes()
	if !options.NodesApart {
		routes = append(routes, g.nodeRoutes()...)
	}
	g.mux = g.newMux(routes, false)
	return g, nil
}

// newMux answers 404 for other paths: to anybody if it is public, and otherwise to those that are admitted.
func (g *Gateway) newMux(routes []route, public bool) *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.method+" "+route.path, g.handler(route))
		mux.Handle(route.path, g.handler(wrongMethod(route)))
	}
	mux.Handle("/", g.handler(route{public: public, serve: func(_ http.ResponseWriter, r *http.Request, _ string) error {
		return problemf(http.StatusNotFound, "there is no route %q", r.URL.Path)
	}}))
	return mux
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(w, r) }

// route is the one method that a path takes. Its source is the token's, and empty without tokens.
type route struct {
	method, path string
	serve        func(w http.ResponseWriter, r *http.Request, source string) error
	// public routes need no source's token, and take any host name.
	public bool
}

const pagePath = "/{$}"

func (g *Gateway) routes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/groups/{group}/requests", serve: g.postRequest},
		{method: http.MethodGet, path: "/v1/groups/{group}/requests/{id...}", serve: g.getRequest},
		{method: http.MethodGet, path: "/v1/groups", serve: g.getGroups},
		{method: http.MethodGet, path: "/v1/groups/{group}", serve: g.getGroup},
		{method: http.MethodGet, path: "/v1/groups/{group}/history", serve: g.getHistory},
		{method: http.MethodGet, path: "/v1/usage", serve: g.getUsage},
		{method: http.MethodGet, path: "/v1/results", serve: g.getResults},
		{method: http.MethodPost, path: "/v1/alerts", serve: g.postAlerts},
		{method: http.MethodPost, path: "/v1/connectors/{name}/webhook", serve: g.postWebhook, public: true},
		{method: http.MethodGet, path: pagePath, serve: g.getPage},
		{method: http.MethodGet, path: "/ui/", serve: g.getPageData},
		{method: http.MethodGet, path: "/healthz", serve: getHealth, public: true},
		{method: http.MethodGet, path: "/readyz", serve: g.getReadiness, public: true},
	}
}

func wrongMethod(right route) route {
	allowed := strings.Replace(right.method, http.MethodGet, "GET, HEAD", 1)
	return route{public: right.public, serve: func(w http.ResponseWriter, r *http.Request, _ string) error {
		w.Header().Set("Allow", allowed)
		return problemf(http.StatusMethodNotAllowed, "this route takes %s, not %s", right.method, r.Method)
	}}
}

func (g *Gateway) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		var (
			source string
			err    error
		)
		if !route.public {
			source, err = g.admit(w, r)
		}
		if err == nil {
			err = route.serve(w, r, source)
		}
		if err == nil {
			return
		}
		refusal := asProblem(err)
		if refusal.Status == http.StatusUnauthorized && route.path == pagePath {
			// The page has the form with which a browser signs in.
			limitWrite(w)
			g.Page.ServeShell(w, r, refusal.Status)
			return
		}
		level := zerolog.DebugLevel
		if refusal.Status >= http.StatusInternalServerError && !route.public && r.Context().Err() == nil {
			level = zerolog.WarnLevel
		}
		g.Log.WithLevel(level).Str("route", r.Pattern).Str("source", source).Int("status", refusal.Status).Msg(refusal.Detail)
		refusal.write(w)
	}
}

func disconnected() error {
	return problemf(http.StatusServiceUnavailable, "the gateway is not connected to NATS")
}

// withNATS bounds work that needs NATS, and does not begin it while NATS is known to be away.
func (g *Gateway) withNATS(ctx context.Context, work func(context.Context) error) error {
	if !g.Conn.IsConnected() {
		return disconnected()
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	return work(ctx)
}

func (g *Gateway) getPage(w http.ResponseWriter, r *http.Request, _ string) error {
	limitWrite(w)
	g.Page.ServeShell(w, r, http.StatusOK)
	return nil
}

func (g *Gateway) getPageData(w http.ResponseWriter, r *http.Request, source string) error {
	ctx, cancel := g.untilStopping(r.Context())
	defer cancel()
	limitWrite(w)
	g.Page.ServeData(w, r.WithContext(ctx), g.viewer(source))
	return nil
}

// untilStopping keeps a long response from holding up a shutdown.
func (g *Gateway) untilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(g.stopping, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

// postWebhook needs no token, as the signature stands for one.
func (g *Gateway) postWebhook(w http.ResponseWriter, r *http.Request, _ string) error {
	if g.Webhook == nil || !g.Webhook(r.PathValue("name"), r) {
		return problemf(http.StatusForbidden, "no connector of this name has a webhookSecretFile with the secret that signed this")
	}
	limitWrite(w)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func getHealth(w http.ResponseWriter, _ *http.Request, _ string) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	limitWrite(w)
	_, _ = fmt.Fprintln(w, "ok")
	return nil
}

func (g *Gateway) getReadiness(w http.ResponseWriter, r *http.Request, source string) error {
	err := g.withNATS(r.Context(), func(ctx context.Context) error {
		_, err := jsapi.Newest(ctx, g.Conn, g.Namespace.RequestsStream(), g.store.AllRequests())
		return err
	})
	if err != nil {
		return err
	}
	return getHealth(w, r, source)
}
