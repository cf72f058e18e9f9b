package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// The markets.
const Spot, OnDemand = "spot", "on-demand"

// Offering is what has a stock of its own.
type Offering struct{ Type, Subnet, Market string }

func (o Offering) matches(other Offering) bool {
	return Offering{cmp.Or(o.Type, other.Type), cmp.Or(o.Subnet, other.Subnet), cmp.Or(o.Market, other.Market)} == other
}

// Instance is what the simulator was told about an instance.
type Instance struct {
	ID string
	Offering
	UserData           string
	Tags               map[string]string
	Protected, Stopped bool
}

type instance struct {
	Instance
	serial int
	doomed bool
	// reason is the code of its state reason.
	reason string
	// The instance's life, in order. The last two are zero until it is terminated.
	launched, listed, booted, deleted, gone time.Time
}

func (i *instance) live() bool { return i.deleted.IsZero() }

func (i *instance) state(now time.Time) string {
	switch {
	case !i.live() && now.Before(i.gone):
		return "shutting-down"
	case !i.live():
		return "terminated"
	case i.doomed || now.Before(i.booted):
		return "pending"
	case i.Stopped:
		return "stopped"
	}
	return "running"
}

func (c *Cloud) historyOf(group string) *simkit.History {
	if c.history[group] == nil {
		c.history[group] = &simkit.History{}
	}
	return c.history[group]
}

func (c *Cloud) add(described Instance, bootTime time.Duration) *instance {
	now := time.Now()
	i := &instance{Instance: described, serial: len(c.instances) + 1, launched: now, listed: now.Add(c.listLag), booted: now.Add(bootTime)}
	i.ID, i.Tags = fmt.Sprintf("i-0e%015x", i.serial), maps.Clone(i.Tags)
	c.instances, c.byID[i.ID] = append(c.instances, i), i
	c.historyOf(i.Tags[GroupTag]).Add(i.ID)
	return i
}

func (c *Cloud) terminate(i *instance, reason string, takes time.Duration) {
	if i.live() {
		i.reason, i.deleted, i.gone = reason, time.Now(), time.Now().Add(takes)
		c.historyOf(i.Tags[GroupTag]).Delete(i.ID)
	}
}

func (c *Cloud) with(id string, use func(*instance)) {
	c.locked(func() {
		if i := c.byID[id]; i != nil {
			use(i)
		}
	})
}

// Instances returns the instances that are not on their way out, oldest first.
func (c *Cloud) Instances() (instances []Instance) {
	c.locked(func() {
		for _, i := range c.instances {
			if described := i.Instance; i.live() {
				described.Tags = maps.Clone(i.Tags)
				instances = append(instances, described)
			}
		}
	})
	return instances
}

// UserData implements [simkit.Carrier].
func (c *Cloud) UserData(id string) (userData string) {
	c.with(id, func(i *instance) { userData = i.UserData })
	return userData
}

// Inventory implements [simkit.Cloud].
func (c *Cloud) Inventory(group string) (ids []string) {
	c.locked(func() {
		for _, i := range c.instances {
			if i.live() && i.Tags[GroupTag] == group {
				ids = append(ids, i.ID)
			}
		}
	})
	return ids
}

// History implements [simkit.Cloud].
func (c *Cloud) History(group string) (history simkit.History) {
	c.locked(func() { history = c.historyOf(group).Clone() })
	return history
}

// AddInstance makes a running instance, as a person at the console would, and returns its id. Empty fields get defaults.
func (c *Cloud) AddInstance(i Instance) (id string) {
	i.Offering = Offering{cmp.Or(i.Type, templateType), cmp.Or(i.Subnet, defaultSubnet), cmp.Or(i.Market, OnDemand)}
	c.locked(func() { id = c.add(i, 0).ID })
	return id
}

// AddOutside implements [simkit.Cloud].
func (c *Cloud) AddOutside(group string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = c.AddInstance(Instance{Tags: map[string]string{GroupTag: group}})
	}
	return ids
}

// Edit changes an instance, as a person at the console would.
func (c *Cloud) Edit(id string, change func(*Instance)) {
	c.with(id, func(i *instance) { change(&i.Instance) })
}

// DeleteOutside implements [simkit.Cloud].
func (c *Cloud) DeleteOutside(_, id string) {
	c.with(id, func(i *instance) { c.terminate(i, userTerminated, 0) })
}

// Protect implements [simkit.Cloud] as termination protection, which no list shows.
func (c *Cloud) Protect(_, id string, protected bool) {
	c.Edit(id, func(i *Instance) { i.Protected = protected })
}

// Warn puts the warning of an instance's interruption on the queue, if there is one.
func (c *Cloud) Warn(id string) {
	if c.Queue != nil {
		c.Queue.Send(Event(InterruptionWarning, id))
	}
}

// Reclaim terminates an instance as the end of a Spot instance does. Nothing replaces it.
func (c *Cloud) Reclaim(id string) {
	c.with(id, func(i *instance) { c.terminate(i, "Server.SpotInstanceTermination", c.deleteTime) })
}

// Interrupt warns now, and reclaims the instance after the notice unless it has gone by then.
func (c *Cloud) Interrupt(id string, notice time.Duration) {
	c.Warn(id)
	time.AfterFunc(notice, func() { c.Reclaim(id) })
}
