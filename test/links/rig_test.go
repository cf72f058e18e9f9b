// Package links tests scaler on a NATS that has mirrors, failing disks, lost routes or small messages.
package links

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const (
	requests = "SCALE_REQUESTS"
	results  = "SCALE_RESULTS"
	state    = "SCALE_STATE"

	configuration = `
defaults: {pollInterval: 50ms}
accounts: {dev: {provider: local, dir: nodes, settleTime: 50ms}}
groups:
  demo: {account: dev, max: 200, spec: {bootTime: 0s}}
`
	// web is a team's user. reader may ask the streams' leaders for messages, but not describe a stream.
	// early is a worker with the subjects that the first release was given.
	users = `
accounts {A {jetstream: on, users: [
	{user: admin, password: p}
	{user: web, password: p, permissions {publish: ["scale.request.*.web", "$JS.API.DIRECT.GET.SCALE_RESULTS.scale.result.*.web.>"]}}
	{user: reader, password: p, permissions {publish: ["$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>"]}}
	{user: early, password: p, permissions {
		publish: ["scale.result.>", "scale.event.>", "scale.state.>", "scale.drain.*", "$JS.>"], subscribe: ["_INBOX.>", "scale.state.>"]
	}}
]}}
authorization {timeout: 60}`
)

var eventually = storetest.Eventually

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is one or more servers, and an administrator's connection to the last of them.
type rig struct {
	t       *testing.T
	dir     string
	servers []*server.Server
	ports   []int
	store   *store.Store
	js      jetstream.JetStream
	client  *client.Client
	// refusals counts what the servers have refused this process's connections.
	refusals atomic.Int32
}

// newRig starts a server for each text of further settings.
func newRig(t *testing.T, settings ...string) *rig {
	// A first build can take longer than a wait may.
	proctest.Program(t, "scaler-worker")
	r := &rig{t: t, dir: t.TempDir(), servers: make([]*server.Server, len(settings))}
	proctest.Must(t, os.WriteFile(filepath.Join(r.dir, "scaler.yaml"), []byte(configuration), 0o600))
	t.Cleanup(r.stopServers)
	for i, text := range settings {
		r.ports = append(r.ports, proctest.FreePort(t))
		r.startServer(i, text)
	}
	conn := r.connect("admin")
	r.store = store.New(jsapi.Conn{Conn: conn}, events.DefaultNamespace)
	r.js, r.client = storetest.JetStream(t, r.store), must(client.New(conn, client.Options{}))
	eventually(t, "the streams", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), jsapi.Timeout)
		defer cancel()
		_, err := r.store.EnsureStreams(ctx, store.StreamOptions{})
		return err == nil
	})
	return r
}

// newCluster starts three servers. All routes of the first go through the proxies that it returns.
func newCluster(t *testing.T) (*rig, []*storetest.Proxy) {
	ports := []int{proctest.FreePort(t), proctest.FreePort(t), proctest.FreePort(t)}
	// The servers announce a port where nothing listens, so that they have no routes but these.
	unused := proctest.FreePort(t)
	var (
		settings []string
		proxies  []*storetest.Proxy
	)
	for from, port := range ports {
		var routes []string
		for to, peer := range ports {
			route := fmt.Sprint("nats://127.0.0.1:", peer)
			if (from == 0) != (to == 0) {
				proxy := storetest.NewProxy(t, route)
				route, proxies = proxy.URL, append(proxies, proxy)
			}
			routes = append(routes, route)
		}
		settings = append(settings, fmt.Sprintf(`ping_max: 100, cluster {name: c, listen: "127.0.0.1:%d", advertise: "127.0.0.1:%d", routes: [%s]}`,
			port, unused, strings.Join(routes, ", ")))
	}
	return newRig(t, settings...), proxies
}

// ctx bounds one wait. A whole test may take longer.
func (r *rig) ctx() context.Context { return proctest.Context(r.t) }

func (r *rig) startServer(i int, settings string) {
	options := &server.Options{NoSigs: true}
	proctest.Must(r.t, options.ProcessConfigString(fmt.Sprintf("server_name: n%d\nlisten: \"127.0.0.1:%d\"\njetstream {store_dir: %q}\n%s\n%s",
		i, r.ports[i], filepath.Join(r.dir, fmt.Sprint("n", i)), users, settings)))
	r.servers[i] = must(server.NewServer(options))
	r.servers[i].Start()
	if !r.servers[i].ReadyForConnections(proctest.Patience) {
		r.t.Fatal("the server did not start")
	}
}

func (r *rig) stopServers() {
	for _, s := range r.servers {
		if s != nil {
			s.Shutdown()
			s.WaitForShutdown()
		}
	}
}

func (r *rig) url(user string, server int) string {
	return fmt.Sprintf("nats://%s:p@127.0.0.1:%d", user, r.ports[server])
}

func (r *rig) connect(user string) *nats.Conn {
	conn := must(nats.Connect(r.url(user, len(r.ports)-1), nats.Timeout(proctest.Patience), nats.MaxReconnects(-1), nats.ReconnectWait(0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) { r.refusals.Add(1) })))
	r.t.Cleanup(conn.Close)
	return conn
}

// login has a program dial the first server, which tells it of the others.
func (r *rig) login(user string) []string {
	return []string{"SCALER_NATS_URL=" + r.url(user, 0), "SCALER_NATS_TIMEOUT=" + proctest.Patience.String()}
}

func (r *rig) startWorker() *proctest.Worker {
	r.t.Helper()
	worker := proctest.StartWorker(r.t, proctest.Command{Dir: r.dir, Args: []string{"--config", "scaler.yaml"}, Env: r.login("admin")})
	proctest.Must(r.t, worker.WaitReady(r.ctx()))
	return worker
}

func (r *rig) publisher(user string, args ...string) proctest.Command {
	return proctest.Command{Path: proctest.Program(r.t, "scaler-publisher"), Args: args, Env: r.login(user)}
}

func add(id string, count int) events.Request {
	return events.Request{ID: id, Source: "web", Action: events.Add, Count: count}
}

func adds(count int) []client.Submission {
	submissions := make([]client.Submission, count)
	for i := range submissions {
		submissions[i] = client.Submission{Group: "demo", Request: add(fmt.Sprint("a", i), 1)}
	}
	return submissions
}

// finish sends requests together, and returns once each has completed.
func (r *rig) finish(submissions ...client.Submission) []client.Receipt {
	r.t.Helper()
	receipts, err := r.client.PublishAll(r.ctx(), submissions)
	proctest.Must(r.t, err)
	for _, receipt := range receipts {
		if result, err := r.client.Wait(r.ctx(), receipt); err != nil || result.Outcome != events.Completed {
			r.t.Fatalf("%s ended as %+v: %v", receipt.ID, result, err)
		}
	}
	return receipts
}

// expectNodes counts demo's nodes once all that was sent before has been decided.
func (r *rig) expectNodes(want int) {
	r.t.Helper()
	result, err := r.client.Do(r.ctx(), "demo", events.Request{Action: events.Release, Name: "none"})
	if err != nil || result.TargetAfter != want {
		r.t.Fatalf("the target is %d, want %d: %v", result.TargetAfter, want, err)
	}
	eventually(r.t, fmt.Sprint(want, " nodes"), func() bool {
		nodes, err := proctest.NodeFiles(filepath.Join(r.dir, "nodes"), "demo")
		return err == nil && len(nodes) == want
	})
}
