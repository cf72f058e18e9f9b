package caimport

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// unknownKeys lists, by path, the keys that decoding data into a type passes over. The data must decode without error.
func unknownKeys(data json.RawMessage, into reflect.Type, path string) (unknown []string) {
	var items []json.RawMessage
	if into.Kind() == reflect.Slice && json.Unmarshal(data, &items) == nil {
		for _, item := range items {
			unknown = append(unknown, unknownKeys(item, into.Elem(), path)...)
		}
	}
	var entries map[string]json.RawMessage
	if json.Unmarshal(data, &entries) != nil {
		return unknown
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if into.Kind() == reflect.Map {
			unknown = append(unknown, unknownKeys(entries[key], into.Elem(), path+key+".")...)
		} else if field, known := into.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key) }); known {
			unknown = append(unknown, unknownKeys(entries[key], field.Type, path+key+".")...)
		} else {
			unknown = append(unknown, path+key)
		}
	}
	return unknown
}
