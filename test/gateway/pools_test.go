package gateway

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestAPoolsNodeGetsThePoolsSecretAndItsDoneShrinksTheClaim(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t)
	g := launch(t, cluster.Env("operator"))
	_, token := startNodeWorker(t, cluster.Env("worker"))
	node := *g
	node.token = token
	node.await(t, "/v1/node/bootstrap", http.StatusNoContent)
	node.post(t, checkInPath)

	asTeam := func(args ...string) proctest.Command {
		return proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Env: cluster.Env("web"), Dir: t.TempDir(), Args: args}
	}
	proctest.Start(t, asTeam("bootstrap", "ci", "--source", "web", "--", "echo", "the member's"))
	proctest.Start(t, asTeam("bootstrap", "any", "--source", "web", "--", "sh", "-c", `echo "$SCALER_POOL $SCALER_GROUP $SCALER_CLAIM"`))
	proctest.Run(t, 0, asTeam("claim", "any", "job", "2", "--source", "web", "--wait"))
	var got answer
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		got = node.call(t.Context(), "/v1/node/bootstrap?wait=1m", "", "")
		return got.status == http.StatusOK
	}))
	if got.body != "any ci job\n" {
		t.Errorf("the node got %q", got.body)
	}
	if history := g.expect(t, http.StatusOK, "/v1/groups/any/history", "", "").body; strings.Count(history, `"kind":"held"`) != 2 {
		t.Errorf("the pool's history is %s", history)
	}

	node.post(t, "/v1/node/done")
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		var pool events.Status
		proctest.Must(t, json.Unmarshal([]byte(g.expect(t, http.StatusOK, "/v1/groups/any", "", "").body), &pool))
		return pool.Target == 1 && pool.Size == 1 && pool.Nodes[0].Group == "demo"
	}))
	if refused := append(cluster.Violations("operator"), cluster.Violations("worker")...); len(refused) > 0 {
		t.Errorf("NATS refused: %q", refused)
	}
}
