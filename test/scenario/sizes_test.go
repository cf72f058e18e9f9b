package scenario

import (
	"errors"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestSetAddAndRemove(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		set := w.do("set", `"action":"set","size":3`, completed)
		first := w.nodes()
		w.expectIDs("added by set", ids(set.Added), first)
		equal(w, "set's targets", [2]int{set.TargetBefore, set.TargetAfter}, [2]int{0, 3})

		added := w.do("add", `"action":"add","count":2`, completed)
		equal(w, "added", added.AddedCount, 2)
		w.expectIDs("added by add", ids(added.Added), w.nodes()[3:])

		removed := w.do("remove", `"action":"remove","count":2`, completed)
		w.expectIDs("the newest go", ids(removed.Removed), ids(added.Added))
		equal(w, "a set to the same size changed", w.do("same", `"action":"set","size":3`, completed).Changed, false)
		w.expectIDs("nodes", w.nodes(), first)

		w.expectIDs("removed by set", ids(w.do("zero", `"action":"set","size":0`, completed).Removed), first)
		w.expectSettled(0, 5)
	})
}

func TestRemoveByIDNameAndProviderID(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		w.do("grow", `"action":"set","size":5`, completed)
		m := w.cloud.Machines("web")
		w.expectMention(w.do("stranger", removing(m[0].ID, "nobody"), events.UnknownNode), "nobody")
		result := w.do("named", removing(m[1].ID, m[2].Name, m[3].ProviderID, m[1].Name), completed)
		w.expectIDs("removed", ids(result.Removed), []string{m[1].ID, m[2].ID, m[3].ID})
		equal(w, "the target", result.TargetAfter, 2)
		w.expectSettled(2, 5)
		w.expectIDs("nodes", w.nodes(), []string{m[0].ID, m[4].ID})
	})
}

func TestANamedNodeThatMinNeedsIsReplaced(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {min: 2}")
		nodes := w.awaitNodes(2)
		w.do("named", removing(nodes[0]), completed)
		w.awaitNodes(2)
		w.expectSettled(2, 3)
		w.expectIDs("deleted", w.cloud.History("web").Deleted, nodes[:1])
	})
}

func TestANodeNamedAgainDuringASlowDeleteLowersTheSizeOnce(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetDeleteTime(fakecloud.Manual)
		nodes := w.cloud.Add("web", 4)
		w.start("web: {}")
		w.publish(request("first", removing(nodes[1])), request("second", removing(nodes[1])))
		w.awaitNodes(3)
		w.send("third", removing(nodes[1]))
		w.settle()
		w.expectOpen("first", "second", "third")

		w.cloud.FinishDeletes("web")
		equal(w, "the first changed", w.await("first", completed).Changed, true)
		w.send("afterwards", removing(nodes[1]))
		for _, id := range []string{"second", "third", "afterwards"} {
			equal(w, id+" changed", w.await(id, completed).Changed, false)
		}
		w.expectTarget(3)
		w.expectSettled(3, 4)
		w.expectIDs("deleted", w.cloud.History("web").Deleted, nodes[1:2])
	})
}

func TestBoundsAndClamp(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.Add("web", 2)
	w.start("web: {min: 1, max: 4}")
	w.do("set-over", `"action":"set","size":5`, events.OutOfBounds)
	w.do("set-under", `"action":"set","size":0`, events.OutOfBounds)
	w.do("add-over", `"action":"add","count":3`, events.OutOfBounds)
	w.do("remove-under", `"action":"remove","count":2`, events.OutOfBounds)
	w.expectNoWrites()

	equal(w, "added", w.do("up", `"action":"add","count":9,"clamp":true`, completed).AddedCount, 2)
	equal(w, "changed at max", w.do("full", `"action":"add","count":1,"clamp":true`, completed).Changed, false)
	equal(w, "removed", w.do("down", `"action":"set","size":0,"clamp":true`, completed).RemovedCount, 3)
	w.expectSettled(1, 4)
}

func TestTheCloudsOwnBoundsApply(t *testing.T) {
	w := newWorld(t, fakecloud.Counting)
	w.cloud.Add("web", 2)
	w.cloud.SetBounds("web", providers.Bounds{Min: 2, Max: 3})
	w.start("web: {}")
	w.do("over", `"action":"add","count":2`, events.OutOfBounds)
	w.do("under", `"action":"remove","count":1`, events.OutOfBounds)
	w.expectNoWrites()
	w.do("fitted", `"action":"set","size":9,"clamp":true`, completed)
	w.expectSettled(3, 3)
}

func TestAPartDeliveryStaysAndNothingTricklesIn(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetStock("small", 2)
		w.start("web: {}")
		result := w.do("add", `"action":"add","count":5`, events.OutOfStock)
		w.cloud.SetStock("small", 100)
		w.expectIDs("added", ids(result.Added), w.nodes())
		equal(w, "the target", result.TargetAfter, 2)
		w.expectSettled(2, 2)
	})
}

func TestAtomicGivesBackAPartDelivery(t *testing.T) {
	onEachCloud(t, func(w *world) {
		before := w.cloud.Add("web", 1)
		w.cloud.SetStock("small", 2)
		w.start("web: {}")
		result := w.do("add", `"action":"add","count":5,"atomic":true`, events.OutOfStock)
		w.expectIDs("nodes when the result came", w.nodes(), before)
		w.cloud.SetStock("small", 100)
		equal(w, "the target", result.TargetAfter, 1)
		w.expectSettled(1, 3)
		equal(w, "added", w.do("again", `"action":"add","count":5,"atomic":true`, completed).AddedCount, 5)
	})
}

