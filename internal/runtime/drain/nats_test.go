package drain_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestOnlyAWellFormedReplyIsAnAnswer(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	drainer := drain.NATS{Conn: s.Conn.Conn, Namespace: s.Namespace}
	for _, action := range []events.DrainAction{events.Drain, events.Undrain} {
		if _, err := drainer.Ask(t.Context(), events.DrainRequest{Action: action, Group: "g"}); err == nil {
			t.Errorf("a %s that nobody heard succeeded", action)
		}
	}
	for body, want := range map[string]events.DrainStatus{
		`{"status":"drained"}`: events.Drained, `{"Status":"Draining"}`: events.Draining, `{"status":"refused"}`: events.Refused,
		`{"status":"ok"}`: "", `drained`: "", `{}`: "", ``: "",
	} {
		subscription, err := s.Conn.Subscribe(s.Namespace.DrainSubject("g"), func(m *nats.Msg) { _ = m.Respond([]byte(body)) })
		storetest.Must(t, err)
		reply, err := drainer.Ask(t.Context(), events.DrainRequest{Action: events.Drain, Group: "g"})
		if reply.Status != want || (err != nil) != (want == "") {
			t.Errorf("the reply %s gave %q and %v", body, reply.Status, err)
		}
		storetest.Must(t, subscription.Unsubscribe())
	}
}
