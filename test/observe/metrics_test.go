package observe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/fakecloud"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const (
	backlog    = `scaler_group_backlog_requests{group="web"}`
	backlogAge = `scaler_group_backlog_age_seconds{group="web"}`
	stalled    = `scaler_group_stalled_seconds{group="web"}`
	completed  = `scaler_results_total{outcome="completed",reason=""}`
)

var setOne = events.Request{Action: events.Set, Size: 1}

func (r *rig) publish(group string, count int, request events.Request) {
	r.Helper()
	batch := make([]client.Submission, count)
	for i := range batch {
		batch[i] = client.Submission{Group: group, Request: request}
	}
	_, err := r.client.PublishAll(proctest.Context(r), batch)
	must(r, err)
}

func TestMetricsFollowARequest(t *testing.T) {
	r := newRig(t)
	r.cloud.SetBootTime(fakecloud.Manual)
	r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Grow}, Times: 2, Err: providers.Errorf(providers.Throttled, "slow down")})
	w := r.start(worker.Options{Config: fakeConfig("web:5")})

	r.publish("web", 1, events.Request{Action: events.Set, Size: 2})
	w.await(samples{
		`scaler_group_target_nodes{group="web"}`: 2, `scaler_group_ready_nodes{group="web"}`: 0, `scaler_group_open_requests{group="web"}`: 1,
		`scaler_provider_calls_total{account="cloud",call="grow",result="throttled"}`: 2,
		`scaler_provider_calls_total{account="cloud",call="grow",result="ok"}`:        1,
		"scaler_request_decide_seconds_count":                                         1, backlog: 0, completed: 0, "scaler_worker_ready": 1,
	})
	w.awaitAbove(`scaler_group_open_age_seconds{group="web"}`, 0.1)

	r.cloud.Boot(r.cloud.Inventory("web")...)
	r.do("web", events.Request{Action: events.Set, Size: 6})
	w.await(samples{
		`scaler_group_ready_nodes{group="web"}`: 2, `scaler_group_open_requests{group="web"}`: 0, completed: 1,
		`scaler_results_total{outcome="failed",reason="out_of_bounds"}`: 1,
		`scaler_request_result_seconds_count{outcome="completed"}`:      1,
	})
	if took := w.scrape()[`scaler_request_result_seconds_sum{outcome="completed"}`]; took < 0.1 {
		t.Errorf("a request that was open for over 0.1s took %gs", took)
	}
}

func TestMetricsFollowSparesClaimsAndHealth(t *testing.T) {
	r := newRig(t)
	r.cloud.SetBootTime(fakecloud.Manual)
	w := r.start(worker.Options{Config: []byte(`
defaults: {pollInterval: 20ms, resyncInterval: 50ms, spec: {instanceType: small}}
accounts: {cloud: {provider: fake, settleTime: 50ms}}
groups: {web: {max: 3, spares: 3, maxUnhealthy: 1}}`)})
	const wanted, ready = `scaler_group_wanted_spares{group="web"}`, `scaler_group_ready_spares{group="web"}`
	eventually(r, "the spares to be made", func() bool { return len(r.cloud.Inventory("web")) == 3 })
	w.await(samples{wanted: 3, ready: 0})
	r.cloud.Boot(r.cloud.Inventory("web")...)
	w.await(samples{wanted: 3, ready: 3})

	r.do("web", events.Request{Action: events.Claim, Name: "all", Count: 3})
	r.publish("web", 1, events.Request{Action: events.Claim, Name: "next", Count: 1})
	w.await(samples{wanted: 0, ready: 0, `scaler_group_waiting_claims{group="web"}`: 1})

	r.cloud.FailNodes(providers.Errorf(providers.Permanent, "broken"), r.cloud.Inventory("web")...)
	w.await(samples{`scaler_group_unhealthy_nodes{group="web"}`: 3, `scaler_group_braked{group="web"}`: 1})
}

func TestSendersCannotMakeSeries(t *testing.T) {
	r := newRig(t)
	w := r.start(worker.Options{Config: fakeConfig("web:5")})
	r.do("web", events.Request{ID: "invented-id", Source: "invented-source", Action: events.Set, Size: 1})
	for i := range 20 {
		r.publish(fmt.Sprintf("invented-%d", i), 1, setOne)
	}
	w.awaitAbove(`scaler_group_backlog_requests{group="(unconfigured)"}`, 10)
	if got := w.scrape(); got.mentions("invented") || got["scaler_groups"] != 1 {
		t.Errorf("a sender's words are in the metrics: %v", got)
	}
}

