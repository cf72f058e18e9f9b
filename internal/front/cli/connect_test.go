package cli

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/test/rigs/proctest"
)

type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *sharedLog) count(phrase string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(strings.ToLower(l.text.String()), phrase)
}

func TestOutlastsRefusedCredentialsAndSaysWhy(t *testing.T) {
	t.Parallel()
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: "renewed", NoSigs: true})
	proctest.Must(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(proctest.Patience) {
		t.Fatal("the server did not start")
	}

	// By default the client gives up for good at the second refusal.
	const refusals = 5
	var tries atomic.Int32
	token := nats.TokenHandler(func() string {
		if tries.Add(1) <= refusals {
			return "expired"
		}
		return "renewed"
	})
	var log sharedLog
	conn, err := Connect("test", broker.ClientURL(), []nats.Option{token}, zerolog.New(&log))
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return log.count("connected to nats") > 0 }))
	if lines := log.count("authorization violation"); lines == 0 || lines >= refusals {
		t.Errorf("%d lines name the cause of %d refusals", lines, refusals)
	}
}
