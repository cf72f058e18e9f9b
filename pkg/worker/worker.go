// Package worker runs a scaler worker inside your own program, with your own providers if you like.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/runtime/engine"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/local"
)

const (
	defaultLease = 10 * time.Second
	minLease     = 2 * time.Second
	minRetention = time.Second
)

// Options configure a worker. Conn and Config are required.
type Options struct {
	// Conn should reconnect for ever. The worker does not close it, but makes it reconnect when the cluster's
	// JetStream stops answering through its server, which fails any other request under way on it.
	Conn *nats.Conn
	// Domain is the JetStream domain that holds the streams, for a connection to a leaf node.
	Domain string
	// Namespace prefixes subjects and streams. The default is "scale".
	Namespace events.Namespace
	// Config is the YAML of docs/configuration.md. Its relative paths start from ConfigDir.
	Config    []byte
	ConfigDir string
	// Drivers are the providers that Config may name, besides local.
	Drivers []providers.Driver
	// Kubernetes is required by groups with drain.via or readiness set to kubernetes, and used for no others.
	Kubernetes Cluster

	// Lease is how long a silent worker keeps its groups: 10s by default, and at least 2s.
	Lease time.Duration
	// Retention is how long requests and results are kept: by default 7 days, or what the streams already keep.
	// It never shortens a stream's.
	Retention time.Duration
	// HistoryRetention is the same for the history of machines, whose default is 400 days.
	HistoryRetention time.Duration
	// Replicas is how many copies each stream has: by default 3 on a cluster, or what it already has.
	// It never lowers a stream's.
	Replicas int
	// MaxCalls caps this worker's concurrent provider calls. Zero sets no cap.
	MaxCalls int

	// Logger's zero value logs nothing.
	Logger zerolog.Logger
	// Metrics, if set, gets the worker's metrics.
	Metrics prometheus.Registerer
	// TracerProvider, if set, gets a span for each request and for each provider call that changes a group.
	TracerProvider trace.TracerProvider
}

func (o Options) validate() error {
	var faults []error
	if o.Conn == nil {
		faults = append(faults, errors.New("a NATS connection is required"))
	}
	if o.Lease < minLease {
		faults = append(faults, fmt.Errorf("the lease must be at least %s, not %s", minLease, o.Lease))
	}
	if o.Retention != 0 && o.Retention < minRetention {
		faults = append(faults, fmt.Errorf("the retention must be at least %s, not %s", minRetention, o.Retention))
	}
	if o.HistoryRetention != 0 && o.HistoryRetention < minRetention {
		faults = append(faults, fmt.Errorf("the history's retention must be at least %s, not %s", minRetention, o.HistoryRetention))
	}
	if o.Replicas < 0 || o.Replicas > 5 {
		faults = append(faults, fmt.Errorf("replicas must be from 1 to 5, not %d", o.Replicas))
	}
	if o.MaxCalls < 0 {
		faults = append(faults, fmt.Errorf("the cap on calls cannot be %d", o.MaxCalls))
	}
	return errors.Join(append(faults, o.Namespace.Validate(), jsapi.CheckDomain(o.Domain))...)
}

// Worker turns requests into provider calls and results. Run as many as you like on one NATS account.
type Worker struct {
	engine   *engine.Engine
	reloader *engine.Reloader
	// configDir and drivers are what a configuration is read with.
	configDir string
	drivers   []providers.Driver
	measured  bool
}

// New checks the options and the configuration, and contacts nothing. Its error lists every fault.
func New(options Options) (*Worker, error) {
	options.Namespace = cmp.Or(options.Namespace, events.DefaultNamespace)
	options.Lease = cmp.Or(options.Lease, defaultLease)
	if err := options.validate(); err != nil {
		return nil, err
	}
	drivers := options.Drivers
	if builtIn := local.Driver(); !slices.ContainsFunc(drivers, func(d providers.Driver) bool { return d.Name == builtIn.Name }) {
		drivers = append(slices.Clone(drivers), builtIn)
	}
	cfg, err := config.Parse(options.Config, options.ConfigDir, drivers)
	if err != nil {
		return nil, err
	}
	if err := checkCluster(cfg, options.Kubernetes); err != nil {
		return nil, err
	}
	metrics, err := telemetry.New(options.Metrics)
	if err != nil {
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	metrics.TraceWith(options.TracerProvider)
	e, err := engine.New(cfg, engine.Options{
		Store:   store.New(jsapi.Conn{Conn: options.Conn, Domain: options.Domain}, options.Namespace),
		Streams: store.StreamOptions{Retention: options.Retention, HistoryRetention: options.HistoryRetention, Replicas: options.Replicas},
		Lease:   options.Lease, MaxCalls: options.MaxCalls, Logger: options.Logger, Telemetry: metrics,
		Cluster: options.Kubernetes,
	})
	if err != nil {
		return nil, err
	}
	metrics.ReadyWhen(e.Ready)
	return &Worker{
		engine: e, reloader: engine.NewReloader(e), configDir: options.ConfigDir, drivers: drivers, measured: options.Metrics != nil,
	}, nil
}

// Run takes work until ctx ends, then hands its groups to the other workers and returns nil. It waits for a NATS
// that is not up yet and sits out its restarts. It returns an error only if the connection is closed. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	w.engine.Store.Roam(running, w.engine.Logger)
	upkeep.Go(func() { w.reloader.Run(running) })
	if w.measured {
		upkeep.Go(func() { w.engine.Sample(running) })
	}
	return w.engine.Run(ctx)
}

// Reload replaces the configuration, at any time and from any goroutine. If it returns an error, which lists every
// fault, the old one stays. Groups that are added start, and those that are removed keep their nodes. A group's new
// settings apply once all the workers that serve it have them.
func (w *Worker) Reload(yaml []byte) error {
	cfg, err := config.Parse(yaml, w.configDir, w.drivers)
	if err != nil {
		return err
	}
	if err := checkCluster(cfg, w.engine.Cluster); err != nil {
		return err
	}
	return w.reloader.Reload(cfg)
}

// Ready reports whether the streams exist and the worker takes work.
func (w *Worker) Ready() bool { return w.engine.Ready() }

// Hindrance is why Run's last try to take work failed, such as a stream's setting or a full account.
// It is nil before the first try, and after one that succeeded.
func (w *Worker) Hindrance() error { return w.engine.Hindrance() }

// WaitReady returns once Run has first become ready, or with ctx's error.
func (w *Worker) WaitReady(ctx context.Context) error {
	select {
	case <-w.engine.FirstReady():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the worker: %w", ctx.Err())
	}
}
