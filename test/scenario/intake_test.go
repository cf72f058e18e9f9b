package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestBadInputFailsByNameAndDelaysNothing(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	causes := map[uint64]string{}
	for _, bad := range []struct{ group, body, cause string }{
		{"web", "\x00\xff\xfegarbage", "JSON object"},
		{"web", "scale up please", "JSON"},
		{"web", "", "empty"},
		{"web", request("big", `"action":"add","count":1,"reason":"`+strings.Repeat("x", 900<<10)+`"`), "64 KiB"},
		{"web", request("deep", `"action":"add","count":1,"reason":`+strings.Repeat("[", 20000)+strings.Repeat("]", 20000)), "nest"},
		{"web", request("negative", `"action":"add","count":-1`), "count"},
		{"web", request("huge", `"action":"add","count":1e30`), "count"},
		{"web", request("misspelt", `"action":"add","cuont":1`), "cuont"},
		{"web.one.two", request("long", `"action":"add","count":1`), "subject"},
		{"we$b", request("odd", `"action":"add","count":1`), "subject"},
	} {
		causes[w.in(bad.group).publish(bad.body)] = bad.cause
	}
	w.do("large", `"action":"add","count":2147483647`, events.OutOfBounds)
	w.do("good", `"action":"add","count":1`, completed)
	for _, result := range w.awaitResults(len(causes) + 2) {
		if cause, bad := causes[result.Sequence]; bad {
			w.expectReason(result, events.Invalid)
			w.expectMention(result, cause)
			delete(causes, result.Sequence)
		}
	}
	equal(w, "unanswered", len(causes), 0)
	for _, id := range []string{"big", "deep", "negative", "huge", "misspelt"} {
		w.await(id, events.Invalid)
	}
	w.expectSettled(1, 1)
}

func TestRepeatsShareOneResultAndConflictsAreReported(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.SetBootTime(fakecloud.Manual)
	first := w.start("web: {}")
	same, respelt, other := request("job", `"action":"add","count":2`), `{"Count":"2","action":"ADD","id":"job"}`, request("job", `"action":"add","count":7`)
	w.publish(same, same)
	nodes := w.awaitNodes(2)
	w.publish(respelt)
	w.expectOpen("job")
	equal(w, "conflicts", len(w.progress(events.Conflict)), 0)
	w.publish(other)
	equal(w, "the conflict's id", w.awaitEvent(events.Conflict).ID, "job")
	w.cloud.Boot(nodes...)
	equal(w, "added", w.await("job", completed).AddedCount, 2)

	first.stop()
	w.start("web: {}")
	w.publish(same, respelt, other)
	w.until("a second conflict", func() bool { return len(w.progress(events.Conflict)) == 2 })
	w.expectSettled(2, 2)
	w.awaitResults(2)
}

func TestIdentityIsGroupSourceAndID(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}, db: {}")
	const add = `"action":"add","count":1`
	w.publish(request("job", add), request("job", add+`,"source":"ci"`), "{"+add+"}", "{"+add+"}")
	w.in("db").send("job", add)
	for _, result := range w.awaitResults(5) {
		w.expectReason(result, completed)
	}
	w.expectSettled(4, 4)
	w.in("db").expectSettled(1, 1)
}

func TestAGroupNeverServedIsUnknownAndOneServedBeforeWaits(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	first := w.start("web: {}")
	w.do("grow", `"action":"add","count":2`, completed)
	first.stop()

	w.start("db: {}")
	w.send("patient", `"action":"add","count":1`)
	w.send("hasty", `"action":"add","count":1,"timeout":"300ms"`)
	w.in("typo").send("lost", `"action":"add","count":1`)
	w.await("hasty", events.Expired)
	w.expectMention(w.in("typo").await("lost", events.UnknownGroup), "typo")
	w.awaitResults(3)
	equal(w, "nodes of a group out of the configuration", len(w.nodes()), 2)

	w.start("web: {}")
	w.await("patient", completed)
	w.expectSettled(3, 3)
}

func TestTooManyWaitingRequestsFailAsLimit(t *testing.T) {
	const limit = 2000
	w := newWorld(t, fakecloud.Named)
	w.start("web: {max: 5000}")
	w.do("pause", `"action":"pause"`, completed)
	w.publish(numbered("add", limit+1, `"action":"add","count":1`)...)
	w.await(fmt.Sprint("add-", limit), events.Limit)
	w.expectTarget(limit)
	w.do("cancel", `"action":"cancel","request":"add-0"`, completed)
	w.await("add-0", events.Cancelled)
	w.send("fits", `"action":"add","count":1`)
	w.do("resume", `"action":"resume"`, completed)
	w.await("fits", completed)
	w.awaitResultCount(limit + 6)
	w.expectSettled(limit, limit)
}

func TestABacklogOverTheLimitDrainsIfNothingWaits(t *testing.T) {
	const backlog = 2500
	w := newWorld(t, fakecloud.Named)
	w.cloud.Add("web", 2)
	w.publish(numbered("set", backlog, `"action":"set","size":2`)...)
	w.start("web: {}")
	for _, result := range w.awaitResults(backlog) {
		w.expectReason(result, completed)
	}
	w.expectNoWrites()
}
