package scenario

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func claiming(name string, count int) string {
	return fmt.Sprintf(`"action":"claim","name":%q,"count":%d`, name, count)
}

func releasing(name string) string { return fmt.Sprintf(`"action":"release","name":%q`, name) }

// as sends a request on a source's own subject, and waits for its result.
func (w *world) as(source string, request events.Request, want events.Reason) events.Result {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	request.Source = source
	result, err := w.env.Client.Do(ctx, w.group, request)
	w.must(err)
	w.expectReason(result, want)
	return result
}

func (w *world) status() events.Status {
	w.t.Helper()
	status, err := w.env.Client.Status(w.t.Context(), w.group)
	w.must(err)
	return status
}

func TestAReleaseFreesTheClaimsOwnNodes(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		first := w.do("a", claiming("a", 2), completed)
		base := w.do("base", `"action":"add","count":1`, completed)
		second := w.do("b", claiming("b", 1), completed)
		equal(w, "nodes of the first claim", len(first.Nodes), 2)

		w.do("release", releasing("a"), completed)
		w.expectIDs("left", w.awaitNodes(2), append(ids(base.Added), ids(second.Nodes)...))
		w.do("empty", `"action":"set","size":0`, completed)
		w.expectIDs("left", w.awaitNodes(1), ids(second.Nodes))
		w.expectSettled(1, 4)
	})
}

func TestReleasingNamesThatWereNeverClaimedChangesNothing(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	w.do("claim", claiming("job", 1), completed)
	for i := range 5 {
		equal(w, "changed", w.do(fmt.Sprint("release-", i), releasing(fmt.Sprint("other-", i)), completed).Changed, false)
	}
	equal(w, "changed by another source", w.as("other", events.Request{Action: events.Release, Name: "job"}, completed).Changed, false)
	w.expectSettled(1, 1)
}

func TestARenewalResizesAClaimAndExpiryEndsIt(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	first := w.do("first", claiming("job", 1), completed)
	grown := w.do("grow", claiming("job", 3)+`,"ttl":"2h"`, completed)
	equal(w, "added, of all held", [2]int{grown.AddedCount, len(grown.Nodes)}, [2]int{2, 3})
	equal(w, "the renewal lasts longer", grown.ExpiresAt.After(first.ExpiresAt.Add(59*time.Minute)), true)
	w.expectIDs("kept", ids(w.do("shrink", claiming("job", 1), completed).Nodes), ids(first.Nodes))
	w.awaitNodes(1)

	w.send("last", claiming("job", 1)+`,"ttl":"200ms"`)
	equal(w, "the claim that expired", w.awaitEvent(events.ClaimExpired).Claim, "job")
	w.awaitNodes(0)
	w.expectSettled(0, 3)
}

func TestAClaimAndItsRenewalOutlastAnOutage(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.publish(
		request("brief", `"action":"add","count":2,"timeout":"300ms"`),
		request("claim", claiming("job", 1)+`,"ttl":"2s"`),
		request("renewal", claiming("job", 1)+`,"ttl":"1h"`),
		request("lapsed", claiming("other", 4)+`,"ttl":"300ms"`),
	)
	stored := time.Now()
	w.until("the first lifetimes to pass", func() bool { return time.Since(stored) > 2*time.Second })

	w.start("web: {}")
	w.await("brief", events.Expired)
	w.await("lapsed", events.Expired)
	w.await("claim", completed)
	w.expectIDs("held", ids(w.await("renewal", completed).Nodes), w.nodes())
	w.expectSettled(1, 1)
}

func TestClaimsWaitAboveMaxOldestFirstAndReuseWarmNodes(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {max: 4, scaleDownDelay: 1h}")
		w.do("a", claiming("a", 3), completed)
		w.send("b", claiming("b", 3))
		w.send("c", claiming("c", 1))
		w.expectOpen("b", "c")
		if open := w.status().Open; len(open) != 2 || !strings.Contains(open[0].WaitingFor, "max") {
			w.t.Fatalf("status does not say who waits for what: %+v", open)
		}

		w.do("release", releasing("a"), completed)
		w.await("b", completed)
		w.await("c", completed)
		w.expectSettled(4, 4)
		w.do("base", `"action":"add","count":1`, events.OutOfBounds)
	})
}

