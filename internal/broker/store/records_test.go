package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/test/rigs/storetest"
)

var must = storetest.Must

// noise does not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func expectRecord(t *testing.T, s *store.Store, revision store.Revision, data []byte, messages uint64) {
	t.Helper()
	record, err := s.Load(t.Context(), store.Groups, "g")
	must(t, err)
	if record.Revision != revision || !bytes.Equal(record.Data, data) {
		t.Fatalf("loaded %d bytes at %v, want %d at %v", len(record.Data), record.Revision, len(data), revision)
	}
	info, err := s.Info(t.Context(), s.StateStream())
	must(t, err)
	if info.State.Msgs != messages {
		t.Fatalf("the stream has %d messages, want %d", info.State.Msgs, messages)
	}
}

func TestRecordsOfAnySizeAreSwappedWhole(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	var revision store.Revision
	for i, step := range []struct {
		size     int
		messages uint64
	}{{10, 1}, {100 << 10, 1}, {2200 << 10, 6}, {1200 << 10, 4}, {10, 1}} {
		stale, data := revision, noise(byte(i), step.size)
		var err error
		revision, err = s.Swap(t.Context(), store.Groups, "g", stale, data, 0)
		must(t, err)
		if _, err := s.Swap(t.Context(), store.Groups, "g", stale, noise(99, step.size), 0); !errors.Is(err, store.ErrLost) {
			t.Fatalf("a stale swap of %d bytes returned %v", step.size, err)
		}
		expectRecord(t, s, revision, data, step.messages)
	}
}

func TestARefusedSwapLeavesNoParts(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	storetest.Reshape(t, s, s.StateStream(), func(c *jetstream.StreamConfig) { c.MaxBytes = 1500 << 10 })
	revision, err := s.Swap(t.Context(), store.Groups, "g", store.Revision{}, []byte("small"), 0)
	must(t, err)
	if _, err := s.Swap(t.Context(), store.Groups, "g", revision, noise(1, 2<<20), 0); err == nil || errors.Is(err, store.ErrLost) {
		t.Fatalf("a swap into a full stream returned %v", err)
	}
	expectRecord(t, s, revision, []byte("small"), 1)
}

func TestASwapThatTimesOutGetsADefiniteAnswer(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		t.Run(fmt.Sprint("overtaken=", overtaken), func(t *testing.T) {
			t.Parallel()
			server, direct := storetest.Start(t)
			link := storetest.NewProxy(t, server.URL())
			slow := storetest.Connect(t, link.URL)
			link.Sent.Hold()
			var revision store.Revision
			answered := make(chan error)
			go func() {
				var err error
				revision, err = slow.Swap(t.Context(), store.Groups, "g", store.Revision{}, []byte("slow"), 0)
				answered <- err
			}()
			storetest.Eventually(t, "the resend", func() bool { return slow.Conn.Stats().OutMsgs >= 2 })

			if !overtaken {
				link.Sent.Release()
				must(t, <-answered)
				expectRecord(t, direct, revision, []byte("slow"), 1)
				return
			}
			winner, err := direct.Swap(t.Context(), store.Groups, "g", store.Revision{}, []byte("quick"), 0)
			must(t, err)
			link.Sent.Release()
			if err := <-answered; !errors.Is(err, store.ErrLost) {
				t.Fatalf("the overtaken swap returned %v", err)
			}
			expectRecord(t, direct, winner, []byte("quick"), 1)
		})
	}
}

func TestRetentionOnlyGrowsAndResultsOutlastRequests(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	const longer = 2 * store.DefaultRetention
	storetest.Reshape(t, s, s.Namespace.RequestsStream(), func(c *jetstream.StreamConfig) { c.MaxAge = longer })
	streams, err := s.EnsureStreams(t.Context(), store.StreamOptions{Retention: time.Hour})
	must(t, err)
	if requests, results := streams.Requests.Config.MaxAge, streams.Results.Config.MaxAge; requests != longer || results != longer {
		t.Errorf("requests are kept for %s and results for %s, want %s", requests, results, longer)
	}
}

// outrun is a link so slow that, before each of its writes, other work is done.
type outrun struct {
	net.Conn
	meanwhile func()
}

func (o *outrun) Dial(network, address string) (_ net.Conn, err error) {
	o.Conn, err = net.Dial(network, address)
	return o, err
}

func (o *outrun) Write(data []byte) (int, error) {
	o.meanwhile()
	return o.Conn.Write(data)
}

func TestRecordsThatAreWrittenFasterThanTheyAreReadAreAllLoaded(t *testing.T) {
	server, s := storetest.Start(t)
	workers, rounds := []string{"a", "b", "c", "d"}, atomic.Int64{}
	conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute), nats.SetCustomDialer(&outrun{meanwhile: func() {
		if rounds.Add(1) > 100 {
			return
		}
		for _, name := range workers {
			if _, err := s.Put(context.Background(), store.Workers, name, []byte(name), 0); err != nil {
				t.Error(err)
			}
		}
	}}))
	must(t, err)
	defer conn.Close()

	records, err := store.New(jsapi.Conn{Conn: conn}, s.Namespace).LoadAll(t.Context(), store.Workers)
	must(t, err)
	var loaded []string
	for _, record := range records {
		loaded = append(loaded, string(record.Data))
	}
	if slices.Sort(loaded); !slices.Equal(loaded, workers) || rounds.Load() > 20 {
		t.Errorf("loaded %q in %d round trips", loaded, rounds.Load())
	}
}
