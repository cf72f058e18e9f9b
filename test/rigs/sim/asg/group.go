package asg

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// Lifecycle states.
const (
	pending         = "Pending"
	pendingWait     = "Pending:Wait"
	inService       = "InService"
	standby         = "Standby"
	terminating     = "Terminating"
	terminatingWait = "Terminating:Wait"
	warmed          = "Warmed:Stopped"
)

// Statuses of an activity.
const (
	inProgress = "InProgress"
	successful = "Successful"
	failed     = "Failed"
)

const (
	launchProcess    = "Launch"
	terminateProcess = "Terminate"

	// relaunchAfter is how long a group waits before it fails to launch again.
	relaunchAfter  = 20 * time.Millisecond
	keptActivities = 1000

	soldOut = "We currently do not have sufficient " + instanceType + " capacity in the Availability Zone you requested (" + zone + "). Launching EC2 instance failed."
)

type instance struct {
	id, state string
	// health is empty while it is healthy.
	health    string
	protected bool
	// outgoing is set once its successor has been launched. Scaling in leaves room for both.
	outgoing bool
	// due is when it has booted or is gone, and listed when descriptions begin to show it.
	due, listed time.Time
	activity    *activity
}

func (i *instance) leaving() bool { return i.state == terminating || i.state == terminatingWait }
func (i *instance) booting() bool { return i.state == pending || i.state == pendingWait }
func (i *instance) counted() bool { return i.booting() || i.state == inService }

// group is guarded by its cloud's lock.
type group struct {
	cloud             *Cloud
	name              string
	min, max, desired int
	source            Source
	bornProtected     bool
	hooks             bool
	tags              map[string]string
	suspended         map[string]bool

	stock       int
	launchError string
	failedAt    time.Time

	// These are all oldest first.
	instances  []*instance
	activities []*activity
	views      []view
	history    simkit.History
}

func (c *Cloud) newID() string {
	c.serial++
	return fmt.Sprintf("i-%017x", c.serial)
}

func (g *group) find(id string) *instance {
	if at := slices.IndexFunc(g.instances, func(i *instance) bool { return i.id == id }); at >= 0 {
		return g.instances[at]
	}
	return nil
}

// advance does what the service would have done by now.
func (g *group) advance() {
	now := time.Now()
	counted, outgoing := 0, 0
	g.instances = slices.DeleteFunc(g.instances, func(i *instance) bool {
		switch {
		case now.Before(i.due):
		case i.booting() && g.hooks:
			i.state = pendingWait
		case i.booting():
			i.state, i.activity.Status = inService, successful
		case i.leaving() && g.hooks:
			i.state = terminatingWait
		case i.leaving():
			i.activity.Status = successful
			return true
		}
		if i.counted() {
			counted++
		}
		if i.counted() && i.outgoing {
			outgoing++
		}
		return false
	})
	g.scaleOut(g.desired-counted, now)
	g.scaleIn(counted - outgoing - g.desired)
	g.remember(now)
}

func (g *group) scaleOut(count int, now time.Time) {
	for launched := 0; launched < count && !g.suspended[launchProcess]; launched++ {
		message := g.launchError
		if g.stock == 0 {
			message = soldOut
		}
		if message != "" {
			if launched > 0 || now.Sub(g.failedAt) >= relaunchAfter {
				g.failedAt = now
				g.record("Launching a new EC2 instance.  Status Reason: "+message, failed, message)
			}
			return
		}
		if g.stock > 0 {
			g.stock--
		}
		g.launch(now)
	}
}

func (g *group) scaleIn(count int) {
	for _, i := range g.instances {
		if count > 0 && !g.suspended[terminateProcess] && i.counted() && (i.booting() || !i.protected) {
			g.terminate(i)
			count--
		}
	}
}

func (g *group) launch(now time.Time) *instance {
	i, from := &instance{id: g.cloud.newID()}, ""
	if at := slices.IndexFunc(g.instances, func(i *instance) bool { return i.state == warmed }); at >= 0 {
		i, from = g.instances[at], " from warm pool"
		g.instances = slices.Delete(g.instances, at, at+1)
	}
	i.state, i.protected, i.due, i.listed = pending, g.bornProtected, now.Add(g.cloud.bootTime), now.Add(g.cloud.listLag)
	i.activity = g.record("Launching a new EC2 instance"+from+": "+i.id, inProgress, "")
	g.instances = append(g.instances, i)
	g.history.Add(i.id)
	return i
}

func (g *group) terminate(i *instance) {
	if i.leaving() {
		return
	}
	if i.booting() {
		i.activity.Status, i.activity.Message = "Cancelled", "The instance was terminated before it was in service."
	}
	i.state, i.due = terminating, time.Now().Add(g.cloud.deleteTime)
	i.activity = g.record("Terminating EC2 instance: "+i.id, inProgress, "")
	g.history.Delete(i.id)
}

// record adds an activity. Times have milliseconds, as in the API, and no two are the same.
func (g *group) record(description, status, message string) *activity {
	c := g.cloud
	if c.stamped = c.stamped.Add(time.Millisecond); c.stamped.Before(time.Now()) {
		c.stamped = time.Now().UTC().Truncate(time.Millisecond).Add(time.Millisecond)
	}
	c.serial++
	a := &activity{
		ID: fmt.Sprintf("00000000-0000-4000-8000-%012x", c.serial), Group: g.name, Began: c.stamped,
		Description: description, Cause: "The group's capacity changed.", Status: status, Message: message,
	}
	g.activities = append(g.activities[max(len(g.activities)-keptActivities, 0):], a)
	return a
}
