package engine

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/steps"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

func TestAPanicStopsOnlyItsGroup(t *testing.T) {
	r := newRig(t)
	config := configOf("provider: memory, limits: {nodes: 9}", "max: 5", "broken", "sound")
	first := r.start(config)
	r.send("broken", add("before", 1))
	r.expect("before", "")
	first.stop()
	// No decision makes a create with no spec, so none expects one.
	r.rewrite("broken", func(record *books.Books) { record.Steps.All = []*steps.Step{{Key: "k", Kind: steps.Grow, Expect: 1}} })

	second := r.start(config)
	r.send("broken", add("during", 1))
	r.awaitLog("the group is stopped by a bug")
	eventually(t, "status to say so", func() bool { return r.record("broken").Held })
	fetched, err := status.Fetch(t.Context(), r.store, "broken", nil)
	must(t, err)
	if fetched.State != events.StateFailing || !strings.Contains(fetched.LastError.Message, "stopped") {
		t.Errorf("the group is %s: %+v", fetched.State, fetched.LastError)
	}
	r.send("sound", add("beside", 1))
	r.expect("beside", "")
	second.stop()

	r.rewrite("broken", func(record *books.Books) { record.Steps.All = nil })
	r.start(config)
	r.expect("during", "")
	r.expectSize("broken", 2)
	if record := r.record("broken"); record.Held || record.LastError != nil {
		t.Errorf("once mended, the group is held: %t, with the error %+v", record.Held, record.LastError)
	}
}
