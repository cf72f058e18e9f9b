package group_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

var seeds = flag.Int("seeds", 40, "how many random histories each property is tried on")

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// forEachSeed runs a property on worlds with random settings.
func forEachSeed(t *testing.T, property func(w *world)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed%2 == 1)
			w.random = rand.New(rand.NewPCG(uint64(seed), 2))
			w.settings.Min, w.settings.Max = pick(w, 0, 0, 2), pick(w, 4, 8)
			w.settings.ScaleDownDelay, w.settings.Heal = pick(w, 0, 0, time.Minute), w.oneIn(4)
			w.settings.Keyless = !w.cloud.counting && w.oneIn(3)
			w.cloud.lag, w.cloud.bootTime = pick(w, 0, 0, 4*time.Second, 25*time.Second), pick(w, 0, 10*time.Second)
			w.cloud.deleteTime = pick(w, 0, 5*time.Second)
			w.note("counting %t, lag %s, min %d, max %d, delay %s", w.cloud.counting, w.cloud.lag, w.settings.Min, w.settings.Max, w.settings.ScaleDownDelay)
			property(w)
		})
	}
}

// play makes random moves with random gaps, then lets the cloud recover and the group come to rest.
func (w *world) play(moves ...func()) {
	for range 4 + w.random.IntN(16) {
		pick(w, moves...)()
		w.run(pick(w, 0, 60*time.Millisecond, 120*time.Millisecond, 170*time.Millisecond, time.Second, 6*time.Second, 40*time.Second))
	}
	w.run(2 * time.Minute)
	clear(w.cloud.faults)
	w.cloud.stock, w.cloud.duds = math.MaxInt, 0
	clear(w.cloud.stockOf)
	w.account.others = group.Resources{}
	for _, m := range w.cloud.machines {
		m.says = ""
	}
	w.cloud.fill()
	w.settle()
}

func (w *world) randomCrash() {
	w.crash()
	w.run(pick(w, 2*latency, 10*time.Second))
	w.restart()
}

func (w *world) randomRequest() {
	request := events.Request{Action: pick(w, events.Set, events.Set, events.Add, events.Add, events.Remove, events.Remove, events.Cancel, events.Pause)}
	switch request.Action {
	case events.Set:
		request.Size = w.random.IntN(w.settings.Max + 1)
	case events.Cancel:
		request.Request = fmt.Sprintf("r%d", len(w.stream)-w.random.IntN(2))
	case events.Pause:
		request.Action, request.Direction = pick(w, events.Pause, events.Resume), pick(w, "", events.Up, events.Down)
		if request.Action == events.Pause {
			request.TTL = pick(w, 5*time.Second, time.Minute)
		}
	default:
		if live := w.cloud.live(); request.Action == events.Remove && len(live) > 0 && w.oneIn(2) {
			request.Nodes = []string{pick(w, live...).id}
		} else {
			request.Count = 1 + w.random.IntN(3)
		}
	}
	request.Atomic, request.Clamp, request.DryRun = w.oneIn(5), w.oneIn(5), w.oneIn(12)
	request.Timeout = pick(w, 0, 0, 0, 8*time.Second)
	w.send(request)
}

func (w *world) randomFault() {
	switch w.random.IntN(8) {
	case 0:
		w.cloud.duds++
	case 1:
		w.cloud.stock = w.random.IntN(w.settings.Max)
	default:
		kind := pick(w, providers.Unknown, providers.Unknown, providers.Throttled, providers.Busy, providers.Transient, providers.Quota)
		call := pick(w, group.GrowStep, group.GrowStep, group.RemoveStep, group.RemoveStep, group.WithdrawStep, listCall)
		w.cloud.fail(call, pick(w, 1, 1, 4), fault{kind: kind, tookEffect: kind == providers.Unknown && w.oneIn(2)})
	}
}

func (w *world) randomOutsideChange() {
	if live := w.cloud.live(); len(live) > 0 && w.oneIn(2) {
		w.cloud.deleteOutside(pick(w, live...))
	} else {
		w.cloud.addOutside()
	}
}

// expectNoStall fails if a request ran out its default timeout, which is far longer than any trouble lasts.
func (w *world) expectNoStall() {
	for _, request := range w.stream {
		result := w.results[request.Key.ID]
		if request.Request.Action == events.Claim && (w.waitedForRoom(result.ID) || !w.lastsLong(request.Request)) {
			// It may wait for room under max for as long as it lasts.
			continue
		}
		if request.Request.Timeout == 0 && (result.Reason == events.Timeout || result.Reason == events.Expired) {
			w.fatalf("request %s stalled", request.Key.ID)
		}
	}
}

func (w *world) waitedForRoom(id string) bool {
	return slices.ContainsFunc(w.events, func(e events.Event) bool { return e.ID == id && strings.HasPrefix(e.Message, "waiting for room") })
}

// lastsLong reports whether no request gives a claim a short life.
func (w *world) lastsLong(claim events.Request) bool {
	return !slices.ContainsFunc(w.stream, func(r group.Request) bool {
		return r.Request.Action == events.Claim && r.Request.Name == claim.Name && r.Request.TTL < 20*time.Minute
	})
}

func TestCrashesAndLostAnswersMakeNoDuplicate(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.settings.Min, w.settings.Max, w.settings.Retry.Attempts = 0, 100, 100
		w.begin(0)
		asked := 0
		add := func() {
			n := 1 + w.random.IntN(3)
			asked += n
			w.send(events.Request{Action: events.Add, Count: n, Atomic: w.oneIn(5)})
		}
		repeat := func() {
			if len(w.stream) > 0 {
				w.send(pick(w, w.stream...).Request)
			}
		}
		w.play(add, add, repeat, w.randomCrash, func() {
			w.cloud.fail(group.GrowStep, 1, pick(w, fault{providers.Unknown, true}, fault{kind: providers.Unknown}, fault{kind: providers.Throttled}, fault{kind: providers.Transient}))
		})
		w.equal("machines", len(w.cloud.live()), asked)
		w.equal("machines ever made", len(w.cloud.machines), asked)
	})
}

func TestAHealthyCloudConvergesWithoutDrift(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomRequest, w.randomRequest, w.randomCrash)
		w.expectNoStall()
		w.equal("drift events", w.eventsOf(events.Drift), 0)
	})
}

func TestAFaultyCloudConverges(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomRequest, w.randomRequest, w.randomFault, w.randomFault, w.randomCrash)
		w.expectNoStall()
	})
}

func TestOutsideChangesConverge(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomRequest, w.randomRequest, w.randomFault, w.randomOutsideChange, w.randomCrash)
		w.expectNoStall()
	})
}

func TestTheLastSetDecidesTheSize(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.begin(w.random.IntN(4))
		for range 1 + w.random.IntN(6) {
			w.randomRequest()
			w.run(pick(w, 0, 120*time.Millisecond, time.Second, 6*time.Second))
		}
		size := w.settings.Min + w.random.IntN(w.settings.Max-w.settings.Min+1)
		w.await(w.set(size), "")
		ready := w.cloud.where(func(m *machine) bool { return m.shown(w.now).State == providers.Ready })
		w.expect(len(ready) >= size, "the size to be ready when the set completes")
		w.settle()
		w.equal("machines", len(w.cloud.live()), size)
	})
}
