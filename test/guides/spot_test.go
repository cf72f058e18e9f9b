package guides

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/guidetest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestFromSpotToOnDemandToHetzner(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin, "../simclouds").CombinedOutput(); err != nil {
		t.Fatalf("build simclouds: %v\n%s", err, output)
	}

	g := guidetest.Open(t, pages+"spot.md", "SCALER_NATS_URL="+proctest.StartNATS(t, proctest.FreePort(t)).URL())
	g.Run(fmt.Sprintf("PATH='%s':$PATH", bin))
	expectSpread := func(want string) {
		t.Helper()
		var pool events.Status
		g.Run("scaler-publisher status ci --json > status.json")
		g.Read(filepath.Join(g.Dir, "status.json"), &pool)
		counts := map[string]int{}
		for _, node := range pool.Nodes {
			counts[node.Group]++
		}
		if got := fmt.Sprint(counts); got != want {
			t.Fatalf("the pool has %s, want %s", got, want)
		}
	}
	g.Next("2 accounts, 3 groups, 1 pool")
	g.Next(" in spot ")
	expectSpread("map[spot:2]")
	g.Next(" in ondemand ", " in hetzner ", "PASSED OVER", "out_of_stock")
	expectSpread("map[hetzner:1 ondemand:2 spot:3]")
	g.Next("spot/i-", "the cloud took it back")
	g.Next("\nspot ", "\nondemand ", "\nhetzner ")
	expectSpread("map[ondemand:1 spot:2]")
	g.Run("scaler-publisher status; scaler-publisher status spot", "pool of spot > ondemand > hetzner", "build (pool ci)")
	g.Run(`scaler-publisher retry spot "$(scaler-publisher failed spot | grep -o 'pool-[^ ]*' | head -n 1)" || true`, "pool ci sent it")
	g.Next("machines that still exist: ", " of its 3")
}
