package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestFailingListsFailNoRequest(t *testing.T) {
	const total, malformed = 200, 77
	onEachCloud(t, func(w *world) {
		lists := w.inject(fakecloud.Observe, fakecloud.Fault{Every: 5, Err: errors.New("something odd")})
		w.start("web: {max: 200}")
		bodies := numbered("add", total, `"action":"add","count":1`)
		bodies[malformed] = `{"id":"cut-off","action":`
		sent := 0
		for wave := range slices.Chunk(bodies, 20) {
			w.publish(wave...)
			sent += len(wave)
			w.awaitResultCount(sent)
		}
		var added []string
		for _, result := range w.awaitResults(total) {
			if result.ID == "cut-off" {
				w.expectReason(result, events.Invalid)
				continue
			}
			w.expectReason(result, completed)
			added = append(added, ids(result.Added)...)
		}
		w.expectIDs("added", added, w.nodes())
		w.expectSettled(total-1, total-1)
		equal(w, "lists failed", lists.Returned() > 0, true)
	})
}

func TestAFailingFloodedGroupDelaysNoOther(t *testing.T) {
	const backlog = 1000
	w := newWorld(t, fakecloud.Named)
	broken := w.in("broken")
	down := providers.Errorf(providers.Transient, "zone is down")
	// The calls hang until web is served, so web provably does not wait for them.
	hang := broken.inject(fakecloud.Grow, fakecloud.Fault{Hold: true, Err: down})
	failing := broken.inject(fakecloud.Grow, fakecloud.Fault{Err: down})
	broken.publish(numbered("add", backlog, `"action":"add","count":1`)...)
	w.start("web: {}, broken: {max: 1000}")
	w.awaitHeld(hang)
	w.do("add", `"action":"add","count":1`, completed)
	w.awaitResults(1)

	hang.Lift()
	failures := w.awaitResults(backlog + 1)[1:]
	for _, result := range failures {
		w.expectReason(result, events.ProviderError)
		w.expectMention(result, "zone is down")
	}
	failing.Lift()
	broken.expectSettled(0, 0)
	broken.publish(strings.Replace(string(failures[0].Request), failures[0].ID, "again", 1))
	broken.await("again", completed)
	broken.expectSettled(1, 1)
}

// overhear returns a function that lists all that has been published on a subject since.
func (w *world) overhear(subject string) func() []*nats.Msg {
	w.t.Helper()
	subscription, err := w.env.Conn.SubscribeSync(subject)
	w.must(err)
	w.must(w.env.Conn.Flush())
	var heard []*nats.Msg
	return func() []*nats.Msg {
		w.must(w.env.Conn.Flush())
		pending, _, err := subscription.Pending()
		w.must(err)
		for range pending {
			message, err := subscription.NextMsg(patience)
			w.must(err)
			heard = append(heard, message)
		}
		return heard
	}
}

func TestAnIdleWorkerIsWokenAndDoesNotPoll(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	api := w.overhear("$JS.API.>")
	reads := func() (count int) {
		for _, message := range api() {
			isRead := strings.Contains(message.Subject, ".GET.") || strings.Contains(message.Subject, ".MSG.NEXT.")
			if isRead && strings.Contains(message.Subject, namespace.RequestsStream()) {
				count++
			}
		}
		return count
	}
	w.start("web: {resyncInterval: 1h}")
	w.do("first", `"action":"add","count":1`, completed)
	// Heartbeats measure the time, so that it stretches on a slow machine.
	heartbeats := w.overhear("scale.state.worker.*")
	w.until("the worker to go idle", func() bool { return len(heartbeats()) >= 2 })
	readsBefore, callsBefore := reads(), len(w.cloud.Calls(""))
	equal(w, "reads at the start are overheard", readsBefore > 0, true)

	w.until("further heartbeats", func() bool { return len(heartbeats()) >= 6 })
	equal(w, "reads of the requests stream while idle", reads()-readsBefore, 0)
	equal(w, "provider calls while idle", len(w.cloud.Calls(""))-callsBefore, 0)
	w.do("second", `"action":"add","count":1`, completed)
}

func TestABurstIsDecidedInBatches(t *testing.T) {
	const burst = 1000
	w := newWorld(t, fakecloud.Named)
	worker := w.start(fmt.Sprintf("web: {max: %d}", burst))
	w.expectTarget(0)
	writes, lookups := w.overhear("scale.state.group.web"), w.overhear("$JS.API.STREAM.MSG.GET."+namespace.ResultsStream())

	// The whole burst reaches the worker at once, however slowly this machine stores it.
	wake := w.freeze(worker)
	w.publish(numbered("add", burst, `"action":"add","count":1`)...)
	wake()
	w.awaitResultCount(burst + 1)

	// The replies of a round are numbered from 0; a lone lookup's reply has no number.
	rounds := 0
	for _, lookup := range lookups() {
		if place, _ := strconv.Atoi(lookup.Reply[strings.LastIndex(lookup.Reply, ".")+1:]); place == 0 {
			rounds++
		}
	}
	for what, count := range map[string]int{
		"record writes": len(writes()), "lookup rounds": rounds, "creates": len(w.cloud.Calls("web", fakecloud.Grow)),
	} {
		t.Logf("%d %s", count, what)
		if count == 0 || count > burst/20 {
			t.Errorf("%d requests took %d %s", burst, count, what)
		}
	}
	for _, result := range w.awaitResults(burst + 1) {
		w.expectReason(result, completed)
	}
	w.expectSettled(burst, burst)
}
