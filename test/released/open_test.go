package released

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/local"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// site is a fixture, put back in a NATS server and a folder of the test's own.
type site struct {
	*testing.T
	fixture Fixture
	dir     string
	conn    *nats.Conn
	client  *client.Client
}

func open(t *testing.T, name string) *site {
	s := &site{T: t, dir: t.TempDir()}
	encoded, err := os.ReadFile(filepath.Join("testdata", name))
	proctest.Must(t, err)
	proctest.Must(t, json.Unmarshal(encoded, &s.fixture))
	for name, content := range s.fixture.Files {
		path := filepath.Join(s.dir, name)
		proctest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		proctest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	broker := proctest.StartNATS(t, 0)
	for _, stream := range s.fixture.Streams {
		_, err := broker.NATS().GlobalAccount().RestoreStreamV2(&stream.Config, backupOf(t, stream))
		proctest.Must(t, err)
	}
	s.conn, err = nats.Connect(broker.URL(), nats.Timeout(proctest.Patience))
	proctest.Must(t, err)
	t.Cleanup(s.conn.Close)
	s.client, err = client.New(s.conn, client.Options{})
	proctest.Must(t, err)
	return s
}

// backupOf writes a stream as nats-server backs one up. Only a restore keeps sequences and timestamps, which cursors name.
func backupOf(t *testing.T, stream Stream) *bytes.Buffer {
	var backup bytes.Buffer
	compressor := s2.NewWriter(&backup)
	entries := archive.NewWriter(compressor)
	write := func(entry archive.Header, header, body string) {
		entry.HeaderSize, entry.PayloadSize = int64(len(header)), int64(len(body))
		proctest.Must(t, entries.WriteHeader(&entry))
		_, err := entries.Write([]byte(header + body))
		proctest.Must(t, err)
	}
	state, err := json.Marshal(server.StreamState{Msgs: uint64(len(stream.Messages)), FirstSeq: stream.Messages[0].Sequence, LastSeq: stream.LastSequence})
	proctest.Must(t, err)
	write(archive.Header{Name: "state.json"}, "", string(state))
	for _, m := range stream.Messages {
		write(archive.Header{Name: m.Subject, Sequence: m.Sequence, Timestamp: m.Time.UnixNano()}, m.Header, m.Text+string(m.Binary))
	}
	write(archive.Header{}, "", "")
	proctest.Must(t, entries.Close())
	proctest.Must(t, compressor.Close())
	return &backup
}

// startWorker runs today's worker on the fixture's configuration, unchanged. Only its provider is told where the files are now.
func (s *site) startWorker(lease time.Duration) (kill func()) {
	conn, err := nats.Connect(s.conn.ConnectedUrl(), nats.Timeout(proctest.Patience))
	proctest.Must(s, err)
	driver := local.Driver()
	driver.Open = func(account providers.Account) (providers.Provider, error) {
		account.Values = providers.Values{"dir": json.RawMessage(strconv.Quote(s.dir))}
		return local.Driver().Open(account)
	}
	w, err := worker.New(worker.Options{
		Conn: conn, Config: []byte(s.fixture.Config), Drivers: []providers.Driver{driver},
		Lease: lease, Logger: zerolog.New(zerolog.NewTestWriter(s)).Level(zerolog.InfoLevel),
	})
	proctest.Must(s, err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	s.Cleanup(func() {
		stop()
		if err := <-stopped; !conn.IsClosed() {
			conn.Close()
			proctest.Must(s, err)
		}
	})
	proctest.Must(s, w.WaitReady(proctest.Context(s)))
	return conn.Close
}
