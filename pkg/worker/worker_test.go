package worker_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestNewListsEveryFault(t *testing.T) {
	_, err := worker.New(worker.Options{Lease: time.Second, Retention: time.Millisecond, HistoryRetention: -1, Replicas: 6, MaxCalls: -1, Namespace: "a.b"})
	for _, fault := range []string{"connection", "lease", "the retention", "history's retention", "replicas", "calls", "namespace"} {
		if err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("nothing about the %s in: %v", fault, err)
		}
	}
}

func TestRunEndsWhenItsConnectionIsClosed(t *testing.T) {
	_, s := storetest.Start(t)
	w, err := worker.New(worker.Options{
		Conn: s.Conn.Conn, ConfigDir: t.TempDir(),
		Config: []byte("accounts: {dev: {provider: local, dir: nodes}}\ngroups: {demo: {account: dev, max: 1}}"),
	})
	storetest.Must(t, err)
	ended := make(chan error)
	go func() { ended <- w.Run(t.Context()) }()
	storetest.Must(t, w.WaitReady(t.Context()))
	s.Conn.Close()
	if err := <-ended; !errors.Is(err, nats.ErrConnectionClosed) || w.Ready() {
		t.Errorf("Run returned %v, and ready is %t", err, w.Ready())
	}
}
