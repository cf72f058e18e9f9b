package secured

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestTheMainJobNeedsNoMorePermissions(t *testing.T) {
	t.Parallel()
	cluster, site := securednats.Start(t), newSite(t)
	first, second := site.startWorker(t, cluster.Env(securednats.Worker)), site.startWorker(t, cluster.Env(securednats.Worker))
	proctest.Must(t, errors.Join(first.WaitReady(proctest.Context(t)), second.WaitReady(proctest.Context(t))))
	operator := cluster.Env(securednats.Operator)
	scaler, err := client.New(cluster.Connect(t, securednats.Operator), client.Options{})
	proctest.Must(t, err)
	updates, err := scaler.Watch(proctest.Context(t), client.Filter{})
	proctest.Must(t, err)

	added := complete(t, operator, "add", "gpu", "2", "--id", "job-1")
	for update := range updates {
		if update.Result != nil {
			break
		}
	}
	first.Terminate(t)
	if again := complete(t, operator, "add", "gpu", "2", "--id", "job-1"); again.Sequence != added.Sequence {
		t.Errorf("the repeat has the result %+v, want %+v", again, added)
	}
	complete(t, operator, "remove", "gpu", "--node", added.Added[0].ID)
	site.expectSize(t, "gpu", 1)

	team := append(cluster.Env(securednats.Web), "SCALER_SOURCE=web")
	if result := complete(t, team, "add", "ci", "2", "--id", "job-2"); result.Source != "web" {
		t.Errorf("the team's request ended as %+v", result)
	}
	proctest.Run(t, 0, publisher(t, team, "result", "ci", "job-2", "--nats-inbox-prefix", "_web"))
	proctest.Run(t, 3, publisher(t, team, "status"))
	site.expectSize(t, "ci", 2)

	historytest.Await(t, cluster.Connect(t, securednats.Operator), "gpu", []string{added.Added[0].ID, added.Added[1].ID}, []string{added.Added[0].ID})
	proctest.Run(t, 1, publisher(t, operator, "set", "gpu", "99", "--id", "too-many", "--wait"))
	for want, args := range map[string][]string{
		"too-many": {"failed"}, "gpu": {"status"}, "ci-": {"status", "ci"}, "job-1": {"history", "gpu"}, "(base)": {"usage"}, "job-2": {"results"},
	} {
		if output := proctest.Run(t, 0, publisher(t, operator, args...)).Stdout(); !strings.Contains(output, want) {
			t.Errorf("%v does not show %s:\n%s", args, want, output)
		}
	}

	// Enough bytes that the worker's feed has to answer flow control.
	flood := make([]client.Submission, 100)
	for i := range flood {
		flood[i] = client.Submission{Group: "gpu", Request: events.Request{Action: events.Set, Size: 1, Reason: strings.Repeat("x", 40<<10)}}
	}
	receipts, err := scaler.PublishAll(proctest.Context(t), flood)
	proctest.Must(t, err)
	_, err = scaler.Wait(proctest.Context(t), receipts[len(receipts)-1])
	proctest.Must(t, err)

	worker := store.New(jsapi.Conn{Conn: cluster.Connect(t, securednats.Worker)}, events.DefaultNamespace)
	expectRecordsWritable(t, worker)
	expectDrainAnswered(t, cluster, securednats.Drain, worker.Conn.Conn)
	expectDrainAnswered(t, cluster, securednats.Operator, worker.Conn.Conn)
	streams, err := worker.EnsureStreams(proctest.Context(t), store.StreamOptions{Retention: 2 * store.DefaultRetention})
	proctest.Must(t, err)
	for _, stream := range streams.All() {
		if stream.Config.Replicas != 3 {
			t.Errorf("%s has %d replicas", stream.Config.Name, stream.Config.Replicas)
		}
	}
	second.Terminate(t)

	for _, user := range []string{securednats.Worker, securednats.Operator, securednats.Drain} {
		if refused := cluster.Violations(user); len(refused) > 0 {
			t.Errorf("%s was refused:\n%s", user, strings.Join(refused, "\n"))
		}
	}
	if len(cluster.Violations(securednats.Web)) == 0 {
		t.Error("the team's status was refused, yet no violation is seen: the check above proves nothing")
	}
	expectHardened(t, cluster)
	expectRoutesOnlyForPeers(t, cluster)
}

