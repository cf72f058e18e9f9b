package secured

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

// This follows "Replacing a lost NATS server" in docs/deploy.md. In the end no disk is left that saw the first request.
func TestEachServerIsReplacedByAnEmptyOne(t *testing.T) {
	t.Parallel()
	cluster, site := securednats.Start(t), newSite(t)
	proctest.Must(t, site.startWorker(t, append(cluster.Env(securednats.Worker), "SCALER_LEASE=3s")).WaitReady(proctest.Context(t)))
	operator := cluster.Env(securednats.Operator)
	admin := must(cluster.Connect(t, securednats.Admin).JetStream())
	claimed := complete(t, operator, "claim", "gpu", "job", "2", "--id", "first")

	for i, lost := range cluster.Servers {
		lost.Shutdown()
		lost.WaitForShutdown()
		complete(t, operator, "add", "gpu", "1", "--id", fmt.Sprint("without-", i))

		fresh := cluster.StartEmpty(t, i)
		eventually(t, fresh.Name()+" to catch up", func() bool {
			health := httptest.NewRecorder()
			fresh.HandleHealthz(health, httptest.NewRequest(http.MethodGet, "/healthz", nil))
			return health.Code == http.StatusOK && replicasAreCurrent(admin)
		})
	}

	if again := complete(t, operator, "claim", "gpu", "job", "2", "--id", "first"); again.Sequence != claimed.Sequence {
		t.Errorf("the repeat has the result %+v, want %+v", again, claimed)
	}
	site.expectSize(t, "gpu", 5)
	complete(t, operator, "release", "gpu", "job", "--node", claimed.Added[0].ID, "--node", claimed.Added[1].ID)
	site.expectSize(t, "gpu", 3)
}

func replicasAreCurrent(js nats.JetStreamContext) bool {
	for _, stream := range []string{"SCALE_STATE", "SCALE_REQUESTS", "SCALE_RESULTS", "SCALE_EVENTS", "SCALE_HISTORY"} {
		info, err := js.StreamInfo(stream)
		if err != nil || len(info.Cluster.Replicas) != 2 ||
			slices.ContainsFunc(info.Cluster.Replicas, func(peer *nats.PeerInfo) bool { return !peer.Current }) {
			return false
		}
	}
	return true
}
