package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/natscluster"
)

const (
	namespace = events.DefaultNamespace
	// chunk is how many requests are published before their acknowledgements are awaited.
	chunk = 500
)

// servers is one setting of NATS.
type servers struct {
	replicas int
	synced   bool
}

var allServers = []servers{{1, false}, {3, false}, {1, true}, {3, true}}

func (s servers) String() string {
	if s.synced {
		return fmt.Sprintf("R%d synced ", s.replicas)
	}
	return fmt.Sprintf("R%d default", s.replicas)
}

// rig is fresh servers with scaler's streams, for one sample.
type rig struct {
	dir, url string
	conn     jsapi.Conn
	store    *store.Store
	closers  []func()
}

// on returns a sample that runs on a rig of its own.
func on(ctx context.Context, s servers, take func(*rig) (float64, error)) sample {
	return func() (float64, error) {
		r := &rig{}
		defer r.close()
		if err := r.start(ctx, s); err != nil {
			return 0, err
		}
		return take(r)
	}
}

func (r *rig) onClose(undo func()) { r.closers = append(r.closers, undo) }

func (r *rig) close() {
	for _, undo := range slices.Backward(r.closers) {
		undo()
	}
	r.closers = nil
}

func (r *rig) start(ctx context.Context, s servers) (err error) {
	if r.dir, err = os.MkdirTemp("", "scaler-bench-"); err != nil {
		return err
	}
	r.onClose(func() { _ = os.RemoveAll(r.dir) })
	options := embedded.Options{Dir: r.dir + "/nats", SyncAlways: s.synced}
	if s.replicas == 1 {
		server, err := embedded.Start(options)
		if err != nil {
			return err
		}
		r.url = server.URL()
		r.onClose(server.Stop)
	} else {
		cluster, err := natscluster.StartWith(options)
		if err != nil {
			return err
		}
		r.url = cluster.URL()
		r.onClose(cluster.Stop)
	}
	if r.conn.Conn, err = r.connect(); err != nil {
		return err
	}
	r.store = store.New(r.conn, namespace)
	_, err = r.store.EnsureStreams(ctx, store.StreamOptions{Replicas: s.replicas})
	return err
}

func (r *rig) connect() (*nats.Conn, error) {
	conn, err := nats.Connect(r.url)
	if err == nil {
		r.onClose(conn.Close)
	}
	return conn, err
}

// startWorker runs a worker in this process. It formats its log as a real one does, and throws that away.
func (r *rig) startWorker(ctx context.Context, config string, maxCalls int, drivers ...providers.Driver) error {
	conn, err := r.connect()
	if err == nil {
		err = r.runWorker(ctx, conn, config, maxCalls, drivers...)
	}
	if err != nil {
		return err
	}
	return r.quiet(ctx)
}

func (r *rig) runWorker(ctx context.Context, conn *nats.Conn, config string, maxCalls int, drivers ...providers.Driver) error {
	w, err := worker.New(worker.Options{
		Conn: conn, Config: []byte(config), Drivers: drivers, MaxCalls: maxCalls,
		Logger: zerolog.New(io.Discard).Level(zerolog.InfoLevel).With().Timestamp().Logger(),
	})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	var stopped sync.WaitGroup
	// Run fails only on a closed connection, and this one is closed after it has returned.
	stopped.Go(func() { _ = w.Run(running) })
	r.onClose(func() { stop(); stopped.Wait() })
	return w.WaitReady(ctx)
}

// quiet waits until the groups have had their first lists: until the records stop changing faster than heartbeats do.
func (r *rig) quiet(ctx context.Context) error {
	for before := uint64(0); ; {
		now, err := r.stored(ctx, r.store.StateStream())
		if err != nil || (before > 0 && now-before <= 1) {
			return err
		}
		before = now
		time.Sleep(150 * time.Millisecond)
	}
}

func (r *rig) stored(ctx context.Context, stream string) (uint64, error) {
	info, err := r.store.Info(ctx, stream)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

func groupName(i int) string { return fmt.Sprint("g", i) }

// configFor serves so many groups on one account, given as YAML.
func configFor(account string, groups int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "defaults: {max: 5000}\naccounts: {a: %s}\ngroups:\n", account)
	for i := range groups {
		fmt.Fprintf(&text, "  %s: {}\n", groupName(i))
	}
	return text.String()
}

// configWith serves one group on the instant provider, with these keys.
func configWith(keys string) string {
	return fmt.Sprintf("defaults: {max: 5000}\naccounts: {a: %s}\ngroups: {%s: {%s}}\n", instantAccount, groupName(0), keys)
}

