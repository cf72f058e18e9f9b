package embedded_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/test/rigs/natscluster"
)

func start(t *testing.T, options embedded.Options) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

func connect(t *testing.T, url string) nats.JetStreamContext {
	t.Helper()
	conn, err := nats.Connect(url, nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := conn.JetStream(nats.MaxWait(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func store(t *testing.T, js nats.JetStreamContext, replicas int) {
	t.Helper()
	if _, err := js.AddStream(&nats.StreamConfig{Name: "S", Subjects: []string{"s"}, Replicas: replicas}); err != nil {
		t.Fatal(err)
	}
	if _, err := js.Publish("s", []byte("kept")); err != nil {
		t.Fatal(err)
	}
}

func TestRestartKeepsAddressAndData(t *testing.T) {
	t.Parallel()
	server := start(t, embedded.Options{Dir: filepath.Join(t.TempDir(), "new"), SyncAlways: true})
	url := server.URL()
	if !strings.HasPrefix(url, "nats://127.0.0.1:") || !server.NATS().JetStreamConfig().SyncAlways {
		t.Fatalf("server at %s has %+v", url, server.NATS().JetStreamConfig())
	}
	store(t, connect(t, url), 1)
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if msg, err := connect(t, url).GetMsg("S", 1); err != nil || string(msg.Data) != "kept" {
		t.Fatalf("after the restart: %v, %v", msg, err)
	}
}

func TestClientsSeeTheStoreLimitBesideAReservation(t *testing.T) {
	t.Parallel()
	server := start(t, embedded.Options{Dir: t.TempDir(), ShowStoreLimit: true})
	if _, err := connect(t, server.URL()).AddStream(&nats.StreamConfig{Name: "LIMITED", MaxBytes: 1 << 20}); err != nil {
		t.Fatal(err)
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	js := connect(t, server.URL())
	account, err := js.AccountInfo()
	if want := server.NATS().JetStreamConfig().MaxStore; err != nil || account.Limits.MaxStore != want {
		t.Fatalf("got %+v, %v; want a limit of %d", account, err, want)
	}
	store(t, js, 1)
}

func TestRefusesWhatAnotherServerHolds(t *testing.T) {
	t.Parallel()
	dir, otherDir := t.TempDir(), t.TempDir()
	first := start(t, embedded.Options{Dir: dir})
	if _, err := embedded.Start(embedded.Options{Dir: dir}); !errors.Is(err, embedded.ErrDirInUse) {
		t.Errorf("same directory: %v", err)
	}
	if _, err := embedded.Start(embedded.Options{Dir: otherDir, Port: first.Port()}); !errors.Is(err, embedded.ErrPortInUse) {
		t.Errorf("same port: %v", err)
	}
	start(t, embedded.Options{Dir: otherDir}) // A refused start holds no lock.
	first.Stop()
	start(t, embedded.Options{Dir: dir})
}

func TestReportsAnUnusableStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "jetstream"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := embedded.Start(embedded.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "directory") {
		t.Fatalf("got %v, want the server's complaint about its directory", err)
	}
}

func TestClusterReplicatesAndTakesAMemberBack(t *testing.T) {
	t.Parallel()
	cluster, err := natscluster.Start(t.TempDir(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	store(t, connect(t, cluster.URL()), 3)
	if err := cluster.Servers[0].Restart(); err != nil {
		t.Fatal(err)
	}
	if err := cluster.WaitReady(); err != nil {
		t.Fatal(err)
	}
}
