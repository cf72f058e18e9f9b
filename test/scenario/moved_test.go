package scenario

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// startWithAccounts is start with the entries of accounts given too.
func (w *world) startWithAccounts(accounts, groups string) *runner {
	w.t.Helper()
	const format = "defaults: {max: 10, pollInterval: 20ms, resyncInterval: 100ms}\naccounts: {%s}\ngroups: {%s}\n"
	return w.startWith(fmt.Sprintf(format, accounts, groups), longLease)
}

// place is a folder of the local provider's.
type place struct {
	w   *world
	dir string
}

func (w *world) newPlace() place { return place{w, w.t.TempDir()} }

func (p place) start() *runner {
	return p.w.startWithAccounts(fmt.Sprintf("dev: {provider: local, dir: %q}", p.dir), "web: {}")
}

func (p place) machines() int {
	files, err := filepath.Glob(filepath.Join(p.dir, "web", "*.json"))
	p.w.must(err)
	return len(files)
}

func (w *world) awaitHold() {
	w.t.Helper()
	w.until("the group to be held", func() bool { return w.status().Held })
	status := w.status()
	equal(w, "the state", status.State, events.StateFailing)
	equal(w, "status names the way out", strings.Contains(status.LastError.Message, "forget"), true)
}

func TestAMistypedPlaceChangesNothingWhileClaimsLive(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	right, wrong := w.newPlace(), w.newPlace()
	worker := right.start()
	w.do("base", `"action":"set","size":1`, completed)
	held := ids(w.do("claim", claiming("job", 3), completed).Nodes)
	w.do("too-soon", `"action":"forget"`, events.Blocked)
	worker.stop()

	worker = wrong.start()
	w.awaitHold()
	w.send("add", `"action":"add","count":1`)
	w.expectOpen("add")
	worker.stop()

	right.start()
	w.await("add", completed)
	status := w.status()
	equal(w, "held", status.Held, false)
	equal(w, "the base", status.Base, 2)
	w.expectIDs("the claim's nodes", status.Claims[0].Nodes, held)
	equal(w, "machines", right.machines(), 5)
	equal(w, "machines in the wrong place", wrong.machines(), 0)
}

func TestAHeldGroupMovesOnceItsClaimsEnd(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"release": releasing("job"), "forget": `"action":"forget"`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			old, moved := w.newPlace(), w.newPlace()
			worker := old.start()
			held := ids(w.do("claim", claiming("job", 2), completed).Nodes)
			worker.stop()
			moved.start()
			w.awaitHold()

			if result := w.do("end", fields, completed); name == "forget" {
				w.expectIDs("left", ids(result.Nodes), held)
			} else {
				w.expectIDs("left", ids(w.awaitEvent(events.Drift).Nodes), held)
			}
			w.do("add", `"action":"add","count":1`, completed)
			equal(w, "machines in the old place", old.machines(), 2)
			equal(w, "machines in the new place", moved.machines(), 1)
		})
	}
}

const limitedAccount = "cloud: {provider: fake, limits: {nodes: 6}}"

func TestADroppedGroupCountsAgainstItsAccountUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"old limits": limitedAccount, "new limits": "cloud: {provider: fake}"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			old := w.in("old")
			worker := w.startWithAccounts(before, "web: {}, old: {}")
			left := ids(old.do("fill", `"action":"set","size":4`, completed).Added)
			worker.stop()

			w.startWithAccounts(limitedAccount, "web: {}")
			w.expectMention(w.do("six", `"action":"set","size":6`, events.Limit), "old")
			equal(w, "machines", len(w.nodes()), 2)
			old.as("default", events.Request{Action: events.Forget, DryRun: true}, completed)
			w.do("still", `"action":"set","size":6`, events.Limit)
			old.expectIDs("left", ids(old.do("forget", `"action":"forget"`, completed).Nodes), left)
			w.do("again", `"action":"set","size":6`, completed)
			old.expectIDs("its machines", old.nodes(), left)
		})
	}
}

func TestAHeldGroupCountsAgainstItsOldAccountAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	accounts := limitedAccount + ", second: {provider: fake, limits: {nodes: 6}}"
	const neighbours = "stays: {account: cloud}, there: {account: second}, "
	worker := w.startWithAccounts(accounts, neighbours+"web: {account: cloud}")
	w.do("claim", claiming("job", 4), completed)
	worker.stop()

	w.startWithAccounts(accounts, neighbours+"web: {account: second}")
	w.awaitHold()
	equal(w, "room in the old account", w.in("stays").do("six", `"action":"set","size":6`, events.Limit).AddedCount, 2)
	w.in("there").do("six", `"action":"set","size":6`, completed)
}

func TestAClaimThatEndsDuringAHoldNeverBecomesTheBase(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	right, wrong := w.newPlace(), w.newPlace()
	worker := right.start()
	w.do("claim", claiming("job", 3), completed)
	worker.stop()

	worker = wrong.start()
	w.awaitHold()
	w.do("end", releasing("job"), completed)
	w.do("moved", `"action":"set","size":0`, completed)
	worker.stop()

	right.start()
	w.do("back", `"action":"add","count":1`, completed)
	equal(w, "the base", w.status().Base, 1)
}
