package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// judges says what the schema and the parser make of a document. It leaves out the drivers that take any key,
// as one of them would make the schema accept every spec.
func judges(t *testing.T) func(document any) (schemaErr, parseErr error) {
	t.Helper()
	drivers := testDrivers()[:3]
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema(drivers)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("config.schema.json", document); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("config.schema.json")
	return func(document any) (schemaErr, parseErr error) {
		data, err := json.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		_, parseErr = Parse(data, "/", drivers)
		return compiled.Validate(document), parseErr
	}
}

func decodeYAML(t *testing.T, file string) any {
	t.Helper()
	var document any
	if err := yaml.Unmarshal([]byte(file), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestSchemaAndParserAgree(t *testing.T) {
	judge := judges(t)
	for file, valid := range map[string]bool{
		fullFile(t): true,
		oneAccount + "x-a: [1]\ndefaults: {max: 1}\ngroups: {g: }":                   true,
		withGroup("max: 0, scaleDownDelay: 0, template: {taints: 'a:NoExecute'}"):    true,
		withGroup("max: 5000, pollInterval: 1h0.5s, template: {cpu: 0.25, pods: 0}"): true,
		withGroup("max: 1, price: 0.5, fallbacks: [{size: large, price: 2}]"):        true,
		withGroup("max: 1, price: -1"):                                               false,
		withGroup("max: 1, spec: {price: 1}"):                                        false,
		withGroup("max: 1, fallbacks: [{size: large, price: cheap}]"):                false,
		oneAccount:                                          false,
		oneAccount + "groups: {g: }":                        false,
		oneAccount + "groups: {a.b: {max: 1}}":              false,
		"accounts: {}\ngroups: {}":                          false,
		withGroup("min: 1"):                                 false,
		withGroup("max: 5001"):                              false,
		withGroup("max: -1"):                                false,
		withGroup("max: 1, pollInterval: 0s"):               false,
		withGroup("max: 1, scaleDownDelay: 5"):              false,
		withGroup("max: 1, retry: {attempts: 0}"):           false,
		withSchedule("count: 1"):                            false,
		withSchedule("cron: '@daily'"):                      false,
		withSchedule("cron: '@daily', count: 1, spares: 1"): false,
		withGroup("max: 1, maxUnhealthy: 101%"):             false,
		withGroup("max: 1, maxRemoval: 0"):                  false,
		withGroup("max: 1, checkIn: true"):                  false,
		withGroup("max: 1, checkIn: false, maxAge: off, bootTimeout: 0, maxUnhealthy: 2"): true,
		withPools("ci: {groups: [spot, steady], retry: {attempts: 2}}"):                   true,
		withPools("ci: {groups: []}"):                                                     false,
		withPools("ci: {groups: [spot, spot]}"):                                           false,
		withPools("ci: {}"):                                                               false,
		withAccount("dir: x"):                                                             false,
		withAccount("provider: files"):                                                    false,
		withAccount("provider: metal, region: r"):                                         false,
		withAccount("provider: files, dir: x, endpoint: 'http://h'"):                      false,
		withAccount("provider: metal, endpoint: 'https://me@h/path'"):                     false,
	} {
		if schemaErr, parseErr := judge(decodeYAML(t, file)); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("want valid %t\nschema: %v\nparser: %v\nin:\n%s", valid, schemaErr, parseErr, file)
		}
	}
}

func TestSchemaAndParserAgreeOnEveryValueGoneWrong(t *testing.T) {
	t.Parallel()
	judge, document := judges(t), decodeYAML(t, fullFile(t))
	// What a schema cannot know: which accounts exist, cron's syntax and the time zones.
	parserOnly := []string{"account", "cron", "timezone"}
	var walk func(path, name string, original any, set func(any))
	walk = func(path, name string, original any, set func(any)) {
		for _, wrong := range []any{-1, "no such thing", []any{[]any{}}, map[string]any{"no such key": []any{}}} {
			set(wrong)
			schemaErr, parseErr := judge(document)
			if (schemaErr == nil) != (parseErr == nil) && (parseErr == nil || !slices.Contains(parserOnly, name)) {
				t.Errorf("%s = %v\nschema: %v\nparser: %v", path, wrong, schemaErr, parseErr)
			}
		}
		set(original)
		switch collection := original.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(collection)) {
				walk(path+"."+name, name, collection[name], func(v any) { collection[name] = v })
			}
		case []any:
			for i := range collection {
				walk(fmt.Sprintf("%s[%d]", path, i), name, collection[i], func(v any) { collection[i] = v })
			}
		}
	}
	walk("", "", document, func(v any) { document = v })
}
