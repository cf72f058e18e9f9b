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
	history := map[harm]int{wrongHistory: 1}
	for what, c := range map[string]struct {
		forge func(*chronicle)
		want  map[harm]int
	}{
		"told of after the end":   {tell("late", events.ChangeCreated), nil},
		"gone before the upgrade": {func(s *chronicle) { s.Since, s.Stored.Entries = at(41), s.Stored.Entries[1:2] }, nil},
		"lost in the upgrade":     {func(s *chronicle) { s.Since = at(41); omit(1)(s) }, history},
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