// expectRecordsWritable writes records large enough to have parts, which the next write purges.
func expectRecordsWritable(t *testing.T, worker *store.Store) {
	t.Helper()
	large := make([]byte, 600<<10)
	_, _ = rand.Read(large)
	for _, kind := range []store.Kind{store.Budgets, store.Usages} {
		revision, err := worker.Swap(proctest.Context(t), kind, "other", store.Revision{}, large, 0)
		proctest.Must(t, err)
		_, err = worker.Swap(proctest.Context(t), kind, "other", revision, []byte("{}"), 0)
		proctest.Must(t, err)
		if record, err := worker.Load(proctest.Context(t), kind, "other"); err != nil || string(record.Data) != "{}" {
			t.Errorf("the %s record reads %q: %v", kind, record.Data, err)
		}
	}
}

func expectDrainAnswered(t *testing.T, cluster *securednats.Cluster, user string, worker *nats.Conn) {
	t.Helper()
	const drained = `{"status":"drained"}`
	_, err := cluster.Connect(t, user).Subscribe("scale.drain."+user, func(question *nats.Msg) { _ = question.Respond([]byte(drained)) })
	proctest.Must(t, err)
	eventually(t, "the drain responder's reply", func() bool {
		reply, err := worker.Request("scale.drain."+user, []byte(`{"action":"drain"}`), proctest.Patience)
		return err == nil && string(reply.Data) == drained
	})
}

func expectHardened(t *testing.T, cluster *securednats.Cluster) {
	t.Helper()
	for _, member := range cluster.Servers {
		state, err := member.Varz(nil)
		proctest.Must(t, err)
		if !state.JetStream.Config.SyncAlways || !state.TLSRequired || !state.Cluster.TLSRequired || !state.Cluster.TLSVerify {
			t.Errorf("%s does not sync each write, or takes a connection without TLS: %+v", state.Name, state)
		}
	}
	if _, err := nats.Connect(cluster.URL, nats.RootCAs(cluster.Authority.File), nats.Timeout(proctest.Patience)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting without a login: %v", err)
	}
	for user, subjects := range map[string][]string{
		securednats.Worker:   {"scale.request.gpu", "$JS.API.STREAM.DELETE.SCALE_STATE", "$JS.API.STREAM.PURGE.SCALE_RESULTS"},
		securednats.Operator: {"scale.state.group.gpu", "scale.result.gpu.web.x.completed", "scale.drain.gpu", "$JS.API.STREAM.DELETE.SCALE_STATE"},
		securednats.Drain:    {"scale.request.gpu", "_INBOX.unasked", "$JS.API.STREAM.INFO.SCALE_STATE"},
	} {
		conn := cluster.Connect(t, user)
		for _, subject := range subjects {
			expectRefused(t, conn, subject, conn.Publish(subject, nil))
		}
	}
}

func expectRoutesOnlyForPeers(t *testing.T, cluster *securednats.Cluster) {
	t.Helper()
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(must(os.ReadFile(cluster.Authority.File)))
	files := cluster.Authority.Issue(t, "another-service")
	settings := &tls.Config{RootCAs: authorities, Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(files.Cert, files.Key))}}
	for _, opening := range []string{`CONNECT {"name":"stranger","user":"route","cluster":"scaler"}` + "\r\nPING\r\n", "PING\r\n"} {
		conn, err := tls.Dial("tcp", cluster.Servers[0].ClusterAddr().String(), settings)
		proctest.Must(t, err)
		_, err = conn.Write([]byte(opening))
		proctest.Must(t, err)
		lines := bufio.NewScanner(conn)
		for lines.Scan() {
			if lines.Text() == "PONG" || strings.HasPrefix(lines.Text(), "-ERR") {
				break
			}
		}
		if !strings.Contains(lines.Text(), "Authorization Violation") {
			t.Errorf("a route with another service's certificate that sends %q gets %q: %v", opening, lines.Text(), lines.Err())
		}
		_ = conn.Close()
	}
}

// expectRefused checks that the server refused what was just done with a subject.
func expectRefused(t *testing.T, conn *nats.Conn, subject string, sent error) {
	t.Helper()
	proctest.Must(t, errors.Join(sent, conn.FlushTimeout(proctest.Patience)))
	if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		t.Errorf("%s was not refused %s; its last error is %v", conn.Opts.User, subject, err)
	}
}
