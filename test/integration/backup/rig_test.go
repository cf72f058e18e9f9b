//go:build integration

// Package backup tests the backup, restore and stream limits of docs/operations.md with the nats command-line client.
package backup

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const (
	group                    = "gpu"
	state, requests, results = "SCALE_STATE", "SCALE_REQUESTS", "SCALE_RESULTS"
	history                  = "SCALE_HISTORY"
)

// all is the streams in the order in which they are backed up.
var all = []string{state, requests, results, history}

// rig is one cloud, and the NATS and worker that drive it at the moment.
type rig struct {
	t           *testing.T
	dir, backup string

	workerEnv, cliArgs []string
	stopNATS           func()
	conn               *nats.Conn
	client             *client.Client
	worker             *proctest.Worker
}

func newRig(t *testing.T, bootTime string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir(), backup: t.TempDir()}
	config := fmt.Sprintf(`
defaults: {pollInterval: 100ms, resyncInterval: 1s}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 500ms}
groups:
  gpu: {account: dev, max: 20, spec: {bootTime: %s}}
`, bootTime)
	proctest.Must(t, os.WriteFile(filepath.Join(r.dir, "scaler.yaml"), []byte(config), 0o600))
	r.useNewServer()
	r.startWorker()
	return r
}

func (r *rig) useNewServer() {
	server := proctest.StartNATS(r.t, proctest.FreePort(r.t))
	conn, err := nats.Connect(server.URL(), nats.NoReconnect(), nats.Timeout(proctest.Patience))
	proctest.Must(r.t, err)
	r.t.Cleanup(conn.Close)
	r.workerEnv, r.cliArgs, r.stopNATS = []string{"SCALER_NATS_URL=" + server.URL()}, []string{"--server", server.URL()}, server.Stop
	r.use(conn)
}

func (r *rig) useNewCluster() {
	cluster := securednats.Start(r.t)
	r.workerEnv, r.stopNATS = cluster.Env(securednats.Worker), func() {}
	r.cliArgs = []string{
		"--server", cluster.URL, "--tlsca", cluster.Authority.File, "--user", securednats.Admin, "--password", cluster.Password(securednats.Admin),
	}
	r.use(cluster.Connect(r.t, securednats.Operator))
}

func (r *rig) use(conn *nats.Conn) {
	scaler, err := client.New(conn, client.Options{})
	proctest.Must(r.t, err)
	r.conn, r.client = conn, scaler
}

func (r *rig) startWorker() {
	r.worker = proctest.StartWorker(r.t, proctest.Command{Dir: r.dir, Args: []string{"--config", "scaler.yaml", "--lease", "2s"}, Env: r.workerEnv})
	proctest.Must(r.t, r.worker.WaitReady(proctest.Context(r.t)))
}

func (r *rig) nats(args ...string) {
	r.t.Helper()
	proctest.Run(r.t, 0, r.cli(args...))
}

func (r *rig) cli(args ...string) proctest.Command {
	// The developer's own NATS context must play no part.
	args = slices.Concat(args, r.cliArgs, []string{"--no-context", "--timeout", proctest.Patience.String()})
	return proctest.Command{Path: proctest.Tool(r.t, "nats"), Args: args, Env: []string{"XDG_CONFIG_HOME=" + r.t.TempDir()}}
}

func (r *rig) save(streams ...string) {
	r.t.Helper()
	for _, stream := range streams {
		r.nats("backup", "stream", stream, filepath.Join(r.backup, stream), "--no-consumers", "--no-progress")
	}
}

// lose ends the worker and its NATS, and returns the nodes that they leave behind.
func (r *rig) lose() []string {
	r.worker.Kill()
	r.stopNATS()
	return r.nodes()
}

func (r *rig) load(streams []string, flags ...string) {
	r.t.Helper()
	for _, stream := range streams {
		command := r.cli(append([]string{"backup", "restore", "stream", filepath.Join(r.backup, stream), "--no-progress"}, flags...)...)
		ctx := proctest.Context(r.t)
		var restore *proctest.Process
		proctest.Must(r.t, proctest.Until(ctx, func() bool {
			restore = proctest.Start(r.t, command)
			// A cluster names the subject for the data before every server knows of it, and keeps a restore that has failed.
			if _, err := restore.Wait(ctx); err != nil || !strings.Contains(restore.Stderr(), "no responders") {
				return true
			}
			r.nats("stream", "rm", stream, "--force")
			return false
		}))
		restore.ExpectExit(r.t, 0)
	}
}

