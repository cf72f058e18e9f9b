package gateway

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

const checkInPath = "/v1/node/check-in"

// startNodeWorker runs a worker whose group ci has one spare, and returns that node's token.
func startNodeWorker(t *testing.T, env []string) (worker *proctest.Worker, token string) {
	t.Helper()
	dir := t.TempDir()
	worker = proctest.StartWorker(t, proctest.Command{Env: env, Dir: dir, Args: []string{"--log-level", "debug", "--config", tempFile(t, `
defaults: {pollInterval: 20ms}
accounts: {dev: {provider: local, dir: ./nodes}}
groups:
  demo: {max: 10}
  ci: {max: 1, spares: 1, checkIn: {url: "http://127.0.0.1:1", timeout: 10m}, spec: {start: 'echo $SCALER_NODE_TOKEN >token'}}
pools: {any: {groups: [ci, demo]}}`)}})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "token"))
		token = strings.TrimSpace(string(text))
		return token != ""
	}))
	return worker, token
}

// post is a node's call, which must succeed. As a node does, it calls again while it is told to: the test's
// polling may have used up its allowance, and a worker that is held up does not answer in time.
func (g *gateway) post(t *testing.T, path string) {
	t.Helper()
	ctx := proctest.Context(t)
	var got answer
	if proctest.Until(ctx, func() bool { got = g.call(ctx, path, "", "{}"); return !got.later() }) != nil || got.status != http.StatusOK {
		t.Fatalf("%s: got %+v", path, got)
	}
}

func (a answer) later() bool {
	return a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable && strings.Contains(a.body, "cannot be answered now")
}

func TestANodeGetsATeamsSecretOnAnAddressThatServesNothingElse(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t)
	address := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	pair := cluster.Authority.Issue(t, "localhost")
	g := launch(t, cluster.Env("operator"), "--node-listen", address, "--tls-cert", pair.Cert, "--tls-key", pair.Key, "--log-level", "debug")
	g.scheme, g.client = "https", trusting(t, cluster.Authority)
	worker, token := startNodeWorker(t, cluster.Env("worker"))
	node := *g
	node.address, node.token = address, token
	node.await(t, "/v1/node/bootstrap", http.StatusNoContent)
	node.post(t, checkInPath)
	g.expect(t, http.StatusNotFound, checkInPath, "", "{}")
	for _, path := range []string{"/", "/healthz", "/v1/groups", "/ui/groups"} {
		node.expect(t, http.StatusNotFound, path, "", "")
	}
	node.expect(t, http.StatusNotFound, requestsPath, "", addTwo)
	node.expect(t, http.StatusRequestHeaderFieldsTooLarge, checkInPath, strings.Repeat("k", 16<<10), "{}")
	probing := cluster.Connect(t, "worker")
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		_, err := probing.Request("scale.gateway", []byte("ci"), nodecall.ProbeTimeout)
		return err == nil
	}))

	asTeam := func(args ...string) proctest.Command {
		return proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Env: cluster.Env("web"), Dir: t.TempDir(), Args: args}
	}
	const claim = "job; $(exit 1)"
	responder := proctest.Start(t, asTeam("bootstrap", "ci", "--source", "web", "--", "sh", "-c",
		`echo "s3cret $SCALER_SOURCE $SCALER_CLAIM"; cat; [ -e tried ] || { : >tried; exit 1; }`))
	proctest.Run(t, 0, asTeam("claim", "ci", claim, "1", "--source", "web", "--wait"))
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		if got := node.call(t.Context(), "/v1/node/bootstrap", "", ""); got.status == http.StatusServiceUnavailable && strings.Contains(got.body, "s3cret") {
			t.Error("a failed command's output reached the node")
		}
		return strings.Contains(responder.Stderr(), "exit status 1")
	}))
	var got answer
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		got = node.call(t.Context(), "/v1/node/bootstrap?wait=1m", "", "")
		return !got.later()
	}))
	if !strings.HasPrefix(got.body, "s3cret web "+claim+"\n"+`{"group":"ci","source":"web","claim":"`+claim+`","node":{"id":`) {
		t.Errorf("%+v", got)
	}
	node.post(t, "/v1/node/done")
	node.await(t, "/v1/node/bootstrap", http.StatusUnauthorized)

	responder.Terminate(t)
	g.Terminate(t)
	if logs := g.Stderr() + worker.Stderr() + responder.Stderr(); strings.Contains(logs, "s3cret") || strings.Contains(logs, token) {
		t.Error("a secret or a token was logged")
	}
	if refused := append(cluster.Violations("operator"), cluster.Violations("worker")...); len(refused) > 0 {
		t.Errorf("NATS refused: %q", refused)
	}
}

func TestWithoutThePermissionsCheckInsAreOffAndTheRestWorks(t *testing.T) {
	t.Parallel()
	denied := &server.SubjectPermission{Deny: []string{"scale.node.*", "scale.gateway", "scale.bootstrap.>"}}
	broker, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoAuthUser: "old",
		Users: []*server.User{{Username: "old", Permissions: &server.Permissions{Publish: denied, Subscribe: denied}}},
	})
	proctest.Must(t, err)
	broker.Start()
	t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
	if !broker.ReadyForConnections(proctest.Patience) {
		t.Fatal("NATS did not start")
	}
	worker, token := startNodeWorker(t, []string{"SCALER_NATS_URL=" + broker.ClientURL()})
	g := start(t, broker.ClientURL())
	g.do(t, "", addTwo)
	g.token = token
	for range 3 {
		g.expect(t, http.StatusServiceUnavailable, checkInPath, "", "{}")
	}
	for _, process := range []*proctest.Process{g.Process, worker.Process} {
		process.Terminate(t)
		if log := process.Stderr(); strings.Count(log, "check-ins are off") != 1 || !strings.Contains(log, "scale.node.*") {
			t.Errorf("it should say once what it lacks:\n%s", log)
		}
	}
}
