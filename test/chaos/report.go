package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

// shownCases is how many cases of each harm are printed.
const shownCases = 10

func (r *round) say(text string) {
	fmt.Printf("%7s  %s\n", time.Since(r.began).Round(time.Second), text)
}

// noteFault prints all but the clouds' faults, which are many. The journal has them all.
func (r *round) noteFault(name, struck string, began time.Time, whole bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := spell{From: began, Until: time.Now()}
	if strings.HasPrefix(name, "cloud:") {
		s.Cloud = struck
	}
	r.spells = append(r.spells, s)
	_, _ = fmt.Fprintf(r.journal, "%s to %s  %s (%s)\n", began.Format(time.StampMilli), time.Now().Format(time.StampMilli), name, struck)
	if !whole {
		return
	}
	if r.done[name]++; s.Cloud == "" {
		r.say(fmt.Sprintf("%s (%s)", name, struck))
	}
}

// dossier is all the evidence of a round.
type dossier struct {
	Groups, Drills []evidence
	Lives          []lifeEvidence
	Pools          []poolEvidence
	Chronicles     []chronicle
	Spells         []spell
}

// report prints what was done and what came of it, and returns an error if that is any harm.
func (r *round) report(found dossier) error {
	v, ends, all := judge(found.Groups), map[string]int{}, slices.Concat(found.Groups, found.Drills)
	for _, e := range found.Drills {
		(&trial{evidence: e, verdict: v, answers: map[string]events.Result{}}).matchResults()
	}
	passed := map[string]int{}
	for _, d := range r.allDrills() {
		d.judge(v, passed)
	}
	for _, e := range found.Lives {
		for _, end := range judgeLife(e, v) {
			ends[string(end)]++
		}
		r.finds.judge(e.Secrets, v)
		all = append(all, e.evidence)
	}
	claims := map[string]int{}
	for _, e := range found.Pools {
		judgePool(e, v, claims)
		all = append(all, e.evidence)
	}
	requests, outcomes := map[string]int{"resends": int(r.out.resends.Load())}, map[string]int{}
	total, made, deleted := 0, 0, 0
	for _, e := range all {
		total, made, deleted = total+len(e.Sent), made+len(e.History.Made), deleted+len(e.History.Deleted)
		for _, entry := range e.Sent {
			requests[kindOf(entry.Request)]++
		}
		for _, result := range e.Results {
			outcomes[cmp.Or(string(result.Reason), string(result.Outcome))]++
		}
	}
	printCounts("Faults", r.done)
	printCounts(fmt.Sprintf("Requests: %d, to %d groups and pools in %d clouds", total, len(all), len(r.clouds)), requests)
	printCounts(fmt.Sprintf("Results, with %d machines made and %d deleted", made, deleted), outcomes)
	printCounts("Why single-use machines were deleted", ends)
	printCounts("Claims on pools", claims)
	printCounts("Searched for secrets", r.finds.searched)
	printCounts("Drills passed", passed)
	printCounts("Compared in the workers' logs", map[string]int{"keys of steps": r.keys.judge(v)})
	judgeChronicles(found.Chronicles, v)
	fmt.Printf("\nNode-seconds in usage and in the clouds' logs, and how far the history's dates are off (median, worst)\n")
	for _, b := range billsOf(found.Chronicles) {
		b.judge(found.Spells, v)
		fmt.Println(b)
	}

	fmt.Printf("\nHarm, after %s\n", time.Since(r.began).Round(time.Second))
	for _, kind := range harms {
		fmt.Printf("%7d  %s\n", len(v[kind]), kind)
		for _, line := range v[kind][:min(len(v[kind]), shownCases)] {
			fmt.Printf("%9s  %s\n", "", line)
		}
	}
	text, err := json.MarshalIndent(found, "", " ")
	if err == nil {
		err = os.WriteFile(filepath.Join(r.dir, "evidence.json"), text, 0o600)
	}
	if len(v) > 0 {
		return errors.Join(errors.New("a promise was broken"), err)
	}
	return err
}

func kindOf(request events.Request) string {
	switch {
	case request.Owner != "":
		return "release for an owner"
	case request.TTL == lastTTL:
		return "claim renewed, and its release lost"
	case request.Partial:
		return "claim, partial"
	case request.Atomic:
		return string(request.Action) + ", atomic"
	case request.Force:
		return "remove by force"
	case request.Action != events.Remove:
		return string(request.Action)
	case len(request.Nodes) > 0:
		return "remove by name"
	}
	return "remove by count"
}

func printCounts(title string, counts map[string]int) {
	fmt.Printf("\n%s\n", title)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("%7d  %s\n", counts[name], name)
	}
}
