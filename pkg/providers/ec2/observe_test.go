package ec2_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	sim "github.com/scaler/scaler/test/rigs/sim/ec2"
)

func TestALaunchThatDiesIsShownWithItsCauseUntilItIsRemoved(t *testing.T) {
	r := newRig(t)
	for reason, want := range map[string]providers.Kind{
		"Server.InsufficientInstanceCapacity": providers.OutOfStock,
		"Client.VolumeLimitExceeded":          providers.Quota,
		"Client.InvalidSnapshot.NotFound":     providers.Permanent,
		"Client.InternalError":                providers.Permanent,
		"Server.InternalError":                providers.Transient,
	} {
		r.DoomNext(reason)
		id := r.grow(1)[0].ID
		r.until("the death", func() bool { return len(r.Inventory("web")) == 0 })
		dead := r.observe().Nodes[0]
		equal(t, "the state", dead.State, providers.Failed)
		equal(t, reason, providers.KindOf(dead.Err), want)
		equal(t, "refusals", len(r.remove(id)), 0)
		equal(t, "nodes afterwards", len(r.observe().Nodes), 0)
	}
}

func TestAnInterruptionIsNamedWithoutAQueue(t *testing.T) {
	r := newRig(t)
	made := ids(r.grow(4))
	r.Reclaim(made[0])
	r.DeleteOutside("web", made[1])
	r.SetDeleteTime(time.Hour)
	r.Reclaim(made[2])
	r.Edit(made[3], func(i *sim.Instance) { i.Stopped = true })
	seen := r.observe()
	equal(t, "interrupted", seen.Interrupted, []string{made[0], made[2]})
	equal(t, "nodes", ids(seen.Nodes), made[2:])
	equal(t, "states", []providers.State{seen.Nodes[0].State, seen.Nodes[1].State}, []providers.State{providers.Removing, providers.Stopped})
}

func TestTheRevisionIsTheLaunchTemplatesVersion(t *testing.T) {
	r := newRig(t)
	equal(t, "the revision", r.observe().Revision, sim.LaunchTemplateID+" version 1")
	r.observe()
	equal(t, "readings", r.calls("DescribeLaunchTemplateVersions"), 1)
	r.NewTemplateVersion()
	r.reopen(`{}`)
	equal(t, "the default's revision", r.observe().Revision, sim.LaunchTemplateID+" version 2")
	r.respec(`{"launchTemplateVersion": "1"}`)
	equal(t, "a pinned revision", r.observe().Revision, sim.LaunchTemplateID+" version 1")
}

func TestAGroupWhoseLaunchTemplateHasGoneCanStillShrink(t *testing.T) {
	r := newRig(t)
	r.respec(`{"launchTemplate": "gone"}`)
	_, err := r.provider.Observe(t.Context(), r.group, nil)
	mentions(t, err, "gone, does not exist")
	r.AddOutside("web", 2)
	r.remove(ids(r.observe().Nodes)...)
	equal(t, "nodes", len(r.observe().Nodes), 0)
}

func TestInstallationsNeitherSeeNorTerminateEachOthersInstances(t *testing.T) {
	r := newRig(t)
	all, step := []string{r.AddInstance(sim.Instance{})}, newStep(1)
	clusters := []string{`{"clusterName": ""}`, `{"clusterName": "blue"}`, `{"clusterName": "green"}`}
	for _, cluster := range clusters {
		r.reopen(cluster)
		made, _ := r.send(step, "")
		all = append(all, made[0].ID)
	}
	for i, cluster := range clusters {
		r.reopen(cluster)
		equal(t, cluster, ids(r.observe().Nodes), all[i+1:i+2])
		r.remove(all...)
		equal(t, "terminated", r.History("web").Deleted, all[1:i+2])
	}
	equal(t, "instances left", len(r.Instances()), 1)
}

func TestOneProtectedInstanceSavesNoOther(t *testing.T) {
	r := newRig(t)
	all := r.AddOutside("web", 64)
	r.Protect("web", all[40], true)
	refused := r.remove(append(all, "i-0123456789abcdef0")...)
	equal(t, "refusals", len(refused), 1)
	mentions(t, refused[all[40]], "protected against termination")
	equal(t, "machines", r.Inventory("web"), all[40:41])
	equal(t, "calls", r.calls("TerminateInstances"), 13)
	equal(t, "protected from then on", r.observe().Nodes[0].Protected, true)
}

func TestAnInstanceThatListsLackIsNotTakenForGone(t *testing.T) {
	r := newRig(t)
	r.account.SettleTime = time.Hour
	r.reopen(`{}`)
	old := r.grow(1)[0].ID
	r.SetListLag(time.Hour)
	young := r.grow(1)[0].ID
	equal(t, "the refusal", providers.KindOf(r.remove(old, young)[young]), providers.Busy)
	equal(t, "machines", r.Inventory("web"), []string{young})
}
