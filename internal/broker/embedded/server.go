// Package embedded runs a JetStream nats-server inside this process, on loopback only.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

const (
	host = "127.0.0.1"
	// startTimeout is generous because a start after a crash reads every stream through.
	startTimeout = 5 * time.Minute
)

// The reasons for a refused start that the user can mend.
var (
	ErrDirInUse  = errors.New("in use by another process")
	ErrPortInUse = errors.New("cannot listen")
)

// Options say where a server listens and keeps its data.
type Options struct {
	// Dir holds the data. It is made if it is missing.
	Dir string
	// Port is the port on 127.0.0.1. Zero picks a free one.
	Port int
	// SyncAlways puts every write on disk before it is acknowledged.
	SyncAlways bool
	// ShowStoreLimit gives the account the server's own storage limit, which clients are not told otherwise.
	ShowStoreLimit bool
	// Logger receives the server's log. The zero value discards it.
	Logger zerolog.Logger
	// Customize, if set, may change the settings before each start.
	Customize func(*server.Options)
}

// Server is a nats-server that can be stopped and started again with the same address and data.
type Server struct {
	options Options

	// wrecked gets an error when the running server stops taking writes.
	wrecked chan error
	down    atomic.Bool

	mu      sync.Mutex
	running *server.Server
	lock    *flock.Flock
	// storeLimit is the first start's. One worked out from a disk that has just been full would stay tiny.
	storeLimit int64
}

// Start returns a server that accepts connections. It installs no signal handler.
func Start(options Options) (*Server, error) {
	s := &Server{options: options, wrecked: make(chan error, 1)}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// URL is where clients connect.
func (s *Server) URL() string { return "nats://" + address(s.Port()) }

// Port is the port that the server listens on.
func (s *Server) Port() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options.Port
}

// NATS returns the underlying server, or nil while it is stopped.
func (s *Server) NATS() *server.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// Stop shuts the server down and frees its port and data directory. Stopping twice does nothing.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

// Restart stops the server if it runs, and starts it on the same port and directory.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	err := s.start()
	if err != nil {
		s.stop()
	}
	return err
}

// halt stops the server but keeps its data directory.
func (s *Server) halt() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

func (s *Server) stop() {
	s.halt()
	if s.lock != nil {
		_ = s.lock.Unlock() // The lock also ends with the process.
		s.lock = nil
	}
}

func (s *Server) start() (err error) {
	if s.lock, err = lockDir(s.options.Dir); err != nil {
		return err
	}
	settings := &server.Options{
		Host:       host,
		Port:       server.RANDOM_PORT,
		JetStream:  true,
		StoreDir:   s.options.Dir,
		SyncAlways: s.options.SyncAlways,
		NoSigs:     true,

		JetStreamMaxStore: s.storeLimit,
	}
	if s.options.Port != 0 {
		settings.Port = s.options.Port
		// Asking first gives a typed error, and gives it before the streams are read.
		listener, err := net.Listen("tcp", address(settings.Port))
		if err != nil {
			return fmt.Errorf("embedded NATS %w on port %d: %w", ErrPortInUse, settings.Port, err)
		}
		_ = listener.Close()
	}
	if s.options.Customize != nil {
		s.options.Customize(settings)
	}
	if s.running, err = server.NewServer(settings); err != nil {
		return fmt.Errorf("embedded NATS: %w", err)
	}
	log := &serverLog{logger: s.options.Logger, fatal: make(chan error, 1), wrecked: s.wrecked}
	s.running.SetLoggerV2(log, false, false, false)
	s.running.Start()

	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-log.fatal:
			return fmt.Errorf("embedded NATS: %w", err)
		default:
		}
		if s.running.ReadyForConnections(100 * time.Millisecond) {
			s.options.Port = s.running.Addr().(*net.TCPAddr).Port
			s.storeLimit = s.running.JetStreamConfig().MaxStore
			if s.options.ShowStoreLimit {
				s.showStoreLimit()
			}
			return nil
		}
	}
	return fmt.Errorf("embedded NATS did not start within %s", startTimeout)
}

// showStoreLimit goes in two steps, because the server refuses a rise that does not fit beside what streams with a
// max_bytes have reserved. The first is the larger, so a refusal leaves the account unlimited rather than halved.
func (s *Server) showStoreLimit() {
	for _, limit := range []int64{s.storeLimit/2 + 1, s.storeLimit} {
		err := s.running.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {
			MaxStore: limit, MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1,
			MemoryMaxStreamBytes: -1, StoreMaxStreamBytes: -1,
		}})
		if err != nil {
			s.options.Logger.Warn().Err(err).Msg("streams reserve over half of the embedded NATS's storage, so the account's fill is not measured")
			return
		}
	}
}

// lockDir keeps a second server out of dir: two on one store would corrupt it.
func lockDir(dir string) (*flock.Flock, error) {
	if dir == "" {
		return nil, errors.New("embedded NATS needs a data directory")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "nats.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data directory %s is %w", dir, ErrDirInUse)
	}
	return lock, nil
}

func address(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
