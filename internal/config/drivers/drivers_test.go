package drivers

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/config"
)

const (
	schemaFile = "../../../schemas/config.schema.json"
	manualFile = "../../../docs/configuration.md"
)

var update = flag.Bool("update", false, "rewrite schemas/config.schema.json")

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	want := config.Schema(All())
	if *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(read(t, schemaFile), want) {
		t.Error("the published schema is out of date; run: go test ./internal/config/drivers -update")
	}
}

func TestTheManualsExamplesPassParserAndSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(read(t, manualFile), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		var document any
		if err := yaml.Unmarshal(example[1], &document); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(document); err != nil {
			t.Errorf("schema: %v\nin:\n%s", err, example[1])
		}
		if parsed, err := config.Parse(example[1], t.TempDir(), All()); err != nil {
			t.Errorf("parser: %v\nin:\n%s", err, example[1])
		} else if len(parsed.Warnings) > 0 {
			t.Errorf("warnings: %v\nin:\n%s", parsed.Warnings, example[1])
		}
	}
}

func TestTheManualNamesEveryCommonKey(t *testing.T) {
	manual := read(t, manualFile)
	var walk func(encoded json.RawMessage)
	walk = func(encoded json.RawMessage) {
		var members, keys map[string]json.RawMessage
		if json.Unmarshal(encoded, &members) != nil {
			return
		}
		if json.Unmarshal(members["properties"], &keys) == nil {
			for key := range keys {
				if !regexp.MustCompile("[`.]" + key + "[`.]").Match(manual) {
					t.Errorf("the manual does not name %s", key)
				}
			}
		}
		for _, member := range members {
			walk(member)
		}
	}
	walk(config.Schema(nil))
}
