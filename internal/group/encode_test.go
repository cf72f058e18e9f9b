package group_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/scaler/scaler/internal/group"
	"github.com/scaler/scaler/internal/simulation"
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

func TestAppendToLosesNoFieldOfANode(t *testing.T) {
	t.Parallel()
	record := &group.Record{Format: group.Format, Base: 3}
	for _, text := range []string{"plain", "\"quoted\\\n<ü>"} {
		var node group.Node
		leaves(reflect.ValueOf(&node).Elem(), func(leaf reflect.Value) {
			fill(leaf, text)
			record.Nodes = append(record.Nodes, new(node))
			leaf.SetZero()
		})
	}

	data, err := record.AppendTo(nil)
	if err != nil {
		t.Fatal(err)
	}
	read, err := group.DecodeRecord(data)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(read, record) {
		want, _ := record.Encode()
		t.Fatalf("the record does not read back:\n%s\nwant\n%s", data, bytes.ReplaceAll(want, []byte("},"), []byte("},\n")))
	}
}
