package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim"
)

// scene is a group that a real worker has served and then left: a base of two nodes, one of them protected, and a
// claim of one. Before that, another claim was released and the base lowered.
type scene struct {
	*sender
	claimed, protected, plain string
}

func newScene(t *testing.T) scene {
	clouds, err := startClouds(sim.All()[:1])
	proctest.Must(t, err)
	t.Cleanup(clouds[0].Close)
	clouds[0].SetBootTime(0)
	clouds[0].SetDeleteTime(0)
	clouds[0].SetListLag(0)
	env := scalertest.Start(t, scalertest.Options{Config: configFor(clouds), Workers: -1, Drivers: drivers.All()})
	worker := env.StartWorker()
	js, err := jetstream.New(env.Conn)
	proctest.Must(t, err)

	ctx := proctest.Context(t)
	s := scene{sender: &sender{group: clouds[0].groups()[0], cloud: clouds[0], out: &publisher{js: js}, results: newResults(env.Conn)}}
	do := func(request events.Request) events.Result {
		proctest.Must(t, s.send(ctx, request))
		proctest.Must(t, await(ctx, "a result", func() bool { return s.results.catchUp(ctx) == nil && s.results.count() == len(s.sent) }))
		return s.results.all[len(s.sent)-1]
	}
	base := idsOf(do(events.Request{Action: events.Add, Count: 3}).Added)
	s.protected = base[0]
	do(events.Request{Action: events.Protect, Nodes: base[:1]})
	s.claimed = do(events.Request{Action: events.Claim, Source: claimant, Name: "kept", Count: 1, TTL: claimTTL}).Nodes[0].ID
	do(events.Request{Action: events.Claim, Source: claimant, Name: "ended", Count: 1, TTL: claimTTL})
	do(events.Request{Action: events.Release, Source: claimant, Name: "ended"})
	removed := do(events.Request{Action: events.Remove, Count: 1}).Removed[0].ID
	s.plain = slices.DeleteFunc(base[1:], func(id string) bool { return id == removed })[0]
	proctest.Must(t, await(ctx, "the released node to go", func() bool { return len(s.cloud.Inventory(s.group)) == 3 }))
	worker.Stop()
	return s
}

func expectHarm(t *testing.T, what string, e evidence, want map[harm]int) {
	t.Helper()
	v, got := judge([]evidence{e}), map[harm]int{}
	for kind, cases := range v {
		got[kind] = len(cases)
	}
	if !maps.Equal(got, want) {
		t.Errorf("%s: found %v, want %v", what, v, want)
	}
}

func TestTheJudgeFindsEachKindOfHarm(t *testing.T) {
	s := newScene(t)
	expectHarm(t, "untouched", s.evidence(s.results), nil)

	// swapped stands for a worker that let the wrong node go, which leaves every count right.
	swapped := func(wrong string) func(*evidence) {
		return func(e *evidence) { e.History.Deleted[len(e.History.Deleted)-1] = wrong }
	}
	for what, forgery := range map[string]struct {
		forge func(*evidence)
		want  harm
	}{
		"a result withheld":           {func(e *evidence) { e.Results = e.Results[1:] }, lostRequest},
		"a result repeated":           {func(e *evidence) { e.Results = append(e.Results, e.Results[0]) }, doubleResult},
		"an effect doubled":           {func(e *evidence) { e.Results[1].TargetBefore *= 2 }, wrongResult},
		"a request failed":            {func(e *evidence) { e.Results[0].Outcome = events.Failed }, wrongResult},
		"the protected node chosen":   {swapped(s.protected), wrongDeletion},
		"the claimed node chosen":     {swapped(s.claimed), wrongDeletion},
		"one more node than given up": {func(e *evidence) { e.History.Deleted = append(e.History.Deleted, s.plain) }, wrongDeletion},
		"a node deleted before its release": {func(e *evidence) {
			for i := range e.Sent {
				e.Sent[i].Deletions = 1
			}
		}, wrongDeletion},
	} {
		e := s.evidence(s.results)
		forgery.forge(&e)
		expectHarm(t, what, e, map[harm]int{forgery.want: 1})
	}

	s.cloud.AddOutside(s.group, 1)
	expectHarm(t, "a node added from outside", s.evidence(s.results), map[harm]int{leakedNode: 1})
	s.cloud.DeleteOutside(s.group, s.claimed)
	expectHarm(t, "and the claimed one deleted", s.evidence(s.results), map[harm]int{wrongDeletion: 1})
	s.cloud.DeleteOutside(s.group, s.protected)
	expectHarm(t, "and the protected one too", s.evidence(s.results), map[harm]int{wrongDeletion: 2, missingNode: 1})
}
