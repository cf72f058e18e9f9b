package history_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func compile(t *testing.T, pointer string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("../../schemas/history.schema.json" + pointer)
	proctest.Must(t, err)
	return schema
}

func validate(t *testing.T, schema *jsonschema.Schema, text []byte) {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	proctest.Must(t, err)
	proctest.Must(t, schema.Validate(value))
}

func TestTheSchemaListsExactlyTheKeys(t *testing.T) {
	for pointer, goType := range map[string]reflect.Type{"": reflect.TypeFor[status.HistoryLine](), "#/$defs/entry": reflect.TypeFor[events.HistoryEntry]()} {
		var keys []string
		for field := range goType.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
		slices.Sort(keys)
		if described := slices.Sorted(maps.Keys(compile(t, pointer).Properties)); !slices.Equal(keys, described) {
			t.Errorf("%s has %q, and is described with %q", goType, keys, described)
		}
	}
}

func TestAWorkerWritesWhatTheSchemaDescribes(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
groups: {ci: {max: 100, price: 0.5, pollInterval: 20ms}}`})
	messages, err := env.Conn.SubscribeSync("scale.history.ci")
	proctest.Must(t, err)
	for _, request := range []events.Request{
		{Action: events.Claim, Name: "many", Count: 80, TTL: time.Hour},
		{Action: events.Release, Name: "many"},
		{Action: events.Claim, Name: "one", Count: 1, TTL: time.Hour, Labels: map[string]string{"team": "web"}},
		{Action: events.Release, Name: "one"},
	} {
		_, err := env.Client.Do(t.Context(), "ci", request)
		proctest.Must(t, err)
	}
	lineSchema, entriesSchema := compile(t, ""), compile(t, "#/properties/entries/oneOf/0")
	var anyPacked bool
	for removed := 0; removed < 81; {
		message, err := messages.NextMsg(proctest.Patience)
		proctest.Must(t, err)
		for text := range bytes.Lines(message.Data) {
			var line status.HistoryLine
			proctest.Must(t, json.Unmarshal(text, &line))
			entries, err := packed.Unpack(line.Entries)
			proctest.Must(t, err)
			validate(t, lineSchema, text)
			validate(t, entriesSchema, entries)
			anyPacked = anyPacked || !bytes.Equal(entries, line.Entries)
			removed += bytes.Count(entries, []byte(`"kind":"removed"`))
		}
	}
	if !anyPacked {
		t.Error("no line was packed")
	}
}
