package idempotency_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestAKeyKeepsItsFirstResultWhateverTheOutcome(t *testing.T) {
	_, s := storetest.Start(t)
	results := idempotency.NewStore(s.Conn.Conn, s.Namespace)
	outcomes := []events.Outcome{events.Completed, events.Failed}
	const count = 300
	keys := make([]events.Key, count)
	for try, fingerprint := range []string{"first", "second"} {
		entries := make([]idempotency.Entry, count)
		for i := range entries {
			keys[i] = events.NewKey("g", "", fmt.Sprint("r", i))
			entries[i] = idempotency.Entry{Key: keys[i], Result: events.Result{
				Group: "g", Source: keys[i].Source, ID: keys[i].ID, Outcome: outcomes[(i+try)%2], Fingerprint: fingerprint,
			}}
		}
		if stored, err := results.Put(t.Context(), entries); err != nil || len(stored) != count {
			t.Fatalf("%d keys have a result: %v", len(stored), err)
		}
	}

	ended, err := results.Lookup(t.Context(), append(keys, events.NewKey("g", "", "open")))
	storetest.Must(t, err)
	if len(ended) != count {
		t.Errorf("found %d results, want %d", len(ended), count)
	}
	for key, fingerprint := range ended {
		if fingerprint != "first" {
			t.Fatalf("%s has the %s result", key, fingerprint)
		}
	}
}

func TestALookupThatFailsIsAnError(t *testing.T) {
	_, s := storetest.Start(t)
	keys := []events.Key{events.NewKey("g", "", "a"), events.NewKey("g", "", "b")}
	for n := 1; n <= len(keys); n++ {
		if ended, err := idempotency.NewStore(s.Conn.Conn, "absent").Lookup(t.Context(), keys[:n]); err == nil {
			t.Errorf("a lookup without a stream found %v", ended)
		}
	}
}

func TestABatchedLookupTrustsOnlyAReplicaThatIsUpToDate(t *testing.T) {
	_, s := storetest.Start(t)
	ctx, results, name := t.Context(), idempotency.NewStore(s.Conn.Conn, s.Namespace), s.Namespace.ResultsStream()
	var keys []events.Key
	var entries []idempotency.Entry
	for i := range 20 {
		keys = append(keys, events.NewKey("g", "", fmt.Sprint("r", i)))
		entries = append(entries, idempotency.Entry{Key: keys[i], Result: events.Result{Outcome: events.Completed}})
	}
	_, err := results.Put(ctx, entries[:10])
	storetest.Must(t, err)
	expect := func(what string, want int) {
		t.Helper()
		if ended, err := results.Lookup(ctx, keys); err != nil || len(ended) != want {
			t.Fatalf("%s: found %d results, want %d: %v", what, len(ended), want, err)
		}
	}

	sent := s.Conn.Stats().OutMsgs
	expect("in a batch", 10)
	if calls := s.Conn.Stats().OutMsgs - sent; calls != 2 && jsapi.AtLeast(s.Conn.ConnectedServerVersion(), 2, 15) {
		t.Errorf("the lookup took %d calls, want 2", calls)
	}

	js, err := jetstream.New(s.Conn.Conn)
	storetest.Must(t, err)
	stream, err := js.Stream(ctx, name)
	storetest.Must(t, err)
	storetest.Must(t, stream.DeleteMsg(ctx, 10))
	expect("with the newest message deleted", 9)

	// In the real replicas' place, one that has stored nothing yet gives a well-formed answer.
	config := stream.CachedInfo().Config
	config.AllowDirect = false
	_, err = js.UpdateStream(ctx, config)
	storetest.Must(t, err)
	_, err = s.Conn.Subscribe("$JS.API.DIRECT.GET."+name, func(request *nats.Msg) {
		_ = request.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"204"}, "Nats-Num-Pending": {"0"}, "Nats-Last-Sequence": {"0"}}})
	})
	storetest.Must(t, err)
	expect("from a replica that lags", 9)
}
