package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

func TestARenewalWithoutATTLNeverShortensItsClaim(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	month := w.do("month", claiming("job", 1)+`,"ttl":"720h"`, completed).ExpiresAt
	equal(w, "the end after a resize", w.do("resize", claiming("job", 2), completed).ExpiresAt, month)
	short := w.do("shorten", claiming("job", 2)+`,"ttl":"30m"`, completed).ExpiresAt
	equal(w, "an explicit ttl shortens it", short.Before(month), true)
	equal(w, "the default extends it", w.do("renew", claiming("job", 2), completed).ExpiresAt.Sub(short) >= 30*time.Minute, true)
}

func (w *world) awaitTypes(want ...string) {
	w.t.Helper()
	w.until(fmt.Sprint("machines of the types ", want), func() bool {
		var types []string
		for _, machine := range w.cloud.Machines(w.group) {
			types = append(types, machine.InstanceType)
		}
		return slices.Equal(types, want)
	})
}

func TestAnAtomicClaimKeepsToItsSpec(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.SetStock("small", 0)
	w.start("web: {fallbacks: [{instanceType: large}], soldOutTime: 1s, scaleDownDelay: 1h}")
	held := ids(w.do("claim", claiming("job", 2)+`,"atomic":true`, completed).Nodes)
	w.cloud.SetStock("small", 100)
	w.until("the first spec to be on sale again", func() bool { return len(w.status().SoldOut) == 0 })
	w.do("other", claiming("other", 1), completed)
	w.do("warm", releasing("other"), completed)

	w.cloud.Delete(held[0])
	w.awaitTypes("large", "small", "large")
	w.do("replace", `"action":"replace","nodes":["`+held[1]+`"]`, completed)
	w.awaitTypes("small", "large", "large")

	w.cloud.SetStock("large", 0)
	w.do("remove", removing(w.nodes()[1]), completed)
	w.until("the claim's spec to be sold out", func() bool { return len(w.status().SoldOut) == 1 })
	w.do("neighbour", claiming("other", 2), completed)
	w.cloud.SetStock("large", 100)
	for _, node := range w.do("renew", claiming("job", 2), completed).Nodes {
		equal(w, "the type of "+node.ID, node.InstanceType, "large")
	}
	w.expectSettled(4, 7)
}

func TestARefusalOfOneSpecMovesOnToTheNext(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {fallbacks: [{instanceType: large}]}")
	retired := providers.OfSpec(providers.Errorf(providers.Permanent, "the type is retired"))
	refusals := w.inject(fakecloud.Grow, fakecloud.Fault{Err: retired})
	w.expectMention(w.do("none", `"action":"add","count":1`, events.ProviderError), "retired")
	equal(w, "tries", len(w.cloud.Calls(w.group, fakecloud.Grow)), 2)
	refusals.Lift()

	w.inject(fakecloud.Grow, fakecloud.Fault{Err: retired, Times: 1})
	w.do("second", `"action":"add","count":1`, completed)
	w.awaitTypes("large")
}

func TestAClampedClaimTakesTheRoomThatOthersLeave(t *testing.T) {
	onEachCloud(t, func(w *world) {
		w.start("web: {max: 10}")
		w.do("first", claiming("first", 1), completed)
		w.do("second", claiming("second", 2), completed)
		equal(w, "held", w.do("alert", claiming("alert", 14)+`,"clamp":true`, completed).NodeCount, 7)
		equal(w, "held with no room", w.do("late", claiming("late", 1)+`,"clamp":true`, completed).NodeCount, 0)

		w.send("later", claiming("later", 2))
		w.do("end-first", releasing("first"), completed)
		w.do("end-second", releasing("second"), completed)
		w.await("later", completed)
		w.until("the alert to have the rest", func() bool { return len(w.status().Claims[0].Nodes) == 8 })
		equal(w, "the most machines at once", w.cloud.History(w.group).Peak, 10)
	})
}

func TestPausesAreBounded(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.start("web: {}")
	bodies := make([]string, 1000)
	for i := range bodies {
		bodies[i] = request("pause", fmt.Sprintf(`"action":"pause","direction":"up","source":"s%d"`, i))
	}
	w.publish(bodies...)
	w.as("one-more", events.Request{Action: events.Pause}, events.Limit)
	w.as("s0", events.Request{Action: events.Pause}, completed)
	equal(w, "pauses", len(w.status().Pauses), 1000)
}
