package equinixmetal_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestRemoveNeedsBothTagsAndTheProject(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{})
	var ids []string
	for _, d := range []metal.Device{
		{},
		{Tags: []string{"k8s-cluster-sim"}},
		{Tags: []string{"k8s-nodepool-pool"}},
		{Tags: []string{"k8s-cluster-sim2", "k8s-nodepool-pool"}},
		{Tags: metal.Tags("pool2")},
		{Tags: metal.Tags(pool), Project: metal.OtherProjectID},
	} {
		ids = append(ids, r.AddDevice(d))
	}
	r.remove("", append(ids, "../projects", "")...)
	if deletes := r.count(simkit.Delete); deletes != 0 {
		t.Errorf("%d deletes were sent", deletes)
	}
}

func TestProvisioningIsBusyForThatNodeAlone(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		ready := r.AddOutside(pool, 1)[0]
		r.SetBootTime(time.Hour)
		booting := r.send("step", 10, "")
		r.EndQueue()
		receipt, err := r.provider.Remove(t.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: []string{booting[0], ready}})
		r.wantKind(err, "")
		r.wantKind(receipt.Refused[booting[0]], providers.Busy)
		r.wantKind(receipt.Refused[ready], "")

		before := r.count(simkit.Any)
		r.remove(providers.Busy, booting...)
		if requests := r.count(simkit.Any) - before; requests != 1 {
			t.Errorf("waiting for ten devices cost %d requests", requests)
		}
		r.wantInventory(10, booting)
		r.EndBoots()
		r.remove("", booting...)
		r.wantInventory(0, nil)
	})
}

func TestQueuedDeviceGoesIfTheCloudLetsIt(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.SetBootTime(time.Hour)
		queued := r.send("step", 1, "")
		if quirks.DeleteQueued {
			r.remove("", queued...)
			r.wantInventory(0, nil)
		} else {
			r.remove(providers.Busy, queued...)
			r.wantInventory(1, queued)
		}
	})
}

// beforeDelete runs change between the provider's look at a device and its delete.
func (r *rig) beforeDelete(change func()) {
	once := sync.OnceFunc(change)
	r.SetHook(func(call simkit.Call, _ simkit.Moment) {
		if call.Kind == simkit.Delete {
			once()
		}
	})
}

func TestLockedDeviceStays(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		ids := r.AddOutside(pool, 1)
		r.beforeDelete(func() { r.Protect(pool, ids[0], true) })
		r.remove(providers.Transient, ids...)
		r.remove(providers.Transient, ids...)
		r.wantInventory(1, ids)
		if deletes := r.count(simkit.Delete); deletes != 1 {
			t.Errorf("%d deletes were sent, want only the one from before the lock", deletes)
		}
	})
}

func TestVanishedDeviceIsNotABadToken(t *testing.T) {
	eachWay(t, func(t *testing.T, quirks metal.Quirks) {
		r := newRig(t, quirks)
		r.DoomNext(metal.Vanishes)
		r.remove("", r.send("step", 1, "")...)

		ids := r.AddOutside(pool, 21)
		r.beforeDelete(func() { r.DeleteOutside(pool, ids[0]) })
		r.remove("", ids[0])
		r.SetReadOnly(true)
		r.remove(providers.Auth, ids[1:]...)
		r.wantInventory(20, ids[1:])
		r.answerWith(http.StatusForbidden, `{"error":"Access denied"}`)
		r.remove(providers.Auth, ids[1])
	})
}

func TestForbiddenDeviceThatIsStillListedIsNotGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal.Quirks{GoneStatus: http.StatusForbidden, StaleLists: true})
	ids := r.AddOutside(pool, 1)
	r.SetListLag(time.Hour)
	r.DeleteOutside(pool, ids[0])
	r.remove(providers.Busy, ids...)
	r.SetListLag(0)
	r.remove("", ids...)
}

func TestIndefiniteDeleteHasTheStepResent(t *testing.T) {
	t.Parallel()
	for mishap, want := range map[simkit.Mishap]providers.Kind{
		simkit.Throttle: providers.Throttled, simkit.LoseReply: providers.Unknown, simkit.Fail: providers.Unknown,
	} {
		r := newRig(t, metal.Quirks{})
		ids := r.AddOutside(pool, 20)
		r.Inject(simkit.Fault{On: simkit.Delete, Do: mishap, Skip: 2})
		_, err := r.provider.Remove(t.Context(), r.group, providers.RemoveStep{Key: "remove", IDs: ids[1:]})
		r.wantKind(err, want)
		r.remove("", ids[1:]...)
		r.wantInventory(1, ids[:1])
	}
}
