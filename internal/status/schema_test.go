package status_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func schemaAt(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("../../schemas/status.schema.json#" + pointer)
	storetest.Must(t, err)
	return schema
}

func TestTheSchemaListsExactlyTheMembers(t *testing.T) {
	t.Parallel()
	for pointer, goType := range map[string]reflect.Type{
		"": reflect.TypeFor[status.Document](), "/$defs/table": reflect.TypeFor[status.Table](),
		"/$defs/node": reflect.TypeFor[status.Node](), "/$defs/claim": reflect.TypeFor[status.Claim](),
		"/$defs/request": reflect.TypeFor[status.Request](), "/$defs/pause": reflect.TypeFor[status.Pause](),
		"/$defs/removed": reflect.TypeFor[status.RemovedNode](), "/$defs/settings": reflect.TypeFor[status.Rules](),
		"/$defs/line": reflect.TypeFor[status.HistoryLine](),
	} {
		compare(t, "#"+pointer, schemaAt(t, pointer), goType)
	}
	var described []status.TableName
	for name := range schemaAt(t, "/properties/tables").Properties {
		described = append(described, status.TableName(name))
	}
	if slices.Sort(described); !slices.Equal(described, slices.Sorted(slices.Values(everyTable))) {
		t.Errorf("the schema has the tables %q", described)
	}
}

func compare(t *testing.T, where string, schema *jsonschema.Schema, goType reflect.Type) {
	t.Helper()
	if schema.Ref != nil {
		schema = schema.Ref
	}
	want := map[reflect.Kind]string{
		reflect.Bool: "boolean", reflect.Float64: "number", reflect.String: "string", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[goType.Kind()]
	switch {
	case goType.Kind() == reflect.Pointer:
		compare(t, where, schema, goType.Elem())
		return
	case goType == reflect.TypeFor[status.Rows]():
		want = "string object"
	case goType == reflect.TypeFor[time.Time]():
		want = "string"
	case where == "#/$defs/line/entries":
		want = "string array"
	case goType == reflect.TypeFor[json.RawMessage]():
		want = "object"
	case want == "array":
		compare(t, where+"[]", schema.Items2020, goType.Elem())
	case goType.Kind() == reflect.Struct:
		compareMembers(t, where, schema, goType)
	}
	if want = cmp.Or(want, "integer"); schema.Enum == nil && schema.Const == nil && !slices.Equal(schema.Types.ToStrings(), strings.Fields(want)) {
		t.Errorf("%s is described as %v, and is a JSON %s", where, schema.Types, want)
	}
}

func compareMembers(t *testing.T, where string, schema *jsonschema.Schema, goType reflect.Type) {
	t.Helper()
	undescribed := maps.Clone(schema.Properties)
	for _, field := range reflect.VisibleFields(goType) {
		name, omitted, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "":
			continue
		case schema.Properties[name] == nil:
			t.Errorf("%s lacks %s", where, name)
			continue
		}
		delete(undescribed, name)
		// A pause's type is shared with one that stands for both directions.
		if always := omitted == "" || name == "direction"; always != slices.Contains(schema.Required, name) {
			t.Errorf("%s: %s is always written: %t, and the schema says otherwise", where, name, always)
		}
		compare(t, where+"/"+name, schema.Properties[name], field.Type)
	}
	for name := range undescribed {
		t.Errorf("%s has %s, which is never written", where, name)
	}
}

func TestTheSchemaTakesADocumentAndChecksItsRows(t *testing.T) {
	t.Parallel()
	data, err := json.Marshal(fetchFormat1(t, busyFormat1).Document)
	storetest.Must(t, err)
	schema := schemaAt(t, "")
	validate := func(document string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
		storetest.Must(t, err)
		return schema.Validate(value)
	}
	storetest.Must(t, validate(string(data)))
	for right, wrong := range map[string]string{`"version":1`: `"version":2`, `"use":"warm"`: `"use":"idle"`, `"stage":"open"`: `"step":"open"`} {
		if validate(strings.Replace(string(data), right, wrong, 1)) == nil {
			t.Errorf("the schema takes %s", wrong)
		}
	}
}
