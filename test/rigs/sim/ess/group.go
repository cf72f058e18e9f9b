package ess

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	statePending   = "Pending"
	stateInService = "InService"
	stateProtected = "Protected"
	stateRemoving  = "Removing"
	stateStopped   = "Stopped"

	scaleOut = "ScaleOut"
	noStock  = "OperationDenied.NoStock"
	// maxAdjustment is the lower of the documented limits on the instances of one activity.
	maxAdjustment = 500
	// relaunchDelay is how long a group waits after a failed launch before it tries for its desired capacity again.
	relaunchDelay = 500 * time.Millisecond
)

type group struct {
	id, name        string
	min, max, stock int
	hasDesired      bool
	desired         int
	nextLaunch      time.Time
	configurationID string
	source          Source
	tags            map[string]string
	suspended       []string
	recycles        bool
	rebalancing     *activity
	// instances and activities are in order of age. The former include gone ones that a lagging list may still show.
	instances  []*instance
	activities []*activity
	history    simkit.History
}

type instance struct {
	id, instanceType, configurationID string
	number                            int
	activity                          *activity
	// deleted and gone are zero until they are set; ready and gone may lie ahead.
	born, ready, deleted, gone time.Time
	forcedState                string
	unhealthy                  bool
}

type activity struct {
	id, groupID, metadata string
	started               time.Time
	created, destroyed    []*instance
	// restarted are the stopped instances that it put back in service.
	restarted []*instance
	// errorCode says why it did not do all that it was asked.
	errorCode string
	rejected  bool
	// open keeps it in progress.
	open bool
}

func reached(moment, at time.Time) bool { return !moment.IsZero() && !moment.After(at) }

func (i *instance) live() bool { return i.deleted.IsZero() && i.forcedState != stateStopped }

// state returns "" once the instance is gone. Its removal shows only if that had begun by asOf.
func (i *instance) state(now, asOf time.Time) string {
	switch {
	case reached(i.gone, asOf):
		return ""
	case reached(i.deleted, asOf):
		return stateRemoving
	case i.forcedState != "":
		return i.forcedState
	case reached(i.ready, now):
		return stateInService
	}
	return statePending
}

func (a *activity) status(now time.Time) string {
	switch {
	case a.rejected:
		return "Rejected"
	case a.open, slices.ContainsFunc(slices.Concat(a.created, a.restarted), func(i *instance) bool { return i.live() && !reached(i.ready, now) }),
		slices.ContainsFunc(a.destroyed, func(i *instance) bool { return !reached(i.gone, now) }):
		return "InProgress"
	case a.errorCode == "":
		return "Successful"
	case len(a.created)+len(a.restarted)+len(a.destroyed) > 0:
		return "Warning"
	}
	return "Failed"
}

func (g *group) live() []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return !i.live() })
}

func (g *group) instance(id string) *instance {
	if n := slices.IndexFunc(g.instances, func(i *instance) bool { return i.id == id }); n >= 0 {
		return g.instances[n]
	}
	return nil
}

// census counts the instances by state.
func (g *group) census() map[string]int {
	now, counts := time.Now(), map[string]int{}
	for _, i := range g.instances {
		counts[i.state(now, now)]++
	}
	return counts
}

func (g *group) busy() bool {
	now := time.Now()
	return slices.ContainsFunc(g.activities, func(a *activity) bool { return a.status(now) == "InProgress" })
}

func (g *group) clamp(size int) int { return min(max(size, g.min), g.max) }

func (g *group) suspend(process string, suspended bool) {
	g.suspended = slices.DeleteFunc(g.suspended, func(p string) bool { return p == process })
	if suspended {
		g.suspended = append(g.suspended, process)
	}
}

func (c *Cloud) group(id string) *group {
	if n := slices.IndexFunc(c.groups, func(g *group) bool { return g.id == id }); n >= 0 {
		return c.groups[n]
	}
	return nil
}

// catchUp moves each group towards its desired capacity. It scales in at once, which is the worst case for a client.
func (c *Cloud) catchUp() {
	now := time.Now()
	for _, g := range c.groups {
		g.instances = slices.DeleteFunc(g.instances, func(i *instance) bool { return reached(i.gone, now.Add(-c.lag)) })
		live := g.live()
		switch {
		case !g.hasDesired, g.rebalancing != nil:
		case len(live) < g.desired && !now.Before(g.nextLaunch) && !slices.Contains(g.suspended, scaleOut),
			len(live) > g.desired && slices.ContainsFunc(live, (*instance).expendable):
			c.resize(g, c.begin(g, ""), g.desired)
		}
	}
}

func (i *instance) expendable() bool { return i.forcedState == "" }

func (c *Cloud) begin(g *group, metadata string) *activity {
	a := &activity{id: c.newID("asa"), groupID: g.id, metadata: metadata, started: time.Now()}
	g.activities, c.activities[a.id] = append(g.activities, a), a
	return a
}

// resize launches as far as stock allows, or deletes the oldest instances that are not protected.
func (c *Cloud) resize(g *group, a *activity, size int) {
	live := g.live()
	for range size - len(live) {
		if slices.Contains(g.suspended, scaleOut) {
			a.rejected = true
			return
		}
		if n := slices.IndexFunc(g.instances, func(i *instance) bool { return i.forcedState == stateStopped && i.deleted.IsZero() }); n >= 0 {
			i := g.instances[n]
			i.forcedState, i.ready, a.restarted = "", time.Now().Add(c.bootTime), append(a.restarted, i)
			continue
		}
		if g.stock == 0 {
			a.errorCode, g.nextLaunch = cmp.Or(c.options.SoldOutCode, noStock), time.Now().Add(relaunchDelay)
			return
		}
		if g.stock > 0 {
			g.stock--
		}
		c.create(g, a, c.bootTime)
	}
	for _, i := range live {
		if len(live)-len(a.destroyed) > size && i.expendable() {
			c.destroy(g, a, i, c.deleteTime)
		}
	}
}

func (c *Cloud) create(g *group, a *activity, boot time.Duration) *instance {
	now := time.Now()
	i := &instance{id: c.newID("i"), instanceType: g.source.InstanceType, configurationID: g.configurationID, activity: a, born: now, ready: now.Add(boot)}
	i.number = c.serial
	g.instances, a.created = append(g.instances, i), append(a.created, i)
	g.history.Add(i.id)
	return i
}

func (c *Cloud) destroy(g *group, a *activity, i *instance, takes time.Duration) {
	i.deleted = time.Now()
	i.gone = i.deleted.Add(takes)
	a.destroyed = append(a.destroyed, i)
	g.history.Delete(i.id)
}
