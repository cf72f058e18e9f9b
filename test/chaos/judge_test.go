package main

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/base/packed"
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
	env := scalertest.Start(t, scalertest.Options{Config: setup{clouds: clouds}.plainYAML(), Workers: -1, Drivers: drivers.All()})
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
	expectVerdict(t, what, judge([]evidence{e}), want)
}

func expectVerdict(t *testing.T, what string, v verdict, want map[harm]int) {
	t.Helper()
	got := map[harm]int{}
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

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

// tale is the evidence of a single-use group, told in seconds. It ends at second 20.
type tale struct{ lifeEvidence }

// machine adds one that calls all its life. If it is gone at 0, it is left.
func (s *tale) machine(id string, born, gone int) {
	m, last := machine{Born: second(born), Claims: map[string]time.Time{}}, 20
	if s.History.Add(id); gone > 0 {
		m.Gone, last = second(gone), gone
		s.History.Delete(id)
	} else {
		s.Inventory = append(s.Inventory, id)
	}
	for at := born; at < last; at += 2 {
		m.Calls = append(m.Calls, second(at))
	}
	s.Machines[id] = m
}

func (s *tale) change(id string, change func(*machine)) {
	m := s.Machines[id]
	change(&m)
	s.Machines[id] = m
}

// request adds one that is answered at once, and fails if there is a reason.
func (s *tale) request(at int, request events.Request, reason events.Reason, nodes ...string) {
	request.ID = strings.Repeat("r", len(s.Sent)+1)
	result := events.Result{ID: request.ID, Outcome: events.Completed, Reason: reason, Time: second(at)}
	if reason != "" {
		result.Outcome = events.Failed
	}
	for _, id := range nodes {
		result.Nodes = append(result.Nodes, events.Node{ID: id})
	}
	s.Sent, s.Results = append(s.Sent, sent{Request: request, At: second(at)}), append(s.Results, result)
}

// newTale has a claim take both spares at second 1, and lose them at second 10 for no reason yet.
func newTale() *tale {
	s := &tale{lifeEvidence{ChecksIn: true, At: second(20), Machines: map[string]machine{}}}
	s.machine("a", 0, 10)
	s.machine("b", 0, 10)
	s.request(1, events.Request{Action: events.Claim, Source: team, Name: "job", Count: 2, TTL: claimTTL}, "", "a", "b")
	s.machine("c", 2, 0)
	s.machine("d", 2, 0)
	return s
}

func TestTheJudgeFindsEachKindOfHarmInAMachinesLife(t *testing.T) {
	release := events.Request{Action: events.Release, Source: team, Name: "job"}
	forOwner := func(source string) events.Request {
		return events.Request{Action: events.Release, Source: source, Owner: team, Name: "job"}
	}
	renewal := events.Request{Action: events.Claim, Source: team, Name: "job", Count: 2, TTL: lastTTL}
	remove := func(force bool) events.Request {
		return events.Request{Action: events.Remove, Source: admin, Nodes: []string{"a", "b"}, Force: force}
	}
	asks := func(at int, request events.Request, reason events.Reason) func(*tale) {
		return func(s *tale) { s.request(at, request, reason) }
	}
	// does has machine a do something, and leaves b's deletion as harm.
	does := func(change func(*machine)) func(*tale) { return func(s *tale) { s.change("a", change) } }
	afterRelease := func(then func(*tale)) func(*tale) {
		return func(s *tale) { s.request(9, release, ""); then(s) }
	}
	replaceSpare := func(s *tale, successorBorn int) {
		s.change("c", func(m *machine) { m.Gone, m.Calls = second(15), m.Calls[:7] })
		s.History.Delete("c")
		s.Inventory = []string{"d"}
		s.machine("e", successorBorn, 0)
	}
	one, both := map[harm]int{deletedHealthy: 1}, map[harm]int{deletedHealthy: 2}

	for what, test := range map[string]struct {
		tell func(*tale)
		want map[harm]int
	}{
		"a live claim's machines deleted": {func(*tale) {}, both},
		"released":                        {asks(9, release, ""), nil},
		"released only afterwards":        {asks(11, release, ""), both},
		"released by an admin":            {asks(9, forOwner(admin), ""), nil},
		"released by another team":        {asks(9, forOwner(urgentTeam), ""), map[harm]int{deletedHealthy: 2, wrongResult: 1}},
		"another team refused, in words":  {asks(9, forOwner(urgentTeam), events.Forbidden), both},
		"expired":                         {asks(5, renewal, ""), nil},
		"deleted before the expiry":       {asks(7, renewal, ""), both},
		"removed by force":                {asks(9, remove(true), ""), nil},
		"removed past maxRemoval":         {asks(9, remove(false), ""), map[harm]int{deletedHealthy: 2, wrongResult: 1}},
		"one said done":                   {does(func(m *machine) { m.Done = second(9) }), one},
		"one hung":                        {does(func(m *machine) { m.Calls = m.Calls[:1] }), one},
		"one was late, and came back":     {does(func(m *machine) { m.Calls = slices.Delete(m.Calls, 1, 4) }), one},
		"one missed a single call":        {does(func(m *machine) { m.Calls = slices.Delete(m.Calls, 1, 2) }), both},
		"a result withheld":               {afterRelease(func(s *tale) { s.Results = s.Results[:1] }), map[harm]int{lostRequest: 1}},

		"an agent told of a second claim": {afterRelease(does(func(m *machine) { m.Claims["prod/job"] = second(9) })), map[harm]int{servedTwice: 1}},
		"a machine in two claims' results": {afterRelease(func(s *tale) {
			s.request(9, events.Request{Action: events.Claim, Source: team, Name: "next", Count: 1, TTL: claimTTL}, "", "a")
		}), map[harm]int{servedTwice: 1}},
		"another machine's secret": {afterRelease(does(func(m *machine) { m.Misdelivered = "b" })), map[harm]int{wrongResult: 1}},

		"a spare deleted":             {afterRelease(func(s *tale) { replaceSpare(s, 16) }), one},
		"one of three spares deleted": {afterRelease(func(s *tale) { replaceSpare(s, 14) }), nil},
		"a spare too many":            {afterRelease(func(s *tale) { s.machine("e", 2, 0) }), map[harm]int{leakedNode: 1}},
		"a spare too few":             {afterRelease(func(s *tale) { s.Inventory = s.Inventory[1:] }), map[harm]int{missingNode: 1}},
		"a used machine left as a spare": {afterRelease(func(s *tale) { s.Machines["c"].Claims["web/job"] = second(3) }),
			map[harm]int{leakedNode: 1, missingNode: 1}},
		"a hung machine left as a spare": {afterRelease(func(s *tale) { s.change("c", func(m *machine) { m.Calls = m.Calls[:1] }) }),
			map[harm]int{leakedNode: 1, missingNode: 1}},
	} {
		s, v := newTale(), verdict{}
		test.tell(s)
		judgeLife(s.lifeEvidence, v)
		expectVerdict(t, what, v, test.want)
	}
}

func TestTheSearchFindsASecretHoweverItIsStored(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Config: "accounts: {dev: {provider: local, dir: " + t.TempDir() + "}}\ngroups: {demo: {max: 1}}"})
	js, err := jetstream.New(env.Conn)
	proctest.Must(t, err)
	ctx, f := proctest.Context(t), newFinds(js)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"other.>"}, MaxMsgsPerSubject: 1})
	proctest.Must(t, err)

	secrets := map[string]string{strings.Repeat("f", secretLength): "one that is nowhere"}
	// Each repeats itself, so that compression leaves no plain copy.
	secret := func(where string) string {
		text := strings.Repeat(string(rune('0'+len(secrets))), secretLength)
		secrets[text] = where
		return text
	}
	rows := func(secret string) []byte {
		return append(bytes.Repeat([]byte(" "), 8<<10), `{"1":"ci.`+secret+`"}`...)
	}
	for _, message := range []*nats.Msg{
		{Subject: "other.record", Data: rows(secret("plain"))},
		{Subject: "other.record", Data: packed.Tail(rows(secret("packed")), 0)},
		{Subject: "other.record", Data: s2.EncodeSnappy(nil, rows(secret("snappy"))), Header: nats.Header{"Scaler-Encoding": {"snappy"}}},
		{Subject: "other.record", Header: nats.Header{"Note": {secret("header")}}},
		{Subject: "other." + secret("subject")},
	} {
		_, err := js.PublishMsg(ctx, message)
		proctest.Must(t, err)
		proctest.Must(t, insist(ctx, "search", f.searchStreams))
	}
	log := filepath.Join(t.TempDir(), "gateway.log")
	proctest.Must(t, os.WriteFile(log, []byte("token=ci."+secret("log")+"\n"), 0o600))
	proctest.Must(t, f.searchFile(log))

	v := verdict{}
	f.judge(secrets, v)
	expectVerdict(t, "all but one stored", v, map[harm]int{secretStored: len(secrets) - 1})
}
