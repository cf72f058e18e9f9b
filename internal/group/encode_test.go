package group_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/simulation"
)

// leaves calls visit on every field of a struct, at any depth.
func leaves(value reflect.Value, visit func(reflect.Value)) {
	if value.Kind() != reflect.Struct || value.Type() == reflect.TypeOf(simulation.Dawn) {
		visit(value)
		return
	}
	for i := range value.NumField() {
		leaves(value.Field(i), visit)
	}
}

func fill(value reflect.Value, text string) {
	switch {
	case value.Kind() == reflect.String:
		value.SetString(text)
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`{"id":"r"}`))
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		leaves(value.Index(1), func(leaf reflect.Value) { fill(leaf, text) })
	case value.CanInt():
		value.SetInt(7)
	case value.CanUint():
		value.SetUint(7)
	default:
		value.Set(reflect.ValueOf(simulation.Dawn.Add(1234)))
	}
}

// eachFieldAlone returns a value for each of T's fields, with only that one set.
func eachFieldAlone[T any]() (values []*T) {
	for _, text := range []string{"plain", "\"quoted\\\n<ü>"} {
		var value T
		leaves(reflect.ValueOf(&value).Elem(), func(leaf reflect.Value) {
			fill(leaf, text)
			values = append(values, new(value))
			leaf.SetZero()
		})
	}
	return values
}

func TestAppendToLosesNoField(t *testing.T) {
	t.Parallel()
	record := &group.Record{Format: group.Format, Base: 3, Nodes: eachFieldAlone[group.Node](), Open: eachFieldAlone[group.Open]()}
	for _, outgoing := range eachFieldAlone[group.Outgoing]() {
		// Empty lists are written for null ones.
		result := &outgoing.Result
		result.Added, result.Removed = append([]events.Node{}, result.Added...), append([]events.Node{}, result.Removed...)
		record.Outbox = append(record.Outbox, *outgoing)
	}
	readBack := func(data []byte, err error) *group.Record {
		if err != nil {
			t.Fatal(err)
		}
		read, err := group.DecodeRecord(data)
		if err != nil {
			t.Fatal(err)
		}
		return read
	}
	if got, want := readBack(record.AppendTo(nil)), readBack(record.Encode()); !reflect.DeepEqual(got, want) {
		t.Fatalf("the record reads back as\n%+v\nand from encoding/json as\n%+v", got, want)
	}
}