func TestDryRunChangesNothingAndLeavesTheIDFree(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	nodes := w.cloud.Add("web", 2)
	w.start("web: {}")
	w.send("up", `"action":"add","count":3,"dryRun":true`)
	w.send("down", removing(nodes[0])+`,"dryRun":true`)
	w.send("over", `"action":"add","count":30,"dryRun":true`)
	up := w.await("up-dry-run", completed)
	if !up.DryRun || !up.Changed || up.AddedCount != 3 || up.TargetAfter != 5 {
		t.Errorf("the dry run says %+v", up)
	}
	w.expectIDs("would be removed", ids(w.await("down-dry-run", completed).Removed), nodes[:1])
	w.await("over-dry-run", events.OutOfBounds)
	w.settle()
	w.expectNoWrites()
	w.do("up", `"action":"add","count":3`, completed)
	w.expectSettled(5, 5)
}

func TestProtectedNodesStay(t *testing.T) {
	onEachCloud(t, func(w *world) {
		nodes := w.cloud.Add("web", 3)
		w.cloud.Protect(true, nodes[0], nodes[2])
		w.start("web: {}")
		w.do("atomic", `"action":"set","size":0,"atomic":true`, events.Blocked)
		w.expectNoWrites()
		result := w.do("shrink", `"action":"set","size":0`, events.Blocked)
		w.expectIDs("removed", ids(result.Removed), nodes[1:2])
		equal(w, "the target", result.TargetAfter, 2)
		w.expectSettled(2, 3)
	})
}

func TestANodeThatCannotBeDeletedReturnsToTheBase(t *testing.T) {
	onEachCloud(t, func(w *world) {
		nodes := w.cloud.Add("web", 3)
		w.cloud.RefuseDeletes(providers.Errorf(providers.Permanent, "disk attached"), nodes[0])
		w.start("web: {}")
		result := w.do("remove", removing(nodes[0], nodes[1]), events.ProviderError)
		w.expectMention(result, "disk attached")
		w.expectIDs("removed", ids(result.Removed), nodes[1:2])
		w.expectTarget(2)
		w.expectSettled(2, 3)
	})
}

func TestErrorsDecideWhetherToTryAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault       fakecloud.Fault
		reason      events.Reason
		calls, size int
	}{
		"transient":  {fakecloud.Fault{Times: 2, Err: providers.Errorf(providers.Transient, "oops")}, completed, 3, 2},
		"persistent": {fakecloud.Fault{Err: providers.Errorf(providers.Transient, "oops")}, events.ProviderError, 3, 0},
		"throttled":  {fakecloud.Fault{Times: 5, Err: providers.Errorf(providers.Throttled, "oops")}, completed, 6, 2},
		"busy":       {fakecloud.Fault{Times: 5, Err: providers.Errorf(providers.Busy, "oops")}, completed, 6, 2},
		"quota":      {fakecloud.Fault{Err: providers.Errorf(providers.Quota, "oops")}, events.Quota, 1, 0},
		"auth":       {fakecloud.Fault{Err: providers.Errorf(providers.Auth, "oops")}, events.Auth, 1, 0},
		"permanent":  {fakecloud.Fault{Err: providers.Errorf(providers.Permanent, "oops")}, events.ProviderError, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			w.inject(fakecloud.Grow, c.fault)
			w.start("web: {}")
			equal(w, "the target", w.do("add", `"action":"add","count":2`, c.reason).TargetAfter, c.size)
			w.expectSettled(c.size, c.size)
			equal(w, "calls", len(w.cloud.Calls("web", fakecloud.Grow)), c.calls)
		})
	}
}

func TestLostRepliesAndLaggingListsDoubleNothing(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetLag(settleTime / 2)
		for _, op := range fakecloud.Writes() {
			w.inject(op, fakecloud.Fault{Times: 1, After: true, Err: fakecloud.ErrLostReply})
		}
		w.start("web: {}")
		w.expectIDs("added", ids(w.do("add", `"action":"add","count":3`, completed).Added), w.nodes())
		// A resend that is still on its way would make the removed node again.
		w.awaitStable()
		w.do("remove", `"action":"remove","count":1`, completed)
		w.expectSettled(2, 3)
		equal(w, "drift events", len(w.progress(events.Drift)), 0)
	})
}

func TestAFailedNodeIsReplacedOnlyOnceItIsGone(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.cloud.SetBootTime(fakecloud.Manual)
		w.cloud.SetDeleteTime(fakecloud.Manual)
		w.start("web: {}")
		w.send("add", `"action":"add","count":1`)
		dud := w.awaitNodes(1)
		w.cloud.SetBootTime(0)
		cleanUp := w.inject(fakecloud.Remove, fakecloud.Fault{Times: 2, Err: providers.Errorf(providers.Transient, "try later")})
		w.cloud.FailNodes(errors.New("no disk"), dud...)
		w.until("the delete to begin", func() bool { return len(w.cloud.History("web").Deleted) > 0 })
		equal(w, "failed deletes", cleanUp.Returned(), 2)
		w.expectSettled(1, 1)

		w.cloud.FinishDeletes("web")
		w.expectIDs("added", ids(w.await("add", completed).Added), w.nodes())
		w.expectSettled(1, 2)
		equal(w, "the most machines at once", w.cloud.History("web").Peak, 1)
	})
}
