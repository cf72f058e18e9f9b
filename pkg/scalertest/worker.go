package scalertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/worker"
)

// Worker is one worker of an [Env], with a connection of its own.
type Worker struct {
	env    *Env
	conn   *nats.Conn
	cancel context.CancelFunc
	killed atomic.Bool

	done chan struct{}
	err  error // what Run returned; set before done is closed
}

// StartWorker adds a worker and returns it once it is ready.
func (e *Env) StartWorker() *Worker {
	w, err := e.startWorker()
	e.must(err)
	return w
}

func (e *Env) startWorker() (*Worker, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	number := len(e.started) + 1
	// As in scaler-worker, nothing is held back to be sent after a reconnect.
	conn, err := e.connect(nats.ReconnectBufSize(-1))
	if err != nil {
		return nil, err
	}
	inner, err := worker.New(worker.Options{
		Conn:      conn,
		Config:    []byte(cmp.Or(e.options.Config, defaultConfig)),
		ConfigDir: e.Dir,
		Drivers:   e.options.Drivers,
		Lease:     cmp.Or(e.options.Lease, defaultLease),
		Logger:    e.logger().With().Int("testWorker", number).Logger(),
	})
	if err != nil {
		conn.Close()
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	w := &Worker{env: e, conn: conn, cancel: cancel, done: make(chan struct{})}
	e.started = append(e.started, w)
	go func() {
		defer cancel()
		defer close(w.done)
		w.err = inner.Run(ctx)
	}()

	starting, stopWaiting := context.WithTimeout(ctx, patience)
	defer stopWaiting()
	if err := inner.WaitReady(starting); err != nil {
		return nil, fmt.Errorf("worker %d did not become ready: %w", number, cmp.Or(w.stop(), err))
	}
	return w, nil
}

// Stop has the worker hand its groups over, as on SIGTERM, and waits until it has ended.
func (w *Worker) Stop() { w.env.must(w.stop()) }

// Kill cuts the worker's connection, as a crash would, and waits until it has ended.
// The others take its groups once NATS shows that its connection has closed, or when its lease runs out.
func (w *Worker) Kill() {
	w.killed.Store(true)
	w.conn.Close()
	w.Stop()
}

func (w *Worker) stop() error {
	w.cancel()
	defer w.conn.Close()
	select {
	case <-w.done:
	case <-time.After(patience):
		return errors.New("a worker did not stop: does its provider obey the context?")
	}
	if w.killed.Load() {
		return nil
	}
	return w.err
}
