package secured

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestAWorkerWarnsOfOneReplicaOnACluster(t *testing.T) {
	t.Parallel()
	cluster, site := securednats.Start(t), newSite(t)
	for _, step := range []struct {
		replicas string
		warns    bool
	}{{"1", true}, {"3", false}} {
		worker := site.startWorker(t, append(cluster.Env(securednats.Worker), "SCALER_REPLICAS="+step.replicas))
		proctest.Must(t, worker.WaitReady(proctest.Context(t)))
		worker.Terminate(t)
		if warns := strings.Contains(worker.Stderr(), "one replica on a cluster"); warns != step.warns {
			t.Errorf("with --replicas %s the worker warns: %t", step.replicas, warns)
		}
	}
}
