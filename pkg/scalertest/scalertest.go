// Package scalertest gives a test its own scaler: a real nats-server on a free loopback port, workers and a client,
// all inside the test's process.
//
//	env := scalertest.Start(t, scalertest.Options{})
//	result, err := env.Client.Do(t.Context(), "demo", events.Request{Action: events.Set, Size: 3})
//	if err != nil || result.AddedCount != 3 {
//		t.Fatal(result, err)
//	}
package scalertest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/providers"
)

const (
	defaultLease = 2 * time.Second
	// patience bounds each wait. It only has to tell slow from never.
	patience = 2 * time.Minute

	defaultConfig = `
defaults:
  pollInterval: 20ms
  retry: {initial: 10ms, max: 100ms}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  demo: {account: dev, max: 10}
`
)

// Options say what an [Env] runs. The zero value is one worker with one group.
type Options struct {
	// Config is the workers' YAML configuration. The default has one group, demo, of up to 10 local nodes
	// that are ready at once. Their files are in nodes/demo under [Env.Dir].
	Config string
	// Workers is how many workers to start. Zero means one, and a negative number none.
	Workers int
	// Drivers are the providers that Config may name besides local.
	Drivers []providers.Driver
	// Lease is how long a silent worker keeps its groups. Zero means 2 s.
	Lease time.Duration
}

// Env is a running scaler. When one of its methods or of its workers' cannot do its job, it fails the test
// with t.Fatal, so call them from the test's goroutine. Without a test they panic.
type Env struct {
	// URL is the nats-server's address.
	URL string
	// Dir is a temporary folder, against which the configuration's relative paths are resolved.
	Dir string
	// Conn is the connection that Client uses. No worker shares it.
	Conn   *nats.Conn
	Client *client.Client
	// Workers are those that [Options.Workers] asked for.
	Workers []*Worker

	t       testing.TB // nil without a test
	options Options
	root    string
	server  *embedded.Server
	log     logTail

	mu      sync.Mutex
	started []*Worker
}

// Start returns an Env whose workers are ready, and closes it when the test ends.
// The workers' logs are shown only if the test fails.
func Start(t testing.TB, options Options) *Env {
	t.Helper()
	env := &Env{t: t, options: options}
	t.Cleanup(func() {
		if err := env.Close(); err != nil {
			t.Errorf("scalertest: %v", err)
		}
		if log := env.log.String(); t.Failed() && log != "" {
			t.Logf("scaler's log:\n%s", log)
		}
	})
	env.must(env.start())
	return env
}

// New is [Start] where there is no test, as in an example. The caller must close the Env.
func New(options Options) (*Env, error) {
	env := &Env{options: options}
	if err := env.start(); err != nil {
		return nil, errors.Join(err, env.Close())
	}
	return env, nil
}

func (e *Env) start() (err error) {
	if e.root, err = os.MkdirTemp("", "scalertest-"); err != nil {
		return err
	}
	e.Dir = filepath.Join(e.root, "work")
	if err := os.Mkdir(e.Dir, 0o700); err != nil {
		return err
	}
	port, err := embedded.FreePort()
	if err != nil {
		return err
	}
	e.server, err = embedded.Start(embedded.Options{
		Dir: filepath.Join(e.root, "nats"), Port: port, Logger: e.logger().Level(zerolog.WarnLevel),
	})
	if err != nil {
		return err
	}
	e.URL = e.server.URL()
	if e.Conn, err = e.connect(); err != nil {
		return err
	}
	if e.Client, err = client.New(e.Conn, client.Options{}); err != nil {
		return err
	}
	for range cmp.Or(e.options.Workers, 1) {
		worker, err := e.startWorker()
		if err != nil {
			return err
		}
		e.Workers = append(e.Workers, worker)
	}
	return nil
}

// RestartServer stops the nats-server and starts it again with the same address and data.
// It returns once Conn is back; the workers recover by themselves.
func (e *Env) RestartServer() {
	before := e.Conn.Stats().Reconnects
	e.must(e.server.Restart())
	for deadline := time.Now().Add(patience); e.Conn.Stats().Reconnects == before || !e.Conn.IsConnected(); {
		if time.Now().After(deadline) || e.Conn.IsClosed() {
			e.must(errors.New("the connection did not come back after the server's restart"))
		}
		time.Sleep(reconnectWait)
	}
	e.must(e.Conn.FlushTimeout(patience))
}

// Close stops the workers and the server, and deletes Dir. It reports any worker that failed. Closing twice does nothing.
func (e *Env) Close() error {
	e.mu.Lock()
	workers := e.started
	e.started = nil
	e.mu.Unlock()

	var faults []error
	// All are told first, so that none takes on the groups of another.
	for _, worker := range workers {
		worker.cancel()
	}
	for _, worker := range workers {
		faults = append(faults, worker.stop())
	}
	if e.Conn != nil {
		e.Conn.Close()
	}
	if e.server != nil {
		e.server.Stop()
	}
	return errors.Join(append(faults, os.RemoveAll(e.root))...)
}

const reconnectWait = 10 * time.Millisecond

func (e *Env) connect(extra ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(e.URL, append(extra,
		nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(0, 0))...)
}

func (e *Env) logger() zerolog.Logger {
	return zerolog.New(&e.log).Level(zerolog.DebugLevel).Hook(zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str(zerolog.TimestampFieldName, time.Now().Format("15:04:05.000"))
	}))
}

func (e *Env) must(err error) {
	if err == nil {
		return
	}
	if e.t == nil {
		panic(fmt.Errorf("scalertest: %w", err))
	}
	e.t.Helper()
	e.t.Fatalf("scalertest: %v", err)
}
