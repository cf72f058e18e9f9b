package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/pkg/providers"
)

// Parse reads a configuration whose accounts use drivers. Relative paths in it are resolved against dir.
// It contacts nothing, and of the files that the configuration names it opens only user data. Its error is a [Faults].
//
// Groups with equal settings share memory, so the result must not be changed.
func Parse(data []byte, dir string, drivers []providers.Driver) (*Config, error) {
	root, fault := readDocument(data)
	if fault != nil {
		return nil, Faults{*fault}
	}
	p := &parser{
		dir:         dir,
		drivers:     drivers,
		written:     map[string]written{},
		defaults:    builtInDefaults(),
		accounts:    map[string]*Account{},
		homes:       map[string]entry{},
		knownZones:  map[string]bool{},
		sourceLists: map[*yaml.Node]sourceList{},
		specLists:   map[specOrigin]*specList{},
		byDigest:    map[string]*Group{},
	}
	config := p.readFile(value{parser: p, node: root, at: root})
	if len(p.faults.list) > 0 {
		return nil, p.faults.sorted()
	}
	config.Warnings = p.warnings.sorted()
	return config, nil
}

// parser is the state of one call of Parse.
type parser struct {
	dir              string
	drivers          []providers.Driver
	faults, warnings findings

	// written holds, by path, the keys of the part that is being read, and writtenDefaults those of defaults.
	written, writtenDefaults map[string]written
	defaults                 groupDraft
	accounts                 map[string]*Account // nil for one whose provider is not known
	accountNames             []string
	inherited                int              // the weight of what groups and fallbacks have been laid over
	homes                    map[string]entry // the first group at each

	knownZones  map[string]bool
	sourceLists map[*yaml.Node]sourceList
	specLists   map[specOrigin]*specList
	byDigest    map[string]*Group
}

// file is the top level, whose parts depend on each other and so are read in a fixed order.
type file struct {
	defaults, accounts, groups, pools value
}

// anchorPrefix starts a key of the top level that only holds anchors.
const anchorPrefix = "x-"

var fileKeys = tableOf(
	optional("defaults", "Settings for every group that does not set them itself.", unread(reference("group")),
		func(f *file) *value { return &f.defaults }),
	required("accounts", "One credential, API budget and set of limits each.", unread(named(reference("account"), 1)),
		func(f *file) *value { return &f.accounts }),
	required("groups", "The node groups.", unread(named(reference("group"), 0)), func(f *file) *value { return &f.groups }),
	optional("pools", "Names whose claims are filled from several groups, in order.", unread(named(poolKeys.schema(), 0)),
		func(f *file) *value { return &f.pools }),
)

func (p *parser) readFile(root value) *Config {
	var parts file
	fileKeys.readEntries(root, slices.DeleteFunc(root.entries(fileKeys.names), func(e entry) bool {
		return strings.HasPrefix(strings.ToLower(e.name), anchorPrefix)
	}), &parts)
	// A misspelt part is still read, or the groups would be blamed for what it was meant to give them.
	for name, part := range map[string]*value{"defaults": &parts.defaults, "accounts": &parts.accounts, "groups": &parts.groups} {
		if misspelt, found := p.written["."+name]; found && part.node == nil && misspelt.isMapping() {
			*part = root.child(name, misspelt.at, misspelt.node)
		}
	}

	if parts.defaults.node != nil {
		groupKeys.read(parts.defaults, &p.defaults)
	}
	p.writtenDefaults, p.written = p.written, map[string]written{}

	var accounts []entry
	if parts.accounts.node != nil && p.sound(func() { accounts = parts.accounts.entries(nil) }) && len(accounts) == 0 {
		parts.accounts.fault("want at least one account")
	}
	for _, e := range accounts {
		p.accounts[e.name] = p.readAccount(e)
	}
	p.accountNames = slices.Sorted(maps.Keys(p.accounts))

	config := &Config{Accounts: p.accounts, Groups: map[string]*Group{}}
	var groups []entry
	if parts.groups.node != nil {
		groups = parts.groups.entries(nil)
		if !parts.groups.inherit("defaults", p.defaultsWeight(parts.defaults), len(groups)) {
			return config
		}
	}
	used := map[string]bool{}
	for _, e := range groups {
		if p.faults.full() {
			break
		}
		if g := p.readGroup(e); g != nil {
			config.Groups[e.name], used[g.Settings.Account] = g, true
		}
	}
	if parts.pools.node != nil && parts.groups.node != nil {
		p.readPools(parts.pools.entries(nil), groups, config)
	}
	for _, e := range accounts {
		if !used[e.name] {
			e.warn("no group uses this account")
		}
	}
	return config
}
