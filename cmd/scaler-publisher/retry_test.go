package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

func TestRemainder(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	gone := events.Result{RemovedCount: 2, Removed: []events.Node{{ID: "i-1", Name: "one"}, {ID: "i-2", ProviderID: "p.2"}}}
	for _, c := range []struct {
		request string
		result  events.Result
		want    string
	}{
		{`{"action":"add","count":5}`, events.Result{AddedCount: 2}, `{"action":"add","count":3}`},
		{`{"action":"add","count":5,"atomic":true}`, events.Result{AddedCount: 2, RemovedCount: 2}, `"count":5`},
		{`{"action":"add","count":2}`, events.Result{AddedCount: 2}, "nothing is left"},
		{`{"action":"set","size":5}`, events.Result{AddedCount: 2}, `"size":5`},
		{`{"action":"claim","name":"n","count":5}`, events.Result{AddedCount: 2}, `"count":5`},
		{`{"action":"claim","name":"n","count":5,"until":"2029-01-01T00:00:00Z"}`, events.Result{}, "has passed"},
		{`{"action":"remove","count":5}`, gone, `"count":3`},
		{`{"action":"remove","nodes":["one","p.2","three"]}`, gone, `"nodes":["three"]`},
		{`{"action":"replace","nodes":["i-1","i-2"]}`, gone, "nothing is left"},
		{`{"action":"replace"}`, gone, `{"action":"replace"}`},
		{`{"action":"pause","deadline":"2029-01-01T00:00:00Z"}`, events.Result{}, `{"action":"pause"}`},
		{`{"action":"pause","deadline":"2031-01-01T00:00:00Z"}`, events.Result{}, "2031"},
		{`{"action":"pause","dryRun":true}`, events.Result{}, "dry run"},
		{`"{\"action\":"`, events.Result{}, "not a valid request"},
	} {
		c.result.Outcome, c.result.Request = events.Failed, json.RawMessage(c.request)
		request, err := remainder(c.result, now)
		got, _ := request.MarshalJSON()
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%s: got %s, want %s", c.request, got, c.want)
		}
	}
}

func TestRetryIDs(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{"a": "a-retry-1", "a-retry-9": "a-retry-10", "a-retry-x": "a-retry-x-retry-1"} {
		if got := nextRetryID(id); got != want {
			t.Errorf("after %s: %s", id, got)
		}
	}
	long := strings.Repeat("é", 63)
	a, b := nextRetryID(long+"a"), nextRetryID(long+"b")
	if a == b || len(a) > events.MaxNameBytes || nextRetryID(a) != strings.TrimSuffix(a, "1")+"2" {
		t.Errorf("long ids: %s and %s", a, b)
	}
}

func TestRetryAsksOnlyForWhatIsMissing(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(1, "add scarce 3 --id job --wait").says("out_of_stock")
	sh.run(1, "retry scarce job --wait").says("job-retry-1", `"count":1`)
	sh.run(0, "remove scarce 2 --wait")
	sh.run(0, "retry scarce job --wait").says("job-retry-2 completed")
	sh.run(0, "retry scarce job --wait").says("nothing to retry")
	sh.wantNodes("scarce", 1)
}

func TestRetryingTwiceAtOnceAddsOnce(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(1, "add demo 2 --id late --deadline 2020-01-01T00:00:00Z --wait").says("expired")
	sh.env.Workers[0].Stop()
	sh.run(0, "retry demo late").says("late-retry-1")
	sh.run(0, "retry demo late").says("late-retry-1")
	sh.env.StartWorker()
	sh.run(0, "result demo late-retry-1 --wait")
	sh.run(0, "add demo 1 --wait")
	sh.wantNodes("demo", 3)
}
