package cloud

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestAFullPlacementGroupGivesWayToTheNext(t *testing.T) {
	onClouds(t, simulators("hetzner"), settings{}, func(w *world) {
		w.cloud = w.addAccount("main")
		cloud := w.cloud.(*hcloud.Cloud)
		first, second := cloud.AddNamed(hcloud.PlacementGroups, "first"), cloud.AddNamed(hcloud.PlacementGroups, "second")
		w.startWithSpecs("placementGroup", fmt.Sprint(first), fmt.Sprint(second))
		w.env.StartWorker()
		w.do(web, add, "add", 12, completed)
		placed := map[int64]int{}
		for _, server := range cloud.Servers() {
			placed[server.PlacementGroup]++
		}
		equal(w, "servers by placement group", fmt.Sprint(placed), fmt.Sprint(map[int64]int{first: 10, second: 2}))
		w.expectCheck(0, `web +main +12 nodes`, `web +main +spec: warning: placement group \d+ is full`)

		equal(w, "nodes added before both were full", w.do(web, add, "more", 9, events.Quota).AddedCount, 8)
	})
}

func TestARefusalOfOneSpecMovesToTheNext(t *testing.T) {
	for name, refused := range map[string]struct {
		cloud, key, bad, good string
		prepare               func(simkit.Cloud)
	}{
		"an unknown type":      {"hetzner", "serverType", "cx11", "cpx32", nil},
		"an unknown location":  {"hetzner", "location", "mars", "nbg1", nil},
		"an unknown image":     {"hetzner", "image", "ubuntu-16.04", "debian-12", nil},
		"no matching snapshot": {"hetzner", "image", "role=none", "debian-12", nil},
		"a retired type": {"hetzner", "serverType", "cpx22", "cpx32", func(c simkit.Cloud) {
			c.(*hcloud.Cloud).Retire("cpx22", "fsn1", time.Now().Add(-time.Hour))
		}},
		"a limit on cores":           {"hetzner", "serverType", "cpx22", "cax21", func(c simkit.Cloud) { c.(*hcloud.Cloud).SetTypeLimit("cpx22", 1) }},
		"an unknown launch template": {"ec2", "launchTemplate", "retired", ec2.LaunchTemplate, nil},
		"a Spot quota":               {"ec2", "market", "spot", "onDemand", func(c simkit.Cloud) { c.(*ec2.Cloud).SetSpotQuota(1) }},
		"an unknown plan":            {"metal", "plan", "t1.small.x86", "m3.small.x86", nil},
		"an unknown metro":           {"metal", "metro", "zz", "da", nil},
		"an unknown os":              {"metal", "os", "centos_6", "debian_12", nil},
		"a plan's quota":             {"metal", "plan", "c3.small.x86", "m3.small.x86", func(c simkit.Cloud) { c.(*metal.Cloud).SetPlanLimit("c3.small.x86", 1) }},
		"a forbidden plan":           {"metal", "plan", "c3.small.x86", "m3.small.x86", func(c simkit.Cloud) { c.(*metal.Cloud).SetPlanLimit("c3.small.x86", 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			onClouds(t, simulators(refused.cloud), settings{attempts: 1}, func(w *world) {
				if w.cloud = w.addAccount("main"); refused.prepare != nil {
					refused.prepare(w.cloud)
				}
				w.startWithSpecs(refused.key, refused.bad, refused.good)
				w.env.StartWorker()
				w.expectIDs("added", ids(w.do(web, add, "add", 3, completed).Added), w.cloud.History(web).Made)
				w.do(web, set, "empty", 0, completed)
				equal(w, "machines", len(w.cloud.Inventory(web)), 0)
			})
		})
	}
}
