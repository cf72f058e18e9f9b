package scenario

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// published is a document, as far as docs/status.md needs one to be understood for its rows to be found.
type published struct {
	Tables map[string]struct {
		Pages []struct {
			ID    string
			Parts int
		}
		Rows json.RawMessage
	}
}

func TestEveryDocumentAndPageThatAWorkerPublishesFitsTheSchema(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	validate := func(pointer string, data []byte) {
		t.Helper()
		schema, err := compiler.Compile("../../schemas/status.schema.json#" + pointer)
		w.must(err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		w.must(err)
		w.must(schema.Validate(value))
	}
	written, err := w.env.Conn.SubscribeSync("scale.state.>")
	w.must(err)
	w.must(w.env.Conn.Flush())

	w.start("web: {max: 400, scaleDownDelay: 1h, sources: {default: {}}}")
	nodes := ids(w.do("base", `"action":"set","size":300`, completed).Added)
	w.do("claim", claiming("job", 2), completed)
	w.do("remove", removing(nodes[:50]...), completed)
	w.do("protect", fmt.Sprintf(`"action":"protect","ttl":"1h","nodes":[%q]`, nodes[50]), completed)
	w.do("release", releasing("job"), completed)
	w.do("invalid", `"action":"dance"`, events.Invalid)
	w.do("pause", `"action":"pause","reason":"a freeze","ttl":"1h"`, completed)
	w.awaitHeld(w.inject(fakecloud.Observe, fakecloud.Fault{Hold: true}))
	w.send("undecided", removing(nodes[51]))
	w.until("the request to be read", func() bool { return len(w.status().Open) == 1 })
	w.must(w.env.Conn.Flush())

	parts, seen := map[string][]byte{}, map[string]bool{}
	unpack := func(table string, rows []byte) []byte {
		if zipped := []byte(nil); json.Unmarshal(rows, &zipped) == nil {
			unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
			w.must(err)
			rows, err = io.ReadAll(unzipped)
			w.must(err)
			seen["packed rows"] = true
		}
		validate("/properties/tables/properties/"+table, fmt.Appendf(nil, `{"rows":%s}`, rows))
		return rows
	}
	count, _, err := written.Pending()
	w.must(err)
	for range count {
		message, err := written.NextMsg(patience)
		w.must(err)
		if part, isPart := strings.CutPrefix(message.Subject, "scale.state.page.web."); isPart {
			parts[part] = message.Data
		}
		if message.Subject != "scale.state.group.web" {
			continue
		}
		validate("", message.Data)
		var document published
		w.must(json.Unmarshal(message.Data, &document))
		for name, table := range document.Tables {
			seen[name] = true
			var rows map[string]struct{ Stage string }
			w.must(json.Unmarshal(unpack(name, table.Rows), &rows))
			for _, row := range rows {
				seen[row.Stage] = true
			}
			for _, page := range table.Pages {
				if seen[page.ID] {
					continue
				}
				var rows []byte
				for n := range page.Parts {
					rows = append(rows, parts[fmt.Sprintf("%s.%s.%d", name, page.ID, n)]...)
				}
				unpack(name, rows)
				seen[page.ID], seen["a page of "+name] = true, true
			}
		}
	}
	for _, what := range []string{"nodes", "claims", "requests", "pauses", "removed", "settings", "undecided", "open", "answered", "a page of nodes", "packed rows"} {
		if !seen[what] {
			t.Errorf("no document had %s, among %q", what, slices.Sorted(maps.Keys(seen)))
		}
	}
}
