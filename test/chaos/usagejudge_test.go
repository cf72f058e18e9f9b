package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

func TestTheJudgeFindsWrongUsage(t *testing.T) {
	const machines, created, removed = 20, events.ChangeCreated, events.ChangeRemoved
	fault := func(cloud string) []spell { return []spell{{cloud, second(100), second(125)}} }
	// Each machine lives from second 50 to 100. The history has the first few at another time, and usage follows it.
	for what, c := range map[string]struct {
		kind   events.Change
		few    int
		shift  time.Duration
		extra  float64
		dated  bool
		spells []spell
		harms  int
	}{
		"exact":                                          {},
		"a tenth of a second too much":                   {extra: 0.1, harms: 1},
		"a tenth of a second too little":                 {extra: -0.1, harms: 1},
		"every create held up":                           {kind: created, few: machines, shift: -2 * time.Second},
		"created before the cloud's own date":            {kind: created, few: 1, shift: -2 * time.Second, dated: true, harms: 1},
		"created long before":                            {kind: created, few: 1, shift: -20 * time.Second, harms: 1},
		"all created when first listed":                  {kind: created, few: machines, shift: listLag, harms: 1},
		"all removed when no longer listed":              {kind: removed, few: machines, shift: deleteTime, harms: 1},
		"all removed before the call":                    {kind: removed, few: machines, shift: -time.Second, harms: 1},
		"one removed late":                               {kind: removed, few: 1, shift: 30 * time.Second, harms: 1},
		"one removed late, after an outage":              {kind: removed, few: 1, shift: 30 * time.Second, spells: fault("")},
		"one removed late, beside another cloud's fault": {kind: removed, few: 1, shift: 30 * time.Second, spells: fault("other"), harms: 1},
	} {
		s := chronicle{Cloud: "ours", Dated: c.dated, Log: simkit.History{MadeAt: map[string]time.Time{}, DeletedAt: map[string]time.Time{}}}
		s.Usage = events.Usage{Until: second(200), Rows: []events.UsageRow{{NodeSeconds: c.extra}}}
		for i := range machines {
			id, told := fmt.Sprint(i), map[events.Change]time.Time{created: second(50), removed: second(100)}
			if s.Log.MadeAt[id], s.Log.DeletedAt[id] = told[created], told[removed]; i < c.few {
				told[c.kind] = told[c.kind].Add(c.shift)
			}
			for kind, at := range told {
				s.Stored.Entries = append(s.Stored.Entries, events.HistoryEntry{Node: id, Kind: kind, Time: at})
			}
			s.Usage.Rows[0].NodeSeconds += told[removed].Sub(told[created]).Seconds()
		}
		v := verdict{}
		if billsOf([]chronicle{s})[0].judge(c.spells, v); len(v[wrongUsage]) != c.harms {
			t.Errorf("%s: found %q, want %d", what, v[wrongUsage], c.harms)
		}
	}
}
