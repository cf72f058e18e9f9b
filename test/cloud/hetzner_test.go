package cloud

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// onHetzner runs a test on a world with these groups, in which no worker has started yet.
func onHetzner(t *testing.T, s settings, groups []string, test func(*world, *hcloud.Cloud)) {
	onClouds(t, simulators("hetzner"), s, func(w *world) {
		w.open(groups...)
		test(w, w.cloud.(*hcloud.Cloud))
	})
}

func serversByLocation(cloud *hcloud.Cloud) string {
	counts := map[string]int{}
	for _, server := range cloud.Servers() {
		counts[server.Type+"@"+server.Location]++
	}
	return fmt.Sprint(counts)
}

func (w *world) soldOutMarks() []events.SoldOutStatus {
	w.t.Helper()
	status, err := w.env.Client.Status(w.context(), web)
	w.must(err)
	return status.SoldOut
}

func TestAServerWhoseReplyWasLostAndWhoseNameIsTakenIsAdopted(t *testing.T) {
	onHetzner(t, settings{settleTime: time.Hour}, []string{web}, func(w *world, cloud *hcloud.Cloud) {
		// Lists hide the server until the second create has met its name.
		cloud.SetListLag(time.Minute + w.patience)
		cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
		cloud.SetHook(func(call simkit.Call, _ simkit.Moment) {
			if call.Status == http.StatusConflict {
				cloud.Age(time.Minute + w.patience)
			}
		})
		w.env.StartWorker()
		w.expectIDs("added", ids(w.do(web, add, "add", 1, completed).Added), cloud.History(web).Made)
		equal(w, "machines", len(cloud.Inventory(web)), 1)
		equal(w, "creates", simkit.Count(cloud.Calls(), simkit.Create), 2)
		w.expectTarget(1)
		w.expectNoDrift()
	})
}

const fallbacks = "fallbacks: [{location: nbg1}, {location: hel1}, {serverType: cpx32}]"

func TestSoldOutSpecsGiveWayToFallbacksAcrossARestart(t *testing.T) {
	for name, quirks := range map[string]hcloud.Quirks{
		"the create is refused": {},
		"its action fails":      {LateSoldOut: true},
		"the server vanishes":   {LateSoldOut: true, FailedVanish: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := settings{lease: shortLease, defaults: []string{fallbacks, "soldOutTime: 1h"}}
			onHetzner(t, s, []string{web}, func(w *world, cloud *hcloud.Cloud) {
				cloud.SetQuirks(quirks)
				for location, left := range map[string]int{"fsn1": 2, "nbg1": 0, "hel1": 0} {
					cloud.SetTypeStock("cpx22", location, left)
				}
				// The worker dies before it learns of any server of the last spec.
				reached, killed := make(chan struct{}, 1), make(chan struct{})
				cloud.SetHook(func(call simkit.Call, moment simkit.Moment) {
					if call.Kind == simkit.Create && moment == simkit.AfterEffect &&
						slices.ContainsFunc(cloud.Servers(), func(s hcloud.Server) bool { return s.Type == "cpx32" }) {
						select {
						case reached <- struct{}{}:
						default:
						}
						<-killed
					}
				})
				doomed := w.env.StartWorker()
				w.publish(web, add("add", 5))
				w.until("the last spec", func() bool { return len(reached) > 0 })
				doomed.Kill()
				close(killed)

				w.env.StartWorker()
				w.expectIDs("added", ids(w.await(web, "add", completed).Added), cloud.Inventory(web))
				equal(w, "servers", serversByLocation(cloud), "map[cpx22@fsn1:2 cpx32@fsn1:3]")
				equal(w, "sold-out marks", len(w.soldOutMarks()), 3)

				creates := simkit.Count(cloud.Calls(), simkit.Create)
				w.do(web, add, "more", 1, completed)
				equal(w, "creates for one more", simkit.Count(cloud.Calls(), simkit.Create)-creates, 1)
			})
		})
	}
}

func TestASoldOutMarkLapses(t *testing.T) {
	onHetzner(t, settings{defaults: []string{fallbacks, "soldOutTime: 1s"}}, []string{web}, func(w *world, cloud *hcloud.Cloud) {
		cloud.SetTypeStock("cpx22", "fsn1", 0)
		w.env.StartWorker()
		w.do(web, add, "add", 1, completed)
		cloud.SetTypeStock("cpx22", "fsn1", simkit.Unlimited)
		w.until("the mark to lapse", func() bool { return len(w.soldOutMarks()) == 0 })
		w.do(web, add, "more", 1, completed)
		equal(w, "servers", serversByLocation(cloud), "map[cpx22@fsn1:1 cpx22@nbg1:1]")
	})
}

func TestASuccessorRemovesAServerWhoseActionFailedAndMovesToTheFallback(t *testing.T) {
	onHetzner(t, settings{lease: shortLease, defaults: []string{fallbacks}}, []string{web}, func(w *world, cloud *hcloud.Cloud) {
		cloud.DoomNext(hcloud.Doom{Command: "create_server", Code: "resource_unavailable"})
		cloud.SetBootTime(time.Hour)
		create := cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.HoldAfter})
		doomed := w.env.StartWorker()
		w.publish(web, add("add", 1))
		w.until("the cloud to accept", func() bool { return struck(create) })
		doomed.Kill()
		cloud.SetBootTime(0)
		cloud.Age(time.Hour)

		w.env.StartWorker()
		w.expectIDs("added", ids(w.await(web, "add", completed).Added), cloud.Inventory(web))
		w.expectSettled(1, 2)
		equal(w, "servers", serversByLocation(cloud), "map[cpx22@nbg1:1]")
		equal(w, "the most servers at once", cloud.History(web).Peak, 1)
	})
}

func TestPollingGroupsLeaveCreatesTheirShareOfTheBudget(t *testing.T) {
	const wanted = 20
	pollers := numbered("g", 10)
	s := settings{budget: providers.RateLimit{PerSecond: 40, Burst: 1}, poll: 10 * time.Millisecond}
	onHetzner(t, s, append(pollers, web), func(w *world, cloud *hcloud.Cloud) {
		cloud.SetBootTime(time.Hour)
		w.env.StartWorker()
		for _, group := range pollers {
			w.publish(group, add("add", 1))
		}
		w.until("every group to wait for a server", func() bool { return len(cloud.Servers()) == len(pollers) })
		before := len(cloud.Calls())
		w.publish(web, add("add", wanted))
		w.until("the servers", func() bool { return len(cloud.Inventory(web)) == wanted })

		calls := cloud.Calls()[before:]
		calls = calls[slices.IndexFunc(calls, func(call simkit.Call) bool { return call.Kind == simkit.Create }):]
		for calls[len(calls)-1].Kind != simkit.Create {
			calls = calls[:len(calls)-1]
		}
		w.t.Logf("%d creates among %d calls", wanted, len(calls))
		// Had each group a turn of its own, there would be eleven calls for each create.
		equal(w, "creates had a quarter of the calls or more", len(calls) <= 4*wanted, true)
	})
}
