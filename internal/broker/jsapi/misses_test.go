package jsapi_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func TestOnlyALeadersListOfSubjectsIsWhole(t *testing.T) {
	_, s := storetest.Start(t)
	for stream, c := range map[string]struct {
		answer string
		whole  bool
	}{
		"ALONE":      {`{"total":1,"state":{"subjects":{"a":1}}}`, true},
		"LED":        {`{"total":1,"state":{"subjects":{"a":1}},"cluster":{"name":"c","leader":"n1"}}`, true},
		"LEADERLESS": {`{"total":1,"state":{"subjects":{"a":1}},"cluster":{"name":"c"}}`, false},
		"PAGED":      {`{"total":2,"state":{"subjects":{"a":1}}}`, false},
	} {
		conn := jsapi.Conn{Conn: s.Conn.Conn, Domain: "mock"}
		_, err := conn.Subscribe(conn.API("STREAM.INFO."+stream), func(m *nats.Msg) { _ = m.Respond([]byte(c.answer)) })
		storetest.Must(t, err)
		if subjects, whole, err := jsapi.Subjects(t.Context(), conn, stream, "*"); err != nil || whole != c.whole || len(subjects) != 1 {
			t.Errorf("%s: got %q, %t, %v", stream, subjects, whole, err)
		}
	}
}
