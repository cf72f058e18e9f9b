//go:build integration

package drain

import (
	"strings"
	"syscall"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/integration/kube"
)

func TestKubernetes(t *testing.T) {
	cluster := kube.Start(t)
	cluster.StartControllers(t, "disruption")
	kubeconfig := grantRole(t, cluster)
	// This one counts the server's requests, so it runs alone.
	t.Run("watch", func(t *testing.T) { oneWatchServesEveryPoll(newRig(t, cluster, kubeconfig, "watch", "")) })
	for _, story := range []struct {
		group, settings string
		run             func(*rig)
	}{
		{"drain", "", drainDeletesMachineAndNode},
		{"budget", "drain: {timeout: 5s}", budgetKeepsTheMachine},
		{"cordons", "", onlyOurCordonIsLifted},
		{"unjoined", "rollout: {readyTimeout: 1s}", rollKeepsWorkingNodes},
		{"roll", "", rollWaitsForItsSuccessor},
		{"check", "", checkTriesThePermissions},
		{"marks", "", annotationsKeepTheMachine},
		{"job", "", jobIsLeftToFinish},
		{"storage", "drain: {keepLocalStorage: true}", localStorageKeepsTheMachine},
		{"tolerant", "drain: {timeout: 5s}", tolerantPodIsLeftOnceItsBudgetAllows},
		{"volumes", "drain: {timeout: 5s}", volumesDetachFirst},
	} {
		t.Run(story.group, func(t *testing.T) {
			t.Parallel()
			story.run(newRig(t, cluster, kubeconfig, story.group, story.settings))
		})
	}
	t.Run("lesser", func(t *testing.T) {
		t.Parallel()
		nodeStatusTellsOfVolumesUnderTheLesserRole(newRig(t, cluster, grantLesserRole(t, cluster), "lesser", "drain: {timeout: 5s}"))
	})
}

func remove(id string) events.Request {
	return events.Request{Action: events.Remove, Nodes: []string{id}}
}

func oneWatchServesEveryPoll(r *rig) {
	ended := func() (lines string) {
		for line := range strings.Lines(r.cluster.Kubectl(r.t, "get", "--raw=/metrics")) {
			if strings.HasPrefix(line, "apiserver_request_total{") && strings.Contains(line, `resource="nodes"`) && strings.Contains(line, `verb="WATCH"`) {
				lines += line
			}
		}
		return lines
	}
	r.grow("first")
	before := ended()
	r.grow("second")
	if after := ended(); after != before {
		r.t.Errorf("watches have ended, and each costs a list: %q, then %q", before, after)
	}
}

func drainDeletesMachineAndNode(r *rig) {
	id := r.grow("leaver")
	r.run("web", "leaver", "ReplicaSet")
	r.run("agent", "leaver", "DaemonSet")
	receipt := r.send(remove(id))
	r.await("the eviction", func() bool { return r.evicted("web") })
	if !r.cordoned("leaver") || r.evicted("agent") {
		r.t.Error("want the Node cordoned and the DaemonSet's pod left")
	}
	r.expectMachines(id)

	r.cluster.Kubectl(r.t, "delete", "pod/web", "--force")
	r.expect(receipt, "")
	r.expectMachines()
	r.await("the Node to be deleted", func() bool { return !r.exists("node/leaver") })
}

func budgetKeepsTheMachine(r *rig) {
	id := r.grow("keeper")
	r.run("db", "keeper", "StatefulSet")
	r.cluster.Kubectl(r.t, "create", "poddisruptionbudget", "quorum", "--selector=app=db", "--min-available=1")
	r.await("the budget's status", func() bool { return r.field("pdb/quorum", ".status.currentHealthy") == "1" })

	r.expect(r.send(remove(id)), events.Blocked, "default/db", "quorum")
	r.await("the uncordon", func() bool { return !r.cordoned("keeper") && !r.marked("keeper") })
	r.expectMachines(id)
	if !r.exists("pod/db") || r.evicted("db") {
		r.t.Error("the pod was evicted")
	}
}

func onlyOurCordonIsLifted(r *rig) {
	id := r.grow("held")
	r.run("slow", "held", "ReplicaSet")
	// callOff has another worker end a drain than the one that began it.
	callOff := func(name string, meanwhile func()) {
		request := remove(id)
		request.ID = name
		receipt := r.send(request)
		r.await("the cordon", func() bool { return r.marked("held") })
		r.worker.Signal(syscall.SIGKILL)
		r.await("the crash", r.worker.Exited)
		meanwhile()
		r.send(events.Request{Action: events.Cancel, Request: name})
		r.startWorker()
		r.expect(receipt, events.Cancelled)
		r.await("the mark to go", func() bool { return !r.marked("held") })
	}
	if callOff("ours", func() {}); r.cordoned("held") {
		r.t.Fatal("our cordon stayed")
	}
	callOff("theirs", func() {
		r.cluster.Kubectl(r.t, "uncordon", "held")
		r.cluster.Kubectl(r.t, "cordon", "held")
	})
	if !r.cordoned("held") {
		r.t.Error("the operator's cordon was lifted")
	}
	r.expectMachines(id)
}

func rollKeepsWorkingNodes(r *rig) {
	id := r.grow("veteran")
	r.run("api", "veteran", "ReplicaSet")
	r.expect(r.send(events.Request{Action: events.Replace}), events.Timeout, "not ready")
	r.expectMachines(id)
	if r.cordoned("veteran") || r.evicted("api") {
		r.t.Error("the working node was drained")
	}
}

func rollWaitsForItsSuccessor(r *rig) {
	old := r.grow("old")
	receipt := r.send(events.Request{Action: events.Replace})
	successor := r.nextMachine(old)
	r.join("new", successor, "False")
	if r.cordoned("old") || len(r.machines()) != 2 {
		r.t.Fatal("the old node went for one that is not Ready")
	}
	r.join("new", successor, "True")
	r.expect(receipt, "")
	r.expectMachines(successor)
	r.await("the old Node to be deleted", func() bool { return !r.exists("node/old") })
}

func checkTriesThePermissions(r *rig) {
	r.grow("counted")
	r.check(0, r.kubeconfig, "1 node, 1 ready, 1 Ready in Kubernetes")
	r.cluster.Kubectl(r.t, "create", "serviceaccount", "nobody")
	r.check(2, r.cluster.KubeconfigFor(r.t, r.cluster.Kubectl(r.t, "create", "token", "nobody")), "may not list nodes")
}
