package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const (
	// longLease never runs out, so a test that passes with it did not wait for a takeover.
	longLease  = 10 * time.Minute
	shortLease = 2 * time.Second

	plainAccount = "provider: memory, settleTime: 50ms"
)

var (
	must       = storetest.Must
	eventually = storetest.Eventually
	oneGroup   = configOf(plainAccount, "max: 500", "g")
)

func configOf(account, settings string, groups ...string) string {
	text := "defaults: {pollInterval: 20ms, retry: {initial: 10ms, max: 100ms}}\naccounts:\n  a: {" + account + "}\ngroups:\n"
	for _, name := range groups {
		text += fmt.Sprintf("  %s: {account: a, %s}\n", name, settings)
	}
	return text
}

type rig struct {
	t     *testing.T
	url   string
	store *store.Store
	cloud *cloud
	// unheard has workers start as if they might not listen, so that they act for their whole lease.
	unheard bool

	mu  sync.Mutex
	log strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	server, s := storetest.Start(t)
	return rigOn(t, server.URL(), s)
}

func rigOn(t *testing.T, url string, s *store.Store) *rig {
	r := &rig{t: t, url: url, store: s, cloud: &cloud{nodes: map[string][]providers.Node{}}}
	t.Cleanup(func() {
		if log := r.logged(); t.Failed() {
			t.Log(log[max(0, len(log)-5000):])
		}
	})
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	eventually(r.t, "the log to say "+text, func() bool { return strings.Contains(r.logged(), text) })
}

type worker struct {
	*Engine
	stop func()
}

// kill ends a worker without a word to NATS.
func (w worker) kill() {
	w.Store.Conn.Close()
	w.stop()
}

func (w worker) id() string { return w.session.Load().loops.ID }

func (w worker) has(group string) bool {
	return w.session.Load().loops.Roster().Assignee(group) == w.id()
}

func (w worker) sees(workers int) bool {
	s := w.session.Load()
	return s != nil && len(s.loops.Roster()) == workers
}

func (r *rig) start(yaml string) worker { return r.startAt(r.url, longLease, yaml) }

func (r *rig) startAt(url string, lease time.Duration, yaml string) worker {
	r.t.Helper()
	cfg, err := config.Parse([]byte(yaml), "", r.cloud.drivers())
	must(r.t, err)
	metrics, err := telemetry.New(nil)
	must(r.t, err)
	e, err := New(cfg, Options{Store: storetest.Connect(r.t, url), Lease: lease, Logger: zerolog.New(r), Telemetry: metrics})
	must(r.t, err)
	e.unheard = r.unheard

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := e.Run(ctx); err != nil && !e.Store.Conn.IsClosed() {
			r.t.Error(err)
		}
	})
	w := worker{e, func() { cancel(); running.Wait() }}
	r.t.Cleanup(w.stop)
	eventually(r.t, "the worker to be ready", e.Ready)
	return w
}

// send stores requests in order. The subject is what follows scale.request.
func (r *rig) send(subject string, bodies ...string) {
	r.t.Helper()
	messages := make([]*nats.Msg, len(bodies))
	for i, body := range bodies {
		messages[i] = &nats.Msg{Subject: "scale.request." + subject, Data: []byte(body)}
	}
	for _, ack := range jsapi.PublishAll(r.t.Context(), r.store.Conn, messages) {
		must(r.t, ack.Err)
	}
}

func add(id string, count int) string {
	return fmt.Sprintf(`{"id":%q,"action":"add","count":%d}`, id, count)
}

func set(id string, size int) string {
	return fmt.Sprintf(`{"id":%q,"action":"set","size":%d}`, id, size)
}

// fillers are requests that are refused at once.
func fillers(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = add(fmt.Sprint("filler-", i), -1)
	}
	return bodies
}

func (r *rig) stored(id string) *jsapi.Message {
	filter := r.store.Namespace.ResultFilter(events.Key{ID: id})
	// A failed read is tried again by whoever waits.
	message, _ := jsapi.Get(r.t.Context(), r.store.Conn, r.store.Namespace.ResultsStream(), jsapi.Query{LastFor: filter})
	return message
}

// expect waits for a result, which must have the reason; the empty one means completed.
func (r *rig) expect(id string, reason events.Reason) events.Result {
	r.t.Helper()
	var message *jsapi.Message
	eventually(r.t, "the result of "+id, func() bool { message = r.stored(id); return message != nil })
	result, err := events.DecodeResult(message.Data)
	must(r.t, err)
	if result.Reason != reason {
		r.t.Fatalf("%s ended with reason %q, want %q: %s", id, result.Reason, reason, result.Message)
	}
	return result
}

func (r *rig) expectSize(name string, want int) {
	r.t.Helper()
	if nodes, base := r.cloud.size(name), r.record(name).Demand.Base; nodes != want || base != want {
		r.t.Fatalf("%s has %d nodes and a base of %d, want %d", name, nodes, base, want)
	}
}

func (r *rig) expectResults(want int) {
	r.t.Helper()
	var have int
	eventually(r.t, fmt.Sprint(want, " results"), func() bool {
		if info, err := r.store.Info(r.t.Context(), r.store.Namespace.ResultsStream()); err == nil {
			have = int(info.State.Msgs)
		}
		return have >= want
	})
	if have != want {
		r.t.Fatalf("%d results, want %d", have, want)
	}
}

func (r *rig) load(name string) (stored store.Record) {
	r.t.Helper()
	eventually(r.t, "the records' leader", func() bool {
		var err error
		stored, err = r.store.Load(r.t.Context(), store.Groups, name)
		return err == nil
	})
	return stored
}

func (r *rig) open(name string) (record *records.Record) {
	r.t.Helper()
	eventually(r.t, "the records' leader", func() bool {
		var err error
		record, err = records.Shelf{Store: r.store, NewID: randomID}.Open(r.t.Context(), name)
		return err == nil
	})
	return record
}

func (r *rig) record(name string) *books.Books { return r.open(name).Books() }

// rewrite changes a record behind its worker's back.
func (r *rig) rewrite(name string, change func(*books.Books)) {
	r.t.Helper()
	eventually(r.t, "a swap to win", func() bool {
		record := r.open(name)
		change(record.Books())
		_, err := record.Save(r.t.Context(), true)
		return err == nil
	})
}

func (r *rig) awaitGrows(n int) []growCall {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(n, " grow calls"), func() bool { return len(r.cloud.growCalls()) >= n })
	return r.cloud.growCalls()
}
