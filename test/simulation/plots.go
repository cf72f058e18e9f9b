package simulation

import (
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// plot is a kind of history. The narrower its moves, the more can be said of how it must end.
type plot struct {
	name string
	// arrange changes a group's random settings to suit, and returns its moves and the last check.
	arrange func(g *Group) (moves []func(), atRest func())
}

// plots are a prime number, so that each meets every way of saving.
var plots = []plot{
	{"sums", sums}, {"growth", growth}, {"rolls", rolls},
	{"resizing", resizing}, {"sharing", sharing}, {"sharing", sharing}, {"lending", lending}, {"replacing", replacing}, {"anything", anything},
	{"isolated", isolated}, {"living", living}, {"living", living}, {"living", living},
	{"pooling", pooling}, {"pooling", pooling}, {"pooling", pooling}, {"anything", anything},
}

// patient makes sure that no request fails for want of attempts or room in the account, or because its worker was
// frozen through a whole drain.
func (g *Group) patient() {
	g.Settings.Drain.Timeout *= 10
	g.Settings.Retry.Attempts, g.Settings.Limits, g.Settings.Schedules, g.Cloud.Bounds = 100, settings.Resources{}, nil, nil
}

// untraceable reports whether a move or a late call may have changed the base: a counting cloud cannot tell what it added from
// what somebody else did, and no cloud tells who deleted a machine.
func (g *Group) untraceable() bool {
	return g.fresh > 0 || (g.Cloud.counts() && g.Cloud.surplus > 0) || slices.ContainsFunc(g.Cloud.Machines, func(m *Machine) bool { return m.lost })
}

// sums has no trouble that can fail a request, so plain arithmetic over the stream gives every result and the last size.
func sums(g *Group) ([]func(), func()) {
	g.patient()
	w, s := g.w, &g.Settings
	s.Max = pick(w, 6, 100)
	initial := len(g.Cloud.Machines)
	resize := func() {
		request := events.Request{Action: pick(w, events.Set, events.Add, events.Add, events.Remove), Atomic: w.oneIn(6), DryRun: w.oneIn(12)}
		switch {
		case s.Max == 100 && w.oneIn(3):
			request.Action, request.Name, request.Count, request.TTL = events.Claim, pick(w, "x", "y"), 1+w.random.IntN(3), forever
		case s.Max == 100 && w.oneIn(6):
			request.Action, request.Name = events.Release, pick(w, "x", "y")
		case request.Action == events.Set:
			request.Size = w.random.IntN(8)
		default:
			request.Count = 1 + w.random.IntN(3)
		}
		g.Send(request)
	}
	return []func(){resize, resize, resize, resize, g.misbehave, g.purge, g.upsetCall, g.upsetCall}, func() {
		if !g.untraceable() {
			g.checkSums(initial)
		}
	}
}

func (g *Group) checkSums(initial int) {
	s := g.Settings
	target := max(initial, s.Min)
	// sizes has the base under the empty name.
	sizes, bought, freed := map[string]int{"": target}, target, 0
	g.eachRequest(func(request events.Request, result events.Result) {
		had, size := sizes[request.Name], request.Size+request.Count
		switch request.Action {
		case events.Release:
			if had == 0 && !result.Changed {
				// It needs no list, so it can be answered before the group has a target.
				return
			}
		case events.Add:
			size = had + request.Count
		case events.Remove:
			size = had - request.Count
		}
		refused := request.Name == "" && (size < s.Min || size > s.Max)
		if refused != (result.Reason == events.OutOfBounds) || result.TargetBefore != target {
			g.fatalf("Ordered: %s met a target of %d and ended as %q; in stream order it meets %d", result.ID, result.TargetBefore, result.Reason, target)
		}
		if result.Reason != "" && result.Reason != events.Superseded && !refused {
			g.fatalf("%s failed as %s with nothing to make it", result.ID, result.Reason)
		}
		if !refused && !request.DryRun {
			if request.Atomic && (request.Action == events.Set || request.Action == events.Claim) {
				// It answers for what its holder still lacks, and makes that anew so as to have all from one spec.
				bought += had
			}
			sizes[request.Name], target, bought, freed = size, target+size-had, bought+max(size-had, 0), freed+max(had-size, 0)
		}
	})
	if live := g.Cloud.size(); live != target {
		g.fatalf("Once: %d machines, and the requests add up to %d", live, target)
	}
	if made := len(g.Cloud.Machines); made > bought+g.Cloud.surplus {
		g.fatalf("Once: %d machines were made; %d were asked for and late calls allow %d", made, bought, g.Cloud.surplus)
	}
	if deleted := each.Count(g.Cloud.Machines, func(m *Machine) bool { return m.given && !m.Live() }); deleted > freed {
		g.fatalf("Careful: %d machines at work were deleted, and requests freed %d", deleted, freed)
	}
}

// growth only adds, in a cloud that fails. What is left in the end must be exactly what the results list.
func growth(g *Group) ([]func(), func()) {
	w, s := g.w, &g.Settings
	s.Min, s.Schedules = 0, nil
	if g.Cloud.Bounds != nil {
		g.Cloud.Bounds.Min = 0
	}
	listed := slices.Clone(g.Cloud.Machines)
	add := func() { g.sendWithOptions(events.Request{Action: events.Add, Count: 1 + w.random.IntN(3)}) }
	return []func(){add, add, add, g.control, g.misbehave, g.upsetCall, g.breakCloud}, func() {
		if g.untraceable() {
			return
		}
		g.eachRequest(func(request events.Request, result events.Result) {
			if request.DryRun {
				return
			}
			for _, node := range result.Added {
				m := g.Cloud.Machine(node.ID)
				if slices.Contains(listed, m) || !m.Live() {
					g.fatalf("Honest: %s lists %s, which another has or which is deleted", result.ID, m.ID)
				}
				listed = append(listed, m)
			}
		})
		for _, m := range g.Cloud.Machines {
			if m.Live() != slices.Contains(listed, m) {
				g.fatalf("Honest: %s is live: %t, which no result says", m.ID, m.Live())
			}
		}
	}
}

// rolls only replaces, so the group must stay within its rollout settings all the time.
func rolls(g *Group) ([]func(), func()) {
	w, s, c := g.w, &g.Settings, g.Cloud
	c.Populate(max(2-len(c.Machines), 0))
	size := len(c.Machines)
	s.Schedules, w.Others = nil, settings.Resources{}
	g.plotted = func() {
		ready := each.Count(c.Machines, func(m *Machine) bool { return m.Shown(w.Now).State == providers.Ready })
		if !g.hadLateCall && (g.billed() > size+s.Rollout.MaxSurge || ready < size-s.Rollout.MaxUnavailable) {
			g.fatalf("a roll of %d has %d machines, %d of them ready", size, g.billed(), ready)
		}
	}
	replace := func() { g.Send(events.Request{Action: events.Replace, Timeout: pick(w, 0, 0, 15*time.Second)}) }
	respec := func() { g.ChangeSpec(); w.rollOut() }
	return []func(){replace, replace, respec, g.giveWork, g.misbehave, func() { c.Duds++ }}, func() {
		if live := c.size(); live != size && !g.untraceable() {
			g.fatalf("a roll took the group from %d machines to %d", size, live)
		}
	}
}

// checkNoDrift fails if scaler took its own doing for somebody else's.
func (g *Group) checkNoDrift() {
	if g.EventsOf(events.Drift) > 0 && !g.untraceable() {
		g.fatalf("drift was reported, and nobody else touched the group")
	}
}

func resizing(g *Group) ([]func(), func()) {
	return []func(){g.resize, g.resize, g.resize, g.resize, g.control, g.misbehave, g.upsetCall, g.upsetCall, g.breakCloud}, g.checkNoDrift
}

func sharing(g *Group) ([]func(), func()) {
	return []func(){
		g.resize, g.resize, g.share, g.share, g.share, g.share, g.share, g.control, g.misbehave, g.giveWork,
		g.upsetCall, g.breakCloud, g.reconfigure, g.dropGroup,
	}, g.checkNoDrift
}

// lending never asks for the base to change, so once the claims have run out the group must be as it began.
func lending(g *Group) ([]func(), func()) {
	s, c := &g.Settings, g.Cloud
	if c.Bounds != nil {
		c.Bounds.Min = 0
	}
	base := max(len(c.Machines), s.Min)
	return []func(){g.share, g.share, g.share, g.giveBack, g.giveBack, g.control, g.giveWork, g.giveWork, g.upsetCall, g.breakCloud, g.mistype}, func() {
		if live := c.size(); live != base && !g.untraceable() {
			g.fatalf("Accounted: a base of %d has %d machines once all claims have ended", base, live)
		}
	}
}

// replacing is lending in a cloud that replaces its own machines, and does not fail.
func replacing(g *Group) ([]func(), func()) {
	g.patient()
	if !g.Cloud.counts() {
		g.Cloud.kind, g.Settings.Keyless, g.Settings.Specs = pick(g.w, Counting, Token), false, g.Settings.Specs[:1]
	}
	g.Cloud.keepCounts()
	_, atRest := lending(g)
	return []func(){g.share, g.share, g.share, g.giveBack, g.giveWork, g.upsetCall, g.replaceMachine, g.replaceMachine, g.replaceMachine}, atRest
}

// isolated gives a healthy group a neighbour whose cloud hangs under a flood of requests. Each add must take no longer
// than its own cloud does.
func isolated(g *Group) ([]func(), func()) {
	g.patient()
	w, noisy := g.w, g.w.AddGroup("noisy-"+g.name, pick(g.w, Naming, Counting))
	w.calm, g.Settings.Max = true, 100
	for _, kind := range []steps.Kind{pick(w, steps.Grow, ListCall), steps.Remove} {
		noisy.Cloud.Fail(kind, 10, Fault{Delay: 5 * time.Minute})
	}
	flood := func() {
		for range 5 {
			noisy.resize()
		}
	}
	add := func() {
		id, allowed := g.Send(events.Request{Action: events.Add, Count: 1}), g.Cloud.Lag+g.Cloud.BootTime+launchTime+4*g.Settings.PollInterval
		w.after(allowed, func() {
			if g.Results[id].Outcome != events.Completed {
				g.fatalf("Isolated: %s has not completed after %s", id, allowed)
			}
		})
	}
	return []func(){add, flood}, g.checkNoDrift
}

// anything adds changes from outside, and ends with a set, which must decide the size whatever came before.
func anything(g *Group) ([]func(), func()) {
	moves, _ := sharing(g)
	g.Cloud.keepCounts()
	return append(moves, g.resize, g.changeOutside, g.changeOutside, g.changeOutside, g.replaceMachine, g.mistype, g.forget, g.purge), func() {
		size := editedMin + g.w.random.IntN(3)
		id := g.Send(events.Request{Action: events.Set, Size: size})
		g.w.Run(5 * time.Minute)
		// A failed machine that was adopted fails a set, and stays until it is named.
		broken := slices.ContainsFunc(g.Cloud.Live(), func(m *Machine) bool { return m.Dud })
		if result := g.Results[id]; (result.Outcome != events.Completed && !broken) || g.Cloud.size() != size {
			g.fatalf("a last set of %d ends as %q with %d machines", size, result.Outcome, g.Cloud.size())
		}
	}
}
