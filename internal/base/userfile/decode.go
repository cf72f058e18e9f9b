package userfile

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/base/suggest"
)

const maxSettingsMiB = 1

// DecodeYAML reads a small file of settings into a struct. Keys are read in any letter case, and each that the struct
// lacks is named, unless it starts with "x-" at the top level.
func DecodeYAML[T any](path string, into *T) error {
	data, err := Read(path, maxSettingsMiB)
	if err != nil {
		return err
	}
	if err := decodeYAML(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func decodeYAML[T any](data []byte, into *T) error {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	} else if err != nil {
		return err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].ShortTag() != "!!null") {
		return errors.New("a second YAML document begins; take out the ---")
	}
	// The library refuses aliases that loop or multiply, which the walk below would follow.
	var whole any
	if err := document.Decode(&whole); err != nil {
		return err
	}
	if err := matchKeys(document.Content[0], reflect.TypeFor[T](), true); err != nil {
		return err
	}
	return document.Decode(into)
}

// matchKeys rewrites each key as its field has it.
func matchKeys(node *yaml.Node, want reflect.Type, top bool) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	var faults []error
	switch kind := want.Kind(); {
	case node.Kind == yaml.SequenceNode && kind == reflect.Slice:
		for _, item := range node.Content {
			faults = append(faults, matchKeys(item, want.Elem(), false))
		}
	case node.Kind == yaml.MappingNode && (kind == reflect.Map || kind == reflect.Struct):
		for entry := range slices.Chunk(node.Content, 2) {
			faults = append(faults, matchEntry(entry[0], entry[1], want, top))
		}
	case node.Kind == yaml.ScalarNode && kind == reflect.Slice && node.ShortTag() != "!!null":
		// A list of one is often written without its brackets.
		item := *node
		*node = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{&item}}
	}
	return errors.Join(faults...)
}

func matchEntry(key, value *yaml.Node, want reflect.Type, top bool) error {
	switch {
	case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
		return matchKeys(value, reflect.SliceOf(want), false)
	case key.ShortTag() == "!!merge":
		return matchKeys(value, want, false)
	case want.Kind() == reflect.Map:
		return matchKeys(value, want.Elem(), false)
	case top && strings.HasPrefix(key.Value, "x-"):
		return nil
	}
	var known []string
	for _, field := range reflect.VisibleFields(want) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		if known = append(known, name); strings.EqualFold(name, key.Value) {
			key.Value = name
			// A type that reads its own text knows neither its key nor its line.
			if text, is := reflect.New(field.Type).Interface().(encoding.TextUnmarshaler); is && value.Kind == yaml.ScalarNode && value.ShortTag() != "!!null" {
				if err := text.UnmarshalText([]byte(value.Value)); err != nil {
					return fmt.Errorf("line %d: %s: %w", key.Line, name, err)
				}
			}
			return matchKeys(value, field.Type, false)
		}
	}
	if !Plain(strings.ToLower(key.Value)) {
		return fmt.Errorf("line %d: unknown key %s", key.Line, Withheld)
	}
	if nearest, ok := suggest.Nearest(key.Value, known); ok {
		return fmt.Errorf("line %d: unknown key %q; did you mean %q?", key.Line, key.Value, nearest)
	}
	return fmt.Errorf("line %d: unknown key %q; the keys are %s", key.Line, key.Value, strings.Join(known, ", "))
}
