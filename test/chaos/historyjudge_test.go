package main

import (
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestTheJudgeFindsAWrongHistory(t *testing.T) {
	began := time.Now()
	at := func(seconds int) time.Time { return began.Add(time.Duration(seconds) * time.Second) }
	tell := func(node string, kind events.Change) func(*chronicle) {
		return func(s *chronicle) {
			s.Stored.Entries = append(s.Stored.Entries, events.HistoryEntry{Node: node, Kind: kind})
		}
	}
	omit := func(i int) func(*chronicle) {
		return func(s *chronicle) { s.Stored.Entries = slices.Delete(s.Stored.Entries, i, i+1) }
	}
	count := func(seconds float64) func(*chronicle) {
		return func(s *chronicle) { s.Usage.Rows[0].NodeSeconds += seconds }
	}
	history, usage := map[harm]int{wrongHistory: 1}, map[harm]int{wrongUsage: 1}
	for what, c := range map[string]struct {
		forge func(*chronicle)
		want  map[harm]int
	}{
		"within 1%":               {count(0.9), nil},
		"told of after the end":   {tell("late", events.ChangeCreated), nil},
		"too much time":           {count(1.1), usage},
		"too little time":         {count(-1.1), usage},
		"never created":           {omit(0), history},
		"never removed":           {omit(2), history},
		"created twice":           {tell("gone", events.ChangeCreated), history},
		"removed twice":           {tell("gone", events.ChangeRemoved), history},
		"removed while it runs":   {tell("running", events.ChangeRemoved), history},
		"created, but never made": {tell("ghost", events.ChangeCreated), history},
		"a break":                 {func(s *chronicle) { s.Stored.Breaks++ }, history},
	} {
		s := chronicle{
			Until: at(70),
			Stored: historytest.Stored{Entries: []events.HistoryEntry{
				{Node: "gone", Kind: events.ChangeCreated}, {Node: "running", Kind: events.ChangeCreated}, {Node: "gone", Kind: events.ChangeRemoved},
			}},
			Usage: events.Usage{Until: at(70), Rows: []events.UsageRow{{NodeSeconds: 75}, {NodeSeconds: 25}}},
			Log: simkit.History{
				MadeAt: map[string]time.Time{"gone": at(0), "running": at(10), "late": at(71)}, DeletedAt: map[string]time.Time{"gone": at(40)},
			},
		}
		c.forge(&s)
		v := verdict{}
		judgeChronicles([]chronicle{s}, v)
		expectVerdict(t, what, v, c.want)
	}
}
