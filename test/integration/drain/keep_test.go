//go:build integration

package drain

import (
	"fmt"

	"github.com/scaler/scaler/pkg/events"
)

const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	toleratesAll = "tolerations: [{operator: Exists}]"
)

// expectRefusal has the node refuse, untouched.
func (r *rig) expectRefusal(id, node string, phrases ...string) {
	r.t.Helper()
	r.expect(r.send(remove(id)), events.Blocked, append(phrases, "refused")...)
	r.expectMachines(id)
	if r.cordoned(node) {
		r.t.Fatal("a Node that refused is cordoned")
	}
}

func annotationsKeepTheMachine(r *rig) {
	id := r.grow("marked")
	r.run("logs", "marked", "DaemonSet")
	for _, mark := range []struct{ object, key, value string }{
		{"node/marked", "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"},
		{"node/marked", doNotDisrupt, "true"},
		{"pod/logs", doNotDisrupt, "true"},
		{"pod/logs", doNotDisrupt, "4h"},
	} {
		r.cluster.Kubectl(r.t, "annotate", mark.object, "--overwrite", mark.key+"="+mark.value)
		r.expectRefusal(id, "marked", mark.key)
		r.cluster.Kubectl(r.t, "annotate", mark.object, "--overwrite", mark.key+"=false")
	}
	r.expect(r.send(remove(id)), "")
}

func jobIsLeftToFinish(r *rig) {
	id := r.grow("busy")
	r.run("batch", "busy", "Job")
	r.run("beside", "busy", "ReplicaSet")
	r.cluster.Kubectl(r.t, "annotate", "pod/batch", safeToEvict+"=on-completion")
	receipt := r.send(remove(id))
	r.await("the cordon", func() bool { return r.cordoned("busy") })
	if r.evicted("batch") || r.evicted("beside") {
		r.t.Fatal("a pod was evicted while the job ran")
	}
	r.setStatus("pod/batch", `{"phase": "Succeeded"}`)
	r.await("the eviction", func() bool { return r.evicted("beside") })
	r.cluster.Kubectl(r.t, "delete", "pod/beside", "--force")
	r.expect(receipt, "")
}

func localStorageKeepsTheMachine(r *rig) {
	id := r.grow("disk")
	r.run("cache", "disk", "ReplicaSet", "volumes: [{name: ram, emptyDir: {medium: Memory}}, {name: tmp, emptyDir: {}}, {name: data, hostPath: {path: /data}}]")
	r.expectRefusal(id, "disk", "default/cache", "tmp")
	r.cluster.Kubectl(r.t, "annotate", "pod/cache", safeToEvict+"-local-volumes=tmp")
	r.expectRefusal(id, "disk", "default/cache", "data")
	r.cluster.Kubectl(r.t, "annotate", "pod/cache", "--overwrite", safeToEvict+"-local-volumes=tmp,data")
	r.send(remove(id))
	r.await("the eviction", func() bool { return r.evicted("cache") })
}

func tolerantPodIsLeftOnceItsBudgetAllows(r *rig) {
	id := r.grow("sticky")
	r.run("operator", "sticky", "ReplicaSet", toleratesAll)
	r.cluster.Kubectl(r.t, "create", "poddisruptionbudget", "only", "--selector=app=operator", "--min-available=1")
	r.await("the budget's status", func() bool { return r.field("pdb/only", ".status.currentHealthy") == "1" })
	r.expect(r.send(remove(id)), events.Blocked, "default/operator", "only")

	r.cluster.Kubectl(r.t, "delete", "pdb/only")
	r.expect(r.send(remove(id)), "")
	if r.evicted("operator") {
		r.t.Error("the pod was evicted, and would have come back")
	}
}

func (r *rig) attach(volume, node string) {
	r.cluster.Apply(r.t, fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: %s},
  spec: {attacher: csi.example.com, nodeName: %s, source: {persistentVolumeName: %[1]s}}}`, volume, node))
}

func volumesDetachFirst(r *rig) {
	id := r.grow("mounted")
	r.cluster.Apply(r.t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spool},
  spec: {volumeName: pv-spool, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	r.run("shipper", "mounted", "DaemonSet", "volumes: [{name: spool, persistentVolumeClaim: {claimName: spool}}]")
	r.attach("pv-spool", "mounted")
	r.attach("pv-wal", "mounted")
	r.attach("pv-other", "elsewhere")
	r.expect(r.send(remove(id)), events.Blocked, "pv-wal")

	r.cluster.Kubectl(r.t, "delete", "volumeattachment/pv-wal")
	r.expect(r.send(remove(id)), "")
}

func nodeStatusTellsOfVolumesUnderTheLesserRole(r *rig) {
	id := r.grow("plain")
	r.attach("pv-unseen", "plain")
	r.setStatus("node/plain", `{"volumesAttached": [{"name": "kubernetes.io/csi/csi.example.com^vol-1", "devicePath": ""}]}`)
	r.expect(r.send(remove(id)), events.Blocked, "vol-1")

	r.setStatus("node/plain", `{"volumesAttached": null}`)
	r.expect(r.send(remove(id)), "")
	r.check(0, r.kubeconfig, "list volumeattachments")
}
