package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// expect starts a wait that must end in the given outcome, and returns once the wait has subscribed.
func expect(t *testing.T, b *broker, receipt client.Receipt, outcome events.Outcome) *errgroup.Group {
	conn := b.connect(nats.UserInfo("admin", "a"))
	var waiting errgroup.Group
	waiting.Go(func() error {
		result, err := must(client.New(conn, client.Options{})).Wait(bounded(t), receipt)
		if err == nil && result.Outcome != outcome {
			return fmt.Errorf("got %+v", result)
		}
		return err
	})
	eventually(t, "the first read has missed", func() bool { return conn.Stats().InMsgs > 0 })
	return &waiting
}

func TestWaitBelievesOnlyTheStream(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	receipt := must(b.client.Publish(bounded(t), "gpu", add("job", 1)))
	waiting := expect(t, b, receipt, events.Failed)

	entry := resultOf(receipt, events.Completed)
	refused := &nats.Msg{
		Subject: namespace.ResultSubject(entry.Key, events.Completed), Data: must(entry.Result.Encode()),
		Header: nats.Header{"Nats-Expected-Last-Sequence": {"99"}},
	}
	must(b.conn.RequestMsgWithContext(bounded(t), refused))
	if _, err := b.client.Result(bounded(t), "gpu", "web", "job"); !errors.Is(err, client.ErrNoResult) {
		t.Fatalf("before the result is stored: %v", err)
	}
	b.answer(events.Failed, receipt)
	if err := waiting.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestWaitAndWatchOutlastARestart(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	receipts := must(b.client.PublishAll(ctx, numbered(2)))
	b.answer(events.Completed, receipts[0])
	updates := must(b.client.Watch(ctx, client.Filter{}))
	waiting := expect(t, b, receipts[1], events.Completed)

	b.stop()
	b.start()
	eventually(t, "the connection is back", func() bool { return b.conn.Stats().Reconnects > 0 && b.conn.IsConnected() })
	b.answer(events.Completed, receipts[1])
	if err := waiting.Wait(); err != nil {
		t.Error(err)
	}
	if update := <-updates; update.Result == nil || update.Result.ID != "r1" {
		t.Errorf("watched %+v", update.Result)
	}
}

func TestThousandsOfWaits(t *testing.T) {
	t.Parallel()
	b, ctx := startBroker(t), bounded(t)
	receipts := must(b.client.PublishAll(ctx, numbered(2000)))
	idle := b.conn.NumSubscriptions()
	var waits errgroup.Group
	for _, receipt := range receipts {
		waits.Go(func() error {
			result, err := b.client.Wait(ctx, receipt)
			if err == nil && result.ID != receipt.ID {
				return fmt.Errorf("%s got the result of %s", receipt.ID, result.ID)
			}
			return err
		})
	}
	eventually(t, "all are waiting", func() bool { return b.conn.NumSubscriptions() == idle+len(receipts) })
	for chunk := range slices.Chunk(receipts, 200) {
		b.answer(events.Completed, chunk...)
	}
	if err := waits.Wait(); err != nil || b.conn.NumSubscriptions() != idle {
		t.Fatalf("%v, with %d subscriptions left", err, b.conn.NumSubscriptions()-idle)
	}
}

func TestWaitEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	var waiting errgroup.Group
	before := b.conn.Stats().InMsgs
	waiting.Go(func() error {
		_, err := b.client.Wait(bounded(t), client.Receipt{Group: "gpu", ID: "never"})
		return err
	})
	eventually(t, "the first read has missed", func() bool { return b.conn.Stats().InMsgs > before })
	b.conn.Close()
	if err := waiting.Wait(); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Fatal(err)
	}
}

func TestWatch(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	filter := client.Filter{Group: "gpu", Source: "web"}
	admin, web := must(b.client.Watch(ctx, filter)), must(b.web("_web").Watch(ctx, filter))

	if err := b.conn.Publish(namespace.EventSubject("gpu", events.Drift), must(events.Event{Kind: events.Drift, Group: "gpu"}.Encode())); err != nil {
		t.Fatal(err)
	}
	if update := <-admin; update.Event == nil || update.Event.Kind != events.Drift {
		t.Fatalf("got %+v", update)
	}
	a, z := client.Receipt{Group: "gpu", Source: "web", ID: "a"}, client.Receipt{Group: "gpu", Source: "web", ID: "z"}
	b.answer(events.Completed, client.Receipt{Group: "cpu", Source: "web", ID: "x"}, client.Receipt{Group: "gpu", ID: "y"}, a)
	b.answer(events.Failed, a, z)
	for _, updates := range []<-chan client.Update{admin, web} {
		for _, want := range []string{"a completed", "z failed"} {
			if got := (<-updates).Result; got == nil || got.ID+" "+string(got.Outcome) != want {
				t.Fatalf("got %+v, want %s", got, want)
			}
		}
	}
	cancel()
	if update, open := <-admin; open {
		t.Fatalf("got %+v after the end", update)
	}
}

func TestFailed(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.answer(events.Failed, client.Receipt{Group: "gpu", ID: "a"}, client.Receipt{Group: "cpu", ID: "b"}, client.Receipt{Group: "gpu", Source: "a team", ID: "c"})
	b.answer(events.Completed, client.Receipt{Group: "gpu", ID: "d"})
	for filter, want := range map[client.Filter]string{{}: "abc", {Group: "gpu"}: "ac", {Source: "a team"}: "c", {Group: "none"}: ""} {
		got := ""
		for result, err := range b.client.Failed(bounded(t), filter) {
			got += must(result, err).ID
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
}
