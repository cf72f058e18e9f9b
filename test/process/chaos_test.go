package process

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

var seed = flag.Uint64("seed", 1, "seed of the requests and faults in TestCrashesAndFreezes")

const (
	chaosWorkers  = 3
	chaosGroups   = 20
	chaosRequests = 1000
	chaosLease    = 2 * time.Second
	// One fault falls somewhere in each stretch of this many requests, except the last.
	faultStretch = 100
	// pace spreads the requests over several leases, so that faults meet work under way.
	pace = 15 * time.Millisecond
)

// planned is a request, and what folding its group's requests in order says of it.
type planned struct {
	group, id, body string
	before, after   int
	outOfBounds     bool
}

func plan(random *rand.Rand, groups []string) (requests []planned, sizes map[string]int) {
	sizes = map[string]int{}
	for i := range chaosRequests {
		group := groups[random.IntN(len(groups))]
		before, count := sizes[group], 1+random.IntN(3)
		action, after := fmt.Sprintf(`"add","count":%d`, count), before+count
		switch roll := random.IntN(10); {
		case roll < 4:
			action, after = fmt.Sprintf(`"remove","count":%d`, count), before-count
		case roll == 4:
			after = random.IntN(groupMax + 1)
			action = fmt.Sprintf(`"set","size":%d`, after)
		}
		request := planned{group: group, id: fmt.Sprintf("r%d", i), before: before, after: after, outOfBounds: after < 0 || after > groupMax}
		request.body = fmt.Sprintf(`{"id":%q,"action":%s}`, request.id, action)
		if !request.outOfBounds {
			sizes[group] = after
		}
		requests = append(requests, request)
	}
	return requests, sizes
}

// fleet is a set of workers, of which one is always left running.
type fleet struct {
	t       *testing.T
	start   func() *proctest.Worker
	workers []*proctest.Worker
	// thawAt holds the frozen workers.
	thawAt map[*proctest.Worker]time.Time
}

// hurt kills and replaces a worker, or freezes one for longer than its lease.
func (f *fleet) hurt(random *rand.Rand, freeze bool) {
	victim, extra := random.IntN(len(f.workers)), time.Duration(500+random.IntN(1000))*time.Millisecond
	for !f.thawAt[f.workers[victim]].IsZero() {
		victim = (victim + 1) % len(f.workers)
	}
	worker := f.workers[victim]
	if worker.Exited() {
		f.t.Fatal("a worker exited by itself")
	}
	if freeze && len(f.thawAt) < len(f.workers)-1 {
		worker.Freeze()
		f.thawAt[worker] = time.Now().Add(chaosLease + extra)
		return
	}
	worker.Kill()
	f.workers[victim] = f.start()
}

// thawDue wakes the workers whose time is up, and reports whether none is left frozen.
func (f *fleet) thawDue() bool {
	for worker, at := range f.thawAt {
		if time.Now().After(at) {
			worker.Thaw()
			delete(f.thawAt, worker)
		}
	}
	return len(f.thawAt) == 0
}

