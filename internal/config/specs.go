package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/kit"
)

const (
	maxFallbacks = 1000
	priceKey     = "price"
)

// specList is a group's spec and its fallbacks.
type specList struct {
	home   string
	stored []settings.Spec
	full   []providers.Values
	// withToken and withoutToken name the first spec whose user data is known to have, and to lack, the node's token.
	withToken, withoutToken string
}

// specOrigin is what a specList is made from. Groups that take theirs from defaults or an anchor have the same.
type specOrigin struct {
	account         *Account
	spec, fallbacks *yaml.Node
	price           float64
}

// readSpecs returns nil if they have a fault.
func (g *groupReader) readSpecs(account *Account) *specList {
	for _, setting := range []string{"spec", "fallbacks"} {
		if at, set := g.where(setting); set && !at.ok {
			return nil
		}
	}
	origin := specOrigin{account, g.draft.spec.node, g.draft.fallbacks.node, g.draft.price}
	if list := g.specLists[origin]; list != nil {
		return list
	}
	list := new(specList)
	if !g.sound(func() { g.fillSpecs(list, account) }) {
		return nil
	}
	g.specLists[origin] = list
	return list
}

func (g *groupReader) fillSpecs(list *specList, account *Account) {
	driver := account.Driver
	spec := readSpec(g.defaults.spec, driver).with(readSpec(g.draft.spec, driver))
	at := g.child("spec", g.at, g.node)
	if own, set := g.written[at.path]; set {
		if at = own.value; !at.isMapping() {
			return
		}
	}
	specFaults := spec.check(driver.SpecFields, driver.CheckSpec)
	for _, fault := range specFaults {
		spec.report(at, fault)
	}
	spec.warn(driver.WarnSpec)
	values := spec.values()
	list.home = homeDigest(account, values)
	list.add(driver, "spec", values, g.draft.price)

	if g.draft.fallbacks.node == nil {
		return
	}
	fallbacks := g.draft.fallbacks.items()
	if driver.NoFallbacks && len(fallbacks) > 0 {
		g.draft.fallbacks.fault("provider %s makes a group's machines from one spec, so it takes no fallbacks", driver.Name)
		return
	}
	if len(fallbacks) > maxFallbacks {
		g.draft.fallbacks.fault("want at most %d fallbacks", maxFallbacks)
		return
	}
	if !g.draft.fallbacks.inherit("the spec", len(values)+len(encode(values))/bytesPerWeight, len(fallbacks)) {
		return
	}
	for _, fallback := range fallbacks {
		overrides, price := readFallback(fallback, driver, g.draft.price)
		overrides.warn(driver.WarnSpec)
		merged := spec.with(overrides)
		for _, field := range driver.SpecFields {
			if override := overrides[field.Name]; field.Locates && override.ok && !bytes.Equal(override.json, spec[field.Name].json) {
				override.fault("a fallback cannot change %s, which says where the group's machines are", field.Name)
			}
		}
		for _, fault := range merged.check(driver.SpecFields, driver.CheckSpec) {
			if !slices.Contains(specFaults, fault) {
				overrides.report(fallback, fault)
			}
		}
		if !list.add(driver, overrides.label(), merged.values(), price) {
			fallback.warn("it comes to the same as the spec or an earlier fallback, and is left out")
		}
	}
}

func readSpec(v value, driver providers.Driver) fieldSet {
	if v.node == nil {
		return nil
	}
	names := fieldNames(driver.SpecFields)
	return readFields(v, v.entries(names), driver.SpecFields, names)
}

// readFallback takes the price out of the overrides, unless the provider has a key of that name.
func readFallback(v value, driver providers.Driver, inherited float64) (overrides fieldSet, cost float64) {
	cost = inherited
	names := append(fieldNames(driver.SpecFields), priceKey)
	_, taken := findField(driver.SpecFields, priceKey)
	entries := slices.DeleteFunc(v.entries(names), func(e entry) bool {
		switch {
		case e.name != priceKey || taken:
			return false
		case isNull(e.node):
			e.warn(noValue)
		default:
			cost = price.read(e.value)
		}
		return true
	})
	return readFields(v, entries, driver.SpecFields, names), cost
}

// add appends a spec, unless the list has it already: the record tells specs apart by their ID.
func (l *specList) add(driver providers.Driver, label string, values providers.Values, price float64) bool {
	fields := driver.SpecFields
	spec := settings.Spec{ID: digest(encode(values)), Label: label, Price: price}
	if slices.ContainsFunc(l.stored, func(earlier settings.Spec) bool { return earlier.ID == spec.ID }) {
		return false
	}
	spec.Machine = digest(encode(pick(values, fields, func(f providers.Field) bool { return f.Machine || fields == nil })))
	if public := pick(values, fields, func(f providers.Field) bool { return !f.Private }); len(public) > 0 {
		spec.Values = public
	}
	for _, field := range fields {
		if field.InstanceType && spec.Values[field.Name] != nil {
			spec.InstanceType = plain(spec.Values[field.Name])
		}
	}
	if len(l.stored) > 0 {
		label = "fallback " + label
	}
	if uses, known := kit.UsesToken(fields, values); uses {
		l.withToken = cmp.Or(l.withToken, label)
	} else if known {
		l.withoutToken = cmp.Or(l.withoutToken, label)
	}
	l.stored, l.full = append(l.stored, spec), append(l.full, values)
	return true
}

// pick returns the values whose field passes keep.
func pick(values providers.Values, fields []providers.Field, keep func(providers.Field) bool) providers.Values {
	picked := providers.Values{}
	for name, encoded := range values {
		if field, _ := findField(fields, name); keep(field) {
			picked[name] = encoded
		}
	}
	return picked
}

func locates(field providers.Field) bool { return field.Locates }

// label names a fallback by its overrides, such as "metro=da,plan=m3.small.x86".
func (s fieldSet) label() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		shown := hidden
		if !s[name].private {
			shown = oneLine.Replace(shorten(plain(s[name].json)))
		}
		parts = append(parts, name+"="+shown)
	}
	return strings.Join(parts, ",")
}

// plain gives a JSON string without its quotes, and anything else as it is.
func plain(encoded json.RawMessage) string {
	var s string
	if json.Unmarshal(encoded, &s) != nil {
		return string(encoded)
	}
	return s
}
