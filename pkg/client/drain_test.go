package client_test

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestASlowVerdictWaitsForTheNextQuestionUnlessTheDrainIsCalledOff(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Workers: -1})
	decided, stopped := make(chan struct{}), make(chan error)
	var drains atomic.Int32
	ctx, stop := context.WithCancel(proctest.Context(t))
	go func() {
		stopped <- env.Client.ServeDrain(ctx, "ci", func(_ context.Context, request events.DrainRequest) events.DrainReply {
			if request.Action == events.Undrain || drains.Add(1) > 2 {
				return events.DrainReply{Status: events.Refused}
			}
			<-decided
			return events.DrainReply{Status: events.Drained}
		})
	}()
	expect := func(action events.DrainAction, want events.DrainStatus) {
		t.Helper()
		body, _ := json.Marshal(events.DrainRequest{Action: action, Node: events.Node{ID: "n"}})
		var reply events.DrainReply
		proctest.Must(t, proctest.Until(ctx, func() bool {
			message, err := env.Conn.RequestWithContext(ctx, "scale.drain.ci", body)
			return err == nil && json.Unmarshal(message.Data, &reply) == nil
		}))
		if reply.Status != want {
			t.Errorf("the reply is %q, want %q", reply.Status, want)
		}
	}
	expect(events.Drain, events.Draining)
	decided <- struct{}{}
	expect(events.Drain, events.Drained)

	expect(events.Drain, events.Draining)
	decided <- struct{}{}
	expect(events.Undrain, events.Refused)
	expect(events.Drain, events.Refused)
	stop()
	proctest.Must(t, <-stopped)
}
