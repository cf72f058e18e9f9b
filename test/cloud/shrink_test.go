package cloud

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestEveryPageIsCountedAndAPartialListMovesNothing(t *testing.T) {
	const pageSize, size = 5, 13
	// With heal, a short list would be made good, and so show as a create.
	onEachCloud(t, settings{defaults: []string{"heal: true"}}, func(w *world) {
		w.open(web)
		w.cloud.SetPageSize(pageSize)
		existing := w.cloud.AddOutside(web, size)
		w.env.StartWorker()
		w.expectTarget(size)

		pages := w.cloud.Inject(simkit.Fault{On: simkit.LaterPage, Do: simkit.Fail, Count: simkit.Always})
		w.settle()
		w.do(web, set, "grow", size+2, events.ProviderError)
		w.do(web, set, "shrink", 1, events.ProviderError)
		pages.Release()
		w.expectSettled(size, size)
		equal(w, "mutating calls", simkit.Count(w.cloud.Calls(), simkit.Write), 0)
		w.expectIDs("machines", w.cloud.Inventory(web), existing)
		w.expectNoDrift()

		equal(w, "nodes added once lists work", w.do(web, set, "again", size+2, completed).AddedCount, 2)
		w.expectSettled(size+2, size+2)
	})
}

func TestANodeNamedAgainDuringItsSlowDeletionGoesOnce(t *testing.T) {
	onEachCloud(t, settings{}, func(w *world) {
		w.open(web)
		w.cloud.SetDeleteTime(time.Second)
		existing := w.cloud.AddOutside(web, 3)
		victim := existing[1]
		w.env.StartWorker()

		w.publish(web, remove("first", victim), remove("at-once", victim))
		w.until("the deletion to begin", func() bool { return len(w.cloud.History(web).Deleted) > 0 })
		w.publish(web, remove("meanwhile", victim))
		w.expectIDs("removed", ids(w.await(web, "first", completed).Removed), []string{victim})
		w.publish(web, remove("afterwards", victim))
		for _, id := range []string{"at-once", "meanwhile", "afterwards"} {
			equal(w, id+" changed something", w.await(web, id, completed).Changed, false)
		}
		w.expectSettled(2, 3)
		w.expectIDs("deleted", w.cloud.History(web).Deleted, []string{victim})
		w.expectTarget(2)
	})
}

func TestAMachineThatTheCloudProtectsStays(t *testing.T) {
	// On EC2 only the list after a refusal shows the protection, and the tries must last until then.
	onEachCloud(t, settings{attempts: 100}, func(w *world) {
		w.open(web)
		guarded := w.cloud.AddOutside(web, 3)[2]
		w.cloud.Protect(web, guarded, true)
		w.env.StartWorker()
		equal(w, "nodes removed", w.do(web, set, "empty", 0, events.Blocked).RemovedCount, 2)
		w.expectSettled(1, 3)
		w.expectIDs("machines", w.cloud.Inventory(web), []string{guarded})
	})
}
