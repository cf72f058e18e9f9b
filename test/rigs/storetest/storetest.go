// Package storetest gives tests a real nats-server with scaler's streams, and a link to it that can stall.
package storetest

import (
	"bytes"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
)

// patience only has to tell slow from never.
const patience = 90 * time.Second

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Start runs a server until the test ends, and returns it with a store whose streams exist.
func Start(t testing.TB) (*embedded.Server, *store.Store) {
	t.Helper()
	port, err := embedded.FreePort()
	Must(t, err)
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir(), Port: port})
	Must(t, err)
	t.Cleanup(server.Stop)
	s := Connect(t, server.URL())
	_, err = s.EnsureStreams(t.Context(), store.StreamOptions{})
	Must(t, err)
	return server, s
}

// Connect returns a store on a connection of its own, set up as a worker's is.
func Connect(t testing.TB, url string) *store.Store {
	t.Helper()
	conn, err := nats.Connect(url, nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	Must(t, err)
	t.Cleanup(conn.Close)
	return store.New(jsapi.Conn{Conn: conn}, events.DefaultNamespace)
}

// JetStream is for what an operator would do to the streams.
func JetStream(t testing.TB, s *store.Store) jetstream.JetStream {
	t.Helper()
	return s.Conn.JetStream(jetstream.WithDefaultTimeout(patience))
}

// Reshape changes a stream's configuration.
func Reshape(t testing.TB, s *store.Store, stream string, change func(*jetstream.StreamConfig)) {
	t.Helper()
	info, err := s.Info(t.Context(), stream)
	Must(t, err)
	change(&info.Config)
	_, err = JetStream(t, s).UpdateStream(t.Context(), info.Config)
	Must(t, err)
}

// FillState has the stream of records refuse a group's record that grows, from when its results have left it.
func FillState(t testing.TB, s *store.Store, group string) (makeRoom func()) {
	t.Helper()
	Eventually(t, "an empty outbox", func() bool {
		record, err := s.Load(t.Context(), store.Groups, group)
		return err == nil && !bytes.Contains(record.Data, []byte(`"requests"`))
	})
	info, err := s.Info(t.Context(), s.StateStream())
	Must(t, err)
	// A message that outgrows the one it replaces needs room for all of itself. This is enough for a heartbeat, whose
	// numbers gain digits, and not for a group's record.
	Reshape(t, s, s.StateStream(), func(c *jetstream.StreamConfig) { c.MaxBytes = int64(info.State.Bytes) + 600 })
	return func() { Reshape(t, s, s.StateStream(), func(c *jetstream.StreamConfig) { c.MaxBytes = -1 }) }
}

// Remake deletes a stream and makes it again.
func Remake(t testing.TB, s *store.Store, stream string) {
	t.Helper()
	Must(t, JetStream(t, s).DeleteStream(t.Context(), stream))
	_, err := s.EnsureStreams(t.Context(), store.StreamOptions{})
	Must(t, err)
}
