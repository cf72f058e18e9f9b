package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/simulation"
)

func TestAReleaseFreesTheNodesOfItsClaim(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		w.expect(w.await(w.claim("ci", "a", 1), "").Nodes[0].ID == "n2", "the claim to hold the new node")
		w.await(w.claim("ci", "b", 1), "")
		w.expect(!w.await(w.release("web", "a"), "").Changed, "another source's release to change nothing")
		w.await(w.release("ci", "a"), "")
		w.Run(time.Minute)
		w.expectLive("n1", "n3")
		w.settleAt(1, 3)
		w.equal("expiries", w.EventsOf(events.ClaimExpired), 1)
	})
}

func TestARenewalResizesAndExtends(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.await(w.claim("ci", "a", 1), "")
		w.Run(50 * time.Minute)
		w.equal("held", w.await(w.claim("ci", "a", 3), "").NodeCount, 3)
		w.Run(50 * time.Minute)
		w.equal("held", w.await(w.claim("ci", "a", 2), "").NodeCount, 2)
		w.Run(50 * time.Minute)
		w.expectLive("n1", "n2")
		w.settleAt(0, 3)
	})
}

func TestClaimsWaitForRoomOldestFirst(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Max = 4
		w.begin(1)
		w.await(w.claim("ci", "never", 5), events.OutOfBounds)
		w.claim("ci", "not beside the base", 4)
		w.await(w.claim("ci", "first", 2), "")
		second, third := w.claim("ci", "second", 2), w.claim("ci", "third", 1)
		w.Run(time.Minute)
		w.expect(w.Results[third].ID == "", "a small claim to wait its turn")
		w.release("ci", "first")
		w.await(second, "")
		w.await(third, "")
		w.settleAt(1, 4)
	})
}

func TestSpareNodesServeTheNextClaim(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.ScaleDownDelay = 10 * time.Minute
		w.begin(0)
		w.await(w.claim("ci", "a", 2), "")
		w.release("ci", "a")
		w.Run(9 * time.Minute)
		w.await(w.claim("web", "b", 1), "")
		w.Run(2 * time.Minute)
		w.equal("machines", len(w.Cloud.Live()), 1)
		w.settleAt(0, 2)
	})
}

func TestAClaimShrinksToWhatItReceived(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simulation.Naming)
	w.Cloud.Stock = 2
	w.begin(0)
	w.equal("held", w.await(w.claim("ci", "a", 5), events.OutOfStock).NodeCount, 2)
	w.Cloud.Stock = 10
	w.settleAt(0, 2)
}

func TestSourcesKeepToTheirRights(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.Settings.Sources = map[string]settings.Source{"default": {}, "web": {Max: new(2), Actions: []events.Action{events.Claim, events.Release}}}
		w.begin(1)
		w.await(w.claim("stranger", "a", 1), events.Forbidden)
		w.await(w.protect("web", "n1"), events.Forbidden)
		w.await(w.claim("web", "a", 2), "")
		w.await(w.claim("web", "b", 1), events.Limit)
		w.await(w.removeNodes("n2"), events.Forbidden)
		w.equal("removed", w.await(w.release("web", "a", "n1", "n2"), events.Forbidden).RemovedCount, 1)
		w.await(w.release("web", "a", "n2", "nobody"), events.UnknownNode)
		w.settleAt(1, 3)
	})
}

func TestProtectedNodesStay(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(3)
		w.await(w.protect("web", "n3"), "")
		w.await(w.protect("default", "n2"), "")
		w.equal("removed", w.await(w.set(0), events.Blocked).RemovedCount, 1)
		w.await(w.removeNodes("n3"), events.Forbidden)
		w.await(w.Send(events.Request{Action: events.Unprotect, Nodes: []string{"n3"}}), events.Forbidden)
		w.await(w.removeNodes("n2"), "")
		w.expectLive("n3")
		w.Run(time.Hour)
		w.await(w.set(0), "")
		w.settleAt(0, 3)
	})
}

func TestAProtectedNodeOutlivesItsClaim(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(0)
		w.await(w.claim("ci", "a", 1), "")
		w.protect("ci", "n1")
		w.release("ci", "a")
		w.Run(59 * time.Minute)
		w.expectLive("n1")
		w.settleAt(0, 1)
	})
}

func TestANodeNamedForReplacementCannotBeProtected(t *testing.T) {
	onBothClouds(t, func(w *world) {
		w.begin(1)
		replace := w.replace("n1")
		w.await(w.protect("web", "n1"), events.Blocked)
		w.await(replace, "")
		w.settleAt(1, 2)
	})
}

func TestADryRunSaysWhatItWouldFreeOrCouldNotFind(t *testing.T) {
	w := newWorld(t, simulation.Naming)
	w.begin(0)
	w.await(w.claim("web", "build-1", 2), "")
	for name, want := range map[string]string{"build-1": "would free 2 nodes", "biuld-1": `did you mean "build-1"?`} {
		result := w.await(w.Send(events.Request{Action: events.Release, Source: "web", Name: name, DryRun: true}), "")
		w.expect(strings.Contains(result.Message, want), want+" in: "+result.Message)
	}
}
