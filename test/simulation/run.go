package simulation

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// setupMark is in the lines of a history that give its settings.
const setupMark = "given "

// broken unwinds a run that has failed.
type broken string

// Run plays the history of a seed, and returns what went wrong, if anything. With tell, it also returns the history.
func Run(seed uint64, tell bool) (failure string, history []string) {
	w := NewWorld(seed, func(message string) { panic(broken(message)) })
	w.telling, w.eager, w.thorough = tell, seed%20 == 0, seed%200 == 0
	if w.eager {
		// Small messages make for many pages.
		w.partSize = pick(w, 1<<10, 8<<10)
	} else {
		w.partSize = 512 << 10
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case broken:
			failure = string(cause)
		default:
			failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
		history = w.history
		w.Close()
	}()
	w.play(plots[seed%uint64(len(plots))])
	return "", nil
}

func (w *World) play(p plot) {
	moves, lastChecks := []func(){}, []func(){}
	limit := pick[int64](w, 0, 0, 6, 8)
	if limit != 0 {
		w.Others.Nodes = pick[int64](w, 0, 0, 1)
	}
	for _, name := range []string{"g", "h"}[:pick(w, 1, 1, 1, 1, 1+int(min(limit, 1)), 1+int(min(limit, 1)), 2)] {
		g := w.randomGroup(name, limit)
		own, atRest := p.arrange(g)
		moves, lastChecks = append(moves, own...), append(lastChecks, g.checkNoStall, atRest)
		g.describe(p)
	}
	if !w.calm {
		moves = append(append(moves, slices.Repeat([]func(){w.stopWorker}, len(moves)/4+1)...), w.addWorker, w.stopHistory)
	}
	if w.oneIn(8) {
		lastChecks = append(lastChecks, w.sendAstray())
	}

	w.feedLags = []time.Duration{0, 0, 0, 0, Latency, time.Second}
	w.rosterLags = []time.Duration{0, 0, Latency, 3 * Latency, 2 * time.Second}
	w.Now = w.Now.Add(time.Minute)
	for range 1 + w.random.IntN(3) {
		w.addWorker()
	}
	w.Run(pick(w, 0, 3*time.Second))
	for range 6 + w.random.IntN(18) {
		pick(w, moves...)()
		w.Run(pick(w, 0, 0, 60*time.Millisecond, 120*time.Millisecond, 170*time.Millisecond, time.Second, 6*time.Second, 35*time.Second))
	}
	w.Run(pick(w, 10*time.Second, time.Minute))
	w.recover()
	w.Settle()
	for _, check := range lastChecks {
		check()
	}
}

func (w *World) randomGroup(name string, limit int64) *Group {
	g := w.AddGroup(name, pick(w, Naming, Keyless, Counting, Token))
	s, c := &g.Settings, g.Cloud
	s.Min, s.Max, s.Limits.Nodes = pick(w, 0, 0, editedMin), pick(w, 4, 8), limit
	s.ScaleDownDelay, s.Heal, s.PollInterval = pick(w, 0, 0, time.Minute), w.oneIn(4), pick(w, 2*time.Second, 5*time.Second, 5*time.Second)
	if w.oneIn(2) {
		g.DrainOverNATS()
	}
	s.Rollout.Auto, s.Rollout.MaxSurge = w.oneIn(2), w.random.IntN(3)
	if s.Rollout.MaxUnavailable = pick(w, 0, 0, 1, 2); s.Rollout.MaxSurge == 0 {
		s.Rollout.MaxUnavailable = pick(w, 1, 2)
	}
	if !c.counts() && w.oneIn(2) {
		g.AddFallbacks("b", "c")
	}
	if w.oneIn(10) {
		s.Schedules = []settings.Schedule{{Name: "s", Cron: "2 9 * * *", Timezone: "UTC", Duration: time.Minute, Count: 2}}
	}

	c.Lag, c.BootTime, c.DeleteTime = pick(w, 0, 0, 4*time.Second, 25*time.Second), pick(w, 0, 10*time.Second), pick(w, 0, 5*time.Second)
	c.Populate(w.random.IntN(4))
	if c.givesUp = w.oneIn(2); c.kind == Token && w.oneIn(2) {
		c.Bounds = &providers.Bounds{Min: min(len(c.Machines), w.random.IntN(2)), Max: pick(w, 4, 6, 20)}
	}
	return g
}

func (g *Group) describe(p plot) {
	s, c := g.Settings, g.Cloud
	g.note(setupMark+"%s on a %s cloud: lag %s, boot %s, delete %s, bounds %v, gives up %t", p.name, c.kind, c.Lag, c.BootTime, c.DeleteTime, c.Bounds, c.givesUp)
	g.note(setupMark+"min %d, max %d, limit %d, delay %s, heal %t, drain %q, rollout %+v, %d specs, %d schedules",
		s.Min, s.Max, s.Limits.Nodes, s.ScaleDownDelay, s.Heal, s.Drain.Via, s.Rollout, len(s.Specs), len(s.Schedules))
	if s.Tends() || s.SingleUse {
		g.note(setupMark+"single use %t, %d spares, maxAge %s, bootTimeout %s, check-in %s, maxUnhealthy %v",
			s.SingleUse, s.Spares, s.MaxAge, s.BootTimeout, s.CheckIn.Timeout, s.MaxUnhealthy)
	}
}

// sendAstray sends a request for a group that nobody serves, and returns the check on it.
func (w *World) sendAstray() func() {
	g := w.AddGroup("typo", Naming)
	g.unserved = true
	id := g.Send(events.Request{Action: events.Add, Count: 1})
	return func() {
		if reason := g.Results[id].Reason; reason != events.UnknownGroup || len(g.Cloud.Calls) > 0 {
			g.fatalf("Answered: the request ends as %q after calls %v", reason, g.Cloud.Calls)
		}
	}
}
