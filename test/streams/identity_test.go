package streams

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/worker"
)

// misdater is a link on which the streams' creation times can be off, as they are on some servers after a restart or
// a change of leader.
type misdater struct {
	net.Conn
	// swaps has the text to put in the place of each.
	swaps atomic.Pointer[map[string]string]
	told  atomic.Int64
}

func (m *misdater) Dial(network, address string) (_ net.Conn, err error) {
	m.Conn, err = net.Dial(network, address)
	return m, err
}

func (m *misdater) Read(data []byte) (int, error) {
	n, err := m.Conn.Read(data)
	if swaps := m.swaps.Load(); swaps != nil {
		for truth, lie := range *swaps {
			if i := bytes.Index(data[:n], []byte(truth)); i >= 0 {
				copy(data[i:], lie)
				m.told.Add(1)
			}
		}
	}
	return n, err
}

func (m *misdater) begin(r *rig, shift func(created time.Time) time.Time) {
	swaps := map[string]string{}
	for _, stream := range []string{requests, state} {
		created := r.stream(stream).CachedInfo().Created
		truth := created.Format(time.RFC3339Nano)
		// A message must keep its length.
		lie := shift(created).UTC().Format("2006-01-02T15:04:05.000000000")[:len(truth)-1]
		swaps[`"created":"`+truth] = `"created":"` + lie
	}
	m.swaps.Store(&swaps)
}

func slightlyLater(created time.Time) time.Time { return created.Add(100 * time.Microsecond) }

func (m *misdater) link(r *rig) func(*worker.Options) {
	return func(o *worker.Options) { o.Conn = r.connect("worker", nats.SetCustomDialer(m)) }
}

func TestAnotherCreationTimeRenamesNoRequest(t *testing.T) {
	t.Parallel()
	for name, shift := range map[string]func(time.Time) time.Time{
		"slightly later": slightlyLater,
		"earlier":        func(created time.Time) time.Time { return created.Add(-time.Hour) },
		"the restart's":  func(time.Time) time.Time { return time.Now() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, account{})
			w := r.start()
			id := fmt.Sprintf("seq-%d-%d", r.stream(requests).CachedInfo().Created.UnixNano(), r.send("demo", `{"action":"add","count":3}`))
			_, err := r.client.Wait(r.ctx(), client.Receipt{Group: "demo", Source: "default", ID: id})
			must(t, err)
			w.stop()

			// Without its record the group reads every request again, and only their ids keep them from counting.
			must(t, r.stream(state).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.state.group.demo")))
			var m misdater
			m.begin(r, shift)
			w = r.start(m.link(r))
			r.send("demo", `{"action":"add","count":1}`)
			r.expectNodes(4)
			r.awaitAllResults()
			w.stop()

			// The first leader is back.
			must(t, r.stream(state).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.state.group.demo")))
			r.start()
			r.expectNodes(4)
		})
	}
}

func TestAnotherCreationTimeDoesNotMakeAWorkerRejoin(t *testing.T) {
	r := newRig(t, account{})
	var m misdater
	r.start(m.link(r))
	r.do(add("a", 1))
	m.begin(r, slightlyLater)
	r.deleteFeeds()
	r.expectNodes(1)
	r.edit(progress, func(c *config) { c.Discard = jetstream.DiscardNew })
	eventually(t, "a check of the streams", func() bool { return strings.Contains(r.logged(), progress+" now has") })
	r.expectNodes(1)
	if m.told.Load() == 0 || strings.Contains(r.logged(), "replaced") {
		t.Error("the worker took a stream for a new one")
	}
}

// Tools that keep a stream's settings make it again with its metadata, and its sequences start again.
func TestAStreamMadeAgainWithItsMetadataIsNew(t *testing.T) {
	// The worker must not be the first to make it again.
	r := newRig(t, account{denied: []string{"$JS.API.STREAM.CREATE.>"}})
	r.start(func(o *worker.Options) { o.Conn = r.conn }).stop()
	r.start()
	r.send("demo", `{"action":"add","count":1}`)
	r.expectNodes(1)
	kept := r.config(requests).Metadata
	r.remake(requests, func(c *config) { c.Metadata = kept })
	r.send("demo", `{"action":"add","count":1}`)
	r.expectNodes(2)
}

// A worker that has yet to notice the new stream may store an old request's result after its twin has come.
func TestALateResultDoesNotAnswerItsTwinInANewStream(t *testing.T) {
	r := newRig(t, account{})
	w := r.start()
	r.send("demo", `{"action":"add","count":1}`)
	r.awaitAllResults()
	w.stop()
	late := r.takeOnlyResult()

	kept := r.config(requests).Metadata
	r.remake(requests, func(c *config) { c.Metadata = kept })
	r.send("demo", `{"action":"add","count":1}`)
	_, err := r.js.PublishMsg(r.ctx(), late)
	must(t, err)
	r.start()
	r.expectNodes(2)
}

func TestAResultWithoutItsRequestsTimeKeepsItsIDToo(t *testing.T) {
	r := newRig(t, account{})
	w := r.start()
	r.send("demo", `{"action":"add","count":3}`)
	r.awaitAllResults()
	w.stop()
	older := r.takeOnlyResult()
	older.Header.Del(jsapi.RequestedHeader)
	_, err := r.js.PublishMsg(r.ctx(), older)
	must(t, err)

	must(t, r.stream(state).Purge(r.ctx(), jetstream.WithPurgeSubject("scale.state.group.demo")))
	var m misdater
	m.begin(r, slightlyLater)
	r.start(m.link(r))
	r.expectNodes(3)
}

func (r *rig) takeOnlyResult() *nats.Msg {
	result, err := r.stream(results).GetMsg(r.ctx(), 1)
	must(r.t, err)
	must(r.t, r.stream(results).Purge(r.ctx()))
	return &nats.Msg{Subject: result.Subject, Header: result.Header, Data: result.Data}
}

func TestPurgedRecordsAreWrittenAgain(t *testing.T) {
	r := newRig(t, account{})
	r.start()
	r.do(add("a", 1))
	must(t, r.stream(state).Purge(r.ctx()))
	eventually(t, "the group to be written again", func() bool {
		status, err := r.client.Status(r.ctx(), "demo")
		return err == nil && status.Served && status.Base == 1
	})
}