func TestBacklogCountsWhatOnlyTheStreamHolds(t *testing.T) {
	r := newRig(t)
	hung := r.cloud.Inject(fakecloud.Fault{Ops: []fakecloud.Op{fakecloud.Observe}, Hold: true})
	// These are from before the worker, so its feed never sees them, and are more than it parks and queues.
	const requests = 900
	r.publish("web", requests, setOne)
	r.publish("web2", 3, setOne)
	w := r.start(worker.Options{Config: fakeConfig("web:5", "web2:5"), Lease: shortLease})

	w.await(samples{backlog: requests, stalled: 0, "scaler_request_decide_seconds_count": 0})
	w.awaitAbove(backlogAge, 1)
	hung.Lift()
	w.await(samples{backlog: 0, backlogAge: 0, completed: requests + 3, "scaler_request_decide_seconds_count": requests + 3})
}

func TestAGroupThatCannotLoadShowsItsBacklog(t *testing.T) {
	r := newRig(t)
	_, err := r.store.Put(t.Context(), store.Groups, "web", []byte(`{"format":999}`), 0)
	must(t, err)
	r.publish("web", 2, setOne)
	w := r.start(worker.Options{Config: fakeConfig("web:5"), Lease: shortLease})
	r.publish("web", 1, setOne)

	w.await(samples{backlog: 3})
	w.awaitAbove(backlogAge, 0)
	w.awaitAbove(stalled, 0)
	if w.scrape().mentions("scaler_group_target_nodes") {
		t.Error("a group that never loaded has a target")
	}
}

func TestAGroupThatCannotSaveShowsItsBacklog(t *testing.T) {
	r := newRig(t)
	w := r.start(worker.Options{Config: fakeConfig("web:5"), Lease: shortLease})
	r.do("web", setOne)

	makeRoom := storetest.FillState(t, r.store, "web")
	r.publish("web", 4, events.Request{Action: events.Add, Count: 1})
	w.await(samples{backlog: 4})
	w.awaitAbove(stalled, 0)

	makeRoom()
	w.await(samples{backlog: 0, stalled: 0, `scaler_group_ready_nodes{group="web"}`: 5})
}

func TestResultsThatCannotBeStoredShow(t *testing.T) {
	r := newRig(t)
	const unstored = `scaler_group_unstored_result_age_seconds{group="web"}`
	results := r.store.Namespace.ResultsStream()
	storetest.Reshape(t, r.store, results, func(c *jetstream.StreamConfig) { c.MaxMsgs = 1 })
	w := r.start(worker.Options{Config: fakeConfig("web:5")})
	r.publish("web", 2, setOne)
	w.awaitAbove(unstored, 0.5)

	storetest.Reshape(t, r.store, results, func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	w.await(samples{unstored: 0, completed: 2})
}

func TestSeriesMoveWithTheirGroup(t *testing.T) {
	r := newRig(t)
	const total = 40
	var groups []string
	for i := range total {
		groups = append(groups, fmt.Sprintf("g%d:1", i))
	}
	reported := func(w *inProcess) (names []string) {
		for series := range w.scrape() {
			if strings.HasPrefix(series, "scaler_group_target_nodes") {
				names = append(names, series)
			}
		}
		return names
	}
	first := r.start(worker.Options{Config: fakeConfig(groups...), Lease: shortLease})
	first.await(samples{"scaler_groups": total})
	second := r.start(worker.Options{Config: fakeConfig(groups...), Lease: shortLease})
	eventually(t, "each group to be reported once", func() bool {
		a, b := reported(first), reported(second)
		distinct := map[string]bool{}
		for _, series := range append(a, b...) {
			distinct[series] = true
		}
		return len(a) > 0 && len(b) > 0 && len(a)+len(b) == total && len(distinct) == total
	})

	first.stop()
	second.await(samples{"scaler_groups": total})
	if left := reported(first); len(left) > 0 || first.scrape()["scaler_worker_ready"] != 0 {
		t.Errorf("a stopped worker is ready or reports %v", left)
	}
}
