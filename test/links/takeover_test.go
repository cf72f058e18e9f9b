package links

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestUnderTheFirstReleasesPermissionsATakeoverWaitsOutTheLease(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for round := 1; round <= 2; round++ {
		worker := proctest.StartWorker(t, proctest.Command{Dir: r.dir, Args: []string{"--config", "scaler.yaml", "--lease", "3s"}, Env: r.login("early")})
		r.finish(adds(round)...)
		r.expectNodes(round)
		worker.Signal(syscall.SIGKILL)
		if said := strings.Count(worker.Stderr(), "publish and subscribe to scale.worker.*"); said != 1 {
			t.Errorf("the permission is named %d times:\n%s", said, worker.Stderr())
		}
	}
}

func TestAWorkerLeavesAFrozenServerAndAnElectionEndsAWait(t *testing.T) {
	t.Parallel()
	r, _ := newCluster(t)
	link := storetest.NewProxy(t, fmt.Sprint("nats://127.0.0.1:", r.ports[0]))
	worker := proctest.StartWorker(t, proctest.Command{
		Dir: r.dir, Args: []string{"--config", "scaler.yaml", "--lease", "10m"},
		Env: []string{"SCALER_NATS_URL=" + strings.Replace(link.URL, "//", "//admin:p@", 1)},
	})
	r.finish(adds(1)...)
	link.Sent.Hold()
	link.Received.Hold()
	r.finish(adds(2)...)
	r.expectNodes(2)
	if !strings.Contains(worker.Stderr(), "does not answer through this server") {
		t.Errorf("the worker did not leave the server by itself:\n%s", worker.Stderr())
	}

	patience := r.ctx()
	r.store.Roam(patience, zerolog.Nop())
	err := r.store.Conn.Within(patience, time.Hour, func(ctx context.Context) error {
		// The first may come before any probe.
		for ctx.Err() == nil {
			_ = r.store.Conn.Publish(jetstream.DefaultAPIPrefix+"STREAM.LEADER.STEPDOWN."+results, nil)
			select {
			case <-ctx.Done():
			case <-time.After(2 * time.Second):
			}
		}
		return ctx.Err()
	})
	if !errors.Is(err, context.DeadlineExceeded) || patience.Err() != nil {
		t.Errorf("the wait ended with %v, and the test's time with %v", err, patience.Err())
	}
}
