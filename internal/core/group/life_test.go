package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/simulation"
)

func (w *world) expectSpares(n int) {
	w.equal("ready spares", w.Record().SpareStatus().Ready, n)
}

func TestAClaimBesideASpareWaitsForNoBootAndItsNodeServesOnce(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.SingleUse, w.Settings.Spares, w.Settings.ScaleDownDelay = true, 2, time.Hour
		w.begin(0)
		w.Run(time.Minute)
		w.expectSpares(2)
		w.equal("target", w.Record().Demand.Target(), 0)

		asked := w.Now
		first := w.await(w.claim("ci", "a", 1), "").Nodes[0].ID
		w.expect(w.Now.Sub(asked) < time.Second, "no wait for a boot")
		w.Crash()
		w.Start()
		w.release("ci", "a")
		second := w.await(w.claim("ci", "b", 3), "")
		w.expect(!w.Cloud.Machine(first).Live() && second.NodeCount == 3, "the used node to go at once, and others to serve")
		w.release("ci", "b")
		w.settleAt(2, 6)
	})
}

func TestSparesYieldToClaimsAtMax(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Spares, w.Settings.Max = 3, 5
		w.begin(0)
		w.Run(time.Minute)
		w.await(w.Send(events.Request{Action: events.Claim, Name: "big", Count: 4, Atomic: true}), "")
		w.Run(time.Minute)
		w.expectSpares(1)
		made := len(w.Cloud.Machines)
		w.release(events.DefaultSource, "big")
		w.settleAt(3, made)
	})
}

func TestAScheduleKeepsMoreSparesWhileItsWindowIsOpen(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Spares = 1
	w.Settings.Schedules = []settings.Schedule{{Name: "office", Cron: "10 9 * * *", Timezone: "UTC", Duration: 10 * time.Minute, Spares: 4}}
	w.begin(0)
	w.Run(12 * time.Minute)
	w.Crash()
	w.Start()
	w.Run(time.Minute)
	w.expectSpares(4)
	w.equal("claims", len(w.Record().Demand.Claims()), 0)
	w.settleAt(1, 4)
}

func TestAnOldNodeGoesAfterItsSuccessorUnlessItIsClaimedOrProtected(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.MaxAge, w.Settings.Spares = 20*time.Minute, 1
		w.begin(2)
		claimed := w.await(w.claim("ci", "a", 1), "").Nodes[0].ID
		w.await(w.protect("ops", "n2"), "")
		w.Run(15 * time.Minute)
		w.RunUntil(10*time.Minute, func() bool {
			ready := w.Cloud.Where(func(m *simulation.Machine) bool { return m.Shown(w.Now).State == providers.Ready })
			w.expect(len(ready) >= 3, "the base and the claim never to lack a node")
			return false
		})
		w.expect(!w.Cloud.Machine("n1").Live() && w.Cloud.Machine("n2").Live() && w.Cloud.Machine(claimed).Live(), "only n1 to have gone")
		w.equal("aged nodes", w.Record().Health().Aged, 2)
		w.expectSpares(1)

		w.release("ci", "a")
		w.Send(events.Request{Action: events.Unprotect, Source: "ops", Nodes: []string{"n2"}})
		w.Run(2 * time.Minute)
		w.equal("aged nodes", w.Record().Health().Aged, 0)
		w.expect(!w.Cloud.Machine("n2").Live() && !w.Cloud.Machine(claimed).Live(), "both to go once they are free")
		w.equal("machines", len(w.Cloud.Live()), 3)
	})
}

func TestASlowNodeIsTriedAgainAfterBootTimeout(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.BootTimeout, w.Cloud.BootTime = time.Minute, time.Hour
		w.begin(0)
		id := w.add(1)
		w.Run(30 * time.Second)
		w.Cloud.BootTime = time.Second
		w.expect(w.await(id, "").Added[0].ID == "n2", "the second node to serve")
		w.settleAt(1, 2)
	})
}

// checkingIn is a group of so many nodes that check in every 30 s.
func checkingIn(t *testing.T, nodes int) *world {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Settings.ResyncInterval = 10 * time.Minute
	w.CheckIn(2 * time.Minute)
	w.begin(0)
	for range nodes {
		w.await(w.add(1), "")
	}
	return w
}

