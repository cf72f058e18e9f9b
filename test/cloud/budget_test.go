package cloud

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

var budgetRate = flag.Float64("rate", 40, "calls a second that the account of TestWorkersShareOneBudget is allowed")

func TestWorkersShareOneBudget(t *testing.T) {
	t.Parallel()
	const groupCount, requestsEach, burst = 10, 12, 2
	// Intervals scale with the rate, so that at 2 calls a second the groups poll as they do by default.
	interval := time.Duration(float64(time.Second) / *budgetRate)
	s := settings{budget: providers.RateLimit{PerSecond: *budgetRate, Burst: burst}, poll: 4 * interval, resync: 600 * interval}
	for _, workers := range []int{1, 8} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			onEachCloud(t, s, func(w *world) {
				groups := numbered("g", groupCount)
				w.open(groups...)
				w.patience += 1000 * interval
				w.cloud.SetBootTime(20 * interval)
				for _, group := range groups {
					w.publish(group, adds(requestsEach)...)
				}
				began := time.Now()
				for range workers {
					w.env.StartWorker()
				}
				for _, result := range w.awaitResults(groupCount * requestsEach) {
					w.expectReason(result, completed)
				}
				for _, group := range groups {
					equal(w, "machines of "+group, len(w.cloud.Inventory(group)), requestsEach)
					equal(w, "machines ever made in "+group, len(w.cloud.History(group).Made), requestsEach)
				}

				// A slow machine can delay and so bunch calls, but can make none arrive before its turn.
				calls := w.cloud.Calls()
				for i, call := range calls {
					if due := time.Duration(i+1-burst) * interval; call.At.Sub(began) < due {
						w.t.Fatalf("call %d came after %s; the budget allows it after %s", i+1, call.At.Sub(began), due)
					}
				}
				span := calls[len(calls)-1].At.Sub(calls[0].At)
				w.t.Logf("%d calls in %s: %.2f a second after the burst", len(calls), span.Round(time.Millisecond), float64(len(calls)-burst)/span.Seconds())
			})
		})
	}
}

func TestThrottlingSlowsTheWholeAccountAndUsesUpNoAttempts(t *testing.T) {
	// A cloud that gives no hint gets pauses of 250 ms or more. Left alone, the groups would list every 10 ms between them.
	const refusals, hint, leastQuiet = 4, 500 * time.Millisecond, 150 * time.Millisecond
	onEachCloud(t, settings{attempts: 1, resync: 40 * time.Millisecond}, func(w *world) {
		w.open(append(numbered("bystander", 4), web)...)
		w.env.StartWorker()
		w.env.StartWorker()
		w.expectTarget(0)

		// Only web's create is refused, so nothing but the shared budget can quieten the other groups' lists.
		throttle := w.cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.Throttle, Count: refusals, RetryAfter: hint})
		result := w.do(web, add, "add", 1, completed)
		equal(w, "refusals", throttle.Hits(), refusals)
		equal(w, "attempts", result.Attempts, 1)
		equal(w, "machines ever made", len(w.cloud.History(web).Made), 1)

		calls := w.cloud.Calls()
		calls = calls[slices.IndexFunc(calls, func(call simkit.Call) bool { return call.Throttled }):]
		var quiet time.Duration
		for i := range calls[1:] {
			quiet = max(quiet, calls[i+1].At.Sub(calls[i].At))
		}
		if quiet < leastQuiet {
			w.t.Errorf("the account was never quiet for more than %s, in %d calls since the first refusal", quiet, len(calls))
		}
	})
}

func TestACloudThatAllowsLessThanTheBudgetFailsNoRequest(t *testing.T) {
	const requestsEach = 4
	onEachCloud(t, settings{attempts: 1, resync: time.Minute}, func(w *world) {
		groups := numbered("g", 3)
		w.open(groups...)
		w.cloud.SetRateLimit(providers.RateLimit{PerSecond: 20, Burst: 8})
		first := w.cloud.Inject(simkit.Fault{On: simkit.List, Do: simkit.Throttle})
		w.env.StartWorker()
		for _, group := range groups {
			w.publish(group, adds(requestsEach)...)
		}
		for _, result := range w.awaitResults(len(groups) * requestsEach) {
			w.expectReason(result, completed)
		}
		equal(w, "a list was refused", struck(first), true)
		for _, group := range groups {
			equal(w, "machines ever made in "+group, len(w.cloud.History(group).Made), requestsEach)
		}
	})
}

// countingClouds are those that take any number of machines in one call.
func countingClouds(t *testing.T) []sim.Simulator {
	return slices.DeleteFunc(sim.All(), func(simulator sim.Simulator) bool {
		cloud, err := simulator.Start()
		proctest.Must(t, err)
		defer cloud.Close()
		provider, err := driverOf(t, cloud).Open(providers.Account{Values: cloud.Account(), Endpoint: cloud.URL()})
		proctest.Must(t, err)
		_, counts := provider.(providers.Withdrawer)
		return !counts
	})
}

func TestABurstOfAddsCostsAScalingGroupFewMutatingCalls(t *testing.T) {
	const burst, most = 500, 10
	onClouds(t, countingClouds(t), settings{poll: 200 * time.Millisecond}, func(w *world) {
		w.open(web)
		w.cloud.SetBootTime(200 * time.Millisecond)
		w.env.StartWorker()
		w.expectTarget(0)
		w.publish(web, adds(burst)...)
		for _, result := range w.awaitResults(burst + 1) {
			w.expectReason(result, completed)
		}
		w.expectSettled(burst, burst)
		mutating := simkit.Count(w.cloud.Calls(), simkit.Write)
		w.t.Logf("%d adds cost %d mutating calls", burst, mutating)
		if mutating > most {
			w.t.Errorf("want at most %d", most)
		}
	})
}
