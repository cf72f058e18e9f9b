package scenario

import (
	"fmt"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// images counts the group's machines by image.
func (w *world) images() string {
	counts := map[string]int{}
	for _, machine := range w.cloud.Machines(w.group) {
		counts[machine.Image]++
	}
	return fmt.Sprint(counts)
}

// reconfigure replaces a worker with one that has other groups, and waits for the epoch that this opens.
func (w *world) reconfigure(old *runner, groups string) *runner {
	w.t.Helper()
	old.stop()
	next := w.start(groups)
	w.awaitEvent(events.EpochChanged)
	return next
}

func TestReplaceRollsWithinTheSurge(t *testing.T) {
	onEachCloud(t, func(w *world) {
		first := w.start("web: {}")
		w.do("grow", `"action":"set","size":4`, completed)
		old := w.nodes()
		w.reconfigure(first, "web: {spec: {image: v2}, rollout: {maxSurge: 2}}")
		w.do("add", `"action":"add","count":1`, completed)
		w.settle()
		equal(w, "machines before the roll", w.images(), "map[v1:4 v2:1]")
		status := w.status()
		equal(w, "status", fmt.Sprint(status.State, " ", status.Epoch, len(status.Epochs), status.Epochs[0].Count), "updating 2 2 4")

		result := w.do("roll", `"action":"replace"`, completed)
		w.expectIDs("removed", ids(result.Removed), old)
		equal(w, "added", result.AddedCount, 4)
		equal(w, "machines", w.images(), "map[v2:5]")
		equal(w, "within the surge", w.cloud.History(w.group).Peak <= 7, true)
		w.expectSettled(5, 9)
		w.awaitStable()
		status = w.status()
		equal(w, "the epoch, and how many there are", fmt.Sprint(status.Epoch, len(status.Epochs)), "2 1")

		w.do("again", `"action":"replace"`, completed)
		w.expectSettled(5, 14)
		equal(w, "the epoch", w.status().Epoch, 3)
	})
}

func TestARollOntoABrokenImageKeepsEveryOldNode(t *testing.T) {
	onEachCloud(t, func(w *world) {
		first := w.start("web: {}")
		w.do("grow", `"action":"set","size":6`, completed)
		old := w.nodes()
		w.cloud.BreakImage("v2")
		w.reconfigure(first, "web: {spec: {image: v2}, rollout: {readyTimeout: 100ms}}")

		result := w.do("roll", `"action":"replace"`, events.Timeout)
		w.expectMention(result, "not ready")
		w.expectIDs("left", w.nodes(), old)
		w.expectSettled(6, 9)
		w.expectTarget(6)
	})
}

func TestAutoRolloutLeavesAdoptedAndClaimedNodes(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	adopted := w.cloud.Add(w.group, 1)
	first := w.start("web: {}")
	w.do("grow", `"action":"add","count":2`, completed)
	claimed := ids(w.do("claim", claiming("job", 1), completed).Nodes)
	made := w.nodes()[1:3]

	w.reconfigure(first, "web: {spec: {image: v2}, rollout: {auto: true}}")
	w.until("the roll", func() bool { return len(w.cloud.History(w.group).Deleted) == 2 })
	w.expectSettled(4, 6)
	w.expectIDs("deleted", w.cloud.History(w.group).Deleted, made)

	w.expectIDs("removed", ids(w.do("roll", `"action":"replace"`, events.Blocked).Removed), adopted)
	w.do("release", releasing("job"), completed)
	w.awaitNodes(3)
	equal(w, "the last to go", w.cloud.History(w.group).Deleted[3], claimed[0])
	equal(w, "machines", w.images(), "map[v2:3]")
}

func TestAtMaxARollNeedsMaxUnavailable(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {max: 3}, spare: {max: 3, rollout: {maxUnavailable: 1}}")
		w.do("grow", `"action":"set","size":3`, completed)
		w.do("roll", `"action":"replace"`, events.Blocked)
		w.expectSettled(3, 3)

		spare := w.in("spare")
		spare.do("grow", `"action":"set","size":3`, completed)
		result := spare.do("roll", `"action":"replace"`, completed)
		equal(w, "added, removed and peak", [3]int{result.AddedCount, result.RemovedCount, w.cloud.History("spare").Peak}, [3]int{3, 3, 3})
	})
}

func TestANamedNodeIsReplacedOnlyOnceItsSuccessorIsReady(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	w.do("grow", `"action":"set","size":2`, completed)
	old := w.nodes()
	w.cloud.SetBootTime(patience)
	w.send("roll", fmt.Sprintf(`"action":"replace","nodes":[%q]`, old[0]))
	successor := w.awaitNodes(3)[2]
	w.expectSettled(3, 3)

	w.cloud.Boot(successor)
	w.await("roll", completed)
	w.expectIDs("left", w.nodes(), []string{old[1], successor})
	equal(w, "the epoch", w.status().Epoch, 1)
}
