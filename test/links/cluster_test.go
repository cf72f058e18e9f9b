package links

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestEveryProgramLeavesAServerThatHasLostItsRoutes(t *testing.T) {
	t.Parallel()
	r, routes := newCluster(t)
	worker := r.startWorker()
	address := fmt.Sprint("127.0.0.1:", proctest.FreePort(t))
	gateway := proctest.Start(t, r.publisher("admin", "serve", "--listen", address))
	watch := proctest.Start(t, r.publisher("admin", "watch", "demo"))
	eventually(t, "the gateway and the watch", func() bool {
		r.expectNodes(0)
		return strings.Contains(gateway.Stderr(), "connected to NATS") && strings.Contains(watch.Stdout(), "completed")
	})
	r.finish(client.Submission{Group: "demo", Request: events.Request{Action: events.Pause}})
	var publishers []*proctest.Process
	for _, user := range []string{"admin", "web"} {
		publishers = append(publishers, proctest.Start(t, r.publisher(user, "add", "demo", "1", "--source", "web", "--id", "held-"+user, "--wait")))
		eventually(t, "a publisher to wait", func() bool { return worker.Logged("demo", "held-"+user) })
	}

	for _, route := range routes {
		route.Sent.Hold()
		route.Received.Hold()
	}
	for _, command := range []string{"web add demo 1 --source web --wait", "admin resume demo --wait", "admin status", "admin failed"} {
		words := strings.Fields(command)
		publishers = append(publishers, proctest.Start(t, r.publisher(words[0], words[1:]...)))
	}
	eventually(t, "the gateway to see a request through", func() bool {
		response, err := http.Post("http://"+address+"/v1/groups/demo/requests?wait=60s", "application/json",
			strings.NewReader(`{"id":"by-http","action":"add","count":1}`))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	for _, publisher := range publishers {
		publisher.ExpectExit(t, 0)
	}
	eventually(t, "the watch to show a result", func() bool { return strings.Contains(watch.Stdout(), "by-http") })
	r.expectNodes(4)
}

func TestAClusterKeepsOneResultForAnIDAndOneWinnerForARecord(t *testing.T) {
	t.Parallel()
	r, _ := newCluster(t)
	ended := idempotency.NewStore(r.store.Conn.Conn, events.DefaultNamespace)
	const ids = 200
	for _, outcome := range []events.Outcome{events.Completed, events.Failed} {
		var entries []idempotency.Entry
		for i := range ids {
			entries = append(entries, idempotency.Entry{Key: events.NewKey("other", "", fmt.Sprint(i)), Result: events.Result{Outcome: outcome}})
		}
		eventually(t, "the results to be stored", func() bool {
			_, err := ended.Put(r.ctx(), entries)
			return err == nil
		})
	}
	if stored := must(r.store.Info(r.ctx(), results)).State.Msgs; stored != ids {
		t.Errorf("%d ids have %d results", ids, stored)
	}

	for round := range 20 {
		standing := must(r.store.Load(r.ctx(), store.Usages, "other"))
		var writers errgroup.Group
		won := make(chan struct{}, 4)
		for range cap(won) {
			writers.Go(func() error {
				_, err := r.store.Swap(r.ctx(), store.Usages, "other", standing.Revision, []byte("{}"), 0)
				if err == nil {
					won <- struct{}{}
				} else if !errors.Is(err, store.ErrLost) {
					return err
				}
				return nil
			})
		}
		if err := writers.Wait(); err != nil || len(won) != 1 {
			t.Fatalf("round %d had %d winners: %v", round, len(won), err)
		}
	}
}

func TestRequestsCountOnceThroughTheLossOfAWorkerAndOfEachLeader(t *testing.T) {
	t.Parallel()
	r, _ := newCluster(t)
	first := r.startWorker()
	r.finish(adds(20)...)
	must(r.client.PublishAll(r.ctx(), adds(40)))
	first.Signal(syscall.SIGKILL)
	r.startWorker()
	for _, stream := range []string{state, results, requests} {
		must(r.client.PublishAll(r.ctx(), adds(60)))
		must(r.store.Conn.RequestWithContext(r.ctx(), jetstream.DefaultAPIPrefix+"STREAM.LEADER.STEPDOWN."+stream, nil))
		r.finish(adds(60)...)
	}
	r.expectNodes(60)
}
