package scenario

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

const withFallbacks = "web: {max: 20, spec: {instanceType: a}, fallbacks: [{instanceType: b}, {instanceType: c}, {instanceType: d}], soldOutTime: %s}"

// types counts the group's machines by instance type.
func (w *world) types() string {
	counts := map[string]int{}
	for _, machine := range w.cloud.Machines(w.group) {
		counts[machine.InstanceType]++
	}
	return fmt.Sprint(counts)
}

func (w *world) specsTried() string {
	var tried []string
	for _, call := range w.cloud.Calls(w.group, fakecloud.Grow) {
		tried = append(tried, call.Spec.InstanceType)
	}
	return strings.Join(tried, " ")
}

func TestAFallbackHasANewKeyAndAResendTheSame(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	w.cloud.SetStock("a", 0)
	w.inject(fakecloud.Grow, fakecloud.Fault{Every: 2, Times: 1, After: true, Err: errors.New("timed out")})
	// Lists that lag keep the nodes from answering for the lost reply.
	w.cloud.SetLag(patience)
	w.startWith(fmt.Sprintf(configFormat, 2*patience, fmt.Sprintf(withFallbacks, "1h")), longLease)
	w.do("add", `"action":"add","count":2`, completed)

	calls := w.cloud.Calls(w.group, fakecloud.Grow)
	equal(w, "specs tried", w.specsTried(), "a b b")
	equal(w, "the fallback has a new key", calls[1].Key != calls[0].Key, true)
	equal(w, "the resend", fmt.Sprint(calls[2].Key, calls[2].Count, calls[2].Spec), fmt.Sprint(calls[1].Key, calls[1].Count, calls[1].Spec))
	equal(w, "machines", w.types(), "map[b:2]")
}

func TestSoldOutMarksSurviveARestartAndLapse(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	for instanceType, left := range map[string]int{"a": 2, "b": 0, "c": 0} {
		w.cloud.SetStock(instanceType, left)
	}
	groups := fmt.Sprintf(withFallbacks, "1h") + ", brief: {spec: {instanceType: b}, fallbacks: [{instanceType: d}], soldOutTime: 200ms}"
	fourth := w.inject(fakecloud.Grow, fakecloud.Fault{Every: 4, Times: 1, Hold: true, After: true})
	doomed := w.startMortal(groups)
	w.send("add", `"action":"add","count":5`)
	w.awaitHeld(fourth)
	doomed.kill()
	fourth.Lift()

	w.start(groups)
	w.await("add", completed)
	equal(w, "machines", w.types(), "map[a:2 d:3]")
	w.do("more", `"action":"add","count":1`, completed)
	equal(w, "sold-out specs tried", strings.TrimRight(w.specsTried(), " d"), "a b c")
	equal(w, "marks in status", len(w.status().SoldOut), 3)

	brief := w.in("brief")
	brief.do("add", `"action":"add","count":1`, completed)
	w.cloud.SetStock("b", 1)
	brief.until("the mark to lapse", func() bool { return len(brief.status().SoldOut) == 0 })
	brief.do("more", `"action":"add","count":1`, completed)
	equal(w, "machines", brief.types(), "map[b:1 d:1]")
}

func TestAtomicTriesEachSpecWhole(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	for instanceType, left := range map[string]int{"a": 2, "b": 0, "c": 3} {
		w.cloud.SetStock(instanceType, left)
	}
	w.start(fmt.Sprintf(withFallbacks, "1h"))
	result := w.do("add", `"action":"add","count":4,"atomic":true`, completed)
	equal(w, "machines", w.types(), "map[d:4]")
	w.expectIDs("added", ids(result.Added), w.nodes())
}

func TestNoRaceBetweenWorkersPassesAnAccountsLimits(t *testing.T) {
	for limit, allowed := range map[string]int{"nodes: 7": 7, "cpu: 22": 5, "memory: 48Gi": 6, "gpu: 8": 4} {
		t.Run(limit, func(t *testing.T) {
			w := newWorld(t, fakecloud.Named)
			w.cloud.SetTemplate(providers.Template{InstanceType: "small", MilliCPU: 4000, MemoryBytes: 8 << 30, GPU: 2})
			names := []string{"a", "b", "c", "d", "e", "f"}
			w.cloud.Add("f", 1)
			config := fmt.Sprintf(configFormat, fmt.Sprintf("%s, limits: {%s}", settleTime, limit), strings.Join(names, ": {}, ")+": {}")
			for range 3 {
				w.startWith(config, longLease)
			}
			for _, name := range names {
				w.in(name).send("add", `"action":"add","count":3`)
			}

			added, refused := 0, 0
			for _, result := range w.awaitResults(len(names)) {
				if added += result.AddedCount; result.Outcome == events.Failed {
					w.expectReason(result, events.Limit)
					refused++
				}
			}
			made := 0
			for _, name := range names {
				made += w.cloud.History(name).Made
			}
			equal(w, "machines, and those in results beside the adopted one", [2]int{made, added + 1}, [2]int{allowed, allowed})
			equal(w, "some were refused", refused > 0, true)

			// What one group gives back, another can have.
			w.in("f").do("remove", `"action":"remove","count":1`, completed)
			w.until("the freed room", func() bool {
				result, err := w.env.Client.Do(t.Context(), "a", events.Request{Action: events.Add, Count: 1})
				w.must(err)
				return result.Outcome == events.Completed
			})
		})
	}
}
