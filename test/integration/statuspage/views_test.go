//go:build integration

package statuspage

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const nightConfig = `
defaults: {pollInterval: 20ms, resyncInterval: 100ms, retry: {initial: 10ms, max: 100ms, attempts: 2}}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 100ms}
groups:
  ci: {account: dev, max: 12, spares: 1, price: 3600}
  web: {account: dev, max: 9}
  rare: {account: dev, max: 2, spec: {instanceType: g5.big, stock: 0}}
`

func (b *tab) search(text string) {
	b.focus("#all-usage")
	b.press(input.Slash)
	b.MustInsertText(text)
	b.press(input.Enter)
	b.sees("#name", "Search for "+text)
}

func (b *tab) follow(selector string) {
	b.focus(selector)
	b.press(input.Enter)
}

// shootBoth looks at a view on a phone and on a desk.
func (b *tab) shootBoth(name string) {
	b.t.Helper()
	b.display(360, 900, "light")
	b.shoot(name + "-narrow")
	b.display(1100, 800, "light")
	b.shoot(name)
}

func TestTheMorningAfter(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Config: nightConfig})
	// No gateway runs during the night.
	for _, size := range []int{5, 1, 3} {
		do(t, env, "web", events.Request{Action: events.Set, Size: size})
	}
	web, err := env.Client.Status(t.Context(), "web")
	proctest.Must(t, err)
	lost := web.Nodes[0].ID
	proctest.Must(t, os.Remove(filepath.Join(env.Dir, "nodes", "web", lost+".json")))
	do(t, env, "ci", claim("team-a", "job-1", 2, ""))
	do(t, env, "ci", events.Request{Action: events.Release, ID: "done-1", Source: "team-a", Name: "job-1"})
	// The page shows what is left in two units, rounded down, so this reads the same for 50 minutes.
	const ttl = 47*time.Hour + 50*time.Minute
	for i := range 30 {
		do(t, env, "ci", events.Request{Action: events.Claim, ID: fmt.Sprint("renew-", i), Source: "team-b", Name: "job-2", Count: 3, TTL: ttl})
	}
	do(t, env, "ci", events.Request{Action: events.Add, ID: "greedy", Count: 99})
	do(t, env, "rare", events.Request{Action: events.Add, Count: 1})

	_, url := serve(t, env.URL)
	b := open(t, url)
	b.sees("#groups", "ci the last request failed: out_of_bounds", "add greedy", "degraded", "every spec is sold out: g5.big")
	b.sees("#total-unhealthy", "2")
	b.shootBoth("troubles")
	b.MustNavigate(url + "#/groups/rare")
	b.sees("#detail", "Sold out: g5.big")

	b.MustNavigate(url + "#/groups/web")
	b.sees("#why", "a node was deleted outside scaler")
	b.sees("#changes", lost, "Removed: a change outside scaler")
	b.follow("#range-15m")
	b.sees(".ranges [aria-current]", "15m")
	b.holds(`fetch("ui/groups/web").then((r) => r.json()).then(({ points }) =>
		points.map((p) => p.target).filter((n, i, all) => n > 0 && n !== all[i - 1]).join() === "5,1,3,2")`)
	b.search(lost)
	b.sees("#found-nodes", "Removed: a change outside scaler")

	b.search("team-a/done-1")
	b.sees("#found-requests", "release done-1", "completed")
	b.search("job-1")
	b.sees("#found-claims", "Ended", "released")
	b.holds(`document.querySelectorAll("#found-claims td:last-child a").length === 2`)
	b.shootBoth("find")
	b.follow("#found-claims td:last-child a")
	b.sees("#timeline", "Created", "Ready", "Given to claim job-1 of team-a", "Freed by claim job-1", "request done-1", "held for")
	b.shootBoth("node")
	b.MustNavigateBack()
	b.sees("#found-claims", "job-1")
	b.search("absent")
	b.sees("#detail", "Nothing has this id or name")

	b.MustNavigate(url + "#/groups/ci")
	b.sees("#why", "ends in 1 d 23 h")
	b.sees("#spares", "1 / 1")
	b.follow("#older")
	b.sees("#results", "Older results", "renew-0", "done-1")
	b.shootBoth("results")
	b.MustNavigateBack()
	b.sees("#results", "Recent results", "renew-29")
	b.follow("#to-usage")
	b.sees("#usage", "team-a", "team-b", "(idle)", "Estimated cost", "Total")
	b.follow("#range-15m")
	b.sees(".ranges [aria-current]", "15m")
	b.follow("#range-1h")
	b.sees(".ranges [aria-current]", "1h")
	b.holds(`document.querySelectorAll("#bars rect").length >= 3`)
	b.shootBoth("usage")
	b.follow("#all-usage")
	b.sees("#usage", "(base)")

	send(t, env, "ci", claim("team-a", "huge", 11, ""))
	b.search("huge")
	b.sees("#found-requests", "waits for room for 11 nodes")
	env.Workers[0].Stop()
	for i := range 3 {
		send(t, env, "web", events.Request{Action: events.Add, ID: fmt.Sprint("late-", i), Count: 1})
	}
	b.MustNavigate(url + "#/groups/web")
	b.sees("#open", "3 unread")
	b.search("late-2")
	b.sees("#found-requests", "add late-2", "waits for a worker to read it")
}

func TestSilentNodesAndTheBrake(t *testing.T) {
	server, s := storetest.Start(t)
	quiet := statustest.Idle("quiet", 3)
	quiet.State, quiet.ChecksIn, quiet.Health = events.StateFailing, true, events.HealthStatus{Unhealthy: 1, Silent: 1, Braked: true}
	quiet.Nodes[2].CheckIn, quiet.Nodes[2].Unhealthy = "silent", true
	statustest.Put(t, s, quiet)
	announce(t, s, quiet)

	_, url := serve(t, server.URL())
	b := open(t, url+"#/groups/quiet")
	b.sees("#detail", "the brake is on", "1 node stopped checking in")
	b.sees("#brake", "on")
	b.sees("#nodes tbody tr", "n-2", "silent")
	b.shootBoth("brake")
}

func TestAPoolShowsItsMembers(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Config: nightConfig + "pools: {any: {groups: [rare, web]}}"})
	do(t, env, "any", claim("team-a", "job-1", 2, ""))
	_, url := serve(t, env.URL)
	b := open(t, url+"#/groups/any")
	b.sees("#nodes", "Nodes, by member", "rare 0 nodes", "Passed over:", "out_of_stock", "web 2 nodes", "claim job-1")
	b.sees("#changes", "Created")
	b.shootBoth("pool")
	b.MustNavigate(url + "#/groups/web")
	b.sees("#why", "Claim job-1 in pool any")
	b.search("job-1")
	b.sees("#found-claims", "job-1 in pool any", "Holds 2 of 2 nodes")
}
