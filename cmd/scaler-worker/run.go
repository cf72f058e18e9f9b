package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/runtime/kube"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
)

// run serves until ctx ends. Its parts stop in the reverse of the order in which they start,
// so the worker still has its NATS while it hands its groups over.
func run(ctx context.Context, flags *runFlags, drivers []providers.Driver, stderr io.Writer) (err error) {
	// From here on a SIGHUP waits for the worker, rather than end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	log, logErr := flags.log.Logger(stderr)
	login, loginErr := flags.nats.Options()
	file, configErr := loadConfig(flags, drivers)
	traced, traceErr := tracingWanted(os.Getenv)
	if err := errors.Join(flags.check(), logErr, loginErr, configErr, traceErr); err != nil {
		return usage(err)
	}
	if err := checkChoiceOfNATS(flags, file, login); err != nil {
		return usage(err)
	}
	cluster := kube.New(flags.kubeconfig)
	cluster.Log = log
	defer cluster.Close()
	if err := loadCluster(cluster, file.Config); err != nil {
		return usage(err)
	}
	log.Info().Str("version", cli.Version()).Str("config", file.name).Int("groups", len(file.Groups)).Msg("starting")
	file.logWarnings(log)

	var tracers trace.TracerProvider
	if traced {
		provider, stop, err := startTracing(ctx, log)
		if err != nil {
			return usage(err)
		}
		defer stop()
		tracers = provider
	}

	pages := newPages()
	if flags.listen != "" {
		stop, err := pages.serve(flags.listen, log)
		if err != nil {
			return err
		}
		defer stop()
	}

	url := flags.nats.URL
	if url == "" {
		var server *embedded.Server
		if server, err = startEmbedded(flags, log); err != nil {
			return err
		}
		defer server.Stop()
		url = server.URL()
		pages.embedded.Store(server)
		var stopKeeping func() error
		ctx, stopKeeping = keep(ctx, server)
		defer func() { err = errors.Join(err, stopKeeping()) }()
	}
	conn, err := cli.Connect("scaler-worker", url, login, log)
	if err != nil {
		return err
	}
	defer conn.Close()

	w, err := worker.New(worker.Options{
		Conn:             conn,
		Domain:           flags.nats.Domain,
		Namespace:        events.Namespace(flags.nats.Namespace),
		Config:           file.data,
		ConfigDir:        file.dir,
		Drivers:          drivers,
		Lease:            flags.lease,
		Retention:        flags.retention,
		HistoryRetention: flags.historyRetention,
		Replicas:         flags.replicas,
		MaxCalls:         flags.maxCalls,
		Logger:           log,
		Metrics:          pages.registry,

		Kubernetes:     cluster,
		TracerProvider: tracers,
	})
	if err != nil {
		return usage(err)
	}
	reloads, err := telemetry.NewReloads(pages.registry)
	if err != nil {
		return err
	}
	reloading, stopReloading := context.WithCancel(ctx)
	defer stopReloading()
	go (&reloader{flags: flags, drivers: drivers, cluster: cluster, worker: w, log: log, metrics: reloads}).serve(reloading, hangups)

	pages.worker.Store(w)
	if err := w.Run(ctx); err != nil {
		return err
	}
	log.Info().Msg("stopped")
	return nil
}

func loadConfig(flags *runFlags, drivers []providers.Driver) (*configFile, error) {
	if flags.config == "" {
		return parseConfig("built-in", flags.dataDir, []byte(demoConfig), drivers)
	}
	return readConfig(flags.config, drivers)
}

// checkChoiceOfNATS refuses to fall back on the embedded server where --nats-url was probably forgotten.
func checkChoiceOfNATS(flags *runFlags, file *configFile, login []nats.Option) error {
	if flags.nats.URL != "" {
		return nil
	}
	if accounts := file.cloudAccounts(); len(accounts) > 0 && !flags.embedded {
		return fmt.Errorf("%s has a cloud account (%s), and two workers that each start their own NATS would both drive it:\n"+
			"give --nats-url with the NATS that all workers share, or --embedded if this is the only worker",
			file.name, strings.Join(accounts, ", "))
	}
	if flags.nats.Domain != "" {
		return errors.New("--nats-domain needs --nats-url: the embedded NATS has no domain")
	}
	if len(login) > 0 {
		return errors.New("the --nats-* login and TLS flags need --nats-url: the embedded NATS takes no credentials")
	}
	return nil
}

func startEmbedded(flags *runFlags, log zerolog.Logger) (*embedded.Server, error) {
	server, err := embedded.Start(embedded.Options{
		Dir: flags.dataDir, Port: flags.embeddedPort, SyncAlways: true, ShowStoreLimit: true, Logger: log,
	})
	switch {
	case errors.Is(err, embedded.ErrDirInUse):
		return nil, fmt.Errorf("%w\nto add a worker to the one that holds it, give --nats-url %s; for a separate one, another --data-dir and --embedded-port",
			err, embeddedURL(flags))
	case errors.Is(err, embedded.ErrPortInUse):
		return nil, fmt.Errorf("%w\nif a NATS server is there, use it with --nats-url %s; otherwise choose another --embedded-port",
			err, embeddedURL(flags))
	case err != nil:
		return nil, err
	}
	log.Info().Str("url", server.URL()).Str("dataDir", flags.dataDir).Msg("embedded NATS is up")
	return server, nil
}

// keep mends the server until stop is called. The context that it returns ends if the server is beyond mending.
func keep(ctx context.Context, server *embedded.Server) (_ context.Context, stop func() error) {
	keeper, ctx := errgroup.WithContext(ctx)
	keeping, cancel := context.WithCancel(ctx)
	keeper.Go(func() error { return server.Keep(keeping) })
	return ctx, func() error {
		cancel()
		return keeper.Wait()
	}
}

func embeddedURL(flags *runFlags) string {
	if flags.embeddedPort == 0 {
		return "URL"
	}
	return fmt.Sprintf("nats://127.0.0.1:%d", flags.embeddedPort)
}
