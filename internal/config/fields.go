package config

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/pkg/providers"
)

// fieldSet is the provider's own keys of an account or a spec, by name.
type fieldSet map[string]fieldValue

type fieldValue struct {
	written
	json json.RawMessage
}

func fieldNames(fields []providers.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

func findField(fields []providers.Field, name string) (providers.Field, bool) {
	for _, field := range fields {
		if field.Name == name {
			return field, true
		}
	}
	return providers.Field{}, false
}

// readFields reads entries of v. Known are the keys that an unknown one may be a misspelling of.
func readFields(v value, entries []entry, fields []providers.Field, known []string) fieldSet {
	set := fieldSet{}
	var secret *value // the last field read, if it is private
	for _, e := range entries {
		field, listed := findField(fields, e.name)
		switch {
		case !listed && secret != nil && v.node.Style&yaml.FlowStyle != 0 && isNull(e.node):
			// Between braces a comma ends a value, and the rest of it looks like a key.
			secret.fault("put quotes around a value that holds a comma")
		case !listed && fields != nil:
			if meant := v.unknownKey(e, known); meant != "" {
				set[meant] = fieldValue{written: written{value: e.value}}
			}
		case isNull(e.node):
			e.warn(noValue)
		default:
			secret, e.private = nil, field.Private
			if e.private {
				secret = &e.value
			}
			var encoded json.RawMessage
			ok := v.sound(func() { encoded = fieldKind(field).read(e.value) })
			set[e.name] = fieldValue{written{e.value, ok}, encoded}
		}
	}
	return set
}

func fieldKind(field providers.Field) kind[json.RawMessage] {
	switch field.Type {
	case providers.String:
		if len(field.OneOf) > 0 {
			return asJSON(oneOf("value", field.OneOf...))
		}
		return asJSON(text)
	case providers.Int:
		return asJSON(anyCount)
	case providers.Bool:
		return asJSON(boolean)
	case providers.Span:
		return asJSON(kind[string]{durationOrZero.schema, func(v value) string { return durationOrZero.read(v).String() }})
	case providers.Path:
		return asJSON(kind[string]{text.schema, readPath})
	case providers.Strings:
		return asJSON(listOf(text))
	case providers.StringMap:
		return asJSON(textMap)
	default:
		return kind[json.RawMessage]{read: readUntyped}
	}
}

var anyCount = whole(0, unbounded)

func asJSON[V any](of kind[V]) kind[json.RawMessage] {
	return kind[json.RawMessage]{of.schema, func(v value) json.RawMessage { return encode(of.read(v)) }}
}

func readPath(v value) string {
	path := text.read(v)
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(v.dir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		v.fault("cannot make the path absolute: %v", err)
	}
	return path
}

// readUntyped turns any YAML into JSON, for a driver that lists no fields.
func readUntyped(v value) json.RawMessage {
	switch v.node.Kind {
	case yaml.MappingNode:
		object := providers.Values{}
		for _, e := range v.entries(nil) {
			object[e.name] = readUntyped(e.value)
		}
		return encode(object)
	case yaml.SequenceNode:
		return encode(listOf(kind[json.RawMessage]{read: readUntyped}).read(v))
	}
	switch tag := v.node.Tag; {
	case tag == "!!null":
		return json.RawMessage("null")
	case tag == "!!bool":
		return encode(boolean.read(v))
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(v.node.Value)):
		return json.RawMessage(v.node.Value)
	default:
		return encode(text.read(v))
	}
}

// with lays overrides over the set, key by key.
func (s fieldSet) with(overrides fieldSet) fieldSet {
	merged := make(fieldSet, len(s)+len(overrides))
	maps.Copy(merged, s)
	maps.Copy(merged, overrides)
	return merged
}

// values leaves out the empty fields, so that an empty one and an absent one are the same to drivers and digests.
// Zero and false are not empty.
func (s fieldSet) values() providers.Values {
	values := make(providers.Values, len(s))
	for name, field := range s {
		if field.ok && !slices.Contains([]string{`""`, `[]`, `{}`}, string(field.json)) {
			values[name] = field.json
		}
	}
	return values
}

// check finds the missing fields and runs the driver's own check. It leaves out a second fault about one field.
func (s fieldSet) check(fields []providers.Field, driverCheck func(providers.Values) []providers.Fault) []providers.Fault {
	values := s.values()
	reported := map[string]bool{}
	for name, field := range s {
		reported[name] = !field.ok
	}
	var faults []providers.Fault
	for _, field := range fields {
		if field.Required && values[field.Name] == nil && !reported[field.Name] {
			reported[field.Name] = true
			faults = append(faults, providers.Fault{Message: field.Name + " is required"})
		}
	}
	if driverCheck == nil {
		return faults
	}
	for _, fault := range driverCheck(values) {
		if !reported[fault.Field] {
			fault.Message = s.withoutSecrets(fault.Message)
			faults = append(faults, fault)
		}
	}
	return faults
}

// warn puts each of a driver's warnings at its field.
func (s fieldSet) warn(driverWarn func(providers.Values) []providers.Fault) {
	if driverWarn == nil {
		return
	}
	for _, warning := range driverWarn(s.values()) {
		if field, set := s[warning.Field]; set {
			field.warn("%s", s.withoutSecrets(warning.Message))
		}
	}
}

// withoutSecrets guards against a driver that quotes a private value. Very short texts are left, as they
// would match ordinary words.
func (s fieldSet) withoutSecrets(message string) string {
	const shortest = 6
	var hide func(*yaml.Node)
	hide = func(n *yaml.Node) {
		if n = resolve(n); len(n.Value) >= shortest {
			message = strings.ReplaceAll(message, n.Value, hidden)
		}
		for _, child := range n.Content {
			hide(child)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name].private {
			hide(s[name].node)
		}
	}
	return message
}

// hidden stands in for a private value.
const hidden = "(private)"

// report puts a driver's fault at its field or, if the set does not hold that, at the mapping as a whole.
func (s fieldSet) report(mapping value, fault providers.Fault) {
	if field, set := s[fault.Field]; set {
		field.fault("%s", fault.Message)
	} else if fault.Field != "" {
		mapping.fault("%s: %s", fault.Field, fault.Message)
	} else {
		mapping.fault("%s", fault.Message)
	}
}
