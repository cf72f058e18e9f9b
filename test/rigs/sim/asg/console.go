package asg

import (
	"maps"
	"time"
)

// Source is what a group makes its instances from: a launch configuration, or else a launch template.
type Source struct {
	Configuration       string
	TemplateID, Version string
	// InstanceType, or Requirements in its place, and Image are what that holds. The type defaults to that of all instances.
	InstanceType, Image string
	Requirements        *Requirements
	// Overrides make it a mixed instances policy.
	Overrides []Override
}

// Override is one entry of a mixed instances policy.
type Override struct {
	InstanceType string `xml:"InstanceType,omitempty"`
	Weight       string `xml:"WeightedCapacity,omitempty"`
	MinCPUs      *int   `xml:"InstanceRequirements>VCpuCount>Min,omitempty"`
	MinMemoryMiB *int   `xml:"InstanceRequirements>MemoryMiB>Min,omitempty"`
}

// State is what an operator sees of a group besides its instances.
type State struct {
	Desired         int
	LaunchSuspended bool
	BornProtected   bool
	Tags            map[string]string
}

// State does not lag.
func (c *Cloud) State(name string) (state State) {
	c.with(name, func(g *group) {
		state = State{Desired: g.desired, LaunchSuspended: g.suspended[launchProcess], BornProtected: g.bornProtected, Tags: maps.Clone(g.tags)}
	})
	return state
}

// SetReadLag makes descriptions and activities show each group as it was so long ago.
func (c *Cloud) SetReadLag(d time.Duration) {
	c.locked(func() {
		c.readLag = d
		for _, g := range c.groups {
			g.views = nil
			g.advance()
		}
	})
}

// SetSource changes what new instances are made from.
func (c *Cloud) SetSource(name string, source Source) {
	c.with(name, func(g *group) { g.source = source })
}

// SetTag tags a group.
func (c *Cloud) SetTag(name, key, value string) { c.with(name, func(g *group) { g.tags[key] = value }) }

// SetBornProtected sets whether new instances are protected from scale-in.
func (c *Cloud) SetBornProtected(name string, protected bool) {
	c.with(name, func(g *group) { g.bornProtected = protected })
}

// Suspend suspends or resumes one of a group's processes.
func (c *Cloud) Suspend(name, process string, suspended bool) {
	c.with(name, func(g *group) { g.suspended[process] = suspended })
}

// FailLaunches makes every launch fail with this message, or none if it is empty.
func (c *Cloud) FailLaunches(name, message string) {
	c.with(name, func(g *group) { g.launchError = message })
}

// SetHooks turns on lifecycle hooks that hold launching and terminating instances until they are turned off.
func (c *Cloud) SetHooks(name string, on bool) { c.with(name, func(g *group) { g.hooks = on }) }

// EnterStandby puts an instance on standby, and lowers the desired capacity to match.
func (c *Cloud) EnterStandby(name, id string) {
	c.with(name, func(g *group) {
		g.find(id).state = standby
		g.desired--
		g.record("Moving EC2 instance to Standby: "+id, successful, "")
	})
}

// FillWarmPool adds stopped instances, which launches take before they make any.
func (c *Cloud) FillWarmPool(name string, count int) (ids []string) {
	c.with(name, func(g *group) {
		for range count {
			i := &instance{id: c.newID(), state: warmed}
			g.instances, ids = append(g.instances, i), append(ids, i.id)
			g.record("Launching a new EC2 instance into warm pool: "+i.id, successful, "")
		}
	})
	return ids
}