func TestANodeIsReadyOnlyOnceItHasCheckedIn(t *testing.T) {
	w := checkingIn(t, 0)
	w.Settings.BootTimeout, w.GatewayDown = time.Minute, true
	id := w.add(1)
	w.Run(10 * time.Minute)
	w.expect(w.Results[id].ID == "" && w.Record().Health().NoGateway, "the request to wait, and status to say why")
	w.GatewayDown = false
	w.await(id, "")
	w.settleAt(1, 1)
	w.expect(!w.Record().Health().NoGateway, "the gateway to be seen again")
}

func TestAMachineChecksInWithTheTokenOfAnySend(t *testing.T) {
	w := checkingIn(t, 0)
	w.Cloud.Lag = 20 * time.Second
	w.Cloud.Fail(steps.Grow, 1, lostAnswer)
	id := w.add(2)
	w.RunUntil(time.Minute, func() bool { return len(w.Cloud.Machines) == 2 })
	w.Crash()
	w.Start()
	w.await(id, "")
	w.expect(w.Cloud.Calls[steps.Grow] == 2, "a second send")
	w.settleAt(2, 2)
}

func TestASilentNodeOfAClaimIsReplaced(t *testing.T) {
	w := checkingIn(t, 4)
	hung := w.Cloud.Machine(w.await(w.claim("ci", "a", 1), "").Nodes[0].ID)
	w.Hang(hung, true)
	w.Run(80 * time.Second)
	w.expect(hung.Live(), "it to be given its time")
	w.Run(2 * time.Minute)
	w.expectLive("n1", "n2", "n3", "n4", "n6")
	w.expect(w.Node("n6").Holder != 0, "the claim to be made good")
}

func TestWhenEveryNodeFallsSilentNoneIsDeleted(t *testing.T) {
	w := checkingIn(t, 6)
	for _, m := range w.Cloud.Machines {
		w.Hang(m, true)
	}
	for range 12 {
		w.Run(150 * time.Second)
		w.Crash()
		w.Start()
	}
	w.Run(10 * time.Minute)
	r := w.Record()
	w.expect(r.Health() == events.HealthStatus{Unhealthy: 6, Silent: 6, Braked: true} && r.State() == events.StateFailing &&
		strings.Contains(r.LastError.Message, "maxUnhealthy allows 1"), "status to say why")
	for _, m := range w.Cloud.Machines {
		w.Hang(m, false)
	}
	w.settleAt(6, 6)
	w.expect(w.Record().State() == events.StateStable && w.Record().LastError == nil, "all to be well again")
}

func TestAnOutageOfTheGatewayOrTheWorkersDeletesNotEvenOneNode(t *testing.T) {
	w := checkingIn(t, 1)
	for _, span := range []time.Duration{100 * time.Second, 119 * time.Second, time.Hour} {
		w.GatewayDown = true
		w.Run(span)
		w.GatewayDown = false
		w.Run(time.Minute)
		w.Crash()
		w.Run(span)
		w.Start()
		w.Run(time.Minute)
	}
	w.settleAt(1, 1)
}

func TestAHungNodeGoesThoughNobodyAnswersItsDrain(t *testing.T) {
	w := checkingIn(t, 2)
	w.DrainOverNATS()
	silent, refusing := w.Cloud.Machines[0], w.Cloud.Machines[1]
	silent.Says, refusing.Says = simulation.Silence, events.Refused
	w.Hang(silent, true)
	w.Run(5 * time.Minute)
	w.Hang(refusing, true)
	w.Run(10 * time.Minute)
	w.expect(!silent.Live() && refusing.Live(), "only a refusal to keep a node")
}

func TestAStoppedNodeIsReplacedOnlyWhereTheGroupAsksForThat(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		w.Stop(w.Cloud.Machine("n1"), true)
		w.settleAt(3, 3)
		w.Settings.MaxUnhealthy = &settings.Share{N: 20, Percent: true}
		w.Poke()
		w.settleAt(3, 4)
		w.expectLive("n2", "n3", "n4")
	})
}

