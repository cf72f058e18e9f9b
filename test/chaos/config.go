package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const (
	// settleTime is far above listLag, because a slow machine adds to the lag.
	settleTime, listLag = 2 * time.Second, 200 * time.Millisecond
	deleteTime          = 200 * time.Millisecond
	resyncInterval      = 2 * time.Second
)

// No fault lasts long enough to use up these attempts, and the load stays far below max. So every request takes its
// whole effect, and the order of the requests alone says how large a group must end.
const groupDefaults = `defaults:
  max: 500
  drain: {via: none}
  pollInterval: 400ms
  resyncInterval: %s
  callTimeout: 20s
  soldOutTime: %dms
  retry: {initial: 200ms, max: 1s, attempts: 1000}
`

// The settings of the single-use groups. The timeouts leave room for an agent that a busy machine holds up.
const (
	jobsMax, spares, maxUnhealthy, maxRemoval = 8, 2, 2, 1
	silenceLimit, bootTimeout, maxAge         = 8 * time.Second, 10 * time.Second, 24 * time.Second
)

var jobSettings = fmt.Sprintf("max: %d, reuse: never, spares: %d, bootTimeout: %s, maxAge: %s, maxUnhealthy: %d, maxRemoval: %d, "+
	"admins: [%s], sources: {%s: {}, %s: {priority: 10}}", jobsMax, spares, bootTimeout, maxAge, maxUnhealthy, maxRemoval, admin, team, urgentTeam)

// drillMax is the max of a drill's group, and drillLimit what that and its rival may have together.
const drillMax, drillLimit = 5, 6

// drillTemplate is the size of a drill's node, by which each of an account's limits comes to drillLimit nodes.
const drillTemplate = "{cpu: 2, memory: 4Gi, gpu: 1}"

func (c cloud) drillLimits() string {
	switch c.name {
	case "metal":
		return fmt.Sprintf("{cpu: %d}", 2*drillLimit)
	case "ec2", "ess-desired":
		return fmt.Sprintf("{memory: %dGi}", 4*drillLimit)
	case "ess":
		return fmt.Sprintf("{gpu: %d}", drillLimit)
	}
	return fmt.Sprintf("{nodes: %d}", drillLimit)
}

// The timed group has so many nodes for so long, from the start of each minute.
const scheduled, windowTime = 2, 30 * time.Second

// setup is what the workers' configuration is made from.
type setup struct {
	clouds         []cloud
	pools          []*pool
	gatewayAddress string
	// edition changes a setting of every group and account, so that the workers disagree on all until each has it.
	// Only the tuned group shows it.
	edition int
	// renamed puts the moved group on another account, which is the same but for its name.
	renamed bool
}

func (s setup) tunedMin() int { return 1 + s.edition%2 }

func (s setup) tunedUserData() string { return fmt.Sprintf("#cloud-config\n# edition %d\n", s.edition) }

// releasedYAML has only what the last release knows.
func (s setup) releasedYAML() string {
	s.clouds = slices.DeleteFunc(slices.Clone(s.clouds), func(c cloud) bool { return !c.released() })
	return s.plainYAML()
}

// plainYAML has the accounts, and ends in the senders' groups.
func (s setup) plainYAML() string {
	var accounts, groups strings.Builder
	shared := []string{"settleTime: " + settleTime.String(), fmt.Sprintf("rateLimit: {perSecond: %d}", 100+s.edition)}
	for _, c := range s.clouds {
		fmt.Fprintf(&accounts, "  %s: %s\n", c.name, simkit.AccountYAML(c, shared...))
		fmt.Fprintf(&accounts, "  %s-limited: %s\n", c.name, simkit.AccountYAML(unwarned{c}, append(shared, "limits: "+c.drillLimits())...))
		if len(c.movedGroups()) > 0 {
			fmt.Fprintf(&accounts, "  %s-renamed: %s\n", c.name, simkit.AccountYAML(c, shared...))
		}
		for i, group := range c.groups() {
			fmt.Fprintf(&groups, "  %s: {account: %s, scaleDownDelay: %ds, spec: %s}\n", group, c.name, i, simkit.SpecYAML(c, group))
		}
	}
	return fmt.Sprintf(groupDefaults, resyncInterval, 1000+s.edition) + "accounts:\n" + accounts.String() + "groups:\n" + groups.String()
}

func (s setup) yaml() string {
	var groups, pools strings.Builder
	add := func(group, account, spec, settings string, args ...any) {
		fmt.Fprintf(&groups, "  %s: {account: %s, %s, spec: %s}\n", group, account, fmt.Sprintf(settings, args...), spec)
	}
	for _, c := range s.clouds {
		for _, group := range c.jobGroups() {
			spec, checkIn := simkit.SpecYAML(c, group), "off"
			if carrier, carries := c.Cloud.(simkit.Carrier); carries {
				spec, checkIn = simkit.CheckInSpecYAML(carrier, group), fmt.Sprintf(`{url: "http://%s", timeout: %s}`, s.gatewayAddress, silenceLimit)
			}
			add(group, c.name, spec, "%s, checkIn: %s", jobSettings, checkIn)
		}
		for i, group := range c.drillGroups() {
			add(group, c.name+"-limited", simkit.SpecYAML(c, group), "max: %d, template: %s, drain: {via: %s}", drillMax, drillTemplate, []string{"nats", "none"}[i])
		}
		for _, group := range c.sidelineGroups() {
			spec, settings := simkit.SpecYAML(c, group), fmt.Sprintf("max: %d, drain: {via: nats}", drillMax)
			switch strings.TrimPrefix(group, c.name) {
			case sideGroup:
				key := c.scarceOffer().key
				spec, settings = simkit.SpecYAML(choosy{c}, group), fmt.Sprintf("%s, fallbacks: [{%s: %s}]", settings, key, c.Spec(group)[key])
			case timedGroup:
				settings += fmt.Sprintf(`, schedules: [{name: minutely, cron: "* * * * *", duration: %s, count: %d}]`, windowTime, scheduled)
			}
			add(group, c.name, spec, "%s", settings)
		}
		for _, group := range c.movedGroups() {
			account := c.name
			if s.renamed {
				account += "-renamed"
			}
			add(group, account, simkit.SpecYAML(c, group), "max: %d", drillMax)
		}
		for _, group := range c.tunedGroups() {
			spec := fmt.Sprintf("{serverType: cpx22, image: ubuntu-24.04, location: fsn1, userData: %q}", s.tunedUserData())
			add(group, c.name, spec, "min: %d, rollout: {auto: true}", s.tunedMin())
		}
		for _, group := range membersIn(c, s.pools) {
			add(group, c.name, simkit.SpecYAML(c, group), "scaleDownDelay: 0s")
		}
	}
	for _, p := range s.pools {
		fmt.Fprintf(&pools, "  %s: {groups: [%s, %s]}\n", p.name, p.member(0), p.member(1))
	}
	return s.plainYAML() + groups.String() + "pools:\n" + pools.String()
}

// choosy is a cloud whose spec asks for its scarce offer.
type choosy struct{ cloud }

func (c choosy) Spec(group string) providers.Values {
	spec, offer := c.cloud.Spec(group), c.scarceOffer()
	spec[offer.key] = []byte(offer.value)
	return spec
}

// unwarned is a second account on a cloud, which leaves the interruption warnings to the first.
type unwarned struct{ cloud }

func (u unwarned) Account() providers.Values {
	values := u.cloud.Account()
	delete(values, "interruptionQueue")
	delete(values, "sqsEndpoint")
	return values
}
