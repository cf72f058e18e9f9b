package process

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// Only the port differs from a first run, and a variable sets that.
func TestWorkerWithNoFlags(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), proctest.FreePort(t)
	url := fmt.Sprintf("nats://127.0.0.1:%d", port)
	worker := proctest.StartWorker(t, proctest.Command{Dir: dir, Env: []string{fmt.Sprintf("SCALER_EMBEDDED_PORT=%d", port)}})
	waitReady(t, worker)
	data := site{dir: filepath.Join(dir, "scaler-data")}

	proctest.Run(t, 0, proctest.Command{
		Path: proctest.Program(t, "scaler-publisher"), Args: []string{"set", "demo", "3", "--wait"}, Env: []string{"SCALER_NATS_URL=" + url},
	})
	data.expectSize(t, "demo", 3)

	sender := newSender(t, url)
	reply, err := sender.conn.Request("scale.request.demo", []byte(`{"id":"job-812","action":"add","count":2}`), proctest.Patience)
	proctest.Must(t, err)
	var ack nats.PubAck
	if err := json.Unmarshal(reply.Data, &ack); err != nil || ack.Stream != "SCALE_REQUESTS" {
		t.Errorf("the reply %s is not JetStream's acknowledgement", reply.Data)
	}
	sender.expectCompleted("demo", "job-812")
	data.expectSize(t, "demo", 5)

	worker.Terminate(t)
	log := worker.Log()
	if len(log) != strings.Count(worker.Stderr(), "\n") || !worker.Logged("demo", "job-812") {
		t.Error("the log is not all JSON, or does not name the request")
	}
	if i := slices.IndexFunc(log, func(line proctest.LogLine) bool { return line.Level == "error" }); i >= 0 {
		t.Errorf("an uneventful run logged %+v", log[i])
	}
}

func TestFlagsReachTheStreams(t *testing.T) {
	t.Parallel()
	url := proctest.StartNATS(t, 0).URL()
	worker := proctest.StartWorker(t, proctest.Command{
		Dir:  t.TempDir(),
		Args: []string{"--nats-url", url, "--retention", "36h", "--replicas", "1", "--max-calls", "2", "--log-format", "console"},
		Env:  []string{"SCALER_NAMESPACE=blue", "SCALER_RETENTION=1h", "SCALER_HISTORY_RETENTION=90d"},
	})
	waitReady(t, worker)
	info, err := newSender(t, url).js.StreamInfo("BLUE_REQUESTS")
	proctest.Must(t, err)
	if info.Config.MaxAge != 36*time.Hour {
		t.Errorf("requests are kept for %s, want the flag's 36h", info.Config.MaxAge)
	}
	info, err = newSender(t, url).js.StreamInfo("BLUE_HISTORY")
	proctest.Must(t, err)
	if info.Config.MaxAge != 90*24*time.Hour {
		t.Errorf("the history is kept for %s, want the variable's 90d", info.Config.MaxAge)
	}
	worker.Terminate(t)
	if !strings.Contains(worker.Stderr(), "INF starting") {
		t.Error("the log is not in console format")
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	site, port := newSite(t, 2, 0), strconv.Itoa(proctest.FreePort(t))
	holder := site.startWorker(t, "--embedded-port", port)
	waitReady(t, holder)

	for _, test := range []struct {
		args string
		code int
		says string
	}{
		{"--version", 0, "scaler-worker version"},
		{"--help", 0, "$SCALER_LEASE"},
		{"completion bash", 0, "complete"},
		{"check --config scaler.yaml --online", 0, "1 account, 2 groups"},
		{"check --config missing.yaml", 2, "missing.yaml"},
		{"chekc", 2, "check"},
		{"--no-such-flag", 2, "--no-such-flag"},
		{"--lease 1s", 2, "at least 2s"},
		{"", 1, "scaler-data is in use by another process"},
		{"--data-dir other --embedded-port " + port, 1, "cannot listen on port " + port},
		{"--data-dir other --listen " + holder.Address, 1, "--listen"},
	} {
		process := proctest.Run(t, test.code, proctest.Command{
			Path: proctest.Program(t, "scaler-worker"), Dir: site.dir, Args: strings.Fields(test.args), Env: []string{"SCALER_EMBEDDED_PORT=0"},
		})
		if !strings.Contains(process.Stdout()+process.Stderr(), test.says) {
			t.Errorf("scaler-worker %s does not say %q", test.args, test.says)
		}
	}
	waitReady(t, holder)
}
