package group_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// randomFeatures turns on some of draining, rolling, fallbacks, limits and schedules.
func (w *world) randomFeatures() {
	s := &w.settings
	if w.oneIn(2) {
		w.drainOverNATS()
	}
	s.Rollout.Auto, s.Rollout.MaxSurge = w.oneIn(2), w.random.IntN(3)
	if s.Rollout.MaxUnavailable = pick(w, 0, 0, 1, 2); s.Rollout.MaxSurge == 0 {
		s.Rollout.MaxUnavailable = pick(w, 1, 2)
	}
	if !w.cloud.counting && w.oneIn(2) {
		w.addFallbacks("b", "c")
	}
	if w.oneIn(3) {
		s.Limits.Nodes, w.account.others.Nodes = int64(s.Max), pick[int64](w, 0, 1, 3)
	}
	w.note("drain %q, rollout %+v, limit %d less %d", s.Drain.Via, s.Rollout, s.Limits.Nodes, w.account.others.Nodes)
}

func (w *world) randomSchedule() {
	if w.oneIn(4) {
		w.settings.Schedules = []group.Schedule{{Name: "s", Cron: "2 9 * * *", Timezone: "UTC", Duration: time.Minute, Count: 2}}
	}
}

func (w *world) someNodes() []string {
	if live := w.cloud.live(); len(live) > 0 {
		return []string{pick(w, live...).id, pick(w, live...).id}[:pick(w, 1, 1, 2)]
	}
	return []string{"none"}
}

// randomSharingRequest sends one of the actions that randomRequest leaves out.
func (w *world) randomSharingRequest() {
	request := events.Request{
		Action: pick(w, events.Claim, events.Claim, events.Claim, events.Release, events.Protect, events.Unprotect, events.Replace),
		Source: pick(w, events.DefaultSource, events.DefaultSource, "web"),
	}
	switch request.Action {
	case events.Claim:
		request.Name, request.Count, request.TTL = pick(w, "x", "y"), 1+w.random.IntN(3), pick(w, 20*time.Second, 2*time.Minute, 20*time.Minute, 20*time.Minute)
	case events.Release:
		request.Name, request.Nodes = pick(w, "x", "y"), pick(w, nil, nil, w.someNodes())
	case events.Protect:
		request.Nodes, request.TTL = w.someNodes(), pick(w, 20*time.Second, 5*time.Minute)
	case events.Unprotect:
		request.Nodes = w.someNodes()
	default:
		request.Nodes = pick(w, nil, w.someNodes())
	}
	request.Atomic, request.Clamp, request.DryRun = w.oneIn(5), w.oneIn(5), w.oneIn(12)
	request.Timeout = pick(w, 0, 0, 0, 8*time.Second)
	w.send(request)
}

func (w *world) randomWork() {
	if live := w.cloud.live(); len(live) > 0 {
		m := pick(w, live...)
		m.says = pick(w, events.Refused, events.Refused, events.Draining, silence)
	}
}

func (w *world) randomStock() {
	w.cloud.stockOf[pick(w, w.settings.Specs...).ID] = w.random.IntN(3)
}

// watchClaims fails if a claim that has not shrunk loses a node that no request named.
func (w *world) watchClaims() {
	holders := map[string]group.Claim{}
	w.always = func() {
		claims := map[uint64]group.Claim{}
		for _, claim := range w.record.Claims {
			claims[claim.Serial] = *claim
		}
		for _, node := range w.record.Nodes {
			claim, was := holders[node.ID]
			_, lives := claims[claim.Serial]
			if was && lives && (node.Use != group.Held || uint64(node.Holder) != claim.Serial) && !slices.ContainsFunc(w.stream, func(r group.Request) bool {
				q := r.Request
				return (removes(q) && slices.Contains(q.Nodes, node.ID)) || (q.Action == events.Replace && len(q.Nodes) > 0) ||
					(q.Action == events.Claim && q.Name == claim.Name && q.Source == claim.Source && q.Count < claim.Granted)
			}) {
				w.fatalf("claim %s lost %s", claim.Name, node.ID)
			}
			if delete(holders, node.ID); node.Use == group.Held && node.Holder != 0 {
				holders[node.ID] = claims[uint64(node.Holder)]
			}
		}
	}
}

func TestASharedGroupConverges(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.randomFeatures()
		w.randomSchedule()
		w.watchClaims()
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomSharingRequest, w.randomSharingRequest, w.randomSharingRequest, w.randomWork, w.changeSpec, w.randomCrash)
		w.expectNoStall()
		w.equal("drift events", w.eventsOf(events.Drift), 0)
	})
}

func TestASharedGroupConvergesOnAFaultyCloud(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.randomFeatures()
		w.randomSchedule()
		w.watchClaims()
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomSharingRequest, w.randomSharingRequest, w.randomSharingRequest, w.randomSharingRequest,
			w.randomWork, w.changeSpec, w.randomCrash, w.randomFault, w.randomFault, w.randomStock)
		w.expectNoStall()
	})
}

func TestASharedGroupConvergesAfterOutsideChanges(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.randomFeatures()
		// Machines from outside can take an account past its limit.
		w.settings.Limits = group.Resources{}
		w.begin(w.random.IntN(4))
		w.play(w.randomRequest, w.randomSharingRequest, w.randomSharingRequest, w.randomSharingRequest,
			w.randomWork, w.changeSpec, w.randomCrash, w.randomFault, w.randomOutsideChange)
		w.expectNoStall()
	})
}

func TestClaimsMakeNoDuplicate(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.settings.Min, w.settings.Max, w.settings.Retry.Attempts = 0, 100, 100
		w.randomFeatures()
		w.begin(0)
		sizes, asked := map[string]int{}, 0
		claim := func() {
			name, more := fmt.Sprint("job", w.random.IntN(4)), w.random.IntN(3)
			more = max(more, 1-sizes[name])
			sizes[name], asked = sizes[name]+more, asked+more
			w.send(events.Request{Action: events.Claim, Name: name, Count: sizes[name], TTL: 24 * time.Hour, Atomic: w.oneIn(5)})
		}
		w.play(claim, claim, w.randomCrash, func() {
			w.cloud.fail(group.GrowStep, 1, pick(w, fault{providers.Unknown, true}, fault{kind: providers.Unknown}, fault{kind: providers.Transient}))
		})
		w.equal("machines", len(w.cloud.live()), asked)
		w.equal("machines ever made", len(w.cloud.machines), asked)
	})
}

func TestRollsKeepToTheirBounds(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.randomFeatures()
		w.account.others.Nodes = 0
		w.begin(0)
		size := pick(w, 2, 3, 4)
		w.await(w.set(size), "")
		rollout := w.settings.Rollout
		w.always = func() {
			w.equal("base", w.record.Base, size)
			w.expect(len(w.cloud.where(func(m *machine) bool { return m.exists(w.now) })) <= size+rollout.MaxSurge, "no more than maxSurge extra")
			ready := w.cloud.where(func(m *machine) bool { return m.shown(w.now).State == providers.Ready })
			w.expect(len(ready) >= size-rollout.MaxUnavailable, "no more than maxUnavailable missing")
		}
		replace := func() {
			held := slices.DeleteFunc(w.someNodes(), func(id string) bool { return w.node(id) == nil || w.node(id).Use != group.Held })
			w.send(events.Request{Action: events.Replace, Nodes: pick(w, nil, held), Timeout: pick(w, 0, 0, 15*time.Second)})
		}
		w.play(replace, replace, w.changeSpec, w.randomWork, w.randomCrash, func() { w.cloud.duds++ })
		w.expectNoStall()
	})
}
