package config

import (
	"fmt"
	"slices"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// groupReader checks one group, and knows whether each of its settings stands in it or in defaults.
type groupReader struct {
	entry
	draft groupDraft
}

// readGroup returns nil if the group's account or spec has a fault.
func (p *parser) readGroup(e entry) *Group {
	if err := events.ValidateGroup(e.name); err != nil {
		e.fault("%v", err)
	}
	p.written = map[string]written{}
	g := &groupReader{entry: e, draft: p.defaults}
	groupKeys.read(e.value, &g.draft)
	if !e.isMapping() {
		return nil
	}
	g.checkSizes()
	g.checkRetry()
	g.checkRollout()
	g.checkLife()
	account := g.findAccount()
	if account == nil {
		return nil
	}
	specs := g.readSpecs(account)
	if specs == nil {
		return nil
	}
	g.claimHome(account.Driver, specs.home)
	g.settleDrain(account.Driver)
	g.settleCheckIn(account.Driver)
	g.checkUserData(specs)

	settings := g.draft.Settings
	settings.Account, settings.Provider, settings.Keyless = account.Name, account.Driver.Name, !account.Driver.Capabilities(nil).TakesKey
	settings.SettleTime, settings.Limits = account.SettleTime, account.Limits
	settings.Home, settings.Specs = specs.home, specs.stored
	if settings.Readiness == providerReadiness {
		settings.Readiness = ""
	}
	if len(settings.Template.Taints) == 0 {
		settings.Template.Taints = nil
	}
	return p.share(Group{
		Name: e.name, Settings: &settings, Digest: settingsDigest(settings, g.draft.canonicalSources), Specs: specs.full,
		DrainURL: g.draft.drainURL.hook, DrainCommand: g.draft.drainCommand.hook,
	})
}

// share gives a group the memory of an earlier one whose settings are the same.
func (p *parser) share(group Group) *Group {
	if twin := p.byDigest[group.Digest]; twin != nil {
		name := group.Name
		group = *twin
		group.Name = name
	}
	p.byDigest[group.Digest] = &group
	return &group
}

// sets reports whether the group has a setting of its own.
func (g *groupReader) sets(setting string) bool {
	_, own := g.written[g.path+"."+setting]
	return own
}

// where finds a setting such as "retry.max" in the group, or else in defaults.
func (g *groupReader) where(setting string) (written, bool) {
	if at, own := g.written[g.path+"."+setting]; own {
		return at, true
	}
	at, inherited := g.writtenDefaults["defaults."+setting]
	return at, inherited
}

// blame picks the place for a fault between settings: the first that the group itself sets, or else the first
// in defaults. It returns false if one of them has a fault already.
func (g *groupReader) blame(settings ...string) (value, bool) {
	var own, inherited []value
	for _, setting := range settings {
		at, set := g.where(setting)
		switch {
		case set && !at.ok:
			return value{}, false
		case g.sets(setting):
			own = append(own, at.value)
		case set:
			inherited = append(inherited, at.value)
		}
	}
	return append(slices.Concat(own, inherited), g.value)[0], true
}

func (g *groupReader) checkSizes() {
	s := &g.draft
	if _, set := g.where("max"); !set {
		g.fault("max is required")
		return
	}
	if at, ok := g.blame("min", "max"); ok && s.Min > s.Max {
		at.fault("min (%d) is above max (%d)", s.Min, s.Max)
	}
	g.checkFit("spares", s.Spares, fmt.Sprintf("the group keeps %d spares", s.Spares))
	for i, schedule := range s.Schedules {
		g.checkFit(fmt.Sprintf("schedules[%d].count", i), schedule.Count, fmt.Sprintf("schedule %q holds %d nodes", schedule.Name, schedule.Count))
		g.checkFit(fmt.Sprintf("schedules[%d].spares", i), schedule.Spares, fmt.Sprintf("schedule %q keeps %d spares", schedule.Name, schedule.Spares))
	}
}

// checkFit is for a setting that asks for nodes beside the base.
func (g *groupReader) checkFit(setting string, nodes int, asks string) {
	s := &g.draft
	switch at, ok := g.blame(setting, "max"); {
	case !ok || nodes == 0:
	case nodes > s.Max:
		at.fault("%s, more than max (%d); ask for fewer, or raise max", asks, s.Max)
	case nodes+s.Min > s.Max:
		at.warn("%s on top of min (%d), more than max (%d)", asks, s.Min, s.Max)
	}
}

// checkRetry lets a built-in default give way to the wait that the file does set.
func (g *groupReader) checkRetry() {
	retry := &g.draft.Retry
	if retry.Initial <= retry.Max {
		return
	}
	if _, set := g.where("retry.initial"); !set {
		retry.Initial = retry.Max
	} else if _, set := g.where("retry.max"); !set {
		retry.Max = retry.Initial
	} else if at, ok := g.blame("retry.initial", "retry.max"); ok {
		at.fault("retry.initial (%s) is above retry.max (%s)", retry.Initial, retry.Max)
	}
}

func (g *groupReader) checkRollout() {
	if g.draft.Rollout.MaxSurge > 0 || g.draft.Rollout.MaxUnavailable > 0 {
		return
	}
	if at, ok := g.blame("rollout.maxSurge", "rollout.maxUnavailable"); ok {
		at.fault("maxSurge and maxUnavailable are both 0, so no node could ever be replaced")
	}
}

// findAccount returns nil if the account is unknown, or if its provider is.
func (g *groupReader) findAccount() *Account {
	name := g.draft.Account
	switch at, set := g.where("account"); {
	case len(g.accounts) == 0 || set && !at.ok:
		return nil
	case !set && len(g.accounts) > 1:
		g.fault("account is required when there are several")
		return nil
	case !set:
		name = g.accountNames[0]
	default:
		if _, known := g.accounts[name]; !known {
			at.fault("unknown account %q; %s", shorten(name), hint(name, g.accountNames))
		}
	}
	return g.accounts[name]
}

// claimHome refuses a second group on one cloud group. Providers whose specs locate nothing tell groups apart by name.
func (g *groupReader) claimHome(driver providers.Driver, home string) {
	i := slices.IndexFunc(driver.SpecFields, locates)
	if i < 0 {
		return
	}
	if first, taken := g.homes[home]; taken {
		g.fault("group %q on line %d names the same machines, and the two would undo each other's changes; give each its own spec.%s",
			first.name, first.at.Line, driver.SpecFields[i].Name)
		return
	}
	g.homes[home] = g.entry
}
