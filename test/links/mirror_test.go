package links

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// mirrorResults returns once a mirror that has caught up answers some of the direct reads of the results.
func (r *rig) mirrorResults(maxMessages int64) {
	mirror := must(r.js.CreateStream(r.ctx(), jetstream.StreamConfig{
		Name: "COPY", Mirror: &jetstream.StreamSource{Name: results}, MirrorDirect: true, MaxMsgs: maxMessages,
	}))
	last := must(r.store.Info(r.ctx(), results)).State.LastSeq
	eventually(r.t, "the mirror to answer", func() bool {
		reply, err := r.store.Conn.RequestWithContext(r.ctx(), "$JS.API.DIRECT.GET."+results+".scale.result.>", nil)
		return err == nil && reply.Header.Get("Nats-Stream") == "COPY" && must(mirror.Info(r.ctx())).State.LastSeq == last
	})
}

func TestAMirrorThatLacksResultsHidesNone(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.startWorker()
	first := r.finish(adds(12)...)
	r.mirrorResults(1)

	var keys []events.Key
	for _, receipt := range first {
		keys = append(keys, events.NewKey("demo", "web", receipt.ID))
	}
	team, ended := must(client.New(r.connect("web"), client.Options{})), idempotency.NewStore(r.store.Conn.Conn, events.DefaultNamespace)
	for range 4 {
		if found, err := ended.Lookup(r.ctx(), keys); len(found) != len(keys) {
			t.Errorf("a lookup found %d results: %v", len(found), err)
		}
		for _, receipt := range r.finish(adds(12)...) {
			if !receipt.Repeat {
				t.Errorf("%s is not told to be a repeat", receipt.ID)
			}
			for user, scaler := range map[string]*client.Client{"admin": r.client, "web": team} {
				if _, err := scaler.Result(r.ctx(), "demo", "web", receipt.ID); err != nil {
					t.Errorf("%s reads the result of %s: %v", user, receipt.ID, err)
				}
			}
		}
	}
	r.expectNodes(12)
}

func TestAResultThatOnlyAMirrorHasIsNoResult(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.startWorker()
	r.finish(adds(12)...)
	r.mirrorResults(-1)
	// The ids are free again, as they are once their results have expired.
	proctest.Must(t, must(r.js.Stream(r.ctx(), results)).Purge(r.ctx()))

	team := must(client.New(r.connect("web"), client.Options{}))
	for i := range 12 {
		id := fmt.Sprint("a", i)
		for user, scaler := range map[string]*client.Client{"admin": r.client, "web": team} {
			if _, err := scaler.Result(r.ctx(), "demo", "web", id); !errors.Is(err, client.ErrNoResult) {
				t.Errorf("%s reads the result of %s: %v", user, id, err)
			}
		}
		if result, err := team.Do(r.ctx(), "demo", add(id, 2)); err != nil || result.AddedCount != 2 {
			t.Errorf("the second use of %s added %d: %v", id, result.AddedCount, err)
		}
	}
}

// That is what a client meets in a cluster of its own that has a mirror, since NATS prefers what is near.
func TestWhereOnlyAMirrorAnswersTheLeaderIsAsked(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	worker := r.startWorker()
	receipts := r.finish(adds(2)...)
	worker.Terminate(t)
	r.mirrorResults(1)
	storetest.Reshape(t, r.store, results, func(config *jetstream.StreamConfig) { config.AllowDirect = false })

	for _, receipt := range receipts {
		if _, err := r.client.Wait(r.ctx(), receipt); err != nil {
			t.Errorf("waiting for %s: %v", receipt.ID, err)
		}
	}
	told := proctest.Run(t, 3, r.publisher("web", "result", "demo", "a1", "--source", "web", "--nats-timeout", "3s")).Stderr()
	if !strings.Contains(told, "COPY") || !strings.Contains(told, "STREAM.MSG.GET."+results) {
		t.Errorf("a team, which may not ask the leader, is told %q", told)
	}
}
