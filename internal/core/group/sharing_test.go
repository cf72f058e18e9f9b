package group_test

import (
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/simulation"
)

func TestWaitingClaimsAreGrantedByPriorityThenAge(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Max, w.Settings.Sources = 1, map[string]settings.Source{"dev": {}, "prod": {Priority: 10}}
	w.begin(0)
	w.await(w.claim("dev", "running", 1), "")
	oldest, urgent, later := w.claim("dev", "a", 1), w.claim("prod", "b", 1), w.claim("prod", "c", 1)
	w.Run(time.Minute)
	w.equal("results while nothing is released", len(w.Results), 1)
	w.release("dev", "running")
	w.await(urgent, "")
	w.release("prod", "b")
	w.await(later, "")
	w.release("prod", "c")
	w.await(oldest, "")
}

func TestAPartialClaimTakesRoomAsItAppearsAndCompletesWhenFull(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 4
		w.begin(0)
		w.await(w.claim("ci", "a", 2), "")
		w.await(w.claim("ci", "b", 1), "")
		id := w.Send(events.Request{Action: events.Claim, Source: "ci", Name: "big", Count: 4, Partial: true})
		w.claim("ci", "behind", 1)
		w.release("ci", "b")
		w.Run(time.Minute)
		w.equal("nodes so far", len(w.Record().Fleet.HeldBy(w.Record().Demand.Named("ci", "big", "").Holder())), 2)
		w.expect(w.Results[id].ID == "", "no result yet")
		w.release("ci", "a")
		w.equal("nodes added", w.await(id, "").AddedCount, 4)
	})
}

func TestOnlyAnAdminActsForAnOwner(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.Settings.Admins, w.Settings.Sources = []string{"ops"}, map[string]settings.Source{"gone": {Max: new(1)}, "web": {}}
	w.Settings.Max = 2
	w.begin(0)
	node := w.await(w.Send(events.Request{Action: events.Claim, Source: "ops", Owner: "gone", Name: "a", Count: 2}), "").Nodes[0].ID
	w.await(w.protect("gone", node), "")
	waiting := w.claim("web", "b", 1)
	for _, request := range []events.Request{
		{Action: events.Cancel, Owner: "web", Request: waiting},
		{Action: events.Unprotect, Owner: "gone", Nodes: []string{node}},
		{Action: events.Release, Owner: "gone", Name: "a"},
	} {
		request.Source = "web"
		w.await(w.Send(request), events.Forbidden)
		request.Source = "ops"
		w.expect(w.await(w.Send(request), "").Changed, "the admin's "+string(request.Action)+" to work")
	}
	w.await(waiting, events.Cancelled)
	w.settleAt(0, 2)
}

func TestMaxRemovalStopsASlipUnlessItIsForced(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.MaxRemoval = 2
		w.begin(6)
		for _, id := range []string{w.set(0), w.remove(3), w.removeNodes("n1", "n2", "n3"), w.replace(), w.replace("n1", "n2", "n3")} {
			w.expect(!w.await(id, events.Limit).Changed, "no change")
		}
		w.settleAt(6, 6)
		w.await(w.set(4), "")
		w.await(w.Send(events.Request{Action: events.Set, Force: true}), "")
		w.settleAt(0, 6)
	})
}

func TestWhenAShrinkingClaimsNodeRefusesAnotherOfThatClaimsGoes(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.SingleUse = true
		w.DrainOverNATS()
		w.begin(1)
		w.await(w.claim("ci", "runners", 3), "")
		w.Cloud.Machine("n3").Says, w.Cloud.Machine("n4").Says = events.Refused, events.Refused
		w.await(w.claim("ci", "runners", 2), "")
		w.Run(time.Minute)
		w.expectLive("n1", "n3", "n4")

		// With no other to choose, it is not made the base's, and goes when it can.
		w.await(w.claim("ci", "runners", 1), "")
		w.Run(5 * time.Minute)
		w.expectLive("n1", "n3", "n4")
		w.Cloud.Machine("n3").Says = ""
		w.Run(5 * time.Minute)
		w.expectLive("n1", "n4")
	})
}
