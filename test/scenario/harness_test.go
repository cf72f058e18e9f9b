// Package scenario runs real workers on a real nats-server against a fake cloud. Its tests judge by the cloud's
// inventory and by what scaler publishes, never by scaler's own records.
package scenario

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

const (
	// patience bounds each wait. Only a failing test uses it up.
	patience   = time.Minute
	settleTime = 100 * time.Millisecond
	// shortLease is for a worker that is to be killed or frozen. The others never lose theirs on a slow machine.
	shortLease, longLease = 2 * time.Second, 5 * time.Minute

	namespace = events.DefaultNamespace
	// completed stands for no failure where a reason is expected.
	completed events.Reason = ""

	configFormat = `
defaults:
  max: 10
  pollInterval: 20ms
  resyncInterval: 100ms
  retry: {initial: 10ms, max: 50ms, attempts: 3}
  spec: {instanceType: small, image: v1}
accounts:
  cloud: {provider: fake, settleTime: %s}
groups: {%s}
`
)

// world is a broker, a cloud and the workers that a test starts. Its requests and checks are about one group.
type world struct {
	t     *testing.T
	env   *scalertest.Env
	cloud *fakecloud.Cloud
	group string
}

// newWorld has no worker yet. Its group is web.
func newWorld(t *testing.T, mode fakecloud.Mode) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, env: scalertest.Start(t, scalertest.Options{Workers: -1}), cloud: fakecloud.New(mode), group: "web"}
	_, err := store.New(jsapi.Conn{Conn: w.env.Conn}, namespace).EnsureStreams(t.Context(), store.StreamOptions{})
	w.must(err)
	return w
}

// onEachCloud runs a test in a world for each kind of cloud.
func onEachCloud(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, mode := range []fakecloud.Mode{fakecloud.Named, fakecloud.Keyless, fakecloud.Counting} {
		t.Run(string(mode), func(t *testing.T) { test(newWorld(t, mode)) })
	}
}

// in is the same world, about another group.
func (w *world) in(group string) *world {
	other := *w
	other.group = group
	return &other
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited in vain for %s; %s has %v", what, w.group, w.nodes())
		}
	}
}

// runner is a worker that can also be frozen, and that has a configuration of its own.
type runner struct {
	conn *nats.Conn
	// stop hands the worker's groups over and waits for it to end.
	stop func()
	// frozen is locked while no byte may pass between the worker and NATS.
	frozen sync.RWMutex
}

// start runs a worker for groups, the entries of a YAML mapping, and returns when it is ready.
func (w *world) start(groups string) *runner {
	w.t.Helper()
	return w.startWith(fmt.Sprintf(configFormat, settleTime, groups), longLease)
}

// startMortal is start for a worker that is to be killed or frozen.
func (w *world) startMortal(groups string) *runner {
	w.t.Helper()
	return w.startWith(fmt.Sprintf(configFormat, settleTime, groups), shortLease)
}

func (w *world) startWith(config string, lease time.Duration) *runner {
	w.t.Helper()
	r := &runner{}
	var err error
	r.conn, err = nats.Connect(w.env.URL, nats.SetCustomDialer(r), nats.Timeout(patience), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0), nats.ReconnectBufSize(-1))
	w.must(err)
	w.t.Cleanup(r.conn.Close)
	inner, err := worker.New(worker.Options{
		Conn: r.conn, Config: []byte(config), Drivers: []providers.Driver{w.cloud.Driver()}, Lease: lease,
		Logger: zerolog.New(zerolog.SyncWriter(w.t.Output())).Level(zerolog.InfoLevel),
	})
	w.must(err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := inner.Run(ctx); err != nil && !r.conn.IsClosed() {
			w.t.Errorf("a worker failed: %v", err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(r.stop)
	w.until("a worker to be ready", inner.Ready)
	return r
}

// kill ends the worker without a word to NATS.
func (r *runner) kill() {
	r.conn.Close()
	r.stop()
}

// freeze holds all of a worker's traffic until wake is called.
func (w *world) freeze(r *runner) (wake func()) {
	r.frozen.Lock()
	wake = sync.OnceFunc(r.frozen.Unlock)
	w.t.Cleanup(wake)
	return wake
}

// Dial implements nats.CustomDialer.
func (r *runner) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return freezable{conn, &r.frozen}, nil
}

type freezable struct {
	net.Conn
	frozen *sync.RWMutex
}

func (f freezable) Read(into []byte) (int, error) {
	n, err := f.Conn.Read(into)
	f.frozen.RLock()
	defer f.frozen.RUnlock()
	return n, err
}

func (f freezable) Write(data []byte) (int, error) {
	f.frozen.RLock()
	defer f.frozen.RUnlock()
	return f.Conn.Write(data)
}

// inject puts a fault in force on the group's calls of one kind, until the test ends at the latest.
func (w *world) inject(op fakecloud.Op, fault fakecloud.Fault) *fakecloud.Script {
	fault.Group, fault.Ops = w.group, []fakecloud.Op{op}
	script := w.cloud.Inject(fault)
	w.t.Cleanup(script.Lift)
	return script
}

func (w *world) awaitHeld(script *fakecloud.Script) {
	w.t.Helper()
	w.until("a call to be held", func() bool { return script.Held() > 0 })
}

// request is a JSON body with an id and further fields.
func request(id, fields string) string { return fmt.Sprintf(`{"id":%q,%s}`, id, fields) }

// numbered makes requests with the ids prefix-0, prefix-1 and so on.
func numbered(prefix string, count int, fields string) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = request(fmt.Sprint(prefix, "-", i), fields)
	}
	return bodies
}

