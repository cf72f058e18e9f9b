// Package telemetry turns what a worker does into metrics.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/providers"
)

// Telemetry is one worker's metrics.
type Telemetry struct {
	results   *prometheus.CounterVec
	calls     *prometheus.CounterVec
	saves     prometheus.Counter
	lookups   prometheus.Counter
	takeovers prometheus.Counter
	duration  prometheus.Histogram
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
		saves: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_record_saves_total", Help: "Group records written.",
		}),
		lookups: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_result_lookup_rounds_total", Help: "Rounds of looking for the results of a batch of requests.",
		}),
		takeovers: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "scaler_takeovers_total", Help: "Groups taken from a worker that stopped with calls under way.",
		}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "scaler_provider_call_seconds", Help: "How long provider calls take.",
		}),
	}
	if registry == nil {
		return t, nil
	}
	return t, errors.Join(
		registry.Register(t.results), registry.Register(t.calls), registry.Register(t.saves),
		registry.Register(t.lookups), registry.Register(t.takeovers), registry.Register(t.duration),
	)
}

// Call is one provider call.
type Call struct {
	Account, Group string
	// Name is observe, grow, remove, withdraw or template.
	Name string
	// Step is nil for a read.
	Step *group.Step
}

// StartCall notes that a call begins. The function that it returns takes the call's error.
func (t *Telemetry) StartCall(ctx context.Context, call Call) (context.Context, func(error)) {
	began := time.Now()
	return ctx, func(err error) {
		t.duration.Observe(time.Since(began).Seconds())
		t.calls.WithLabelValues(call.Account, call.Name, cmp.Or(string(providers.KindOf(err)), "ok")).Inc()
	}
}

// Answered notes that a result is stored.
func (t *Telemetry) Answered(outgoing *group.Outgoing) {
	t.results.WithLabelValues(string(outgoing.Result.Outcome), string(outgoing.Result.Reason)).Inc()
}

// Saved notes that a group's record was written.
func (t *Telemetry) Saved() { t.saves.Inc() }

// LookedUp notes a round of result lookups.
func (t *Telemetry) LookedUp() { t.lookups.Inc() }

// TookOver notes that a group was taken from a worker that did not let go.
func (t *Telemetry) TookOver() { t.takeovers.Inc() }
