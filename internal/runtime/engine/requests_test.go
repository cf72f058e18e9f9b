package engine

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestRepeatsChangeNothingWhereverTheOriginalIs(t *testing.T) {
	r := newRig(t)
	r.start(oneGroup)
	const ids = 6
	for i := range ids {
		id := fmt.Sprint("r", i)
		// The repeats meet the original open, in the outbox, stored but still in the outbox, and stored only.
		eventually(t, id+" to leave the outbox", func() bool {
			r.send("g", add(id, 1))
			return r.stored(id) != nil && len(r.record("g").Answers.Outbox) == 0
		})
		// The worker loses its next swap, and has to look again.
		r.rewrite("g", func(*books.Books) {})
		r.send("g", add(id, 1))
	}
	r.send("g", add("last", 1))
	r.expect("last", "")
	r.expectSize("g", ids+1)
	r.expectResults(ids + 1)
}

func TestAFailedLookupIsNotAMiss(t *testing.T) {
	r := newRig(t)
	r.start(oneGroup)
	eventually(t, "first sight", func() bool { return r.record("g").Seen })
	must(t, storetest.JetStream(t, r.store).DeleteStream(t.Context(), r.store.Namespace.ResultsStream()))
	r.send("g", add("one", 1))
	r.awaitLog("stream not found")
	r.expectSize("g", 0)

	_, err := r.store.EnsureStreams(t.Context(), store.StreamOptions{})
	must(t, err)
	r.expect("one", "")
	r.expectSize("g", 1)
}

func TestEveryCallIsSavedFirst(t *testing.T) {
	r := newRig(t)
	var revisions []uint64
	r.cloud.beforeGrow = func(ctx context.Context, name string, step providers.GrowStep) error {
		stored, err := r.store.Load(ctx, store.Groups, name)
		if err != nil {
			return err
		}
		if record := r.record(name); record.Owner == "" || record.Steps.Get(step.Key) == nil {
			t.Errorf("step %s was sent while the record was %s", step.Key, stored.Data)
		}
		r.cloud.mu.Lock()
		defer r.cloud.mu.Unlock()
		// Nothing but the resend follows the save of the failure.
		if n := len(revisions); n > 0 && stored.Revision.Sequence < revisions[n-1]+2 {
			t.Errorf("step %s was sent again without a swap", step.Key)
		}
		if revisions = append(revisions, stored.Revision.Sequence); len(revisions) < 4 {
			return &providers.Error{Kind: providers.Busy, RetryAfter: 20 * time.Millisecond}
		}
		return nil
	}
	// With no request to count attempts for, a resend changes nothing in the record.
	r.start(configOf(plainAccount, "min: 1, max: 5", "g"))
	eventually(t, "the node", func() bool { return r.cloud.size("g") == 1 })
}

func TestARemadeRequestsStreamIsReadFromItsStart(t *testing.T) {
	r := newRig(t)
	w := r.start(oneGroup)
	nameless := `{"action":"add","count":1}`
	r.send("g", nameless, add("old", 1))
	r.expect("old", "")

	storetest.Remake(t, r.store, r.store.Namespace.RequestsStream())
	r.send("g", nameless, add("new", 1), add("old", 1))
	r.expect("new", "")
	r.expectResults(4)

	w.stop()
	storetest.Remake(t, r.store, r.store.Namespace.RequestsStream())
	r.send("g", nameless, add("new", 1), add("old", 1), add("newest", 1))
	r.start(oneGroup)
	r.expect("newest", "")
	r.expectResults(6)
	r.expectSize("g", 6)
}

func TestLostRecordsAreWrittenAgainWithNewStepKeys(t *testing.T) {
	r := newRig(t)
	w := r.start(oneGroup)
	r.send("g", add("before", 1))
	r.expect("before", "")

	storetest.Remake(t, r.store, r.store.StateStream())
	w.session.Load().checkStreams()
	// This one gets ready only if it can read the first one's catalog.
	r.start(configOf(plainAccount, "max: 5", "other"))
	r.send("g", add("after", 1))
	r.expect("after", "")
	r.expectSize("g", 2)
	calls := r.cloud.growCalls()
	first, _, _ := strings.Cut(calls[0].Key, "-")
	if last := calls[len(calls)-1].Key; strings.HasPrefix(last, first) {
		t.Errorf("keys %s and %s share a record id", calls[0].Key, last)
	}
}

