package guides

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func natsVariable(t *testing.T) string {
	return "SCALER_NATS_URL=" + proctest.StartNATS(t, proctest.FreePort(t)).URL()
}

func TestCIRunners(t *testing.T) {
	t.Parallel()
	g := open(t, "ci-runners.md", natsVariable(t))
	g.next()
	g.next()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return len(g.nodeFiles("ci")) > 0 }))
	if completed := strings.Count(g.next(), " completed: "); completed != 150 {
		t.Fatalf("%d jobs have a runner, want 150", completed)
	}
	g.expectNodes("ci", 150)

	runners := g.nodeFiles("ci")
	g.next("start-151 completed")
	if !slices.Equal(g.nodeFiles("ci"), runners) {
		t.Fatal("the next job did not get the warm runner")
	}
	g.next("1 node removed", "149 claimed")
	g.expectNodes("ci", 149)
	g.next()
}

// dateAt defines a date command whose clock stands still, for "date -u" with GNU's -d or BSD's -v.
func dateAt(now time.Time) string {
	return `date() {
		now='` + now.Format(time.DateTime) + `'
		case $2 in
		-d) command date -u -d "$now UTC $3" "$4" ;;
		*) command date -u -j "$2" -f '%F %T' "$now" "$3" ;;
		esac
	}`
}

func TestNightlyBatch(t *testing.T) {
	t.Parallel()
	g := open(t, "nightly-batch.md", natsVariable(t))
	g.next()
	// Cron fires before midnight and after it. The night is one to come, so that the claim cannot end during the test.
	nightly, midnight := g.blocks[0], time.Now().UTC().Truncate(24*time.Hour).Add(48*time.Hour)
	g.run(dateAt(midnight.Add(-2 * time.Hour)))
	g.next("is a repeat")
	g.run(dateAt(midnight.Add(time.Hour)))
	g.run(nightly)
	g.run("unset -f date; scaler-publisher status gpu --json", midnight.Add(6*time.Hour).Format(time.RFC3339))
	g.expectNodes("gpu", 8)
	for _, file := range g.nodeFiles("gpu") {
		var node struct{ InstanceType string }
		if g.read(file, &node); node.InstanceType != "l40s" {
			t.Fatalf("%s is of type %q", file, node.InstanceType)
		}
	}
	g.next()
	g.expectNodes("gpu", 0)
}

func TestTwoTeams(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t, "data")
	g := open(t, "two-teams.md", "SCALER_NATS_URL="+cluster.URL, "SCALER_NATS_CA="+cluster.Authority.File,
		"NATS_WORKER_PASSWORD="+cluster.Password(securednats.Worker), "NATS_WEB_PASSWORD="+cluster.Password(securednats.Web),
		"NATS_DATA_PASSWORD="+cluster.Password("data"))
	g.next()
	g.next()
	g.next("subject: exit 3", "actions: exit 1", "another source's: exit 1", "quota: exit 1", "(forbidden)", "(limit)")
	g.expectNodes("shared", 3)

	g.next()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return len(g.nodeFiles("shared")) == 2 }))
	var claim events.Result
	g.read(filepath.Join(g.dir, "web.json"), &claim)
	for _, node := range claim.Nodes {
		if !slices.Contains(g.nodeFiles("shared"), filepath.Join(g.dir, "nodes", "shared", node.ID+".json")) {
			t.Fatalf("node %s of team web is gone", node.ID)
		}
	}
	g.next()
}
