package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// poolDraft is a pool as it is written. Its members wait until every name is known.
type poolDraft struct {
	members value
	retry   settings.Retry
}

var poolKeys = tableOf(
	required("groups", "Its members, in order of preference.", unread(membersSchema()), func(p *poolDraft) *value { return &p.members }),
	section("retry", "The backoff between rounds in which no member delivered.", retryKeys, func(p *poolDraft) *settings.Retry { return &p.retry }),
)

func membersSchema() schema {
	name := schema{Type: types{"string", "integer"}, Pattern: namePattern}
	list := arrayOf(name)
	list.MinItems, list.UniqueItems = 1, true
	return schema{AnyOf: []schema{list, name}}
}

// poolReader knows every group and pool of the file by name, those with faults too.
type poolReader struct {
	*parser
	groups, pools map[string]entry
	groupNames    []string
	config        *Config
}

// readPools adds the pools to a configuration that has its groups.
func (p *parser) readPools(pools, groups []entry, config *Config) {
	r := poolReader{parser: p, groups: map[string]entry{}, pools: map[string]entry{}, config: config}
	for _, e := range groups {
		r.groups[e.name], r.groupNames = e, append(r.groupNames, e.name)
	}
	for _, e := range pools {
		r.pools[e.name] = e
	}
	for _, e := range pools {
		if p.faults.full() {
			return
		}
		if err := events.ValidateGroup(e.name); err != nil {
			e.fault("%v", err)
		}
		if twin, taken := r.groups[e.name]; taken {
			e.fault("the group on line %d has this name, and a request could not tell the two apart; rename the pool", twin.at.Line)
		} else {
			config.Groups[e.name] = r.readPool(e)
		}
	}
}

func (r *poolReader) readPool(e entry) *Group {
	r.written = map[string]written{}
	draft := poolDraft{retry: r.defaults.Retry}
	poolKeys.read(e.value, &draft)
	retries := groupReader{entry: e, draft: groupDraft{Settings: settings.Settings{Retry: draft.retry}}}
	retries.checkRetry()

	s := settings.Settings{
		Account: settings.PoolAccount, Provider: settings.PoolProvider, Home: settings.PoolProvider, Specs: []settings.Spec{{}},
		Retry: retries.draft.Retry, SettleTime: defaultSettleTime,
		PollInterval: r.defaults.PollInterval, ResyncInterval: r.defaults.ResyncInterval, CallTimeout: r.defaults.CallTimeout,
	}
	for i, member := range r.readMembers(draft.members) {
		s.Members = append(s.Members, member.Name)
		s.Max = min(s.Max+member.Settings.Max, settings.MaxNodes)
		if i == 0 {
			s.Admins = slices.Clone(member.Settings.Admins)
		}
		s.Admins = slices.DeleteFunc(s.Admins, func(source string) bool { return !member.Settings.Admin(source) })
	}
	if len(s.Admins) == 0 {
		s.Admins = nil
	}
	return &Group{Name: e.name, Settings: &s, Digest: settingsDigest(s, nil), Specs: []providers.Values{{}}}
}

// readMembers leaves out a group that has a fault of its own.
func (r *poolReader) readMembers(list value) (members []*Group) {
	if list.node == nil {
		return nil
	}
	items := []value{list}
	if list.node.Kind != yaml.ScalarNode && r.sound(func() { items = list.items() }) && len(items) == 0 {
		list.fault("want at least one group")
	}
	listed := map[string]bool{}
	for _, item := range items {
		name, ok := item.scalar("a group's name")
		_, isGroup := r.groups[name]
		_, isPool := r.pools[name]
		switch {
		case !ok:
		case !isGroup && isPool:
			item.fault("%q is a pool, and a pool cannot be a member; list its groups instead", shorten(name))
		case !isGroup:
			item.fault("unknown group %q; %s", shorten(name), hint(name, r.groupNames))
		case listed[name]:
			item.fault("group %q is listed twice", shorten(name))
		case r.config.Groups[name] != nil:
			members = append(members, r.config.Groups[name])
		}
		listed[name] = true
	}
	return members
}
