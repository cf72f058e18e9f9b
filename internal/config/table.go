package config

import (
	"slices"
)

// kind is a type of value: how it is read, and how the schema describes it. A read that fails reports the fault.
type kind[V any] struct {
	schema schema
	read   func(value) V
}

// key is one key of a mapping that is read into a T.
type key[T any] struct {
	name     string
	required bool
	schema   schema
	read     func(value, *T)
}

func optional[T, V any](name, help string, of kind[V], field func(*T) *V) key[T] {
	return key[T]{name: name, schema: of.schema.described(help), read: func(v value, into *T) {
		var read V
		if v.sound(func() { read = of.read(v) }) {
			*field(into) = read
		}
	}}
}

func required[T, V any](name, help string, of kind[V], field func(*T) *V) key[T] {
	k := optional(name, help, of, field)
	k.required = true
	return k
}

// section is a mapping whose keys are laid one by one over what the field already holds.
func section[T, V any](name, help string, keys table[V], field func(*T) *V) key[T] {
	return key[T]{name: name, schema: keys.schema().described(help), read: func(v value, into *T) { keys.read(v, field(into)) }}
}

// table is all the keys of a mapping. The parser and the schema both come from it.
type table[T any] struct {
	keys  []key[T]
	names []string
}

func tableOf[T any](keys ...key[T]) table[T] {
	t := table[T]{keys: keys}
	for _, k := range keys {
		t.names = append(t.names, k.name)
	}
	return t
}

// written is where a key was set. It is not ok if it has a fault, and then raises no further ones.
type written struct {
	value
	ok bool
}

// noValue is a warning because a template whose variable was unset leaves such a key.
const noValue = "the key has no value, so it counts as left out"

func (t table[T]) read(v value, into *T) { t.readEntries(v, v.entries(t.names), into) }

// readEntries reads the entries of v and notes each in parser.written. A key with no value counts as left out.
func (t table[T]) readEntries(v value, entries []entry, into *T) {
	var present []string
	for _, e := range entries {
		switch i := slices.Index(t.names, e.name); {
		case i < 0:
			if meant := v.unknownKey(e, t.names); meant != "" {
				present = append(present, meant)
				v.written[v.path+"."+meant] = written{value: e.value}
			}
		case isNull(e.node):
			e.warn(noValue)
		default:
			present = append(present, e.name)
			v.written[e.path] = written{e.value, v.sound(func() { t.keys[i].read(e.value, into) })}
		}
	}
	for _, k := range t.keys {
		if k.required && !slices.Contains(present, k.name) && v.isMapping() {
			v.fault("%s is required", k.name)
		}
	}
}

func (t table[T]) schema() schema {
	s := closedMapping()
	for _, k := range t.keys {
		s.Properties[k.name] = k.schema
		if k.required {
			s.Type, s.Required = types{"object"}, append(s.Required, k.name)
		}
	}
	return s
}