func TestDoneDeletesANodeWithNoDrainAndShrinksItsHolderOnce(t *testing.T) {
	w := checkingIn(t, 2)
	w.DrainOverNATS()
	nodes := w.await(w.claim("ci", "a", 2), "").Nodes
	first := w.Cloud.Machine(nodes[0].ID)
	w.Finish(first)
	w.Finish(first)
	w.Run(time.Minute)
	w.expect(!first.Live() && first.Asks == 0, "it to go unasked")
	w.equal("the claim", w.Record().Demand.Claims()[0].Count, 1)

	w.await(w.protect("ops", "n1"), "")
	w.Finish(w.Cloud.Machine(nodes[1].ID))
	w.Finish(w.Cloud.Machine("n1"))
	w.Run(10 * time.Minute)
	w.equal("claims", len(w.Record().Demand.Claims()), 0)
	w.expectLive("n1", "n2")
	w.Run(time.Hour)
	w.settleAt(1, 4)
}

func TestABadImageIsTriedLessAndLessOften(t *testing.T) {
	w := checkingIn(t, 0)
	w.Settings.Spares, w.Settings.BootTimeout, w.Cloud.BadImage = 3, 5*time.Minute, true
	w.Poke()
	w.Run(12 * time.Hour)
	// Three waves of three, then one at a time after 5, 10, 20… minutes.
	w.equal("boots in 12 hours", len(w.Cloud.Machines), 9+7)
	r := w.Record()
	w.expect(r.State() == events.StateFailing && r.Health().NextBoot.After(w.Now) && strings.Contains(r.LastError.Message, "10 boots in a row"), "status to say so")

	w.Cloud.BadImage = false
	w.expect(w.await(w.Send(events.Request{Action: events.Resume}), "").Changed, "resume to end the wait")
	w.Run(time.Minute)
	w.expectSpares(3)
}

func TestAnImageThatChecksInAndThenHangsIsTriedLessAndLessOften(t *testing.T) {
	w := checkingIn(t, 0)
	w.Settings.Spares, w.Settings.BootTimeout = 1, 5*time.Minute
	w.Poke()
	for range 12 * 60 {
		w.Run(time.Minute)
		for _, m := range w.Cloud.Live() {
			if node := w.Node(m.ID); node != nil && node.Phase == fleet.Spare {
				w.Hang(m, true)
			}
		}
	}
	w.expect(len(w.Cloud.Machines) <= 10, "few boots in 12 hours")
}

func TestNodesThatWereNeverHeardDoNotTakeTheBrakeOff(t *testing.T) {
	w := checkingIn(t, 2)
	w.Cloud.BadImage = true
	for _, m := range w.Cloud.Machines {
		w.Hang(m, true)
	}
	w.Run(3 * time.Minute)
	w.claim("ci", "queued", 8)
	w.Run(10 * time.Minute)
	w.expect(w.Record().Braked && w.Cloud.Machine("n1").Live() && w.Cloud.Machine("n2").Live(), "the nodes at work to stay")
}

func TestANodeIsNotSilentByATimeoutThatItHasNotBeenTold(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			w := checkingIn(t, 0)
			w.CheckIn(time.Hour)
			w.await(w.add(1), "")
			if w.CheckIn(time.Minute); restart {
				w.Crash()
				w.Start()
			}
			w.Poke()
			w.settleAt(1, 1)
		})
	}
}

func TestEveryWayForABootToComeToNothingIsTriedLessAndLessOften(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"it fails": func(w *world) {
			w.Cloud.Duds = 1
			for _, m := range w.Cloud.Machines {
				m.Why = providers.OfSpec(providers.Errorf(providers.Transient, "start exited with status 1"))
			}
		},
		"it says done at once": func(w *world) {
			for _, m := range w.Cloud.Live() {
				if node := w.Node(m.ID); node != nil && node.Ready() {
					w.Finish(m)
				}
			}
		},
		"it is too old once it is ready": func(w *world) { w.Settings.MaxAge = 5 * time.Second },
	} {
		for _, base := range []int{0, 1} {
			t.Run(fmt.Sprint(name, ", min ", base), func(t *testing.T) {
				w := checkingIn(t, 0)
				w.Settings.Min, w.Settings.Spares = base, 1-base
				spoil(w)
				w.Poke()
				for range 3600 {
					w.Run(time.Second)
					spoil(w)
				}
				w.expect(len(w.Cloud.Machines) <= 11 && w.Record().Health().FailedBoots > 3, fmt.Sprint("few boots in an hour, not ", len(w.Cloud.Machines)))
			})
		}
	}
}
