package streams

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/events"
)

// A repeat outlives the result of its original. From then on only the cursor keeps it from counting.
func TestPurgingRequestsMakesNoneCountAgain(t *testing.T) {
	t.Parallel()
	for name, purge := range map[string]func(r *rig, last uint64) error{
		"a subject": func(r *rig, _ uint64) error {
			return r.stream(requests).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.request.demo.noisy"))
		},
		"one message": func(r *rig, last uint64) error { return r.stream(requests).DeleteMsg(r.ctx(), last) },
		"both ends": func(r *rig, last uint64) error {
			must(r.t, r.stream(requests).Purge(r.ctx(), jetstream.WithPurgeSequence(3)))
			return r.stream(requests).DeleteMsg(r.ctx(), last)
		},
		"all": func(r *rig, _ uint64) error { return r.stream(requests).Purge(r.ctx()) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, account{})
			w := r.start()
			release := events.Request{ID: "r1", Action: events.Release, Name: "job"}
			for _, request := range []events.Request{
				{ID: "c1", Action: events.Claim, Name: "job", Count: 3}, release, add("a1", 1),
				release, add("a1", 1), {ID: "c2", Action: events.Claim, Name: "job", Count: 3},
			} {
				r.do(request)
			}
			last := r.do(events.Request{Source: "noisy", Action: events.Resume}).Sequence
			w.stop()

			for _, id := range []string{"r1", "a1"} {
				must(t, r.stream(results).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.result.demo.default."+id+".*")))
			}
			must(t, purge(r, last))
			r.send("demo", `{"action":"add","count":2}`)
			r.start()
			r.expectNodes(6)
		})
	}
}
