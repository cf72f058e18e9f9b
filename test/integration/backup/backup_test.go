//go:build integration

package backup

import (
	"testing"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestOldIDsAndPausesSurvive(t *testing.T) {
	r := newRig(t, "0s")
	added, removed := r.do(add("a", 3)), r.do(remove("r", 1))
	r.do(events.Request{Action: events.Pause})
	r.save(all...)
	nodes := r.failOver(all...)

	r.expectStillAnswered(add("a", 3), added)
	r.until("the pause", func(status events.Status) bool { return len(status.Pauses) > 0 })
	r.expectStillAnswered(remove("r", 1), removed)
	r.expectCarriesOn(nodes)
	gone := removed.Removed[0].ID
	historytest.Await(t, r.conn, group, append(r.nodes(), gone), []string{gone})
}

func TestIntoAClusterAndOutOfIt(t *testing.T) {
	r := newRig(t, "0s")
	added := r.do(add("a", 2))
	r.sendBare(`{"action":"add","count":1}`)
	r.settle()
	r.save(all...)
	nodes := r.lose()
	r.useNewCluster()
	r.load(all, "--replicas", "3")
	r.startWorker()

	r.expectStillAnswered(add("a", 2), added)
	r.expectCarriesOn(nodes)
	for _, stream := range all {
		info, err := store.New(jsapi.Conn{Conn: r.conn}, events.DefaultNamespace).Info(proctest.Context(t), stream)
		if err != nil || info.Config.Replicas != 3 {
			t.Errorf("%s is %+v: %v", stream, info, err)
		}
	}

	r.backup = t.TempDir()
	r.save(all...)
	nodes = r.lose()
	r.useNewServer()
	r.load(all, "--replicas", "1")
	r.startWorker()
	r.expectStillAnswered(add("a", 2), added)
	r.expectCarriesOn(nodes)
}

func TestARequestThatWaitedForItsNodes(t *testing.T) {
	r := newRig(t, "5s")
	open := r.send(add("a", 2))
	r.until("the nodes to boot", func(status events.Status) bool { return status.Size == 2 })
	// A frozen worker keeps the request open however long the backup takes.
	r.worker.Freeze()
	r.save(all...)
	r.worker.Thaw()
	r.wait(open)
	nodes := r.failOver(all...)

	if result := r.wait(open); result.Outcome != events.Completed || result.AddedCount != 2 {
		t.Errorf("the open request ended as %+v", result)
	}
	r.expectCarriesOn(nodes)
}

func TestRequestsThatNoWorkerHadRead(t *testing.T) {
	r := newRig(t, "0s")
	r.do(add("a", 1))
	r.worker.Terminate(t)
	r.send(add("b", 2))
	r.sendBare(`{"action":"add","count":1}`)
	r.save(all...)
	r.failOver(all...)

	r.settle()
	if nodes := r.nodes(); len(nodes) != 4 {
		t.Errorf("the nodes are %v, want 4", nodes)
	}
}

func TestABackupOlderThanTheCloud(t *testing.T) {
	for name, later := range map[string]func(r *rig, first events.Result){
		"nodes added":   func(r *rig, _ events.Result) { r.do(add("b", 2)) },
		"nodes removed": func(r *rig, _ events.Result) { r.do(remove("b", 2)) },
		"both": func(r *rig, first events.Result) {
			r.do(add("b", 2))
			r.do(events.Request{Action: events.Remove, Nodes: []string{first.Added[0].ID}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "0s")
			first := r.do(add("a", 3))
			r.save(all...)
			later(r, first)
			nodes := r.failOver(all...)
			r.expectStillAnswered(add("a", 3), first)
			r.expectCarriesOn(nodes)
		})
	}
}

func TestRequestsWithoutIDs(t *testing.T) {
	r := newRig(t, "0s")
	r.sendBare(`{"action":"add","count":3}`)
	r.settle()
	r.sendBare(`{"action":"remove","count":1}`)
	r.settle()
	r.save(all...)
	nodes := r.failOver(all...)
	r.expectCarriesOn(nodes)

	r.sendBare(`{"action":"add","count":1}`)
	r.settle()
	if got := r.nodes(); len(got) != len(nodes)+2 {
		t.Errorf("a new request without an id left the nodes %v, want %d", got, len(nodes)+2)
	}
}

// The streams are saved one after the other while the worker goes on.
func TestWorkBetweenTheStreamsOfABackup(t *testing.T) {
	for name, work := range map[string]func(*rig){
		"add":                  func(r *rig) { r.send(add("b", 2)) },
		"remove":               func(r *rig) { r.send(remove("b", 1)) },
		"add without an id":    func(r *rig) { r.sendBare(`{"action":"add","count":2}`) },
		"remove without an id": func(r *rig) { r.sendBare(`{"action":"remove","count":1}`) },
		// No node is left to show that the add was carried out. Only its result can.
		"add without an id, undone": func(r *rig) {
			r.sendBare(`{"action":"add","count":2}`)
			r.settle()
			r.send(remove("b", 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "0s")
			r.do(add("a", 3))
			r.save(state)
			work(r)
			r.settle()
			r.save(requests, results, history)
			r.expectCarriesOn(r.failOver(all...))
		})
	}
}

// The backup has the request but not its result, and the cloud has its effect.
func TestARequestCarriedOutAfterTheBackup(t *testing.T) {
	for name, request := range map[string]events.Request{"add": add("b", 2), "remove": remove("b", 1)} {
		t.Run(name+", unread", func(t *testing.T) {
			r := newRig(t, "0s")
			r.do(add("a", 3))
			r.worker.Terminate(t)
			open := r.send(request)
			r.save(all...)
			r.startWorker()
			r.wait(open)
			r.expectCarriesOn(r.failOver(all...))
		})
		t.Run(name+", held by a pause", func(t *testing.T) {
			r := newRig(t, "0s")
			r.do(add("a", 3))
			r.do(events.Request{Action: events.Pause})
			open := r.send(request)
			r.until("the request to be open", func(status events.Status) bool { return len(status.Open) == 1 })
			r.save(all...)
			r.do(events.Request{Action: events.Resume})
			r.wait(open)
			r.expectCarriesOn(r.failOver(all...))
		})
	}
}

func TestResultsAloneKeepTheIDsAndEveryNode(t *testing.T) {
	r := newRig(t, "0s")
	added := r.do(add("a", 3))
	r.worker.Terminate(t)
	open := r.send(remove("r", 1))
	r.sendBare(`{"action":"add","count":1}`)
	r.save(all...)
	r.startWorker()
	r.wait(open)
	r.do(add("b", 1))
	r.settle()
	nodes := r.failOver(results)

	r.expectStillAnswered(add("a", 3), added)
	r.expectCarriesOn(nodes)
}
