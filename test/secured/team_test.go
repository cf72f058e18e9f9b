package secured

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

const (
	getResult = "$JS.API.DIRECT.GET.SCALE_RESULTS."
	// secret is in the other team's request, and so in its result.
	secret = "batch-only"
)

// teams is a cluster on which web and batch each have one result.
type teams struct {
	*securednats.Cluster
	site
	admin *store.Store
}

func TestATeamIsConfinedToItsSource(t *testing.T) {
	t.Parallel()
	c := teams{Cluster: securednats.Start(t, "batch"), site: newSite(t)}
	c.admin = store.New(jsapi.Conn{Conn: c.Connect(t, securednats.Admin)}, events.DefaultNamespace)
	proctest.Must(t, c.startWorker(t, c.Env(securednats.Worker)).WaitReady(proctest.Context(t)))

	// All that web may listen to, from before the other team and the operator do anything.
	listener, heard := c.Connect(t, securednats.Web), make(chan *nats.Msg, 4096)
	for _, subject := range []string{"_INBOX.>", "_web.>", "scale.result.*.web.>"} {
		_, err := listener.ChanSubscribe(subject, heard)
		proctest.Must(t, errors.Join(err, listener.Flush()))
	}
	complete(t, c.Env("batch"), "add", "gpu", "1", "--source", "batch", "--id", "theirs", "--reason", secret)
	complete(t, c.Env(securednats.Web), "add", "gpu", "1", "--source", "web", "--id", "ours")
	proctest.Run(t, 0, publisher(t, c.Env(securednats.Operator), "result", "gpu", "theirs", "--source", "batch"))

	t.Run("subjects", c.otherSubjectsAreRefused)
	t.Run("body", c.theSubjectOutranksTheBody)
	t.Run("gets", c.aGetCannotBeWidened)
	t.Run("reply subjects", c.repliesStayInTheAccount)
	t.Run("headers", c.headersReachNobodyElse)
	t.Run("size", c.largeRequestsAreRefused)

	c.expectSize(t, "gpu", 2)
	proctest.Must(t, listener.Flush())
	if len(heard) == 0 {
		t.Error("web did not even hear its own result")
	}
	for len(heard) > 0 {
		if message := <-heard; strings.Contains(string(message.Data), secret) || strings.Contains(string(message.Data), "io.nats.jetstream") {
			t.Errorf("web overheard %s: %s", message.Subject, message.Data)
		}
	}
}

func (c teams) otherSubjectsAreRefused(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	for _, subject := range []string{
		"scale.request.gpu", "scale.request.gpu.batch", "scale.request.gpu.*", "scale.request.gpu.batch.web",
		"scale.result.gpu.web.x.completed", "scale.event.gpu.accepted", "scale.state.group.gpu", "scale.drain.gpu", "_INBOX.x",
		getResult + "scale.result.gpu.batch.theirs.*", getResult + "scale.result.gpu.*.theirs.*", getResult + "scale.result.>",
		"$JS.API.DIRECT.GET.SCALE_RESULTS", "$JS.API.STREAM.MSG.GET.SCALE_RESULTS", "$JS.API.STREAM.INFO.SCALE_RESULTS",
		"$JS.API.CONSUMER.CREATE.SCALE_RESULTS", "$JS.API.CONSUMER.CREATE.SCALE_RESULTS.c.scale.result.*.web.>",
		"$JS.API.CONSUMER.DURABLE.CREATE.SCALE_RESULTS.c", "$JS.API.STREAM.CREATE.MIRROR", "$JS.API.STREAM.SNAPSHOT.SCALE_RESULTS",
	} {
		expectRefused(t, web, subject, web.Publish(subject, nil))
	}
	for _, subject := range []string{
		">", "scale.result.>", "scale.result.*.*.>", "scale.result.gpu.batch.>", "scale.request.>", "scale.event.>", "scale.state.>", "_batch.>",
	} {
		_, err := web.SubscribeSync(subject)
		expectRefused(t, web, subject, err)
	}
	proctest.Run(t, 3, publisher(t, c.Env(securednats.Web), "remove", "gpu", "1", "--source", "batch"))
	proctest.Run(t, 3, publisher(t, c.Env(securednats.Web), "result", "gpu", "theirs", "--source", "batch"))
}

func (c teams) theSubjectOutranksTheBody(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	operator, err := client.New(c.Connect(t, securednats.Operator), client.Options{})
	proctest.Must(t, err)
	for id, message := range map[string]*nats.Msg{
		"plain": {Data: []byte(`{"id":"plain","source":"batch","action":"resume"}`)},
		"structured": {Data: []byte(`{"specversion":"1.0","type":"x","id":"structured","source":"batch",` +
			`"data":{"action":"resume"}}`)},
		"binary": {
			Header: nats.Header{"ce-specversion": {"1.0"}, "ce-type": {"x"}, "ce-id": {"binary"}, "ce-source": {"batch"}},
			Data:   []byte(`{"action":"resume"}`),
		},
	} {
		message.Subject = "scale.request.gpu.web"
		_, err := web.RequestMsg(message, proctest.Patience)
		proctest.Must(t, err)
		eventually(t, id+" to end as web's", func() bool {
			_, err := operator.Result(t.Context(), "gpu", "web", id)
			return err == nil
		})
		if _, err := operator.Result(t.Context(), "gpu", "batch", id); !errors.Is(err, client.ErrNoResult) {
			t.Errorf("%s as batch's: %v", id, err)
		}
	}
}

