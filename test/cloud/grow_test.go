package cloud

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestAWorkerKilledAfterTheCloudAcceptsDoublesNothing(t *testing.T) {
	onEachCloud(t, settings{lease: shortLease}, func(w *world) {
		w.open(web)
		create := w.cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldAfter, Count: simkit.Always})
		doomed := w.env.StartWorker()
		w.publish(web, add("add", 3))
		w.until("the cloud to accept", func() bool { return struck(create) })
		doomed.Kill()
		create.Release()

		w.env.StartWorker()
		w.expectIDs("added", ids(w.await(web, "add", completed).Added), w.cloud.Inventory(web))
		w.expectSettled(3, 3)
		w.awaitResults(1)
	})
}

func TestNodesMissingFromListsAreNotMadeAgainByASuccessor(t *testing.T) {
	// The lag outlasts the lease, so the successor's first lists miss the nodes too.
	const lag = shortLease + time.Second
	onEachCloud(t, settings{lease: shortLease, settleTime: lag + 200*time.Millisecond}, func(w *world) {
		w.open(web)
		w.cloud.SetListLag(lag)
		doomed := w.env.StartWorker()
		w.publish(web, add("add", 3))
		w.until("the machines", func() bool { return len(w.cloud.Inventory(web)) == 3 })
		doomed.Kill()

		w.env.StartWorker()
		w.expectIDs("added", ids(w.await(web, "add", completed).Added), w.cloud.Inventory(web))
		w.expectSettled(3, 3)
		w.awaitResults(1)
		w.expectNoDrift()
	})
}

func TestAnUnclearAnswerToAWriteDoublesNothing(t *testing.T) {
	onEachCloud(t, settings{}, func(w *world) {
		w.open(web)
		w.env.StartWorker()
		mishaps := []simkit.Mishap{simkit.Fail, simkit.FailAfter, simkit.LoseReply, simkit.Garbage}
		for i, mishap := range mishaps {
			create := w.cloud.Inject(simkit.Fault{On: simkit.Create, Do: mishap})
			w.do(web, add, "add "+string(mishap), 2, completed)
			deletion := w.cloud.Inject(simkit.Fault{On: simkit.Delete, Do: mishap})
			w.do(web, set, "set "+string(mishap), i+1, completed)
			equal(w, "writes struck by "+string(mishap), create.Hits()+deletion.Hits(), 2)
		}
		w.expectSettled(len(mishaps), 2*len(mishaps))
	})
}

func TestSellingOutPartWayKeepsWhatCameAndNothingTricklesIn(t *testing.T) {
	onEachCloud(t, settings{defaults: []string{"soldOutTime: 100ms"}}, func(w *world) {
		w.open(web)
		w.cloud.SetStock(web, 2)
		// Slow writes give stock the chance to return before the rest of the request is withdrawn.
		w.cloud.SetHook(func(call simkit.Call, moment simkit.Moment) {
			if call.Mutating() && moment == simkit.BeforeEffect {
				time.Sleep(w.poll)
			}
		})
		w.env.StartWorker()
		result := w.do(web, add, "five", 5, events.OutOfStock)
		w.expectIDs("added", ids(result.Added), w.cloud.Inventory(web))
		equal(w, "the target afterwards", result.TargetAfter, 2)

		w.cloud.SetStock(web, simkit.Unlimited)
		w.expectSettled(2, 2)
		w.do(web, add, "one", 1, completed)
		w.expectSettled(3, 3)
	})
}

func TestOnlyAMalformedRequestFailsWhileAFifthOfListsDo(t *testing.T) {
	const total, malformed = 200, 77
	onEachCloud(t, settings{attempts: 8}, func(w *world) {
		w.open(web)
		lists := w.cloud.Inject(simkit.Fault{On: simkit.List, Do: simkit.Fail, Every: 5, Count: simkit.Always})
		w.env.StartWorker()
		bodies := adds(total)
		bodies[malformed] = `{"id":"cut-off","action":`
		sent := 0
		for wave := range slices.Chunk(bodies, 40) {
			w.publish(web, wave...)
			sent += len(wave)
			w.awaitResultCount(sent)
		}
		var added []string
		for _, result := range w.awaitResults(total) {
			if result.ID == "cut-off" {
				w.expectReason(result, events.Invalid)
				continue
			}
			w.expectReason(result, completed)
			added = append(added, ids(result.Added)...)
		}
		w.expectIDs("added", added, w.cloud.Inventory(web))
		w.expectSettled(total-1, total-1)
		equal(w, "several lists failed", lists.Hits() > 1, true)
	})
}
