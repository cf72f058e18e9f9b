package jsapi

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestOnlyAnAcknowledgementGivesASequence(t *testing.T) {
	for reply, want := range map[string]uint64{
		`{"stream":"S","seq":7}`:                    7,
		`{"stream":"S","seq":7,"duplicate":true}`:   7,
		`{"stream":"S", "domain":"d", "seq":7}`:     7,
		`{"stream":"S","seq":0}`:                    0,
		`{"stream":"S","seq":7,"error":{"code":1}}`: 0,
		`{"stream":"S"}`:                            0,
		`+OK`:                                       0,
	} {
		if ack := parseAck([]byte(reply), ""); ack.Sequence != want || (ack.Err == nil) != (want != 0) {
			t.Errorf("%s reads as %+v", reply, ack)
		}
	}
	if ack := parseAck([]byte(`{"error":{"code":400,"err_code":10071},"stream":"S","seq":0}`), "0"); !errors.Is(ack.Err, ErrMismatch) {
		t.Errorf("a wrong expectation reads as %+v", ack)
	}
}

func TestALateReplyReachesNoOtherRound(t *testing.T) {
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir()})
	proctest.Must(t, err)
	defer server.Stop()
	conn, err := nats.Connect(server.URL())
	proctest.Must(t, err)
	defer conn.Close()

	over, err := openInbox(conn, 2)
	proctest.Must(t, err)
	over.close()
	current, err := openInbox(conn, 2)
	proctest.Must(t, err)
	proctest.Must(t, conn.Publish(over.prefix+"0", []byte("late")))
	proctest.Must(t, conn.Publish(current.prefix+"0", []byte("mine")))
	if reply := <-current.replies; string(reply.Data) != "mine" {
		t.Errorf("the round got %q", reply.Data)
	}

	conn.Close()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		boardsMu.Lock()
		defer boardsMu.Unlock()
		return boards[conn] == nil
	}))
}
