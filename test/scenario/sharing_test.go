package scenario

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func claimOf(name string, count int) events.Request {
	return events.Request{Action: events.Claim, Name: name, Count: count}
}

// queue stores a source's claim under its name as the id. The function that it returns waits for the result.
func (w *world) queue(source string, claim events.Request) (await func(events.Reason) events.Result) {
	w.t.Helper()
	claim.ID, claim.Source = claim.Name, source
	receipt, err := w.env.Client.Publish(w.t.Context(), w.group, claim)
	w.must(err)
	return func(want events.Reason) events.Result {
		w.t.Helper()
		ctx, cancel := context.WithTimeout(w.t.Context(), patience)
		defer cancel()
		result, err := w.env.Client.Wait(ctx, receipt)
		w.must(err)
		w.expectReason(result, want)
		return result
	}
}

func (w *world) claim(name string) events.ClaimStatus {
	w.t.Helper()
	claims := w.status().Claims
	i := slices.IndexFunc(claims, func(c events.ClaimStatus) bool { return c.Name == name })
	if i < 0 {
		w.t.Fatalf("no claim %s among %+v", name, claims)
	}
	return claims[i]
}

func TestWaitingClaimsGoByPriorityThenAge(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {max: 2, sources: {default: {}, prod: {priority: 10}}}")
	w.do("a", claiming("a", 1), completed)
	w.do("b", claiming("b", 1), completed)
	old, young := w.queue("default", claimOf("old", 1)), w.queue("default", claimOf("young", 2))
	urgent := w.queue("prod", claimOf("urgent", 2))
	w.expectOpen("old", "young", "urgent")
	w.expectSettled(2, 2)

	// There is room for the oldest, but the first in line does not fit.
	w.do("release-a", releasing("a"), completed)
	w.awaitNodes(1)
	equal(w, "granted to the oldest", w.claim("old").Granted, 0)
	w.do("release-b", releasing("b"), completed)
	equal(w, "nodes of the urgent claim", urgent(completed).NodeCount, 2)
	w.expectOpen("old", "young")

	w.as("prod", events.Request{Action: events.Release, Name: "urgent"}, completed)
	old(completed)
	w.expectOpen("young")
	w.do("release-old", releasing("old"), completed)
	young(completed)
}

func TestAPartialClaimTakesRoomAsItAppears(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {max: 3}")
		w.do("other", claiming("other", 2), completed)
		w.send("batch", claiming("batch", 3)+`,"partial":true`)
		w.awaitNodes(3)
		w.expectOpen("batch")
		equal(w, "granted", w.claim("batch").Granted, 1)
		w.do("release", releasing("other"), completed)
		w.expectIDs("held", ids(w.await("batch", completed).Nodes), w.awaitNodes(3))
	})
}

func TestAPartialClaimKeepsWhatItHasOnTimeout(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {max: 3, scaleDownDelay: 1h}")
	// A warm node, so that the timeout races no boot.
	w.do("other", claiming("other", 3), completed)
	w.do("shrink", claiming("other", 2), completed)
	batch := claimOf("batch", 3)
	batch.Partial, batch.Timeout = true, 2*time.Second
	equal(w, "nodes kept", w.as("default", batch, events.Timeout).NodeCount, 1)
	w.do("release", releasing("other"), completed)
	w.expectTarget(1)
	equal(w, "the claim's count", w.claim("batch").Count, 1)
}

func TestLabelsLastThroughRenewalsAndWorkers(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	expect := func(want map[string]string) {
		t.Helper()
		if got := w.claim("job").Labels; !maps.Equal(got, want) {
			t.Fatalf("the labels are %v, want %v", got, want)
		}
	}
	founder := w.start("web: {}")
	w.do("found", `"action":"set","size":0`, completed)
	founder.stop()
	// A worker that lacks the group leaves the request undecided, so the next reads it from the record.
	first := w.start("other: {}")
	w.send("first", claiming("job", 1)+`,"owner":"ci","partial":true,"labels":{"Run":812,"ttl":"<soon>"}`)
	w.until("the request to be in the record", func() bool { return len(w.status().Open) == 1 })
	first.stop()
	second := w.start("web: {admins: [default]}")
	w.await("first", completed)
	equal(w, "partial", w.claim("job").Partial, true)

	second.stop()
	w.start("web: {}")
	renewal := claimOf("job", 1)
	w.as("ci", renewal, completed)
	expect(map[string]string{"Run": "812", "ttl": "<soon>"})
	renewal.Labels = map[string]string{"step": "2"}
	w.as("ci", renewal, completed)
	expect(renewal.Labels)
	w.expectSettled(1, 1)
}

func TestAnAdminActsForAnotherSource(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {max: 3, admins: [ops], sources: {default: {}, team: {max: 1}}}")
	forTeam := func(request events.Request) events.Request { request.Owner = "team"; return request }
	release := forTeam(events.Request{Action: events.Release, Name: "job"})

	held := ids(w.as("ops", forTeam(claimOf("job", 2)), completed).Nodes)
	equal(w, "the claim's source", w.claim("job").Source, "team")
	w.as("team", claimOf("more", 1), events.Limit)
	w.as("default", release, events.Forbidden)

	protect := events.Request{Action: events.Protect, Nodes: held}
	w.as("team", protect, completed)
	w.as("ops", events.Request{Action: events.Unprotect, Nodes: held[:1]}, events.Forbidden)
	equal(w, "unprotected", w.as("ops", forTeam(events.Request{Action: events.Unprotect, Nodes: held[:1]}), completed).Changed, true)
	remove := events.Request{Action: events.Remove, Nodes: held[1:]}
	w.as("default", remove, events.Forbidden)
	w.expectIDs("removed", ids(w.as("ops", remove, completed).Removed), held[1:])

	waiting := w.queue("default", claimOf("big", 3))
	w.as("ops", events.Request{Action: events.Cancel, Request: "big", Owner: "default"}, completed)
	waiting(events.Cancelled)
	equal(w, "released", w.as("ops", release, completed).Changed, true)
	w.awaitNodes(0)
}

func TestMaxRemovalBindsAdminsToo(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {maxRemoval: 2, admins: [ops]}")
	nodes := ids(w.do("fill", `"action":"set","size":5`, completed).Added)
	for _, request := range []events.Request{
		{Action: events.Set}, {Action: events.Remove, Count: 3}, {Action: events.Remove, Nodes: nodes[:3]}, {Action: events.Replace},
	} {
		w.expectMention(w.as("ops", request, events.Limit), "maxRemoval")
	}
	w.expectSettled(5, 5)
	w.do("two", `"action":"remove","count":2`, completed)
	w.do("forced", `"action":"set","size":0,"force":true`, completed)
	w.expectSettled(0, 5)
}
