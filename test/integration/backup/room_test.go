//go:build integration

package backup

import (
	"regexp"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// Streams from an account without a limit have none, and get theirs from the command that the worker logs.
func TestLimitingRequestsAndMakingRoom(t *testing.T) {
	r := newRig(t, "0s")
	r.sendBare(`{"action":"add","count":1}`)
	r.settle()
	r.save(all...)
	nodes := r.lose()
	r.useNewCluster()
	r.load(all, "--replicas", "3")
	r.startWorker()

	var advice []string
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		advice = regexp.MustCompile(`nats (stream edit .*--discard-per-subject)`).FindStringSubmatch(r.worker.Stderr())
		return advice != nil
	}))
	r.nats(append(strings.Fields(advice[1]), "--force")...)
	r.nats("stream", "edit", requests, "--max-msgs-per-subject", "5", "--force")

	noise := events.Request{Source: "noisy", Action: events.Resume}
	for range 5 {
		r.do(noise)
	}
	if _, err := r.client.Publish(proctest.Context(t), group, noise); err == nil || !strings.Contains(err.Error(), "maximum messages per subject") {
		t.Fatalf("a request past the limit: %v", err)
	}
	r.do(events.Request{Source: "quiet", Action: events.Resume})

	r.nats("stream", "subjects", requests, "--sort", "messages")
	r.nats("stream", "purge", requests, "--subject", "scale.request.*.noisy", "--force")
	r.nats("stream", "purge", results, "--subject", "scale.result.*.noisy.>", "--force")
	r.do(noise)
	r.expectCarriesOn(nodes)
}