// request is 128 bytes long, and adds count nodes.
func request(group string, n, count int) *nats.Msg {
	body := fmt.Appendf(nil, `{"id":"r%09d","action":"add","count":%d,"reason":"`, n, count)
	body = append(append(body, strings.Repeat("x", 126-len(body))...), `"}`...)
	return &nats.Msg{Subject: namespace.RequestSubject(group, events.DefaultSource), Data: body}
}

// claimRequest takes, renews or releases a claim of one node.
func claimRequest(group string, n int, action string, claim int) *nats.Msg {
	fields := map[string]string{"claim": `,"count":1,"ttl":"1h"`}[action]
	body := fmt.Appendf(nil, `{"id":"c%09d","action":%q,"name":"job-%06d"%s}`, n, action, claim, fields)
	return &nats.Msg{Subject: namespace.RequestSubject(group, events.DefaultSource), Data: body}
}

func (r *rig) publish(ctx context.Context, total int, nth func(int) *nats.Msg) error {
	for from := 0; from < total; from += chunk {
		messages := make([]*nats.Msg, min(chunk, total-from))
		for i := range messages {
			messages[i] = nth(from + i)
		}
		for _, ack := range jsapi.PublishAll(ctx, r.conn, messages) {
			if ack.Err != nil {
				return fmt.Errorf("publish: %w", ack.Err)
			}
		}
	}
	return nil
}

// awaitResults looks more often towards the end, so that neither the looking nor the last wait counts for much.
func (r *rig) awaitResults(ctx context.Context, total int) error {
	for {
		stored, err := r.stored(ctx, namespace.ResultsStream())
		left := total - int(stored)
		if err != nil || left <= 0 {
			return err
		}
		time.Sleep(min(time.Millisecond+time.Duration(left)*5*time.Microsecond, 20*time.Millisecond))
	}
}

// awaitStatus returns the first status of the first group of which something holds.
func (r *rig) awaitStatus(ctx context.Context, holds func(events.Status) bool) (events.Status, error) {
	scaler, err := client.New(r.conn.Conn, client.Options{})
	if err != nil {
		return events.Status{}, err
	}
	for {
		status, err := scaler.Status(ctx, groupName(0))
		if err != nil || holds(status) {
			return status, err
		}
		time.Sleep(pause)
	}
}

// expectNoFailure guards against a figure that is good only because requests were refused.
func (r *rig) expectNoFailure(ctx context.Context) error {
	failed, err := jsapi.Get(ctx, r.conn, namespace.ResultsStream(), jsapi.Query{LastFor: namespace.ResultSubject(events.Key{Group: "*", Source: "*", ID: "*"}, events.Failed)})
	if failed != nil {
		return fmt.Errorf("a request failed: %s", failed.Data)
	}
	return err
}

// asker sends one request at a time to a group, and hears of each result once it is stored.
type asker struct {
	rig     *rig
	group   string
	results chan *nats.Msg
	sent    int
}

func (r *rig) newAsker(ctx context.Context, group string) (*asker, error) {
	a := &asker{rig: r, group: group, results: make(chan *nats.Msg, 16)}
	subscription, err := r.conn.ChanSubscribe(r.conn.NewInbox(), a.results)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(r.conn.Conn)
	if err != nil {
		return nil, err
	}
	_, err = js.CreatePushConsumer(ctx, namespace.ResultsStream(), jetstream.ConsumerConfig{
		DeliverSubject: subscription.Subject, FilterSubject: namespace.ResultFilter(events.Key{Group: group}),
		DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true,
	})
	return a, err
}

// ask adds count nodes, and returns how long the result took.
func (a *asker) ask(ctx context.Context, count int) (time.Duration, error) {
	a.sent++
	return a.send(ctx, request(a.group, a.sent, count))
}

func (a *asker) send(ctx context.Context, message *nats.Msg) (time.Duration, error) {
	began := time.Now()
	if _, err := jsapi.Publish(ctx, a.rig.conn, message); err != nil {
		return 0, err
	}
	select {
	case result := <-a.results:
		if !strings.HasSuffix(result.Subject, string(events.Completed)) {
			return 0, fmt.Errorf("a request failed: %s", result.Data)
		}
		return time.Since(began), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// pause lets a group go idle between single requests.
const pause = 5 * time.Millisecond

// p50 is the median time of single requests, in milliseconds.
func (a *asker) p50(ctx context.Context, requests int) (float64, error) {
	times := make([]float64, requests)
	for i := range times {
		took, err := a.ask(ctx, 1)
		if err != nil {
			return 0, err
		}
		times[i] = milliseconds(took)
		time.Sleep(pause)
	}
	return percentile(times, 50), nil
}
