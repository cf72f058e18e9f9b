package history

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/pkg/events"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestEntriesReadBackWholeFromLinesWithinTheLimit(t *testing.T) {
	full := events.HistoryEntry{
		Time: noon, Node: "n", Name: `"é"`, Kind: events.ChangeFreed, Source: "s", Claim: "c\n", Labels: map[string]string{"k": "v"},
		Pool: "p", Request: "r", By: "b", Cause: events.CauseDone, Since: noon.Add(-time.Millisecond), InstanceType: "t", Price: 1e-7,
	}
	for i, fields := 0, reflect.ValueOf(full); i < fields.NumField(); i++ {
		if name := fields.Type().Field(i).Name; fields.Field(i).IsZero() && name != "Group" {
			t.Errorf("the example lacks %s", name)
		}
	}
	for _, limit := range []int{1, 1 << 10, 1 << 20} {
		var h History
		var want, got []events.HistoryEntry
		for range 100 {
			want = append(want, full, events.HistoryEntry{Time: noon, Node: "m", Kind: events.ChangeReady})
		}
		h.Write(noon, want, Size{}, limit)
		for i, line := range h.Waiting {
			var stored struct {
				First   int
				Entries json.RawMessage
			}
			var entries []events.HistoryEntry
			if err := json.Unmarshal(line.JSON, &stored); err != nil {
				t.Fatal(err)
			}
			text, _ := packed.Unpack(stored.Entries)
			if err := json.Unmarshal(text, &entries); err != nil || stored.First != len(got)+1 || (i > 0 && !line.At.After(h.Waiting[i-1].At)) {
				t.Fatalf("line %d is %s: %v", i, line.JSON, err)
			}
			if got = append(got, entries...); len(entries) > 1 && len(line.JSON) > limit+20 {
				t.Errorf("a line has %d bytes, over %d", len(line.JSON), limit)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("limit %d: got %+v", limit, got)
		}
	}
}

func TestOnlyLinesThatCannotBeStoredAreEverLost(t *testing.T) {
	var h History
	for i := range 1000 {
		h.Write(noon, []events.HistoryEntry{{Node: fmt.Sprint(i, strings.Repeat("x", 1000))}}, Size{}, 1<<20)
	}
	if h.Hear(&Receipt{UpTo: h.Waiting[9].At}); len(h.Waiting) != 990 || h.Missed != 0 {
		t.Fatalf("%d wait and %d are lost", len(h.Waiting), h.Missed)
	}
	h.Hear(&Receipt{Failed: true})
	if kept := len(h.Waiting); kept < 400 || kept > 512 || h.Missed != uint64(990-kept) || h.Waiting[kept-1].At != h.At {
		t.Errorf("%d wait and %d are lost", kept, h.Missed)
	}
}
