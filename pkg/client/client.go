// Package client sends scale requests and reads what became of them.
//
// Publishing and waiting need only a source's own subjects. For the source web:
//
//	publish    scale.request.*.web
//	publish    $JS.API.DIRECT.GET.SCALE_RESULTS.scale.result.*.web.>
//	subscribe  scale.result.*.web.>
//	subscribe  the connection's inbox prefix
//
// [Client.ServeBootstrap] also subscribes to scale.bootstrap.*.web, and replies.
//
// If the results have a mirror, also allow $JS.API.STREAM.MSG.GET.SCALE_RESULTS to a user who may see them all.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// The errors that a caller may want to tell apart, with [errors.Is].
var (
	// ErrInvalid means that a request, a query or a group's name was refused before anything was sent.
	ErrInvalid = errors.New("invalid request")
	// ErrConflict means that the id belongs to an earlier request with other content.
	ErrConflict = errors.New("the id belongs to a request with other content")
	// ErrNoResult means that a request is still open, was never sent, or is older than results are kept.
	ErrNoResult = errors.New("no result")
	// ErrUnknownGroup means that no worker has ever served the group.
	ErrUnknownGroup = status.ErrUnknownGroup
	// ErrNoHistory means that no worker has kept a history: they are of an earlier release, or lack the permission.
	ErrNoHistory = history.ErrNoHistory
)

// Options configure a [Client].
type Options struct {
	// Namespace is the workers' namespace. Empty means "scale".
	Namespace string
	// Domain is the JetStream domain that holds the streams, for a connection to a leaf node.
	Domain string
	// Roam makes the connection reconnect, to its next server, when the cluster's JetStream stops answering through
	// the present one. That fails the connection's other requests that are under way. It lasts until the connection is closed.
	Roam bool
}

// Client is safe for concurrent use. It holds nothing that needs closing.
type Client struct {
	conn      jsapi.Conn
	namespace events.Namespace
	store     *store.Store
	reader    *status.Reader
	past      *history.Reader
	// reads holds a token for each read of a result that is under way.
	reads chan struct{}

	stateAccess  access
	leaderAccess access
	resultAccess accessBySource
}

// New contacts nothing. The connection stays the caller's; give it nats.MaxReconnects(-1) if a wait
// should outlast an outage of any length.
func New(conn *nats.Conn, options Options) (*Client, error) {
	if conn == nil {
		return nil, errors.New("a client needs a NATS connection")
	}
	namespace := cmp.Or(events.Namespace(options.Namespace), events.DefaultNamespace)
	if err := errors.Join(namespace.Validate(), jsapi.CheckDomain(options.Domain)); err != nil {
		return nil, err
	}
	streams := store.New(jsapi.Conn{Conn: conn, Domain: options.Domain}, namespace)
	if options.Roam {
		streams.Roam(context.Background(), zerolog.Nop())
	}
	return &Client{
		conn: streams.Conn, namespace: namespace, store: streams, reader: status.NewReader(streams), past: history.NewReader(streams),
		reads: make(chan struct{}, concurrentReads),
	}, nil
}

// Do publishes a request and waits for its result. A request that failed is a result, not an error.
// Give the request an id if you may want to send it again after an error.
func (c *Client) Do(ctx context.Context, group string, request events.Request) (events.Result, error) {
	receipt, err := c.Publish(ctx, group, request)
	if err != nil {
		return events.Result{}, err
	}
	return c.Wait(ctx, receipt)
}

func checkGroup(group string) error {
	if err := events.ValidateGroup(group); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}
