// Package process tests scaler's programs as processes: what crashes, signals and command lines do to them.
package process

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// site is a folder with a configuration of local groups named g0, g1 and so on.
type site struct {
	dir    string
	groups []string
}

const groupMax = 12

func newSite(t *testing.T, groups int, bootTime time.Duration) site {
	t.Helper()
	s := site{dir: t.TempDir()}
	config := `
defaults: {pollInterval: 100ms, resyncInterval: 1s, retry: {initial: 50ms, max: 500ms}}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 500ms}
groups:
`
	for i := range groups {
		s.groups = append(s.groups, fmt.Sprintf("g%d", i))
		config += fmt.Sprintf("  g%d: {account: dev, max: %d, spec: {bootTime: %s}}\n", i, groupMax, bootTime)
	}
	proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "scaler.yaml"), []byte(config), 0o600))
	return s
}

func (s site) startWorker(t *testing.T, args ...string) *proctest.Worker {
	t.Helper()
	return proctest.StartWorker(t, proctest.Command{Dir: s.dir, Args: append([]string{"--config", "scaler.yaml"}, args...)})
}

func (s site) nodes(t *testing.T, group string) []string {
	t.Helper()
	ids, err := proctest.NodeFiles(filepath.Join(s.dir, "nodes"), group)
	proctest.Must(t, err)
	return ids
}

func (s site) expectSize(t *testing.T, group string, want int) {
	t.Helper()
	if ids := s.nodes(t, group); len(ids) != want {
		t.Errorf("%s has the %d node files %v, want %d", group, len(ids), ids, want)
	}
}

func waitReady(t *testing.T, workers ...*proctest.Worker) {
	t.Helper()
	for _, worker := range workers {
		proctest.Must(t, worker.WaitReady(proctest.Context(t)))
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if err := proctest.Until(proctest.Context(t), holds); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// sender speaks the wire format with a bare NATS client, so that no code of ours stands between a test and the streams.
type sender struct {
	t    *testing.T
	conn *nats.Conn
	js   nats.JetStreamContext
}

func newSender(t *testing.T, url string) sender {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(proctest.Patience))
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	js, err := conn.JetStream(nats.MaxWait(proctest.Patience))
	proctest.Must(t, err)
	return sender{t: t, conn: conn, js: js}
}

func (s sender) send(group, body string) {
	s.t.Helper()
	_, err := s.js.Publish("scale.request."+group, []byte(body))
	proctest.Must(s.t, err)
}

func (s sender) add(group, id string, count int) {
	s.t.Helper()
	s.send(group, fmt.Sprintf(`{"id":%q,"action":"add","count":%d}`, id, count))
}

func (s sender) expectCompleted(group, id string) events.Result {
	s.t.Helper()
	sub, err := s.js.SubscribeSync("scale.result."+group+".default."+id+".*", nats.OrderedConsumer())
	proctest.Must(s.t, err)
	msg, err := sub.NextMsg(proctest.Patience)
	if err != nil {
		s.t.Fatalf("no result for %s of %s: %v", id, group, err)
	}
	proctest.Must(s.t, sub.Unsubscribe())
	result := s.decode(msg.Data)
	if result.Outcome != events.Completed {
		s.t.Fatalf("%s of %s failed as %s: %s", id, group, result.Reason, result.Message)
	}
	return result
}

func (s sender) resultsStream() nats.StreamState {
	s.t.Helper()
	info, err := s.js.StreamInfo("SCALE_RESULTS")
	proctest.Must(s.t, err)
	return info.State
}

func (s sender) allResults() []events.Result {
	s.t.Helper()
	var results []events.Result
	for sequence := range s.resultsStream().LastSeq {
		msg, err := s.js.GetMsg("SCALE_RESULTS", sequence+1)
		proctest.Must(s.t, err)
		results = append(results, s.decode(msg.Data))
	}
	return results
}

func (s sender) decode(cloudEvent []byte) events.Result {
	s.t.Helper()
	var event struct {
		Data events.Result `json:"data"`
	}
	proctest.Must(s.t, json.Unmarshal(cloudEvent, &event))
	return event.Data
}
