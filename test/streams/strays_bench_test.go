package streams

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
)

// BenchmarkMadeUpGroups times a real group, a start and a list before, during and after one request to each of many
// made-up names. Run it with -benchtime 1x.
func BenchmarkMadeUpGroups(b *testing.B) {
	const groups = 18_000
	r := newRig(b, account{})
	report := func(unit string, took time.Duration) { b.ReportMetric(took.Seconds()*1000, unit+"-ms") }
	start := func(when string) running {
		began := time.Now()
		w := r.start(func(o *worker.Options) { o.Logger = zerolog.New(io.Discard) })
		report(when+"-start", time.Since(began))
		return w
	}
	list := func(when string) {
		began := time.Now()
		r.readsToList()
		report(when+"-list", time.Since(began))
	}
	probes := 0
	// The pause keeps probes from being gathered as a burst.
	probe := func(when string, until func(n int) bool) {
		var took []time.Duration
		for ; len(took) == 0 || !until(len(took)); time.Sleep(50 * time.Millisecond) {
			began := time.Now()
			r.do(events.Request{Action: events.Release, Name: "none"})
			took, probes = append(took, time.Since(began)), probes+1
		}
		slices.Sort(took)
		report(when+"-p50", took[len(took)/2])
		report(when+"-max", took[len(took)-1])
	}
	hundred := func(n int) bool { return n == 100 }

	start("first").stop()
	w := start("quiet")
	probe("quiet", hundred)
	list("quiet")

	began := time.Now()
	for i := range groups {
		r.send(fmt.Sprint("g", i), `{"action":"add","count":1}`)
	}
	probe("flood", func(int) bool { return r.stream(results).CachedInfo().State.Msgs == uint64(groups+probes) })
	report("flood-answered", time.Since(began))
	eventually(b, "their records to go", func() bool {
		info, err := r.stream(state).Info(r.ctx(), jetstream.WithSubjectFilter("scale.state.group.*"))
		return err == nil && len(info.State.Subjects) == 1
	})
	list("after")
	w.stop()
	w = start("after")
	probe("after", hundred)
	w.stop()

	r.storeOldRecords(20_000)
	start("old")
	probe("old", hundred)
}
