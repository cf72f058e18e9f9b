// Package guides runs the guides that need only Go and sh.
package guides

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/guidetest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

const pages = "../../docs/guides/"

func TestMain(m *testing.M) { proctest.Main(m) }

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
	g := guidetest.Open(t, pages+"nightly-batch.md", "SCALER_NATS_URL="+proctest.StartNATS(t, proctest.FreePort(t)).URL())
	g.Next()
	// Cron fires before midnight and after it. The night is one to come, so that the claim cannot end during the test.
	nightly, midnight := g.Blocks[0], time.Now().UTC().Truncate(24*time.Hour).Add(48*time.Hour)
	g.Run(dateAt(midnight.Add(-2 * time.Hour)))
	g.Next("is a repeat")
	g.Run(dateAt(midnight.Add(time.Hour)))
	g.Run(nightly)
	g.Run("unset -f date; scaler-publisher status gpu --json", midnight.Add(6*time.Hour).Format(time.RFC3339))
	g.ExpectNodes("gpu", 8)
	for _, file := range g.NodeFiles("gpu") {
		var node struct{ InstanceType string }
		if g.Read(file, &node); node.InstanceType != "l40s" {
			t.Fatalf("%s is of type %q", file, node.InstanceType)
		}
	}
	g.Next()
	g.ExpectNodes("gpu", 0)
}

func TestTwoTeams(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t, "data")
	g := guidetest.Open(t, pages+"two-teams.md", "SCALER_NATS_URL="+cluster.URL, "SCALER_NATS_CA="+cluster.Authority.File,
		"NATS_WORKER_PASSWORD="+cluster.Password(securednats.Worker), "NATS_WEB_PASSWORD="+cluster.Password(securednats.Web),
		"NATS_DATA_PASSWORD="+cluster.Password("data"), "NATS_OPERATOR_PASSWORD="+cluster.Password(securednats.Operator))
	g.Next()
	began := time.Now()
	g.Next("by claim build of web")
	claimed := time.Now()
	g.Next("subject: exit 3", "actions: exit 1", "another source's: exit 1", "quota: exit 1", "(forbidden)", "(limit)")
	g.ExpectNodes("shared", 3)

	held := time.Since(claimed).Seconds()
	g.Next()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return len(g.NodeFiles("shared")) == 2 }))
	var status events.Status
	g.Run("operator status shared --json > status.json")
	g.Read(filepath.Join(g.Dir, "status.json"), &status)
	if len(status.Claims) != 1 || status.Claims[0].Source != "web" || len(status.Claims[0].Nodes) != 2 {
		t.Fatalf("the claims are %+v", status.Claims)
	}
	for _, node := range status.Claims[0].Nodes {
		if !slices.Contains(g.NodeFiles("shared"), filepath.Join(g.Dir, "nodes", "shared", node+".json")) {
			t.Fatalf("node %s of team web is gone", node)
		}
	}

	g.Next("\nweb ", "\ndata ", "\n(idle) ", "estimates")
	for team, nodes := range map[string]float64{"web": 2, "data": 1} {
		var seconds, cost float64
		bill := g.Run("tail -n +2 " + team + ".csv")
		_, err := fmt.Sscanf(bill, team+",%g,%g", &seconds, &cost)
		if err != nil || seconds < nodes*held || seconds > nodes*time.Since(began).Seconds() || math.Abs(cost-seconds*32.77/3600) > 0.001 {
			t.Errorf("%s held %g nodes for over %g s, and has the bill %q: %v", team, nodes, held, bill, err)
		}
	}
}
