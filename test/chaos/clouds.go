package main

import (
	"slices"
	"time"

	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/ec2"
	"github.com/scaler/scaler/test/rigs/sim/hcloud"
	"github.com/scaler/scaler/test/rigs/sim/metal"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// cloud is a simulator, which serves as one account.
type cloud struct {
	simkit.Cloud
	name string
}

// groups names one group whose freed nodes go at once, and one that keeps them warm.
func (c cloud) groups() []string { return []string{c.name + "-prompt", c.name + "-warm"} }

// jobGroups names a single-use group on each cloud that can carry a token, and on one that keeps a count.
func (c cloud) jobGroups() []string {
	if _, carries := c.Cloud.(simkit.Carrier); carries || c.name == "aws" {
		return []string{c.name + "-jobs"}
	}
	return nil
}

// loadedGroups are those whose load never waits for stock to be just so.
func (c cloud) loadedGroups() []string { return append(c.groups(), c.jobGroups()...) }

// drillGroups are on an account of their own, which has a limit.
func (c cloud) drillGroups() []string { return []string{c.name + "-drill", c.name + "-rival"} }

// tunedGroups names the one group whose settings each edition of the configuration changes.
func (c cloud) tunedGroups() []string {
	if c.name == "hetzner" {
		return []string{c.name + "-tuned"}
	}
	return nil
}

// movedGroups names the one group that a fault moves between two names of its account.
func (c cloud) movedGroups() []string {
	if c.name == "hetzner" {
		return []string{c.name + "-moved"}
	}
	return nil
}

// The ends of the names of the groups that play sidelines.
const lateGroup, sideGroup, timedGroup = "-late", "-side", "-timed"

// sidelineGroups are only on clouds that name their machines. The others take no fallbacks, and scaler may mistake
// a late call or an outside change there for something else: see docs/outside.md.
func (c cloud) sidelineGroups() []string {
	switch _, namesMachines := c.Cloud.(simkit.Carrier); {
	case !namesMachines:
		return nil
	case c.name == "hetzner":
		return []string{c.name + lateGroup, c.name + sideGroup, c.name + timedGroup}
	}
	return []string{c.name + lateGroup, c.name + sideGroup}
}

func (c cloud) allGroups() []string {
	return slices.Concat(c.loadedGroups(), c.drillGroups(), c.tunedGroups(), c.movedGroups(), c.sidelineGroups())
}

// offer is a type of machine that only the side group asks for, and so has a stock of its own.
type offer struct {
	instanceType string
	// key and value ask for it in a spec. The value is JSON.
	key, value string
	setStock   func(left int)
}

func (c cloud) scarceOffer() offer {
	switch its := c.Cloud.(type) {
	case *hcloud.Cloud:
		return offer{"cpx32", "serverType", `"cpx32"`, func(left int) { its.SetTypeStock("cpx32", "fsn1", left) }}
	case *metal.Cloud:
		return offer{"m3.small.x86", "plan", `"m3.small.x86"`, func(left int) { its.SetPlanStock("sv", "m3.small.x86", left) }}
	case *ec2.Cloud:
		return offer{"m7i.xlarge", "instanceTypes", `["m7i.xlarge"]`, func(left int) { its.SetOfferingStock(ec2.Offering{Type: "m7i.xlarge"}, left) }}
	}
	panic(c.name + " has no side group")
}

// released reports whether the last release can drive this cloud. It has no ec2 provider, and it removes ESS's
// instances with a parameter that the simulator refuses where there is no desired capacity.
func (c cloud) released() bool { return c.name != "ec2" && c.name != "ess" }

// datesMachines reports whether the cloud tells a new machine's creation time, which it rounds down to the second.
func (c cloud) datesMachines() bool {
	return slices.Contains([]string{"alicloud", "equinixmetal", "hetzner"}, c.Provider())
}

// startClouds returns those that it has started, even with an error.
func startClouds(simulators []sim.Simulator) (clouds []cloud, err error) {
	for _, simulator := range simulators {
		started, err := simulator.Start()
		if err != nil {
			return clouds, err
		}
		c := cloud{started, simulator.Name}
		c.SetBootTime(300 * time.Millisecond)
		c.SetDeleteTime(deleteTime)
		c.SetListLag(listLag)
		for _, group := range c.allGroups() {
			c.AddGroup(group)
		}
		clouds = append(clouds, c)
	}
	return clouds, nil
}
