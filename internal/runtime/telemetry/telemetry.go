// Package telemetry turns what a worker does into metrics and traces.
//
// No label but holder takes a value that a sender chose, and that takes few, so the configuration bounds the number of series.
package telemetry

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

var (
	reasons = []events.Reason{
		events.Invalid, events.UnknownGroup, events.UnknownNode, events.Forbidden, events.OutOfBounds, events.Limit,
		events.Expired, events.Timeout, events.Cancelled, events.Superseded, events.Blocked, events.OutOfStock,
		events.Quota, events.Auth, events.ProviderError,
	}
	causes = []events.Cause{
		events.CauseRequested, events.CauseReleased, events.CauseExpired, events.CauseDone, events.CauseSurplus, events.CauseRolled,
		events.CauseMaxAge, events.CauseBootTimeout, events.CauseUnhealthy, events.CauseInterrupted, events.CauseOutside, events.CauseFailed,
	}
	errorKinds = []providers.Kind{
		providers.Throttled, providers.Busy, providers.Transient, providers.OutOfStock, providers.Quota, providers.Auth,
		providers.Permanent,
	}
)

// Telemetry is one worker's metrics and traces.
type Telemetry struct {
	results   *prometheus.CounterVec
	calls     *prometheus.CounterVec
	removed   *prometheus.CounterVec
	missed    prometheus.Counter
	saves     prometheus.Counter
	lookups   prometheus.Counter
	takeovers prometheus.Counter

	callTime   *prometheus.HistogramVec
	decideTime prometheus.Histogram
	resultTime *prometheus.HistogramVec

	groups  groups
	streams streams
	ready   atomic.Pointer[func() bool]
	// tracer is nil while tracing is off.
	tracer trace.Tracer
}

// New registers the metrics, unless registry is nil.
func New(registry prometheus.Registerer) (*Telemetry, error) {
	t := &Telemetry{
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "scaler_results_total", Help: "Results stored, by outcome and reason.",
		}, []string{"outcome", "reason"}),
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "scaler_provider_calls_total", Help: "Provider calls, by account, call and kind of error.",
		}, []string{"account", "call", "result"}),
		removed: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "scaler_nodes_removed_total", Help: "Machines whose lives have ended, by cause.",
		}, []string{"cause"}),
		missed: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_history_missed_entries_total", Help: "Entries that were lost because the history stream took none for too long.",
		}),
		saves: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_record_saves_total", Help: "Group records written.",
		}),
		lookups: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_result_lookup_rounds_total", Help: "Rounds of looking for the results of a batch of requests.",
		}),
		takeovers: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_takeovers_total", Help: "Groups taken from a worker that stopped with calls under way.",
		}),
		callTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "scaler_provider_call_seconds", Help: "How long provider calls take, with any wait for the account's rate limit.",
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"account", "call"}),
		decideTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "scaler_request_decide_seconds", Help: "Time from when a request was stored until its decision was saved.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
		}),
		resultTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "scaler_request_result_seconds", Help: "Time from when a request was stored until it ended.",
			Buckets: []float64{.01, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600},
		}, []string{"outcome"}),
		groups: groups{byName: map[string]*groupState{}},
	}
	// Prometheus sees no increase in a series whose first sample is already 1.
	t.results.WithLabelValues(string(events.Completed), "")
	for _, reason := range reasons {
		t.results.WithLabelValues(string(events.Failed), string(reason))
	}
	for _, cause := range causes {
		t.removed.WithLabelValues(string(cause))
	}
	t.resultTime.WithLabelValues(string(events.Completed))
	t.resultTime.WithLabelValues(string(events.Failed))

	ready := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "scaler_worker_ready", Help: "1 while the streams exist and the worker takes work.",
	}, func() float64 {
		ask := t.ready.Load()
		return oneIf(ask != nil && (*ask)())
	})

	return t, register(registry, ready, t.results, t.calls, t.removed, t.missed, t.saves, t.lookups, t.takeovers,
		t.callTime, t.decideTime, t.resultTime, &t.groups, &t.streams)
}

func register(registry prometheus.Registerer, collectors ...prometheus.Collector) error {
	if registry == nil {
		return nil
	}
	for i, collector := range collectors {
		if err := registry.Register(collector); err != nil {
			for _, registered := range collectors[:i] {
				registry.Unregister(registered)
			}
			return err
		}
	}
	return nil
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// ReadyWhen says how a scrape finds out whether the worker is ready.
func (t *Telemetry) ReadyWhen(ready func() bool) { t.ready.Store(&ready) }

// Call is one provider call.
type Call struct {
	Account, Group string
	// Name is observe, grow, remove, withdraw or template.
	Name string
	// Step is nil for a read.
	Step *plan.Call
}

// StartCall notes that a call begins. The function that it returns takes the call's error.
func (t *Telemetry) StartCall(ctx context.Context, call Call) (context.Context, func(error)) {
	began := time.Now()
	ctx, span := t.startCallSpan(ctx, call)
	return ctx, func(err error) {
		result := callResult(ctx, err)
		t.callTime.WithLabelValues(call.Account, call.Name).Observe(time.Since(began).Seconds())
		t.calls.WithLabelValues(call.Account, call.Name, result).Inc()
		endCallSpan(span, result)
	}
}

const callOK = "ok"

func callResult(ctx context.Context, err error) string {
	switch kind := providers.KindOf(err); {
	case err == nil:
		return callOK
	case errors.Is(ctx.Err(), context.Canceled):
		// The worker let the group go, which says nothing about the provider.
		return "cancelled"
	case slices.Contains(errorKinds, kind):
		return string(kind)
	}
	return string(providers.Unknown)
}

// poolRequest is the form of the ids that pools give their requests: a step's key after a prefix.
var poolRequest = regexp.MustCompile(`^pool-[0-9a-f]{10}-[0-9a-z]+-[0-9a-f]{4}$`)

// Answered notes that a result is stored. A member's answer to a pool does not count: its refusal is how a pool
// spills, and the pool's own result says what the sender got.
func (t *Telemetry) Answered(outgoing *answers.Outgoing) {
	if poolRequest.MatchString(outgoing.Key.ID) {
		return
	}
	outcome := string(outgoing.Result.Outcome)
	t.results.WithLabelValues(outcome, string(outgoing.Result.Reason)).Inc()
	if !outgoing.Stored.IsZero() {
		t.resultTime.WithLabelValues(outcome).Observe(max(outgoing.Time.Sub(outgoing.Stored).Seconds(), 0))
	}
}

// Saved notes that a group's record was written.
func (t *Telemetry) Saved() { t.saves.Inc() }

// LookedUp notes a round of result lookups.
func (t *Telemetry) LookedUp() { t.lookups.Inc() }

// TookOver notes that a group was taken from a worker that did not let go.
func (t *Telemetry) TookOver() { t.takeovers.Inc() }
