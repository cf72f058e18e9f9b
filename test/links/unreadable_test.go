package links

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// spoil makes the file that holds a stream's messages so far impossible to open. The stream still takes new ones.
func (r *rig) spoil(stream string) (mend func()) {
	// A small limit gives the stream small files from the next start on.
	storetest.Reshape(r.t, r.store, stream, func(config *jetstream.StreamConfig) { config.MaxBytes = 127_000 })
	r.restart()
	subject := strings.Replace(must(r.store.Info(r.ctx(), stream)).Config.Subjects[0], ">", "filler.filler", 1)
	for range 2 {
		must(r.js.Publish(r.ctx(), subject, make([]byte, 31_000)))
	}
	r.restart()
	file := filepath.Join(r.dir, "n0", "jetstream", "A", "streams", stream, "msgs", "1.blk")
	proctest.Must(r.t, errors.Join(os.Rename(file, file+".kept"), os.Symlink(file, file)))
	// The server forgets a file that has been read through, unless it has just written to it.
	messages := must(r.js.Stream(r.ctx(), stream))
	eventually(r.t, "the server to need the file", func() bool {
		held := messages.CachedInfo().State
		_, err := messages.GetMsg(r.ctx(), held.FirstSeq)
		for sequence := held.FirstSeq + 1; sequence <= held.LastSeq; sequence++ {
			_, _ = messages.GetMsg(r.ctx(), sequence)
		}
		return errors.Is(err, jetstream.ErrMsgNotFound)
	})
	return func() { proctest.Must(r.t, os.Rename(file+".kept", file)) }
}

func (r *rig) restart() {
	reconnects := r.store.Conn.Stats().Reconnects
	r.stopServers()
	r.startServer(0, "")
	eventually(r.t, "the connection", func() bool { return r.store.Conn.Stats().Reconnects > reconnects && r.store.Conn.IsConnected() })
}

func TestAResultThatCannotBeReadStillEndsItsID(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	worker := r.startWorker()
	r.finish(adds(12)...)
	worker.Terminate(t)
	mend := r.spoil(results)

	var keys []events.Key
	for i := range 12 {
		keys = append(keys, events.NewKey("demo", "web", fmt.Sprint("a", i)))
	}
	for _, some := range [][]events.Key{keys[:1], keys} {
		if found, err := idempotency.NewStore(r.store.Conn.Conn, events.DefaultNamespace).Lookup(r.ctx(), some); err == nil {
			t.Errorf("a lookup of %d ids found %d", len(some), len(found))
		}
	}
	if _, err := r.client.Result(r.ctx(), "demo", "web", "a0"); err == nil || errors.Is(err, client.ErrNoResult) {
		t.Errorf("reading a result: %v", err)
	}

	must(r.client.PublishAll(r.ctx(), adds(12)))
	worker = r.startWorker()
	eventually(t, "the worker to meet the failure", func() bool {
		return strings.Contains(worker.Stderr(), "its server cannot read") || worker.Logged("demo", "a0")
	})
	mend()
	r.expectNodes(12)
}

func TestWhatCannotBeReadIsNotMissing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stream string
		count  func(context.Context, *store.Store) (int, error)
	}{
		"a record": {state, func(ctx context.Context, s *store.Store) (int, error) {
			record, err := s.Load(ctx, store.Groups, "demo")
			return len(record.Data), err
		}},
		"all records": {state, func(ctx context.Context, s *store.Store) (int, error) {
			records, err := s.LoadAll(ctx, store.Groups)
			return len(records), err
		}},
		"a group's requests": {requests, func(ctx context.Context, s *store.Store) (int, error) {
			found, err := s.Requests(ctx, "demo", 0, 10)
			return len(found), err
		}},
		"a request": {requests, func(ctx context.Context, s *store.Store) (int, error) {
			found, err := s.RequestsAt(ctx, 1)
			return len(found), err
		}},
		"the next request": {requests, func(ctx context.Context, s *store.Store) (int, error) {
			next, err := s.RequestFrom(ctx, 1)
			return int(next.Sequence), err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "")
			must(r.store.Put(r.ctx(), store.Groups, "demo", []byte("1"), 0))
			must(r.client.Publish(r.ctx(), "demo", add("a", 1)))
			mend := r.spoil(c.stream)
			if count, err := c.count(r.ctx(), r.store); err == nil {
				t.Errorf("the failing store has %d", count)
			}
			mend()
			// The oldest server goes on missing what it has once failed to load.
			r.restart()
			if count, err := c.count(r.ctx(), r.store); count != 1 {
				t.Errorf("the mended store has %d: %v", count, err)
			}
		})
	}
}

func TestAUserWhoMayNotDescribeStreamsIsRefusedOnceAndStillReads(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	conn := r.connect("reader")
	scaler, ended := must(client.New(conn, client.Options{})), idempotency.NewStore(conn, events.DefaultNamespace)
	for range 3 {
		if found, err := ended.Lookup(r.ctx(), []events.Key{events.NewKey("demo", "web", "a")}); err != nil || len(found) > 0 {
			t.Errorf("a lookup found %v: %v", found, err)
		}
		if _, err := scaler.Result(r.ctx(), "demo", "web", "a"); !errors.Is(err, client.ErrNoResult) {
			t.Errorf("reading a result: %v", err)
		}
		if _, err := scaler.Status(r.ctx(), "demo"); !errors.Is(err, client.ErrUnknownGroup) {
			t.Errorf("reading a status: %v", err)
		}
	}
	if refusals := r.refusals.Load(); refusals > 2 {
		t.Errorf("two streams were refused %d times", refusals)
	}
}

// A server whose store fails while it checks a write's guard refuses the write as it does one that came second.
func TestAResultThatAFailingStoreRefusedIsNotTakenForStored(t *testing.T) {
	t.Parallel()
	conn := newRig(t, "").store.Conn.Conn
	must(conn.Subscribe("failing.result.>", func(write *nats.Msg) {
		_ = write.Respond(must(json.Marshal(server.JSPubAckResponse{Error: server.NewJSStreamWrongLastSequenceError(0)})))
	}))
	entry := idempotency.Entry{Key: events.NewKey("demo", "web", "a"), Result: events.Result{Outcome: events.Completed}}
	if stored, err := idempotency.NewStore(conn, "failing").Put(t.Context(), []idempotency.Entry{entry}); len(stored) > 0 || err == nil {
		t.Errorf("%d results count as stored: %v", len(stored), err)
	}
}

// The server's index takes such a subject for a match where its search for the next message does not.
func TestASubjectThatSpellsAWildcardIsNoFailingStore(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, subject := range []string{"demo.>", "demo.*", ">", "*", "*.>", ">.web", "demo.>.web"} {
		must(r.js.Publish(r.ctx(), "scale.request."+subject, []byte("{}")))
		for _, group := range []string{"demo", "other", "*", ">"} {
			if _, err := r.store.Requests(r.ctx(), group, 0, 10); err != nil {
				t.Errorf("after a request on %s, those of %s: %v", subject, group, err)
			}
		}
	}
}
