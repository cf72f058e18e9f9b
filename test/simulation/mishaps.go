package simulation

import (
	"maps"
	"math"
	"time"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// editedMin is the highest min that a history sets.
const editedMin = 2

// config is the configuration as a worker would read it now.
func (w *World) config() configuration {
	served := configuration{}
	for _, g := range w.groups {
		if !g.unserved {
			served[g.name] = g.configured()
		}
	}
	return served
}

// stopWorker kills, freezes or cuts off a worker: any of them now, or the next to reach some point of a turn.
func (w *World) stopWorker() {
	w.unheard = w.oneIn(5)
	befall := pick(w,
		func(k *worker) { k.freeze(pick(w, 3*time.Second, 12*time.Second, 45*time.Second, 90*time.Second)) },
		func(k *worker) { k.cutOff(pick(w, time.Second, 3*time.Second, 8*time.Second, lease)) },
		func(k *worker) {
			k.crash()
			w.after(pick(w, 2*Latency, 5*time.Second, 30*time.Second), func() { w.join(w.config()) })
		},
	)
	stop := func(k *worker) {
		if befall(k); !k.unsure.IsZero() && !w.oneIn(3) {
			k.disconnect(pick(w, 0, 0, beat, 4*time.Second))
		}
	}
	switch at := pick(w, "", "", beforeSave, duringSave, afterSave, pastFence, pastFence, afterCall, beforePublish, afterPublish); {
	case at == duringSave && w.oneIn(2):
		w.setTrap(at, func(*worker) {})
	case at != "":
		w.setTrap(at, stop)
	case len(w.running()) > 0:
		stop(pick(w, w.running()...))
	}
}

// addWorker moves groups from workers that are well.
func (w *World) addWorker() { w.join(w.config()) }

// reconfigure edits a group's settings. Each worker reads them in its own time.
func (g *Group) reconfigure() {
	switch s := &g.Settings; g.w.random.IntN(4) {
	case 0:
		s.Min = pick(g.w, 0, editedMin)
		g.note("min is now %d", s.Min)
		g.SetMax(pick(g.w, 4, 8))
	default:
		g.ChangeSpec()
	}
	g.w.rollOut()
}

func (w *World) rollOut() {
	for _, k := range w.running() {
		k.after(pick(w, 0, time.Second, 20*time.Second), k.reload)
	}
}

func (k *worker) reload() {
	k.w.note("%s reloads", k.id)
	k.configure(k.w.config())
}

// mistype changes the group's place for a while. Both places reach the one cloud, so the checks still see every machine.
func (g *Group) mistype() {
	move := func(home string) {
		g.Settings.Home = home
		g.note("the place is now %s", home)
		g.w.rollOut()
	}
	move("elsewhere")
	g.w.after(pick(g.w, 5*time.Second, time.Minute), func() { move(firstHome) })
}

func (g *Group) forget() { g.Send(events.Request{Action: events.Forget}) }

// dropGroup takes a group out of the configuration of one worker, or of all, for a while.
func (g *Group) dropGroup() {
	all := g.w.oneIn(2)
	for _, k := range g.w.running() {
		if all || g.w.oneIn(2) {
			k.do(func() {
				g.note("%s stops serving it", k.id)
				served := maps.Clone(k.config)
				delete(served, g.name)
				k.configure(served)
			})
		}
	}
	g.w.after(pick(g.w, 5*time.Second, time.Minute), g.w.rollOut)
}

func (g *Group) anyCall() steps.Kind {
	return pick(g.w, steps.Grow, steps.Grow, steps.Grow, steps.Remove, steps.Remove, steps.Withdraw, ListCall)
}

// upsetCall has a call go wrong in a way that trying again mends.
func (g *Group) upsetCall() {
	w := g.w
	delay := pick(w, time.Second, 4*time.Second, 20*time.Second, 50*time.Second)
	g.Cloud.Fail(g.anyCall(), pick(w, 1, 1, 3), pick(w,
		Fault{Kind: providers.Unknown, TookEffect: true}, Fault{Kind: providers.Unknown, TookEffect: true}, Fault{Kind: providers.Unknown},
		Fault{Kind: providers.Unknown, TookEffect: true, Delay: delay}, Fault{Delay: delay},
		Fault{Kind: providers.Throttled}, Fault{Kind: providers.Busy}, Fault{Kind: providers.Transient}, Fault{Panics: true},
	))
}

// breakCloud causes trouble that can fail a request.
func (g *Group) breakCloud() {
	switch w, c := g.w, g.Cloud; w.random.IntN(6) {
	case 0:
		c.Duds++
	case 1:
		c.Stock = w.random.IntN(6)
		g.note("the stock is %d", c.Stock)
	case 2:
		c.StockOf[pick(w, g.Settings.Specs...).ID] = w.random.IntN(3)
	case 3:
		c.retired = pick(w, g.Settings.Specs...).ID
	default:
		c.Fail(g.anyCall(), pick(w, 1, 1, 4), Fault{Kind: pick(w, providers.Quota, providers.Auth, providers.Transient)})
	}
}

func (g *Group) changeOutside() {
	if live := g.Cloud.Live(); len(live) > 0 && g.w.oneIn(2) {
		g.Cloud.DeleteOutside(pick(g.w, live...))
	} else {
		g.Cloud.AddOutside()
	}
}

// giveWork has a machine object to being drained, perhaps slowly.
func (g *Group) giveWork() {
	if live := g.Cloud.Live(); len(live) > 0 {
		m := pick(g.w, live...)
		m.Says, m.Slow = pick(g.w, events.Refused, events.Refused, events.Draining, Silence), pick(g.w, 0, 5*time.Second)
	}
}

// recover ends all trouble that has not begun, and all that would last.
func (w *World) recover() {
	w.note("all trouble ends")
	w.trap, w.Others = nil, settings.Resources{}
	for _, g := range w.groups {
		if g.limited() {
			// The groups' min alone may not fit.
			g.Settings.Limits.Nodes = 100
		}
		c := g.Cloud
		clear(c.Faults)
		clear(c.StockOf)
		c.Stock, c.Duds, c.retired = math.MaxInt, 0, ""
		for _, m := range c.Machines {
			m.Says, m.Slow = "", 0
		}
		c.Fill()
		g.heal()
	}
	// A worker that was frozen may have missed an edit.
	w.after(3*time.Minute, func() {
		for _, k := range w.running() {
			if !maps.Equal(k.catalog, w.config().catalog()) {
				k.reload()
			}
		}
	})
}
