package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/worker"
)

// pages is what --listen serves. It is up before there is a worker, so that a probe can tell slow from dead.
type pages struct {
	registry *prometheus.Registry
	worker   atomic.Pointer[worker.Worker]
	embedded atomic.Pointer[embedded.Server]
}

func newPages() *pages {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &pages{registry: registry}
}

func (p *pages) healthz(w http.ResponseWriter, _ *http.Request) {
	if server := p.embedded.Load(); server != nil && server.Down() {
		http.Error(w, "the embedded NATS cannot write to --data-dir", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (p *pages) serve(address string, log zerolog.Logger) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", p.healthz)
	mux.HandleFunc("GET /readyz", p.readyz)
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("the HTTP listener failed")
		}
	}()
	log.Info().Stringer("address", listener.Addr()).Msg("serving /healthz, /readyz and /metrics")
	return func() { _ = server.Close() }, nil
}

func (p *pages) readyz(w http.ResponseWriter, _ *http.Request) {
	current := p.worker.Load()
	if current != nil && current.Ready() {
		fmt.Fprintln(w, "ok")
		return
	}
	http.Error(w, "not ready", http.StatusServiceUnavailable)
	if current != nil {
		if cause := current.Hindrance(); cause != nil {
			fmt.Fprintln(w, cause)
		}
	}
}
