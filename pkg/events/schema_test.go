package events

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	requestSchema = "../../schemas/request.schema.json"
	resultSchema  = "../../schemas/result.schema.json"
)

func compile(t *testing.T, location string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(location)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func conforms(schema *jsonschema.Schema, document string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func checkSame[Name ~string](t *testing.T, what string, inSchema []string, inCode []Name) {
	t.Helper()
	var names []string
	for _, name := range inCode {
		names = append(names, string(name))
	}
	if slices.Sort(names); !slices.Equal(slices.Sorted(slices.Values(inSchema)), names) {
		t.Errorf("%s: the schema has %q, the code %q", what, inSchema, names)
	}
}

func keysOf(schema *jsonschema.Schema) []string { return slices.Collect(maps.Keys(schema.Properties)) }

func enumOf(schema *jsonschema.Schema, key string) (names []string) {
	for _, value := range schema.Properties[key].Enum.Values {
		names = append(names, value.(string))
	}
	return names
}

func TestRequestSchemaAgreesWithTheParser(t *testing.T) {
	t.Parallel()
	schema := compile(t, requestSchema)
	checkSame(t, "keys", keysOf(schema), fieldNames)
	checkSame(t, "actions", enumOf(schema, "action"), Actions())

	var bodies []string
	for _, c := range golden {
		bodies = append(bodies, c.json)
	}
	// Every action with every combination of the keys that depend on it.
	members := []string{
		`"size":1`, `"count":1`, `"nodes":["a"]`, `"name":"n"`, `"ttl":"1h"`, `"until":"2026-03-01T09:00:00Z"`,
		`"request":"r"`, `"direction":"up"`,
	}
	for _, action := range Actions() {
		for chosen := range 1 << len(members) {
			body := `{"action":"` + string(action) + `"`
			for i, member := range members {
				if chosen>>i&1 == 1 {
					body += "," + member
				}
			}
			bodies = append(bodies, body+"}")
		}
	}
	for _, c := range golden {
		for _, member := range []string{`"owner":"o"`, `"force":true`, `"partial":true`, `"labels":{"a":"b"}`, `"partial":false,"clamp":true`} {
			if !c.request.Clamp && !c.request.Force && c.request.Owner == "" {
				bodies = append(bodies, "{"+member+","+c.json[1:])
			}
		}
	}
	for _, body := range bodies {
		if schemaErr, err := conforms(schema, body), decodeBody(body).Err; (schemaErr == nil) != (err == nil) {
			t.Errorf("%s: the schema says %v, the parser %v", body, schemaErr, err)
		}
	}

	// A schema sees neither bytes nor repeated keys, and cannot move a time to UTC.
	beyondSchema := regexp.MustCompile(`UTF-8|bytes|KiB|more than once|years`)
	for _, c := range refused {
		// The library would compute a number with such an exponent in full.
		if beyondSchema.MatchString(c[1]) || strings.Contains(c[0], "999999999") {
			continue
		}
		if conforms(schema, c[0]) == nil {
			t.Errorf("the schema accepts %.80s", c[0])
		}
	}
}

func TestResultSchemaAgreesWithTheEncoder(t *testing.T) {
	t.Parallel()
	schema, dataSchema := compile(t, resultSchema), compile(t, resultSchema+"#/$defs/data")
	full := encode(t, fullResult())
	bare := encode(t, Result{Outcome: Completed})
	invalid := encode(t, Result{Outcome: Failed, Reason: Invalid, Request: decodeBody("junk").Echo})
	for _, data := range [][]byte{full, bare, invalid} {
		if err := conforms(schema, string(data)); err != nil {
			t.Errorf("%s: %v", data, err)
		}
	}

	// keys descends through the given keys and returns those of the object there.
	keys := func(data []byte, path ...string) []string {
		for {
			var object map[string]json.RawMessage
			if err := json.Unmarshal([]byte(strings.Trim(string(data), "[]")), &object); err != nil {
				t.Fatal(err)
			}
			if len(path) == 0 {
				return slices.Collect(maps.Keys(object))
			}
			data, path = object[path[0]], path[1:]
		}
	}
	checkSame(t, "attributes", keysOf(schema), keys(full))
	checkSame(t, "required attributes", schema.Required, keys(bare))
	checkSame(t, "data", keysOf(dataSchema), keys(full, "data"))
	checkSame(t, "required data", dataSchema.Required, keys(bare, "data"))
	checkSame(t, "node", keysOf(compile(t, resultSchema+"#/$defs/node")), keys(full, "data", "added"))
	checkSame(t, "actions", enumOf(dataSchema, "action"), append(Actions(), ""))
	checkSame(t, "reasons", enumOf(dataSchema, "reason"), []Reason{
		Invalid, UnknownGroup, UnknownNode, Forbidden, OutOfBounds, Limit, Expired, Timeout, Cancelled, Superseded,
		Blocked, OutOfStock, Quota, Auth, ProviderError,
	})

	for _, r := range []Result{{Outcome: Failed}, {Outcome: Completed, Reason: Quota}, {Outcome: "maybe"}} {
		if conforms(schema, string(encode(t, r))) == nil {
			t.Errorf("the schema accepts %+v", r)
		}
	}
}

func TestDocumentedResultIsWhatWeWrite(t *testing.T) {
	page, err := os.ReadFile("../../docs/requests.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```json")
	example, _, _ = strings.Cut(example, "```")
	if err := conforms(compile(t, resultSchema), example); err != nil {
		t.Error(err)
	}
	r, err := DecodeResult([]byte(example))
	if err != nil {
		t.Fatal(err)
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if got := string(encode(t, r)); squeeze(got) != squeeze(example) {
		t.Errorf("we write %s", got)
	}
}