// The outcome is judged only by what a user can see: the node files and the results stream.
func TestCrashesAndFreezes(t *testing.T) {
	t.Parallel()
	t.Logf("-seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	site, url := newSite(t, chaosGroups, 200*time.Millisecond), proctest.StartNATS(t, 0).URL()
	fleet := &fleet{t: t, thawAt: map[*proctest.Worker]time.Time{}, start: func() *proctest.Worker {
		return site.startWorker(t, "--nats-url", url, "--lease", chaosLease.String())
	}}
	for range chaosWorkers {
		fleet.workers = append(fleet.workers, fleet.start())
	}
	waitReady(t, fleet.workers...)

	requests, sizes := plan(random, site.groups)
	sender := newSender(t, url)
	for first := 0; first < len(requests); first += faultStretch {
		faultAt := first + random.IntN(faultStretch)
		// The last stretch is calm, so that whatever a thawed worker sends late has landed before the count.
		calm := first+faultStretch == len(requests)
		if calm {
			eventually(t, "the last freeze to end", fleet.thawDue)
			waitReady(t, fleet.workers...)
		}
		for i := first; i < first+faultStretch; i++ {
			sender.send(requests[i].group, requests[i].body)
			// One resend meets its original while that is open, the other mostly after its result.
			for _, again := range []planned{requests[i], requests[random.IntN(i+1)]} {
				if random.IntN(5) == 0 {
					sender.send(again.group, again.body)
				}
			}
			if i == faultAt && !calm {
				fleet.hurt(random, first/faultStretch%2 == 1)
			}
			fleet.thawDue()
			time.Sleep(pace)
		}
	}

	// On a timeout, the checks below say what is missing.
	err := proctest.Until(proctest.Context(t), func() bool {
		return sender.resultsStream().Msgs >= chaosRequests &&
			!slices.ContainsFunc(site.groups, func(group string) bool { return len(site.nodes(t, group)) != sizes[group] })
	})
	if err != nil {
		t.Errorf("the groups did not settle: %v", err)
	}
	for _, worker := range fleet.workers {
		worker.Terminate(t)
	}
	for _, group := range site.groups {
		site.expectSize(t, group, sizes[group])
	}
	results := sender.allResults()
	checkOutcomes(t, requests, results)
	checkNodes(t, site, requests, results)
}

func checkOutcomes(t *testing.T, requests []planned, results []events.Result) {
	t.Helper()
	if len(results) != len(requests) {
		t.Errorf("%d results for %d ids", len(results), len(requests))
	}
	byID, reasons := map[string][]events.Result{}, map[events.Reason]int{}
	for _, result := range results {
		byID[result.ID] = append(byID[result.ID], result)
		reasons[result.Reason]++
	}
	t.Logf("%d completed, %d superseded, %d out of bounds", reasons[""], reasons[events.Superseded], reasons[events.OutOfBounds])
	for _, request := range requests {
		if len(byID[request.id]) != 1 {
			t.Errorf("%s %s has %d results", request.group, request.body, len(byID[request.id]))
			continue
		}
		result := byID[request.id][0]
		// A superseded request keeps its effect on the base, so it counts as a completed one does.
		expected := result.Outcome == events.Completed || result.Reason == events.Superseded
		if request.outOfBounds {
			expected = result.Reason == events.OutOfBounds
		}
		// The target before each request shows a lost or doubled effect even where a later set would hide it.
		if !expected || result.Group != request.group || result.TargetBefore != request.before {
			t.Errorf("%s %s at size %d: %s %s at size %d: %s",
				request.group, request.body, request.before, result.Outcome, result.Reason, result.TargetBefore, result.Message)
		}
	}
}

// checkNodes follows each node through the results. None is added or removed twice, none comes back, and none that
// is reported gone is there. The exception is a node whose removal a later request took back: that request adds it anew.
func checkNodes(t *testing.T, site site, requests []planned, results []events.Result) {
	t.Helper()
	lowers := map[string]bool{}
	for _, request := range requests {
		lowers[request.id] = request.after < request.before
	}
	slices.SortFunc(results, func(a, b events.Result) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for _, group := range site.groups {
		addedBy, removedBy := map[string]events.Result{}, map[string]string{}
		var lastTakenBack uint64
		for _, result := range results {
			if result.Group != group {
				continue
			}
			if lowers[result.ID] && result.Reason == events.Superseded {
				lastTakenBack = result.Sequence
			}
			for _, node := range result.Added {
				if other, twice := addedBy[node.ID]; twice && lastTakenBack < other.Sequence {
					t.Errorf("%s was added by both %s and %s", node.ID, other.ID, result.ID)
				}
				if other, gone := removedBy[node.ID]; gone {
					t.Errorf("%s was removed by %s, then added by %s", node.ID, other, result.ID)
				}
				addedBy[node.ID] = result
			}
			for _, node := range result.Removed {
				if other, twice := removedBy[node.ID]; twice {
					t.Errorf("%s was removed by both %s and %s", node.ID, other, result.ID)
				}
				removedBy[node.ID] = result.ID
			}
		}
		for _, id := range site.nodes(t, group) {
			if request, gone := removedBy[id]; gone {
				t.Errorf("%s is still there, though %s removed it", id, request)
			}
		}
	}
}
