package simulation

import (
	"time"

	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
)

const admin = "ops"

// living is sharing under the settings of a machine's life. In the end one machine is made to hang, and must be replaced.
func living(g *Group) ([]func(), func()) {
	w, s := g.w, &g.Settings
	// Agents call all the time, so a rest of hours would be slow to play.
	s.ResyncInterval = 15 * time.Minute
	s.SingleUse, s.Spares, s.MaxAge = !w.oneIn(3), w.random.IntN(4), pick(w, 0, 0, 3*time.Minute)
	s.BootTimeout, s.MaxRemoval, s.Admins = pick(w, 0, 100*time.Second), pick(w, 0, 0, 2), []string{admin}
	s.Sources = map[string]settings.Source{events.DefaultSource: {}, "web": {Priority: pick(w, -1, 0, 5)}}
	if w.oneIn(6) {
		s.Schedules = []settings.Schedule{{Name: "s", Cron: "2 9 * * *", Timezone: "UTC", Duration: time.Minute, Spares: 3}}
	}
	if !g.Cloud.counts() && !w.oneIn(5) {
		g.CheckIn(80 * time.Second)
	}
	if w.oneIn(2) {
		s.MaxUnhealthy = &settings.Share{N: pick(w, 1, 50, 100), Percent: true}
	}
	moves := []func(){
		g.resize, g.share, g.share, g.share, g.share, g.claimAnyhow, g.claimAnyhow, g.giveBack, g.control, g.giveWork,
		g.upsetCall, g.breakCloud, g.reconfigure, g.harm, g.harm, g.harm,
	}
	if w.oneIn(3) {
		g.Cloud.keepCounts()
		moves = append(moves, g.changeOutside, g.replaceMachine, g.dropGroup)
	}
	return moves, g.checkMending
}

// claimAnyhow sends a claim that is partial, or that an admin makes for somebody.
func (g *Group) claimAnyhow() {
	w := g.w
	request := events.Request{
		Action: events.Claim, Source: pick(w, events.DefaultSource, "web"), Name: pick(w, "p", "q"), Count: 1 + w.random.IntN(4),
		TTL: pick(w, 2*time.Minute, longTTL), Partial: !w.oneIn(3), Timeout: pick(w, 0, 0, shortTimeout),
	}
	if w.oneIn(4) {
		request.Source, request.Owner, request.Name = admin, "web", "o"
	}
	g.Send(request)
}

// harm befalls a machine, all of them, the image or the gateway.
func (g *Group) harm() {
	w, live := g.w, g.Cloud.Live()
	span := pick(w, 10*time.Second, time.Minute, 5*time.Minute)
	switch kind := w.random.IntN(9); {
	case kind == 0:
		g.note("the gateway is down for %s", span)
		w.GatewayDown = true
		w.after(span, func() { w.GatewayDown = false })
	case kind == 1:
		g.note("the image is bad for %s", span)
		g.Cloud.BadImage = true
		w.after(span, func() { g.Cloud.BadImage = false })
	case len(live) == 0:
	case kind == 2:
		for _, m := range live {
			g.Hang(m, true)
			w.after(span, func() { g.Hang(m, false) })
		}
	case kind == 3:
		// A counting cloud can pass a foreign machine off as scaler's own, and one that was never ready is not drained.
		if m := pick(w, live...); !m.foreign {
			g.Stop(m, true)
			w.after(span, func() { g.Stop(m, false) })
		}
	case kind <= 5:
		m := pick(w, live...)
		g.Hang(m, true)
		w.after(span, func() { g.Hang(m, false) })
	default:
		if m := pick(w, live...); m.token != "" && past(m.Boots, w.Now) && !m.hung {
			g.Finish(m)
		}
	}
}

// heal ends what would keep a living group from ever coming to rest.
func (g *Group) heal() {
	if g.Settings.MaxAge > 0 {
		g.w.after(6*time.Minute, func() { g.Settings.MaxAge = 0; g.w.rollOut() })
	}
	if g.Settings.Tends() {
		g.w.after(8*time.Minute, func() {
			for _, m := range g.Cloud.Where(func(m *Machine) bool { return m.hung }) {
				g.Hang(m, false)
			}
			g.Send(events.Request{Action: events.Resume})
		})
	}
}

func (g *Group) checkMending() {
	live := g.Cloud.Live()
	m := each.Find(live, func(m *Machine) bool { return m.token != "" })
	if m == nil || g.Record().Demand.Target() > g.ceiling() || g.Record().Health().Unhealthy > 0 {
		return
	}
	g.Hang(m, true)
	g.w.Run(5 * time.Minute)
	if m.Live() || g.Cloud.size() != len(live) {
		g.fatalf("%s has hung, and is live: %t, among %d machines where there were %d", m.ID, m.Live(), g.Cloud.size(), len(live))
	}
}
