package records

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/base/jsonout"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

var someTime = time.Date(2026, 3, 1, 9, 0, 0, 1234, time.UTC)

// leaves visits the fields that are stored, and follows the pointers that are set.
func leaves(value reflect.Value, visit func(reflect.Value)) {
	switch {
	case value.Kind() == reflect.Pointer:
		if !value.IsNil() {
			leaves(value.Elem(), visit)
		}
	case value.Kind() != reflect.Struct || value.Type() == reflect.TypeOf(someTime):
		visit(value)
	default:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				leaves(value.Field(i), visit)
			}
		}
	}
}

func fill(value reflect.Value) {
	switch {
	case value.Kind() == reflect.String:
		value.SetString("\"quoted\\\n<ü>")
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`{"id":"r"}`))
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		leaves(value.Index(1), fill)
	case value.CanInt():
		value.SetInt(7)
	case value.CanFloat():
		value.SetFloat(0.5)
	case value.CanUint():
		value.SetUint(7)
	default:
		value.Set(reflect.ValueOf(someTime))
	}
}

type appender interface {
	appendTo(jsonout.Buffer) ([]byte, error)
}

// expectNoFieldLost sets each of a row's fields alone.
func expectNoFieldLost[R appender](t *testing.T, r R) {
	readBack := func(data []byte, err error) string {
		var read R
		if err := cmp.Or(err, json.Unmarshal(data, &read)); err != nil {
			t.Fatalf("%v: %s", err, data)
		}
		data, _ = json.Marshal(read)
		return strings.ReplaceAll(string(data), "[]", "null")
	}
	leaves(reflect.ValueOf(&r).Elem(), func(leaf reflect.Value) {
		fill(leaf)
		if got, want := readBack(r.appendTo(nil)), readBack(json.Marshal(r)); got != want {
			t.Errorf("a row reads back as\n%s\nwant\n%s", got, want)
		}
		leaf.SetZero()
	})
}

func TestRowsLoseNoField(t *testing.T) {
	expectNoFieldLost(t, nodeRow{Private: &fleet.Node{}})
	expectNoFieldLost(t, requestRow{Private: request{Open: &answers.Open{}}})
	expectNoFieldLost(t, requestRow{Private: request{Outgoing: &answers.Outgoing{}}})
}

func BenchmarkRowsOfARequest(b *testing.B) {
	group := books.New("g")
	node := &fleet.Node{Node: events.Node{ID: "n1", Name: "n1", CreatedAt: someTime}, State: providers.Ready, Phase: fleet.Held, Since: someTime}
	open := &answers.Open{Ticket: answers.Ticket{Key: events.NewKey("g", "ci", "r1"), Action: events.Add, Stored: someTime}, Want: 1}
	group.Answers.End(open, []events.Node{node.Node}, 1, 1, someTime)
	rows := []appender{describeNode(group, node), describeOpen(group.Progress(), open), describeOutgoing(group.Answers.Outbox[0])}
	for name, encode := range map[string]func(appender, jsonout.Buffer) ([]byte, error){
		"by hand": appender.appendTo, "encoding/json": func(r appender, out jsonout.Buffer) ([]byte, error) { return appendJSON(out, r) },
	} {
		b.Run(name, func(b *testing.B) {
			for out := []byte(nil); b.Loop(); {
				for _, r := range rows {
					out, _ = encode(r, out[:0])
				}
			}
		})
	}
}