// publish stores bodies as they are, in one burst, and returns the last one's sequence.
func (w *world) publish(bodies ...string) (sequence uint64) {
	w.t.Helper()
	for chunk := range slices.Chunk(bodies, 500) {
		messages := make([]*nats.Msg, len(chunk))
		for i, body := range chunk {
			messages[i] = &nats.Msg{Subject: namespace.RequestSubject(w.group, ""), Data: []byte(body)}
		}
		for _, ack := range jsapi.PublishAll(w.t.Context(), jsapi.Conn{Conn: w.env.Conn}, messages) {
			w.must(ack.Err)
			sequence = ack.Sequence
		}
	}
	return sequence
}

func (w *world) send(id, fields string) {
	w.t.Helper()
	w.publish(request(id, fields))
}

// await waits for a result, which must have the given reason.
func (w *world) await(id string, want events.Reason) events.Result {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	result, err := w.env.Client.Wait(ctx, client.Receipt{Group: w.group, Source: events.DefaultSource, ID: id})
	if err != nil {
		w.t.Fatalf("no result for %s: %v; %s has %v", id, err, w.group, w.nodes())
	}
	w.expectReason(result, want)
	return result
}

func (w *world) expectReason(result events.Result, want events.Reason) {
	w.t.Helper()
	if result.Reason != want || (result.Outcome == events.Completed) != (want == completed) {
		w.t.Fatalf("%s %s with reason %q (%s), want reason %q", result.ID, result.Outcome, result.Reason, result.Message, want)
	}
}

// do is send and await.
func (w *world) do(id, fields string, want events.Reason) events.Result {
	w.t.Helper()
	w.send(id, fields)
	return w.await(id, want)
}

// barrier returns once the group's earlier requests have been read. It changes nothing.
func (w *world) barrier() {
	w.t.Helper()
	w.do(fmt.Sprint("barrier-", time.Now().UnixNano()), `"action":"cancel","request":"nothing"`, completed)
}

func (w *world) stored(stream string) uint64 {
	w.t.Helper()
	info, err := store.New(jsapi.Conn{Conn: w.env.Conn}, namespace).Info(w.t.Context(), stream)
	w.must(err)
	return info.State.LastSeq
}

func readAll[T any](w *world, stream string, decode func([]byte) (T, error)) (all []T) {
	w.t.Helper()
	queries := make([]jsapi.Query, w.stored(stream))
	for i := range queries {
		queries[i].Sequence = uint64(i + 1)
	}
	for chunk := range slices.Chunk(queries, 500) {
		messages, err := jsapi.GetAll(w.t.Context(), jsapi.Conn{Conn: w.env.Conn}, stream, chunk)
		w.must(err)
		for _, message := range messages {
			value, err := decode(message.Data)
			w.must(err)
			all = append(all, value)
		}
	}
	return all
}