func (c teams) aGetCannotBeWidened(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	for _, body := range []string{
		`{"seq":1}`, `{"last_by_subj":"scale.result.gpu.batch.>"}`, `{"next_by_subj":"scale.result.gpu.batch.>"}`,
		`{"multi_last":["scale.result.gpu.batch.>"]}`, `{"seq":1,"batch":10}`, `{"start_time":"2000-01-01T00:00:00Z"}`,
	} {
		reply, err := web.Request(getResult+"scale.result.gpu.web.ours.*", []byte(body), proctest.Patience)
		proctest.Must(t, err)
		if strings.Contains(string(reply.Data), secret) {
			t.Errorf("a get with the body %s returned %s", body, reply.Data)
		}
	}
}

// The server answers wherever the reply subject points. In the workers' account a stream would store that answer.
func (c teams) repliesStayInTheAccount(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	targets := []string{"scale.request.ci.batch", "scale.result.ci.batch.forged.completed", "scale.state.group.forged", "scale.event.forged.drift"}
	overheard := make(chan *nats.Msg, 64)
	for _, target := range targets {
		_, err := c.admin.Conn.ChanSubscribe(target, overheard)
		proctest.Must(t, errors.Join(err, c.admin.Conn.Flush()))
	}
	for _, target := range targets {
		proctest.Must(t, web.PublishRequest(getResult+"scale.result.gpu.web.ours.*", target, nil))
		proctest.Must(t, web.PublishRequest("scale.request.gpu.web", target, []byte(`{"action":"resume"}`)))
	}
	proctest.Must(t, web.Flush())
	// The operator is in that account, and shows that the hazard is real.
	const control = "scale.event.control.drift"
	proctest.Must(t, c.Connect(t, securednats.Operator).PublishRequest(getResult+"scale.result.gpu.web.ours.*", control, nil))
	eventually(t, "the operator's reply to be stored", func() bool { return c.subjects(t)[control] > 0 })
	// This is answered after those.
	complete(t, c.Env(securednats.Web), "resume", "gpu", "--source", "web")

	proctest.Must(t, c.admin.Conn.Flush())
	stored := c.subjects(t)
	for _, target := range targets {
		if stored[target] > 0 || len(overheard) > 0 {
			t.Errorf("%s has %d messages, and %d replies reached the workers' account", target, stored[target], len(overheard))
		}
	}
}

func (c teams) headersReachNobodyElse(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	const target = "scale.request.gpu.batch"
	send := func(header nats.Header) *nats.Msg {
		return &nats.Msg{Subject: "scale.request.gpu.web", Header: header, Data: []byte(`{"action":"resume"}`)}
	}
	// The oldest server knows no schedules, and lets a trace go to any subject of the team's own account.
	strict := jsapi.AtLeast(web.ConnectedServerVersion(), 2, 15)
	for _, header := range []nats.Header{
		{"Nats-Rollup": {"all"}},
		{"Nats-Schedule": {"@at 2000-01-01T00:00:00Z"}, "Nats-Schedule-Target": {target}},
		{"Nats-TTL": {"1s"}},
	} {
		reply, err := web.RequestMsg(send(header), proctest.Patience)
		proctest.Must(t, err)
		if !strings.Contains(string(reply.Data), `"error"`) && (strict || header.Get("Nats-Schedule") == "") {
			t.Errorf("%v was answered with %s", header, reply.Data)
		}
	}
	traced := web.PublishMsg(send(nats.Header{"Nats-Trace-Dest": {target}}))
	proctest.Must(t, traced)
	if strict {
		expectRefused(t, web, target, traced)
	}
	// These say where a message came from when the server sets them, and must mean nothing from a sender.
	_, err := web.RequestMsg(send(nats.Header{"Nats-Subject": {target}, "Nats-Stream": {"SCALE_REQUESTS"}}), proctest.Patience)
	proctest.Must(t, err)
	complete(t, c.Env(securednats.Web), "resume", "gpu", "--source", "web")

	others := c.subjects(t)
	maps.DeleteFunc(others, func(subject string, _ uint64) bool { return !strings.Contains(subject, ".batch") })
	if want := map[string]uint64{target: 1, "scale.result.gpu.batch.theirs.completed": 1}; !maps.Equal(others, want) {
		t.Errorf("batch has the messages %v, want %v", others, want)
	}
}

func (c teams) largeRequestsAreRefused(t *testing.T) {
	web := c.Connect(t, securednats.Web)
	proctest.Must(t, web.Flush())
	if _, err := web.Request("scale.request.gpu.web", make([]byte, 4097), proctest.Patience); !errors.Is(err, nats.ErrMaxPayload) {
		t.Errorf("a request of over 4 KiB: %v", err)
	}
}

// subjects counts the messages on each subject of the streams, but for the history, which is written late.
func (c teams) subjects(t *testing.T) map[string]uint64 {
	t.Helper()
	counts := map[string]uint64{}
	for _, stream := range []string{"SCALE_REQUESTS", "SCALE_RESULTS", "SCALE_EVENTS", "SCALE_STATE"} {
		info, err := c.admin.Info(proctest.Context(t), stream, jetstream.WithSubjectFilter(">"))
		proctest.Must(t, err)
		maps.Copy(counts, info.State.Subjects)
	}
	return counts
}
