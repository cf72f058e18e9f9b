package telemetry

import "github.com/prometheus/client_golang/prometheus"

// Reloads counts the tries to reload the configuration. It stands apart from a worker's Telemetry, because
// a file that cannot be read never reaches the worker.
type Reloads struct {
	applied, refused prometheus.Counter
	lastApplied      prometheus.Gauge
}

// NewReloads registers the metrics.
func NewReloads(registry prometheus.Registerer) (*Reloads, error) {
	tries := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "scaler_config_reloads_total", Help: "Tries to reload the configuration, by result.",
	}, []string{"result"})
	r := &Reloads{
		applied: tries.WithLabelValues("applied"), refused: tries.WithLabelValues("refused"),
		lastApplied: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "scaler_config_last_reload_successful", Help: "0 if the last reload was refused, else 1.",
		}),
	}
	r.lastApplied.Set(1)
	return r, register(registry, tries, r.lastApplied)
}

// Tried notes how a reload ended.
func (r *Reloads) Tried(err error) {
	r.lastApplied.Set(oneIf(err == nil))
	if err == nil {
		r.applied.Inc()
	} else {
		r.refused.Inc()
	}
}