func TestATimerWaitsForTheRequestsStoredBeforeIt(t *testing.T) {
	for _, delay := range []string{"the feed is slow", "no worker runs"} {
		t.Run(delay, func(t *testing.T) {
			r := newRig(t)
			r.cloud.booting = true
			yaml := configOf(plainAccount, "max: 5", "cancelled", "paused", "late")
			link := storetest.NewProxy(t, r.url)
			w := r.startAt(link.URL, longLease, yaml)
			for _, name := range []string{"cancelled", "paused", "late"} {
				r.send(name, fmt.Sprintf(`{"id":%q,"action":"add","count":1,"timeout":"3s"}`, name))
			}
			deadline := time.Now().Add(3 * time.Second)
			r.awaitGrows(3)

			resume := link.Received.Release
			if delay == "no worker runs" {
				w.stop()
				resume = func() { r.start(yaml) }
			} else {
				link.Received.Hold()
			}
			r.send("paused", `{"id":"pause","action":"pause"}`)
			r.send("cancelled", append(fillers(300), `{"action":"cancel","request":"cancelled"}`)...)
			<-time.After(time.Until(deadline))
			r.send("late", `{"action":"cancel","request":"late"}`)
			resume()

			r.expect("cancelled", events.Cancelled)
			r.expect("late", events.Timeout)
			r.expect("pause", "")
			r.cloud.with(func() { r.cloud.booting = false })
			r.send("paused", `{"action":"resume"}`)
			r.expect("paused", "")
		})
	}
}

func TestABacklogThatOverflowsTheInboxIsDecidedInOrder(t *testing.T) {
	r := newRig(t)
	// The group takes nothing from its inbox while its record cannot be read.
	_, err := r.store.Put(t.Context(), store.Groups, "g", []byte("{"), 0)
	must(t, err)
	w := r.start(oneGroup)
	const total = 90
	padding := strings.Repeat(" ", 60<<10)
	for i := range total {
		r.send([]string{"g", "g.web", "g", "g.ci", "g.web"}[i%5], add(fmt.Sprint("r", i), 1)+padding)
	}
	l := w.session.Load().loops.All()[0]
	eventually(t, "the inbox to overflow", func() bool {
		_, missesTheLast, _ := l.Backlog(total - 1)
		return missesTheLast
	})
	_, err = r.store.Put(t.Context(), store.Groups, "g", []byte(`{"format":1,"group":"g"}`), 0)
	must(t, err)
	r.send("g", add(fmt.Sprint("r", total), 1))

	for i := range total + 1 {
		if result := r.expect(fmt.Sprint("r", i), ""); result.TargetBefore != i {
			t.Fatalf("request %d was decided at target %d", i, result.TargetBefore)
		}
	}
	r.expectSize("g", total+1)
	eventually(t, "the inbox's memory to be given back", func() bool { return w.session.Load().loops.Buffered() == 0 })
}

func TestAFullResultsStreamLosesNothing(t *testing.T) {
	r := newRig(t)
	results := r.store.Namespace.ResultsStream()
	storetest.Reshape(t, r.store, results, func(c *jetstream.StreamConfig) { c.MaxMsgs = 1 })
	resume := r.cloud.stallGrows()
	w := r.start(oneGroup)
	r.send("g", add("begun", 1))
	r.awaitGrows(1)
	const backlog = 1100
	r.send("g", append(fillers(backlog), add("held", 1), add("begun", 1))...)
	r.awaitLog("cannot store results")
	eventually(t, "a full outbox", func() bool { return len(r.record("g").Answers.Outbox) >= 1024 })

	resume()
	eventually(t, "the saved step to finish", func() bool {
		record := r.record("g")
		return record.Fleet.Serving() == 1 && len(record.Answers.Open) == 0
	})
	r.expectSize("g", 1)

	w.stop()
	r.start(oneGroup)
	storetest.Reshape(t, r.store, results, func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	r.expect("held", "")
	if result := r.expect("begun", ""); !strings.Contains(string(result.Request), `"count":1`) {
		t.Errorf("the result repeats the request as %s", result.Request)
	}
	r.expectResults(backlog + 2)
	r.expectSize("g", 2)
}

func TestARecordInANewerFormatIsLeftAlone(t *testing.T) {
	r := newRig(t)
	newer, err := r.store.Put(t.Context(), store.Groups, "new", fmt.Appendf(nil, `{"format":%d,"base":"reshaped"}`, records.Format+1), 0)
	must(t, err)
	r.send("new", add("waits", 1))
	w := r.start(configOf(plainAccount, "max: 5", "new", "g"))
	r.awaitLog("the record is in a newer format")
	r.send("g", add("other", 1))
	r.expect("other", "")
	w.stop()
	if r.load("new").Revision != newer || r.stored("waits") != nil || r.cloud.size("new") != 0 {
		t.Error("the worker acted on a record that it cannot read")
	}
}

func TestMalformedSubjectsInTheBacklogAreAnswered(t *testing.T) {
	r := newRig(t)
	subjects := []string{"*", ">", "a.b.c", "a.*.c", "a.>.c", "*.web", "-", "gpü", "g\xff"}
	for i, subject := range subjects {
		r.send(subject, add(fmt.Sprint("bad", i), 1))
	}
	r.send("g", add("good", 1))
	r.start(oneGroup)
	r.expect("good", "")
	for i := range subjects {
		r.expect(fmt.Sprint("bad", i), events.Invalid)
	}
	r.expectResults(len(subjects) + 1)
}

func TestASubjectThatIsNotTextHasOneIdentity(t *testing.T) {
	r := newRig(t)
	r.send("g.\xff", add("one", 1))
	r.start(oneGroup)
	r.expectResults(1)
	r.send("g.\xff", add("one", 1))
	r.send("g", add("last", 1))
	r.expect("last", "")
	r.expectResults(2)
}
