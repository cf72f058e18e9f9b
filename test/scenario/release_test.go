package scenario

import (
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

const keptWarm = "web: {scaleDownDelay: 1h}"

func claim(name string, count int) events.Request {
	return events.Request{Action: events.Claim, Name: name, Count: count}
}

func release(name string, nodes ...string) events.Request {
	return events.Request{Action: events.Release, Name: name, Nodes: nodes}
}

// expiredClaim returns the nodes of a claim that has run out.
func (w *world) expiredClaim(source, name string, count int) []string {
	w.t.Helper()
	nodes := ids(w.as(source, claim(name, count), completed).Nodes)
	last := claim(name, count)
	last.Source, last.TTL = source, time.Millisecond
	_, err := w.env.Client.Do(w.t.Context(), w.group, last)
	w.must(err)
	w.awaitEvent(events.ClaimExpired)
	return nodes
}

func TestAClaimsNodesThatMayNotGoYetStaySurplus(t *testing.T) {
	t.Parallel()
	// Only a drain that never ends is to time out.
	for objection, timeout := range map[string]string{"refused": "1h", "draining": "1s", "undeletable": "1h"} {
		t.Run(objection, func(t *testing.T) {
			onEachCloud(t, func(w *world) {
				drains := w.respond(events.Drained)
				w.start("web: {scaleDownDelay: 1h, drain: {via: nats, timeout: " + timeout + "}}")
				base := ids(w.do("base", `"action":"set","size":1`, completed).Added)
				held := ids(w.as("ci", claim("job", 2), completed).Nodes)
				reason := events.Blocked
				if objection == "undeletable" {
					w.cloud.RefuseDeletes(providers.Errorf(providers.Permanent, "locked"), held...)
					reason = events.ProviderError
				} else {
					drains.answer(held[0], events.DrainStatus(objection))
					drains.answer(held[1], events.DrainStatus(objection))
				}
				w.as("ci", release("job", held...), reason)
				w.expectTarget(1)
				for _, node := range w.status().Nodes {
					equal(w, node.ID+" is surplus", node.Surplus, node.ID != base[0])
				}
				next := ids(w.as("ci", claim("next", 1), completed).Nodes)

				w.cloud.RefuseDeletes(nil, held...)
				drains.answer(held[0], events.Drained)
				drains.answer(held[1], events.Drained)
				w.expectIDs("left", w.awaitNodes(2), append(base, next...))
				w.expectSettled(2, 4)
			})
		})
	}
}

func TestANamedNodeThatStaysNeverRaisesTheBaseOnceItIsReplaced(t *testing.T) {
	onEachCloud(t, func(w *world) {
		drains := w.respond(events.Draining)
		w.start(drained)
		old := ids(w.as("default", claim("job", 1), completed).Nodes)[0]
		w.send("remove", removing(old))
		w.as("default", claim("job", 1), completed)
		drains.answer(old, events.Refused)
		w.await("remove", events.Blocked)
		equal(w, "the base", w.status().Base, 0)
		drains.answer(old, events.Drained)
		w.awaitNodes(1)
		w.expectSettled(1, 2)
	})
}

func TestACancelledReleaseLeavesTheBaseAlone(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	drains := w.respond(events.Draining)
	w.start(drained)
	node := ids(w.as("default", claim("job", 1), completed).Nodes)[0]
	w.send("release", releasing("job")+`,"nodes":["`+node+`"]`)
	w.awaitAsked(drains, events.Drain)
	w.do("cancel", `"action":"cancel","request":"release"`, completed)
	w.await("release", events.Cancelled)
	w.expectTarget(0)
	drains.answer(node, events.Drained)
	w.awaitNodes(0)
}

func TestALateReleaseRemovesOnlyWhatIsStillTheSources(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start(keptWarm)
		nodes := w.expiredClaim("ci", "job", 3)
		w.as("other", release("job", nodes...), events.Forbidden)
		reused := append(ids(w.as("ci", claim("next", 1), completed).Nodes), ids(w.do("base", `"action":"add","count":1`, completed).Added)...)

		equal(w, "removed", w.as("ci", release("job", nodes...), events.Forbidden).RemovedCount, 1)
		w.expectIDs("left", w.nodes(), reused)
		w.expectSettled(2, 3)
	})
}

func TestALateReleaseRemovesItsNode(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start(keptWarm)
	nodes := w.expiredClaim("ci", "job", 1)
	w.expectIDs("removed", ids(w.as("ci", release("job", nodes...), completed).Removed), nodes)
	w.expectSettled(0, 1)
}

func TestAReleaseEndsItsClaimWhateverItNames(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start(`web: {scaleDownDelay: 1h, max: 20, schedules: [{name: always, cron: "* * * * *", duration: 1h, count: 1}],
  sources: {default: {}, other: {}, ci: {max: 1, actions: [claim, release, replace, protect]}}}`)
	w.until("the schedule's node", func() bool { return w.status().Ready == 1 })
	scheduled := w.nodes()[0]
	base := ids(w.do("base", `"action":"add","count":1`, completed).Added)[0]
	others := ids(w.as("other", claim("job", 1), completed).Nodes)[0]

	for name, want := range map[string]events.Reason{
		"gone-long-ago": events.UnknownNode, scheduled: events.Forbidden, base: events.Forbidden, others: events.Forbidden,
	} {
		own := ids(w.as("ci", claim("job", 1), completed).Nodes)
		w.expectIDs("removed", ids(w.as("ci", release("job", name, own[0]), want).Removed), own)
		equal(w, "claims", len(w.status().Claims), 2)
	}
	w.as("ci", events.Request{Action: events.Replace, Nodes: []string{scheduled}}, events.Forbidden)
	w.as("ci", events.Request{Action: events.Protect, Nodes: []string{scheduled}}, events.Forbidden)
	w.expectIDs("left", w.nodes(), []string{scheduled, base, others})
	w.do("remove", removing(scheduled), completed)
}

func TestAReleaseEndsItsClaimWhileListsHang(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start(keptWarm)
	node := ids(w.as("default", claim("job", 1), completed).Nodes)[0]
	lists := w.inject(fakecloud.Observe, fakecloud.Fault{Hold: true})
	w.awaitHeld(lists)
	w.send("release", releasing("job")+`,"nodes":["`+node+`"]`)
	w.until("the claim to end", func() bool { return len(w.status().Claims) == 0 })
	lists.Lift()
	w.await("release", completed)
	w.expectSettled(0, 1)
}

func TestAResultThatChangesNothingSaysWhatWasNotFound(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}, shared: {sources: {web: {}, payroll: {}}}")
	w.as("web", claim("nightly-build", 1), completed)
	w.expectMention(w.as("web", release("nightly-biuld"), completed), `no claim "nightly-biuld"; did you mean "nightly-build"?`)
	w.expectMention(w.as("default", release("nightly-build"), completed), `source "web" has`)
	w.cloud.SetBootTime(fakecloud.Manual)
	w.send("deploy-77", `"action":"add","count":1`)
	w.expectMention(w.do("cancel", `"action":"cancel","request":"delpoy-77"`, completed), `did you mean "deploy-77"?`)

	shared := w.in("shared")
	shared.as("payroll", claim("job", 0), completed)
	shared.expectMention(shared.as("web", release("job"), completed), "another source has")
	shared.expectMention(shared.as("wbe", release("job"), events.Forbidden), `did you mean "web"?`)
}
