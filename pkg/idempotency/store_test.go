package idempotency_test

import (
	"fmt"
	"testing"

	"github.com/scaler/scaler/internal/store/storetest"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

func TestAKeyKeepsItsFirstResultWhateverTheOutcome(t *testing.T) {
	_, s := storetest.Start(t)
	results := idempotency.NewStore(s.Conn, s.Namespace)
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
		if ended, err := idempotency.NewStore(s.Conn, "absent").Lookup(t.Context(), keys[:n]); err == nil {
			t.Errorf("a lookup without a stream found %v", ended)
		}
	}
}