func TestWarmNodesGoAfterTheDelayAndNamedOnesAtOnce(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {scaleDownDelay: 1h}, brief: {scaleDownDelay: 200ms}")
	held := ids(w.do("claim", claiming("job", 2), completed).Nodes)
	released := w.as(events.DefaultSource, events.Request{Action: events.Release, Name: "job", Nodes: held[:1]}, completed)
	w.expectIDs("removed", ids(released.Removed), held[:1])
	w.expectSettled(1, 2)

	brief := w.in("brief")
	brief.do("claim", claiming("job", 2), completed)
	brief.do("release", releasing("job"), completed)
	brief.awaitNodes(0)
}

func TestAClaimsLostNodeIsMadeGood(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {}")
		lost := w.do("claim", claiming("job", 2), completed).Nodes[0].ID
		w.settle()
		w.cloud.Delete(lost)
		w.until("a replacement", func() bool { return w.cloud.History(w.group).Made == 3 })
		w.expectSettled(2, 3)
	})
}

func TestSourcesHaveQuotasAndActions(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {sources: {default: {}, ci: {max: 2, actions: [claim, release]}}}")
	held := w.as("ci", events.Request{Action: events.Claim, Name: "a", Count: 2}, completed)
	w.as("ci", events.Request{Action: events.Claim, Name: "b", Count: 1}, events.Limit)
	w.as("ci", events.Request{Action: events.Add, Count: 1}, events.Forbidden)
	w.as("stranger", events.Request{Action: events.Pause}, events.Forbidden)
	w.do("steal", removing(held.Nodes[0].ID), events.Forbidden)

	// The subject's source stands, whatever the body says.
	_, err := w.env.Conn.Request(namespace.RequestSubject(w.group, "ci"), []byte(`{"id":"forged","source":"default","action":"add","count":1}`), patience)
	w.must(err)
	forged := w.awaitResults(6)[5]
	equal(w, "the forged request", forged.Source+" "+string(forged.Reason), "ci forbidden")
	w.expectSettled(2, 2)
}

func TestAScheduleFiresOnceWhenWorkersStartInsideItsWindow(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	groups := `web: {schedules: [{name: always, cron: "0 * * * *", timezone: Europe/Berlin, duration: 3h, count: 2}]}`
	first := w.start(groups)
	w.start(groups)
	w.start(groups)
	w.awaitNodes(2)
	first.stop()
	w.expectSettled(2, 2)
	claims := w.status().Claims
	equal(w, "claims", fmt.Sprint(len(claims), claims[0].Name, claims[0].Granted), fmt.Sprint(1, "always", 2))
}

func TestAGroupAtItsLimitsWorksAndOneClaimMoreIsRefused(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.StopLogging()
	groups := "web: {max: 5000, pollInterval: 200ms, resyncInterval: 1h}"
	first := w.start(groups)
	w.do("base", `"action":"set","size":3000`, completed)
	claims := make([]string, 2000)
	for i := range claims {
		// Names as long as they may be.
		claims[i] = request(fmt.Sprint("claim-", i), claiming(fmt.Sprintf("%0128d", i), 1))
	}
	w.publish(claims...)
	for _, result := range w.awaitResults(2001) {
		w.expectReason(result, completed)
	}

	first.stop()
	w.start(groups)
	w.do("one-more", claiming("one-more", 1), events.Limit)
	w.do("renewal", claiming(fmt.Sprintf("%0128d", 7), 1), completed)
	status := w.status()
	equal(w, "nodes, claims and machines made", [3]int{len(status.Nodes), len(status.Claims), w.cloud.History(w.group).Made}, [3]int{5000, 2000, 5000})
	w.do("release", releasing(fmt.Sprintf("%0128d", 7)), completed)
	w.awaitNodes(4999)
}
