package main

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

// startPriced has the nodes of ci boot for as long as there is a file named slow.
func startPriced(t *testing.T) shell {
	env := scalertest.Start(t, scalertest.Options{Config: `
defaults: {pollInterval: 20ms, max: 10}
accounts: {dev: {provider: local, dir: ./nodes}}
groups:
  ci: {price: 3600, spec: {bootTime: 30ms, start: 'while [ -e "${SCALER_NODE_FILE%/*/*/*}/slow" ]; do sleep 0.02; done'}}
  free: {}`})
	return shell{t: t, env: env, url: env.URL}
}

func TestHistoryTellsAMachinesStory(t *testing.T) {
	t.Parallel()
	sh := startPriced(t)
	sh.run(0, "history ci").says("no history yet")
	const take = "claim ci job-1 1 --ttl 1h --source web --id take"
	slow := filepath.Join(sh.env.Dir, "slow")
	storetest.Must(t, os.WriteFile(slow, nil, 0o600))
	sh.run(0, take)
	sh.runUntil("history ci", "created")
	storetest.Must(t, os.Remove(slow))
	node := decode[events.Result](sh.run(0, take+" --wait --json"), 1)[0].Nodes[0]
	sh.run(0, "history ci --node", node.ID).says("after booting for", "by claim job-1 of web, on request take from web", "is still there")
	sh.run(0, "release ci job-1 --source web --id give --wait")
	story := sh.runUntil("history ci --node "+node.Name, "removed").says("created", "(released), on request give from web", "estimated cost")
	t.Log("\n" + story.stdout)

	var kinds []events.Change
	for _, entry := range decode[events.HistoryEntry](sh.run(0, "history ci --since 1d --json"), 5) {
		if kinds = append(kinds, entry.Kind); entry.Group != "ci" || entry.Node != node.ID {
			t.Errorf("got %+v", entry)
		}
	}
	if want := []events.Change{"created", "ready", "held", "freed", "removed"}; !slices.Equal(kinds, want) {
		t.Errorf("got %v", kinds)
	}
	decode[events.HistoryEntry](sh.run(0, "history ci --until 2020-01-01 --json").says("Nothing was found"), 0)
	sh.run(0, "history ci --node nobody").says(`no node with the id or name "nobody"`)
	sh.run(2, "history cj").says(`did you mean "ci"`)
	sh.run(2, "history ci --since lately").says("24h", "RFC 3339")
	sh.run(2, "history ci --since 1h --until 2h").says("must be before")

	sh.run(0, "claim ci", "x", "1", "--ttl=1h", "--wait", "--id", unruly)
	sh.run(0, "history ci").omits(controls...)
}

func TestHistoryThatWasPurged(t *testing.T) {
	t.Parallel()
	sh := startPriced(t)
	node := decode[events.Result](sh.run(0, "claim ci job 1 --wait --json"), 1)[0].Nodes[0]
	js, err := jetstream.New(sh.env.Conn)
	storetest.Must(t, err)
	stream, err := js.Stream(t.Context(), "SCALE_HISTORY")
	storetest.Must(t, err)
	storetest.Eventually(t, "every line to be stored and purged", func() bool {
		storetest.Must(t, stream.Purge(t.Context()))
		return !strings.Contains(sh.run(0, "history ci").stdout, node.ID)
	})
	sh.run(0, "history ci").says("gap in ci before", "missing", "what is left").omits("no history yet", "no longer kept")
	sh.run(0, "history ci --node", node.Name).says(node.ID + " is still there").omits("has no node")
}

func TestAnAdoptedNodeDidNotBoot(t *testing.T) {
	var out strings.Builder
	story, now := newStory(&printer{notes: &out}, client.HistoryQuery{}), time.Now()
	story.tell(&events.HistoryEntry{Time: now, Node: "n", Kind: events.ChangeCreated, Cause: events.CauseOutside})
	story.tell(&events.HistoryEntry{Time: now.Add(time.Second), Node: "n", Kind: events.ChangeReady})
	if !strings.HasSuffix(out.String(), "ready\n") {
		t.Errorf("got %s", &out)
	}
}

func TestUsageForPeopleProgramsAndSpreadsheets(t *testing.T) {
	t.Parallel()
	sh := startPriced(t)
	sh.run(0, "usage").says("No usage")
	sh.run(0, "claim ci =1+1 1 --ttl 1h --source web --label team=a;@b --wait")
	sh.run(0, "set free 1 --wait")
	t.Log("\n" + sh.runUntil("usage", "(base)").says("web", "(idle)", "estimates", "no price").stdout)
	row := decode[events.UsageRow](sh.run(0, "usage ci --by group --json").says("estimates"), 1)[0]
	if row.Key != "ci" || row.Cost == 0 || math.Abs(row.Cost-row.NodeSeconds) > 0.001 {
		t.Errorf("at 1 a second, got %+v", row)
	}
	for line, key := range map[string]string{"--csv --by claim": "'=1+1", "--csv --by label:team": "a;'@b", "--focus --by claim": "'=1+1"} {
		records, err := csv.NewReader(strings.NewReader(sh.run(0, "usage --source web "+line).stdout)).ReadAll()
		if err != nil || len(records) != 2 || !slices.Contains(records[1], key) {
			t.Errorf("%s: got %q: %v", line, records, err)
		}
	}
	sh.run(0, "usage --focus --currency EUR").says("BilledCost", ",EUR,")
	sh.run(2, "usage --by colour").says("label:KEY")
	sh.run(2, "usage --csv --json")
	sh.run(2, "usage nowhere").says("unknown group")
}

func TestResultsListsBothOutcomesNewestFirst(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "results").says("No results")
	sh.run(0, "set demo 1 --wait --id first --source web")
	sh.run(1, "set demo 11 --wait --id second")
	if all := decode[history.Dated](sh.run(0, "results demo --since 1h --json"), 2); all[0].ID != "second" || all[1].Time.IsZero() {
		t.Errorf("got %+v", all)
	}
	sh.run(0, "results --limit 1").says("failed (out_of_bounds)", "older").omits("first")
	sh.run(0, "results --source web").says("completed").omits("second", "older")
	sh.run(0, "results --since 2999-01-01").says("No results")
	sh.run(2, "results dmeo").says("unknown group")
	sh.run(2, "results --limit 0")
}
