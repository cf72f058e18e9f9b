package main

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestThePoolsJudgeFindsEachHarm(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(1000+n, 0) }
	// A claim of two gets a and b. a is interrupted, and c succeeds it before it goes.
	sound := func() poolEvidence {
		return poolEvidence{
			evidence: evidence{
				Sent: []sent{
					{Request: events.Request{ID: "r1", Action: events.Claim, Count: 2}, At: second(0)},
					{Request: events.Request{ID: "r2", Action: events.Release}, At: second(8)},
				},
				Results: []events.Result{
					{ID: "r1", Outcome: events.Completed, Nodes: []events.Node{{ID: "a", Group: "spot"}, {ID: "b", Group: "other"}}},
					{ID: "r2", Outcome: events.Completed},
				},
				History: simkit.History{
					Made:      []string{"a", "b", "c"},
					MadeAt:    map[string]time.Time{"a": second(1), "b": second(2), "c": second(5)},
					DeletedAt: map[string]time.Time{"a": second(6), "b": second(9), "c": second(9)},
				},
			},
			MemberOf: map[string]string{"a": "spot", "b": "other", "c": "other"},
			Warned:   map[string]time.Time{"a": second(4)},
		}
	}
	for want, spoil := range map[harm]func(*poolEvidence){
		"":            func(*poolEvidence) {},
		overCount:     func(e *poolEvidence) { e.History.MadeAt["c"] = second(3) },
		wrongDeletion: func(e *poolEvidence) { e.History.DeletedAt["b"] = second(7) },
		wrongResult:   func(e *poolEvidence) { e.Results[0].Nodes[1].Group = "spot" },
		lostRequest:   func(e *poolEvidence) { e.Results = e.Results[:1] },
		leakedNode:    func(e *poolEvidence) { e.Inventory = []string{"c"} },
	} {
		e, v := sound(), verdict{}
		spoil(&e)
		judgePool(e, v, map[string]int{})
		if found := slices.Collect(maps.Keys(v)); len(found) > 1 || append(found, "")[0] != want {
			t.Errorf("want %q, got %v", want, v)
		}
	}
}
