package client_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const namespace = events.DefaultNamespace

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for ctx := bounded(t); !condition(); time.Sleep(5 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// broker is a nats-server without workers, so that a test decides when each result appears.
// Besides an administrator it has the user web, who is confined to that source.
type broker struct {
	t       testing.TB
	options server.Options
	server  *server.Server
	conn    *nats.Conn
	client  *client.Client
	// denials counts the refusals that web has met.
	denials atomic.Int32
}

func startBare(t testing.TB) *broker {
	b := &broker{t: t, options: server.Options{
		Host: "127.0.0.1", Port: must(embedded.FreePort()), NoSigs: true, JetStream: true, StoreDir: t.TempDir(), AuthTimeout: 60,
		Users: []*server.User{{Username: "admin", Password: "a"}, {Username: "web", Password: "w", Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{"scale.request.*.web", "$JS.API.DIRECT.GET.SCALE_RESULTS.scale.result.*.web.>"}},
			Subscribe: &server.SubjectPermission{Allow: []string{"scale.result.*.web.>", "_web.>"}},
		}}},
	}}
	b.start()
	t.Cleanup(b.stop)
	b.conn = b.connect(nats.UserInfo("admin", "a"))
	b.client = must(client.New(b.conn, client.Options{}))
	return b
}

func startBroker(t testing.TB) *broker {
	b := startBare(t)
	b.createStreams()
	return b
}

func (b *broker) start() {
	b.server = must(server.NewServer(b.options.Clone()))
	b.server.Start()
	if !b.server.ReadyForConnections(time.Minute) {
		b.t.Fatal("the server did not start")
	}
}

func (b *broker) stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

func (b *broker) connect(options ...nats.Option) *nats.Conn {
	conn := must(nats.Connect(b.server.ClientURL(), append(options,
		nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))...))
	b.t.Cleanup(conn.Close)
	return conn
}

func (b *broker) web(inboxPrefix string) *client.Client {
	return must(client.New(b.connect(nats.UserInfo("web", "w"), nats.CustomInboxPrefix(inboxPrefix),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) { b.denials.Add(1) })), client.Options{}))
}

func (b *broker) createStreams() {
	must(store.New(jsapi.Conn{Conn: b.conn}, namespace).EnsureStreams(bounded(b.t), store.StreamOptions{}))
}

func (b *broker) stored(group string) []store.Request {
	return must(store.New(jsapi.Conn{Conn: b.conn}, namespace).Requests(bounded(b.t), group, 0, 10_000))
}

func resultOf(receipt client.Receipt, outcome events.Outcome) idempotency.Entry {
	return idempotency.Entry{Key: events.NewKey(receipt.Group, receipt.Source, receipt.ID), Result: events.Result{
		Group: receipt.Group, Source: receipt.Source, ID: receipt.ID, Sequence: receipt.Sequence, Fingerprint: receipt.Fingerprint, Outcome: outcome,
	}}
}

func (b *broker) answer(outcome events.Outcome, receipts ...client.Receipt) {
	var entries []idempotency.Entry
	for _, receipt := range receipts {
		entries = append(entries, resultOf(receipt, outcome))
	}
	must(idempotency.NewStore(b.conn, namespace).Put(bounded(b.t), entries))
}

func add(id string, count int) events.Request {
	return events.Request{ID: id, Source: "web", Action: events.Add, Count: count}
}

func numbered(n int) []client.Submission {
	submissions := make([]client.Submission, n)
	for i := range submissions {
		submissions[i] = client.Submission{Group: "gpu", Request: add(fmt.Sprint("r", i), 1)}
	}
	return submissions
}
