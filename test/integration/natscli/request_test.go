//go:build integration

// Package natscli tests scaler with the nats command-line client as its only sender.
package natscli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func TestRequestAndResult(t *testing.T) {
	dir, port := t.TempDir(), proctest.FreePort(t)
	worker := proctest.StartWorker(t, proctest.Command{Args: []string{"--data-dir", dir, "--embedded-port", strconv.Itoa(port)}})
	proctest.Must(t, worker.WaitReady(proctest.Context(t)))

	// The developer's own NATS context must play no part.
	common := []string{"--no-context", "--server", fmt.Sprintf("nats://127.0.0.1:%d", port), "--timeout", proctest.Patience.String()}
	natsCLI := func(args ...string) []byte {
		command := proctest.Command{Path: proctest.Tool(t, "nats"), Args: append(args, common...), Env: []string{"XDG_CONFIG_HOME=" + t.TempDir()}}
		return []byte(proctest.Run(t, 0, command).Stdout())
	}
	request := func(body string) uint64 {
		var ack nats.PubAck
		reply := natsCLI("request", "scale.request.demo", body, "--raw")
		if err := json.Unmarshal(reply, &ack); err != nil || ack.Stream != "SCALE_REQUESTS" {
			t.Fatalf("the reply %s is not JetStream's acknowledgement", reply)
		}
		return ack.Sequence
	}
	result := func(id string) events.Result {
		var event struct {
			Data events.Result `json:"data"`
		}
		proctest.Must(t, json.Unmarshal(natsCLI("subscribe", "scale.result.demo.default."+id+".*", "--all", "--count", "1", "--raw"), &event))
		return event.Data
	}

	const job = `{"id":"job-812","action":"add","count":2}`
	sequence := request(job)
	request(job)
	request(`{"id":"job-813","action":"add","count":1}`)
	if got := result("job-812"); got.Outcome != events.Completed || got.AddedCount != 2 || got.Sequence != sequence {
		t.Errorf("job-812 ended as %+v", got)
	}
	if got := result("job-813"); got.Outcome != events.Completed || got.TargetAfter != 3 {
		t.Errorf("job-813, after a resend of job-812, ended as %+v", got)
	}
	if nodes, err := proctest.NodeFiles(filepath.Join(dir, "nodes"), "demo"); len(nodes) != 3 {
		t.Errorf("demo has the nodes %v, want 3: %v", nodes, err)
	}
}
