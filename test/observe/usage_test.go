package observe

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/historytest"
)

func used(metric, holder string) string {
	return fmt.Sprintf(`scaler_group_%s_total{group="web",holder=%q}`, metric, holder)
}

func TestUsageRunsWhileIdleAndEndsAsTheHistorySays(t *testing.T) {
	r := newRig(t)
	w := r.start(worker.Options{Config: fakeConfig("web:9, price: 7200, scaleDownDelay: 200ms")})
	// A scrape lags by as long as the last save took, so the time between two of them bounds nothing.
	began := time.Now()
	var nodes []string
	for _, request := range []events.Request{setOne, {Action: events.Claim, Source: "ci", Name: "job", Count: 3}} {
		for _, node := range r.do("web", request).Added {
			nodes = append(nodes, node.ID)
		}
	}
	w.awaitAbove(used("node_seconds", "ci"), 3)
	if took := time.Since(began); took < time.Second {
		t.Errorf("three nodes used three seconds in %s", took)
	}

	// Nothing is scraped while the nodes go: between a decision and its save a counter runs on, and it never falls.
	r.do("web", events.Request{Action: events.Release, Source: "ci", Name: "job"})
	eventually(t, "the claim's nodes to go", func() bool { return len(r.cloud.Inventory("web")) == 1 })
	r.do("web", events.Request{Action: events.Set, Size: 0})
	history := historytest.Await(t, r.store.Conn.Conn, "web", nodes, nodes)
	w.await(samples{`scaler_nodes_removed_total{cause="released"}`: 3, `scaler_nodes_removed_total{cause="requested"}`: 1})
	want := map[string]float64{}
	for _, e := range history.Entries {
		holder := "(idle)"
		if e.Kind == events.ChangeFreed {
			holder = map[bool]string{true: "(base)", false: e.Source}[e.Claim == ""]
		}
		if !e.Since.IsZero() {
			want[holder] += e.Time.Sub(e.Since).Seconds()
		}
	}
	got := w.scrape()
	for _, holder := range []string{"ci", "(base)", "(idle)"} {
		seconds, cost := got[used("node_seconds", holder)], got[used("cost", holder)]
		// The worker may have yet to meter the last turn.
		if want[holder] == 0 || seconds < want[holder]-0.001 || seconds > want[holder]+0.5 || math.Abs(cost-2*seconds) > 0.001 {
			t.Errorf("%s has used %g s for %g, and the history has %g s", holder, seconds, cost, want[holder])
		}
	}
}

func TestUsageGoesOnAtTheNextWorker(t *testing.T) {
	r := newRig(t)
	first := r.start(worker.Options{Config: fakeConfig("web:9")})
	r.do("web", events.Request{Action: events.Claim, Source: "ci", Name: "job", Count: 2})
	first.awaitAbove(used("node_seconds", "ci"), 1)
	first.stop()
	began := time.Now()
	second := r.start(worker.Options{Config: fakeConfig("web:9")})
	second.awaitAbove(used("node_seconds", "ci"), 0.1)
	if got := second.scrape(); got[used("node_seconds", "ci")] > 2*time.Since(began).Seconds() || got.mentions(used("cost", "ci")) {
		t.Errorf("time is counted twice, or has a cost with no price: %v", got)
	}
}

func TestHoldersAreFew(t *testing.T) {
	r := newRig(t)
	w := r.start(worker.Options{Config: fakeConfig("web:60, admins: [ops, root], scaleDownDelay: 1h")})
	claim := func(source string) {
		r.do("web", events.Request{Action: events.Claim, Source: source, Name: "job", Count: 1})
	}
	// A new node may or may not be idle for a moment before it is held. This one surely is.
	claim("(base)")
	r.do("web", events.Request{Action: events.Release, Source: "(base)", Name: "job"})
	w.awaitAbove(used("node_seconds", "(idle)"), 0)

	claim("root")
	want := []string{"(idle)", "(other)", "ops", "root"}
	for i := range 40 {
		source := fmt.Sprint("team-", i)
		if claim(source); i < 32 {
			want = append(want, source)
		}
	}
	claim("ops")
	w.awaitAbove(used("node_seconds", "ops"), 0)
	var got []string
	for series := range w.scrape() {
		if holder, is := strings.CutPrefix(series, `scaler_group_node_seconds_total{group="web",holder="`); is {
			got = append(got, strings.TrimSuffix(holder, `"}`))
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the holders are %v, want %v", got, want)
	}
}
