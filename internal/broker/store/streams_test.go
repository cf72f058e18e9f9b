package store_test

import (
	"bufio"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/test/rigs/natscluster"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestAnOperatorsSettingsAndMessagesStay(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	before, err := s.EnsureStreams(t.Context(), store.StreamOptions{})
	must(t, err)
	if names := before.Unreplicated(); len(names) > 0 {
		t.Errorf("a lone server's streams %v count as unreplicated", names)
	}
	name := s.Namespace.RequestsStream()
	storetest.Reshape(t, s, name, func(c *jetstream.StreamConfig) {
		c.MaxBytes, c.Compression, c.Description = 1<<20, jetstream.S2Compression, "ours"
	})
	_, err = storetest.JetStream(t, s).Publish(t.Context(), "scale.request.gpu", []byte("{}"))
	must(t, err)
	want, err := s.Info(t.Context(), name)
	must(t, err)

	want.Config.MaxAge *= 2
	for _, retention := range []time.Duration{want.Config.MaxAge, time.Hour, 0} {
		after, err := s.EnsureStreams(t.Context(), store.StreamOptions{Retention: retention})
		must(t, err)
		if got := after.Requests; !reflect.DeepEqual(got.Config, want.Config) || !got.Created.Equal(before.Requests.Created) || got.State.Msgs != 1 {
			t.Errorf("with a retention of %s the stream is %+v, want %+v", retention, got, want)
		}
	}
}

func TestAStreamOfAnotherKindIsRefusedNotReplaced(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	js, name := storetest.JetStream(t, s), s.Namespace.RequestsStream()
	must(t, js.DeleteStream(t.Context(), name))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{s.AllRequests()}, Retention: jetstream.WorkQueuePolicy})
	must(t, err)
	if _, err := s.EnsureStreams(t.Context(), store.StreamOptions{}); err == nil || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v, want an error that names %s", err, name)
	}
	if info, err := s.Info(t.Context(), name); err != nil || info.Config.Retention != jetstream.WorkQueuePolicy {
		t.Errorf("the stream is now %+v: %v", info, err)
	}
}

func TestReplicasOnlyGrow(t *testing.T) {
	t.Parallel()
	cluster, err := natscluster.Start(t.TempDir(), zerolog.Nop())
	must(t, err)
	t.Cleanup(cluster.Stop)
	s := storetest.Connect(t, cluster.URL())
	for _, step := range []struct{ asked, unreplicated int }{{1, 5}, {0, 5}, {3, 0}, {1, 0}} {
		var streams store.Streams
		storetest.Eventually(t, "the streams", func() bool {
			streams, err = s.EnsureStreams(t.Context(), store.StreamOptions{Replicas: step.asked})
			return err == nil
		})
		if names := streams.Unreplicated(); len(names) != step.unreplicated {
			t.Errorf("after asking for %d replicas, %v have one; want %d such streams", step.asked, names, step.unreplicated)
		}
	}
}

// greeter is a server that gives its version, answers pings, and says that nobody is there to any request.
func greeter(t *testing.T, version string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "INFO {\"version\":%q,\"headers\":true,\"max_payload\":1024}\r\n", version)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			switch words := strings.Fields(lines.Text()); {
			case lines.Text() == "PING":
				fmt.Fprint(conn, "PONG\r\n")
			case len(words) == 4 && words[0] == "PUB":
				fmt.Fprintf(conn, "HMSG %s 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n", words[2])
			}
		}
	}()
	return "nats://" + listener.Addr().String()
}

func TestAnOldServerIsToldTheOldestVersion(t *testing.T) {
	t.Parallel()
	for version, old := range map[string]bool{"1.12.0": true, "2.9.10": true, "2.10.29": true, "2.11.0": false, "2.12.0-RC.1": false, "3.0.0": false} {
		_, err := storetest.Connect(t, greeter(t, version)).EnsureStreams(t.Context(), store.StreamOptions{})
		if named := strings.Contains(fmt.Sprint(err), version+" is too old: scaler needs 2.11.7 or later"); named != old {
			t.Errorf("%s: %v", version, err)
		}
	}
}
