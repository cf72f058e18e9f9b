package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

func TestPublishStoresWhatAWorkerReadsAsTheSameRequest(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for i, request := range []events.Request{{Action: events.Set}, {ID: "a b.*", Source: "team/web >", Action: events.Pause, DryRun: true}} {
		receipt := must(b.client.Publish(bounded(t), "gpu", request))
		stored := b.stored("gpu")[i]
		envelope := store.New(jsapi.Conn{Conn: b.conn}, namespace).Decode(stored, store.Generations{{}})
		if len(stored.Header) > 0 || stored.Subject != "scale.request.gpu."+events.Token(receipt.Source) || stored.Sequence != receipt.Sequence {
			t.Errorf("stored %+v for %+v", stored, receipt)
		}
		if receipt.ID == "" || receipt.Repeat || envelope.Request.ID != receipt.ID || idempotency.FingerprintOf(envelope) != receipt.Fingerprint {
			t.Errorf("read %+v for %+v", envelope, receipt)
		}
	}
}

func TestNothingIsSentIfOneRequestIsInvalid(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for _, bad := range []client.Submission{{Group: "gpu.web", Request: add("x", 1)}, {Group: "gpu", Request: add("x", -1)}} {
		if _, err := b.client.PublishAll(bounded(t), append(numbered(2), bad)); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
	if stored := b.stored("gpu"); len(stored) > 0 {
		t.Errorf("stored %v", stored)
	}
}

func TestRepeatAndConflictWithAResult(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	b.answer(events.Completed, must(b.client.Publish(ctx, "gpu", add("job", 1))))
	if same := must(b.client.Publish(ctx, "gpu", add("job", 1))); !same.Repeat || same.Conflict {
		t.Errorf("same content: %+v", same)
	}
	other := must(b.client.Publish(ctx, "gpu", add("job", 2)))
	if result, err := b.client.Wait(ctx, other); !other.Conflict || !errors.Is(err, client.ErrConflict) || result.Sequence != 1 {
		t.Errorf("other content: %+v, %+v, %v", other, result, err)
	}
	if elsewhere := must(b.client.Publish(ctx, "cpu", add("job", 2))); elsewhere.Repeat || len(b.stored("cpu")) != 1 {
		t.Errorf("other group: %+v", elsewhere)
	}
}

func TestPublishResendsUntilTheStreamExists(t *testing.T) {
	t.Parallel()
	b := startBare(t)
	brief, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	lost, err := b.client.Publish(brief, "gpu", events.Request{Action: events.Pause})
	if !errors.Is(err, context.DeadlineExceeded) || lost.ID == "" || !strings.Contains(err.Error(), lost.ID) {
		t.Fatalf("without a stream: %+v, %v", lost, err)
	}

	// A subscriber that never answers makes the first try time out.
	silent := must(b.conn.SubscribeSync("scale.request.>"))
	var publishing errgroup.Group
	publishing.Go(func() error {
		_, err := b.client.Publish(bounded(t), "gpu", events.Request{Action: events.Pause})
		return err
	})
	first := must(silent.NextMsgWithContext(bounded(t)))
	b.createStreams()
	if err := publishing.Wait(); err != nil || string(b.stored("gpu")[0].Body) != string(first.Data) {
		t.Fatalf("first sent %s, then stored %v: %v", first.Data, b.stored("gpu"), err)
	}
}

func TestPublishAllKeepsOrder(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for i, receipt := range must(b.client.PublishAll(bounded(t), numbered(700))) {
		if receipt.ID != fmt.Sprint("r", i) || receipt.Sequence != uint64(i+1) {
			t.Fatalf("request %d: %+v", i, receipt)
		}
	}
}

func TestARefusalByTheStreamIsFinal(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	js := must(jetstream.New(b.conn))
	config := must(js.Stream(ctx, "SCALE_REQUESTS")).CachedInfo().Config
	config.MaxMsgs, config.MaxMsgSize = 4, 200
	must(js.UpdateStream(ctx, config))

	batch := numbered(3)
	batch[1].Request.Reason = strings.Repeat("x", 200)
	if receipts, err := b.client.PublishAll(ctx, batch); !errors.Is(err, client.ErrOutOfOrder) || receipts[1].Sequence != 0 || receipts[2].Sequence != 2 {
		t.Errorf("a refusal in the middle: %+v, %v", receipts, err)
	}
	receipts, err := b.client.PublishAll(ctx, numbered(3))
	if err == nil || !strings.Contains(err.Error(), "maximum messages") || ctx.Err() != nil || receipts[1].Sequence != 4 || receipts[2].Sequence != 0 {
		t.Errorf("a full stream: %+v, %v", receipts, err)
	}
}

func TestATeamNeedsOnlyItsOwnSubjects(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	web := b.web("_web")
	var senders errgroup.Group
	for i := range 50 {
		senders.Go(func() error {
			receipt, err := web.Publish(ctx, "gpu", add(fmt.Sprint("job ", i), 1))
			if err != nil {
				return err
			}
			b.answer(events.Completed, receipt)
			_, err = web.Wait(ctx, receipt)
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		t.Fatal(err)
	}
	if again := must(web.Publish(ctx, "gpu", add("job 7", 2))); !again.Conflict {
		t.Errorf("other content: %+v", again)
	}
	if denials := b.denials.Load(); denials > 2 {
		t.Errorf("51 requests met %d refusals", denials)
	}
}

func TestAMissingPermissionIsNamedInsteadOfAwaited(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	web := b.web("_web")
	_, publishing := web.Publish(ctx, "gpu", events.Request{Source: "batch", Action: events.Pause})
	_, waiting := web.Wait(ctx, client.Receipt{Group: "gpu", Source: "batch", ID: "x"})
	_, reading := web.Statuses(ctx)
	_, inbox := b.web("_other").Publish(ctx, "gpu", add("x", 1))
	for i, err := range []error{publishing, waiting, reading, inbox} {
		if !errors.Is(err, nats.ErrPermissionViolation) || ctx.Err() != nil {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func BenchmarkPublishAll(b *testing.B) {
	broker := startBroker(b)
	batch := numbered(10_000)
	for b.Loop() {
		must(broker.client.PublishAll(b.Context(), batch))
	}
	b.ReportMetric(float64(b.N*len(batch))/b.Elapsed().Seconds(), "requests/s")
}
