package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	// settleTime is far above listLag, because a slow machine adds to the lag.
	settleTime, listLag = 2 * time.Second, 200 * time.Millisecond
	resyncInterval      = 2 * time.Second
)

// No fault lasts long enough to use up these attempts, and the load stays far below max. So every request takes its
// whole effect, and the order of the requests alone says how large a group must end.
var groupDefaults = fmt.Sprintf(`defaults:
  max: 500
  drain: {via: none}
  pollInterval: 400ms
  resyncInterval: %s
  callTimeout: 20s
  soldOutTime: 1s
  retry: {initial: 200ms, max: 1s, attempts: 1000}
`, resyncInterval)

// The settings of the single-use groups. The timeouts leave room for an agent that a busy machine holds up.
const (
	jobsMax, spares, maxUnhealthy, maxRemoval = 8, 2, 2, 1
	silenceLimit, bootTimeout, maxAge         = 8 * time.Second, 10 * time.Second, 24 * time.Second
)

var jobSettings = fmt.Sprintf("max: %d, reuse: never, spares: %d, bootTimeout: %s, maxAge: %s, maxUnhealthy: %d, maxRemoval: %d, "+
	"admins: [%s], sources: {%s: {}, %s: {priority: 10}}", jobsMax, spares, bootTimeout, maxAge, maxUnhealthy, maxRemoval, admin, team, urgentTeam)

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

func (c cloud) allGroups() []string { return append(c.groups(), c.jobGroups()...) }

// startClouds returns those that it has started, even with an error.
func startClouds(simulators []sim.Simulator) (clouds []cloud, err error) {
	for _, simulator := range simulators {
		started, err := simulator.Start()
		if err != nil {
			return clouds, err
		}
		c := cloud{started, simulator.Name}
		c.SetBootTime(300 * time.Millisecond)
		c.SetDeleteTime(200 * time.Millisecond)
		c.SetListLag(listLag)
		for _, group := range c.allGroups() {
			c.AddGroup(group)
		}
		clouds = append(clouds, c)
	}
	return clouds, nil
}

func configFor(clouds []cloud) string {
	var accounts, groups strings.Builder
	for _, c := range clouds {
		fmt.Fprintf(&accounts, "  %s: %s\n", c.name, simkit.AccountYAML(c, "settleTime: "+settleTime.String(), "rateLimit: {perSecond: 100}"))
		for i, group := range c.groups() {
			fmt.Fprintf(&groups, "  %s: {account: %s, scaleDownDelay: %ds, spec: %s}\n", group, c.name, i, simkit.SpecYAML(c, group))
		}
	}
	return groupDefaults + "accounts:\n" + accounts.String() + "groups:\n" + groups.String()
}

// jobGroupsFor continues the groups of configFor.
func jobGroupsFor(clouds []cloud, gateway string) string {
	var groups strings.Builder
	for _, c := range clouds {
		for _, group := range c.jobGroups() {
			spec, checkIn := simkit.SpecYAML(c, group), "off"
			if carrier, carries := c.Cloud.(simkit.Carrier); carries {
				spec, checkIn = simkit.CheckInSpecYAML(carrier, group), fmt.Sprintf(`{url: "http://%s", timeout: %s}`, gateway, silenceLimit)
			}
			fmt.Fprintf(&groups, "  %s: {account: %s, %s, checkIn: %s, spec: %s}\n", group, c.name, jobSettings, checkIn, spec)
		}
	}
	return groups.String()
}