// results returns the results of all groups so far, and fails the test if a request has two.
func (w *world) results() []events.Result {
	w.t.Helper()
	results := readAll(w, namespace.ResultsStream(), events.DecodeResult)
	seen := map[events.Key]bool{}
	for _, result := range results {
		key := events.NewKey(result.Group, result.Source, result.ID)
		if seen[key] {
			w.t.Fatalf("%s has two results", key)
		}
		seen[key] = true
	}
	return results
}

func (w *world) awaitResultCount(count int) {
	w.t.Helper()
	w.until(fmt.Sprint(count, " results"), func() bool { return w.stored(namespace.ResultsStream()) >= uint64(count) })
}

// awaitResults returns the results once there are count of them, and fails the test if there are more.
func (w *world) awaitResults(count int) []events.Result {
	w.t.Helper()
	w.awaitResultCount(count)
	results := w.results()
	equal(w, "results", len(results), count)
	return results
}

// expectOpen checks that requests have been read and have no result.
func (w *world) expectOpen(ids ...string) {
	w.t.Helper()
	w.barrier()
	for _, result := range w.results() {
		if result.Group == w.group && slices.Contains(ids, result.ID) {
			w.t.Fatalf("%s has ended early: %s %s", result.ID, result.Outcome, result.Message)
		}
	}
}

// progress returns the group's events of one kind so far.
func (w *world) progress(kind events.Kind) []events.Event {
	w.t.Helper()
	return slices.DeleteFunc(readAll(w, namespace.EventsStream(), events.DecodeEvent), func(e events.Event) bool {
		return e.Group != w.group || e.Kind != kind
	})
}

func (w *world) awaitEvent(kind events.Kind) events.Event {
	w.t.Helper()
	w.until("an event of kind "+string(kind), func() bool { return len(w.progress(kind)) > 0 })
	return w.progress(kind)[0]
}

// nodes is the group's inventory, oldest first.
func (w *world) nodes() []string { return w.cloud.Inventory(w.group) }

func (w *world) awaitNodes(count int) []string {
	w.t.Helper()
	var nodes []string
	w.until(fmt.Sprint(count, " nodes"), func() bool { nodes = w.nodes(); return len(nodes) == count })
	return nodes
}

// settle waits until a worker has acted on lists that span settleTime, which gives it the chance to do wrong.
func (w *world) settle() {
	w.t.Helper()
	from := len(w.cloud.Calls(w.group, fakecloud.Observe))
	w.until("further lists", func() bool {
		lists := w.cloud.Calls(w.group, fakecloud.Observe)[from:]
		return len(lists) > 2 && lists[len(lists)-2].At.Sub(lists[0].At) > settleTime
	})
}

// awaitStable waits until the worker has the answer to each of its calls, which a result need not wait for.
func (w *world) awaitStable() {
	w.t.Helper()
	w.until("a stable group", func() bool { return w.status().State == events.StateStable })
}

// expectSettled checks how many machines the group has, and how many it has ever had, once it has settled.
func (w *world) expectSettled(size, made int) {
	w.t.Helper()
	w.settle()
	equal(w, "machines", len(w.cloud.Machines(w.group)), size)
	equal(w, "machines ever made", w.cloud.History(w.group).Made, made)
}

// expectTarget checks the group's target, as a request that changes nothing reports it.
func (w *world) expectTarget(want int) {
	w.t.Helper()
	result := w.do(fmt.Sprint("probe-", time.Now().UnixNano()), `"action":"add","count":0`, completed)
	equal(w, "the target", result.TargetAfter, want)
}

func (w *world) expectNoWrites() {
	w.t.Helper()
	if calls := w.cloud.Calls(w.group, fakecloud.Writes()...); len(calls) > 0 {
		w.t.Fatalf("the cloud was asked for changes: %+v", calls)
	}
}

func (w *world) expectIDs(what string, got, want []string) {
	w.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) expectMention(result events.Result, text string) {
	w.t.Helper()
	if !strings.Contains(result.Message, text) {
		w.t.Errorf("the message of %s does not mention %q: %s", result.ID, text, result.Message)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func ids(nodes []events.Node) (list []string) {
	for _, node := range nodes {
		list = append(list, node.ID)
	}
	return list
}

// removing is the fields of a request to remove named nodes.
func removing(names ...string) string {
	return `"action":"remove","nodes":["` + strings.Join(names, `","`) + `"]`
}