// failOver loses everything, carries on from a backup on a new server, and returns the nodes of that moment.
func (r *rig) failOver(streams ...string) []string {
	r.t.Helper()
	nodes := r.lose()
	r.useNewServer()
	r.load(streams)
	r.startWorker()
	return nodes
}

func (r *rig) nodes() []string {
	ids, err := proctest.NodeFiles(filepath.Join(r.dir, "nodes"), group)
	proctest.Must(r.t, err)
	return ids
}

func (r *rig) send(request events.Request) client.Receipt {
	r.t.Helper()
	receipt, err := r.client.Publish(proctest.Context(r.t), group, request)
	proctest.Must(r.t, err)
	return receipt
}

// sendBare sends a body as it is, since the client would give it an id.
func (r *rig) sendBare(body string) {
	r.t.Helper()
	reply, err := r.conn.Request("scale.request."+group, []byte(body), proctest.Patience)
	proctest.Must(r.t, err)
	var ack nats.PubAck
	if err := json.Unmarshal(reply.Data, &ack); err != nil || ack.Sequence == 0 {
		r.t.Fatalf("%s was answered with %s", body, reply.Data)
	}
}

func (r *rig) wait(receipt client.Receipt) events.Result {
	r.t.Helper()
	result, err := r.client.Wait(proctest.Context(r.t), receipt)
	proctest.Must(r.t, err)
	return result
}

func (r *rig) do(request events.Request) events.Result {
	r.t.Helper()
	result := r.wait(r.send(request))
	if result.Outcome != events.Completed {
		r.t.Fatalf("%s failed as %s: %s", result.ID, result.Reason, result.Message)
	}
	return result
}

func (r *rig) until(what string, holds func(events.Status) bool) {
	r.t.Helper()
	var status events.Status
	err := proctest.Until(proctest.Context(r.t), func() bool {
		var err error
		status, err = r.client.Status(r.t.Context(), group)
		return err == nil && holds(status)
	})
	if err != nil {
		r.t.Fatalf("waiting for %s: %v; the nodes are %v and the status is %+v", what, err, r.nodes(), status)
	}
}

// settle waits until every stored request is answered, and the record and the cloud agree and are at rest.
func (r *rig) settle() {
	r.t.Helper()
	// Requests are decided in order, so this one ends after those before it are read.
	r.do(events.Request{Action: events.Resume})
	r.until("the group to settle", func(status events.Status) bool {
		var held []string
		for _, node := range status.Nodes {
			if node.Use != "base" || node.State != "ready" {
				return false
			}
			held = append(held, node.ID)
		}
		slices.Sort(held)
		return len(status.Open) == 0 && status.Target == len(held) && slices.Equal(held, r.nodes())
	})
}

// expectCarriesOn checks that the group comes to rest on exactly these nodes, and then grows by one when asked to.
func (r *rig) expectCarriesOn(nodes []string) {
	r.t.Helper()
	r.settle()
	if got := r.nodes(); !slices.Equal(got, nodes) {
		r.t.Fatalf("the nodes were %v, and after the restore are %v", nodes, got)
	}
	want := append(slices.Clone(nodes), r.do(add("", 1)).Added[0].ID)
	slices.Sort(want)
	r.settle()
	if got := r.nodes(); !slices.Equal(got, want) {
		r.t.Errorf("after one more add the nodes are %v, want %v", got, want)
	}
}

// expectStillAnswered sends a request again.
func (r *rig) expectStillAnswered(request events.Request, want events.Result) {
	r.t.Helper()
	receipt := r.send(request)
	if got := r.wait(receipt); !receipt.Repeat || got.Sequence != want.Sequence || !slices.EqualFunc(got.Added, want.Added, sameNode) {
		r.t.Errorf("%s has the receipt %+v and the result %+v, want a repeat of %+v", request.ID, receipt, got, want)
	}
}

func sameNode(a, b events.Node) bool { return a.ID == b.ID }

func add(id string, count int) events.Request {
	return events.Request{ID: id, Action: events.Add, Count: count}
}

func remove(id string, count int) events.Request {
	return events.Request{ID: id, Action: events.Remove, Count: count}
}
