package process

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestWaitsForNATSAndSurvivesItsRestart(t *testing.T) {
	t.Parallel()
	site, port := newSite(t, 1, 500*time.Millisecond), proctest.FreePort(t)
	worker := site.startWorker(t, "--nats-url", fmt.Sprintf("nats://someone:hunter2@127.0.0.1:%d", port))
	ctx := proctest.Context(t)
	proctest.Must(t, worker.WaitStatus(ctx, "/healthz", http.StatusOK))
	eventually(t, "a line that says why it waits", func() bool { return strings.Contains(worker.Stderr(), "waiting for NATS") })
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/metrics": http.StatusOK} {
		if got, _, err := worker.Get(ctx, path); got != want {
			t.Errorf("without NATS, %s answers %d, %v; want %d", path, got, err, want)
		}
	}

	server := proctest.StartNATS(t, port)
	waitReady(t, worker)
	newSender(t, server.URL()).add("g0", "across", 2)
	eventually(t, "the nodes to be created", func() bool { return len(site.nodes(t, "g0")) == 2 })

	server.Stop()
	proctest.Must(t, worker.WaitStatus(ctx, "/readyz", http.StatusServiceUnavailable))
	proctest.Must(t, server.Restart())
	waitReady(t, worker)
	sender := newSender(t, server.URL())
	sender.add("g0", "across", 2)
	sender.add("g0", "after", 1)
	sender.expectCompleted("g0", "across")
	sender.expectCompleted("g0", "after")
	site.expectSize(t, "g0", 3)

	if _, metrics, err := worker.Get(ctx, "/metrics"); !strings.Contains(metrics, "\nscaler_") {
		t.Errorf("/metrics has none of scaler's own: %v\n%s", err, metrics)
	}
	worker.Terminate(t)
	if strings.Contains(worker.Stderr(), "hunter2") {
		t.Error("the log shows the password")
	}
}

func TestStopsWhileWaitingForNATS(t *testing.T) {
	t.Parallel()
	worker := newSite(t, 1, 0).startWorker(t, "--nats-url", fmt.Sprintf("nats://127.0.0.1:%d", proctest.FreePort(t)))
	eventually(t, "the worker to wait", func() bool { return strings.Contains(worker.Stderr(), "waiting for NATS") })
	worker.Terminate(t)
}

// The lease is longer than the test's patience, so only a handover lets the second worker finish.
func TestSignalHandsGroupsOver(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			site, url := newSite(t, 12, time.Second), proctest.StartNATS(t, 0).URL()
			args := []string{"--nats-url", url, "--lease", (3 * proctest.Patience).String()}
			first, second := site.startWorker(t, args...), site.startWorker(t, args...)
			waitReady(t, first, second)
			sender := newSender(t, url)
			for _, group := range site.groups {
				sender.add(group, "open", 2)
			}
			eventually(t, "a worker to begin", func() bool { return first.Logged("g0", "open") || second.Logged("g0", "open") })
			leaving := first
			if second.Logged("g0", "open") {
				leaving = second
			}
			leaving.Signal(signal)
			leaving.ExpectExit(t, 0)

			for _, group := range site.groups {
				sender.add(group, "later", 1)
			}
			for _, group := range site.groups {
				sender.expectCompleted(group, "open")
				sender.expectCompleted(group, "later")
				site.expectSize(t, group, 3)
			}
		})
	}
}

func TestEmbeddedNATSKeepsItsDataThroughACrash(t *testing.T) {
	t.Parallel()
	site, port := newSite(t, 1, 500*time.Millisecond), strconv.Itoa(proctest.FreePort(t))
	start := func() (*proctest.Worker, sender) {
		worker := site.startWorker(t, "--embedded-port", port, "--lease", "2s")
		waitReady(t, worker)
		return worker, newSender(t, "nats://127.0.0.1:"+port)
	}
	worker, sender := start()
	sender.add("g0", "ended", 2)
	ended := sender.expectCompleted("g0", "ended")
	sender.add("g0", "stored", 1)
	worker.Kill()

	worker, sender = start()
	sender.add("g0", "ended", 2)
	sender.add("g0", "last", 1)
	sender.expectCompleted("g0", "stored")
	sender.expectCompleted("g0", "last")
	if again := sender.expectCompleted("g0", "ended"); again.Sequence != ended.Sequence {
		t.Errorf("the resend was answered as sequence %d, want the first result, of %d", again.Sequence, ended.Sequence)
	}
	site.expectSize(t, "g0", 4)
	worker.Terminate(t)
}
