// Package streams tests workers on streams, accounts and users that somebody else looks after.
package streams

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const (
	requests = "SCALE_REQUESTS"
	results  = "SCALE_RESULTS"
	progress = "SCALE_EVENTS"
	history  = "SCALE_HISTORY"
	state    = "SCALE_STATE"

	configuration = `
defaults: {pollInterval: 20ms}
accounts: {dev: {provider: local, dir: nodes, settleTime: 50ms}}
groups:
  demo: {account: dev, max: 20, sources: {default: {}, noisy: {}}}
`
)

var (
	must       = storetest.Must
	eventually = storetest.Eventually
)

// account is the NATS account of a rig, in the words of a server's configuration.
type account struct {
	// limits are the account's, and serverLimits those of its server.
	limits, serverLimits string
	// denied are the subjects that the workers' user may not publish to.
	denied []string
}

// rig is a server, and an administrator's connection to it.
type rig struct {
	t      testing.TB
	dir    string
	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream
	client *client.Client

	mu  sync.Mutex
	log strings.Builder
}

func newRig(t testing.TB, a account) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	r := &rig{t: t, dir: t.TempDir()}
	t.Cleanup(func() {
		if log := r.logged(); t.Failed() {
			t.Log(log[max(0, len(log)-5000):])
		}
	})
	r.startServer(a)
	return r
}

// ctx bounds one wait. A whole test may take longer.
func (r *rig) ctx() context.Context { return proctest.Context(r.t) }

func (r *rig) startServer(a account) {
	denied := `"nothing"`
	for _, subject := range a.denied {
		denied += fmt.Sprintf(", %q", subject)
	}
	file := filepath.Join(r.dir, "nats.conf")
	must(r.t, os.WriteFile(file, fmt.Appendf(nil, `
		listen: "127.0.0.1:-1"
		jetstream {store_dir: %q
			%s}
		accounts {A {
			jetstream {%s}
			users: [{user: admin, password: p}, {user: worker, password: p, permissions {publish {deny: [%s]}}}]
		}}`, r.dir, a.serverLimits, a.limits, denied), 0o600))
	options, err := server.ProcessConfigFile(file)
	must(r.t, err)
	options.NoSigs = true
	r.server, err = server.NewServer(options)
	must(r.t, err)
	r.server.Start()
	r.t.Cleanup(func() { r.server.Shutdown(); r.server.WaitForShutdown() })
	eventually(r.t, "the server", func() bool { return r.server.ReadyForConnections(time.Second) })

	r.conn = r.connect("admin")
	r.js, err = jetstream.New(r.conn)
	must(r.t, err)
	r.client, err = client.New(r.conn, client.Options{})
	must(r.t, err)
}

func (r *rig) connect(user string, options ...nats.Option) *nats.Conn {
	conn, err := nats.Connect(r.server.ClientURL(), append(options, nats.UserInfo(user, "p"), nats.Timeout(proctest.Patience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { fmt.Fprintln(r, err) }))...)
	must(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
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

type running struct {
	*worker.Worker
	stop func()
}

// launch runs a worker, whether or not it gets ready.
func (r *rig) launch(changes ...func(*worker.Options)) running {
	options := worker.Options{Conn: r.connect("worker"), Config: []byte(configuration), ConfigDir: r.dir, Logger: zerolog.New(r)}
	for _, change := range changes {
		change(&options)
	}
	w, err := worker.New(options)
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { _ = w.Run(ctx) })
	stop := func() { cancel(); tasks.Wait() }
	r.t.Cleanup(stop)
	return running{w, stop}
}

func (r *rig) start(changes ...func(*worker.Options)) running {
	r.t.Helper()
	w := r.launch(changes...)
	must(r.t, w.WaitReady(r.ctx()))
	return w
}

// do has a request to demo complete.
func (r *rig) do(request events.Request) events.Result {
	r.t.Helper()
	result, err := r.client.Do(r.ctx(), "demo", request)
	must(r.t, err)
	if result.Outcome != events.Completed {
		r.t.Fatalf("%s failed as %s: %s", result.ID, result.Reason, result.Message)
	}
	return result
}

func add(id string, count int) events.Request {
	return events.Request{ID: id, Action: events.Add, Count: count}
}

// send stores a request as any NATS client can. The subject is what follows scale.request.
func (r *rig) send(subject, body string) (sequence uint64) {
	r.t.Helper()
	ack, err := r.js.Publish(r.ctx(), "scale.request."+subject, []byte(body))
	must(r.t, err)
	return ack.Sequence
}

// expectNodes counts demo's nodes once all that was sent before has been decided.
func (r *rig) expectNodes(want int) {
	r.t.Helper()
	if target := r.do(events.Request{Action: events.Release, Name: "none"}).TargetAfter; target != want {
		r.t.Fatalf("the target is %d, want %d", target, want)
	}
	eventually(r.t, fmt.Sprint(want, " nodes"), func() bool {
		nodes, err := proctest.NodeFiles(filepath.Join(r.dir, "nodes"), "demo")
		return err == nil && len(nodes) == want
	})
}

func (r *rig) awaitAllResults() {
	r.t.Helper()
	eventually(r.t, "a result for each request", func() bool {
		return r.stream(results).CachedInfo().State.Msgs == r.stream(requests).CachedInfo().State.Msgs
	})
}

func (r *rig) stream(name string) jetstream.Stream {
	r.t.Helper()
	stream, err := r.js.Stream(r.ctx(), name)
	must(r.t, err)
	return stream
}
