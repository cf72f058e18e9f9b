package main

import (
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

func startShared(t *testing.T) shell {
	env := scalertest.Start(t, scalertest.Options{Config: testConfig + `
  ci: {account: dev, max: 4, reuse: never, spares: 1, admins: [ops], sources: {web: {priority: 5}}}
  guarded: {account: dev, max: 10, maxRemoval: 1}
`})
	return shell{t: t, env: env, url: env.URL}
}

func TestStatusShowsSparesAndTheTermsOfClaims(t *testing.T) {
	t.Parallel()
	sh := startShared(t)
	sh.run(0, "claim ci job 2 --source ops --owner web --partial --wait --label repo=a/b --label", "note="+unruly)
	sh.runUntil("status ci", "1 ready of 1 wanted").omits(controls...).
		says("Reuse", "(claim 2, spare 1)", "Admins", "web (priority 5)", "2 of 2, partial", "LABELS", ",repo=a/b")
	sh.run(0, "status").says("single use, 1 of 1 spare")
	sh.run(0, "status demo").omits("Reuse", "Spares", "Check-in", "Admins")
	sh.run(0, "release ci job --source ops --owner web --wait").says("of its 2")
}

func TestStatusSaysWhatIsWrongWithNodes(t *testing.T) {
	t.Parallel()
	now := time.Now()
	status := events.Status{Group: "ci", Served: true, ChecksIn: true, Health: events.HealthStatus{
		Unhealthy: 2, Silent: 1, Braked: true, NoGateway: true, Aged: 1, FailedBoots: 3, NextBoot: now.Add(5 * time.Minute),
	}}
	for range 2 * rowsInSection {
		status.Nodes = append(status.Nodes, events.NodeStatus{State: "ready", Use: "base", CheckIn: "heard"})
	}
	status.Nodes = append(status.Nodes,
		events.NodeStatus{State: "ready", Use: "base", CheckIn: "silent", Unhealthy: true},
		events.NodeStatus{State: "ready", Use: "spare", CheckIn: "heard", Aged: true},
		events.NodeStatus{State: "pending", Use: "incoming", CheckIn: "awaited"})
	show := func(at time.Time) output {
		var text strings.Builder
		groupScreen{printer: &printer{notes: &text}, status: status, now: at}.print()
		return output{t: t, stdout: text.String()}
	}
	show(now).says("no gateway for check-ins, 2 unhealthy, replacement braked, 1 aged, 3 failed boots",
		"11 heard, 1 awaited, 1 silent; no gateway", "2 nodes, of which 1 silent; none is replaced", "1 node past maxAge",
		"3 in a row; the next boot that no request waits for is in 5m", "base, silent, unhealthy", "spare, aged", "incoming, not checked in")
	show(now.Add(time.Hour)).says("one at a time").omits("next boot")
}

func TestStatusSaysWhyAGroupIsUnhealthy(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: testConfig + `
  rare: {account: dev, max: 4, retry: {attempts: 1}, spec: {instanceType: big, stock: 0}, fallbacks: [{stock: 0, instanceType: small}]}
  broken: {account: dev, max: 4, retry: {attempts: 1}, spec: {start: "exit 1"}}
  sticky: {account: dev, max: 4, spec: {stop: "false"}}
`})
	sh := shell{t: t, env: env, url: env.URL}
	sh.run(1, "add demo 9999 --id rehearsal --dry-run --wait")
	sh.run(0, "status demo").omits("unhealthy")
	sh.run(1, "add demo 9999 --id greedy --wait")
	sh.run(0, "add demo 1 --dry-run --wait")
	sh.run(0, "status demo").says("stable but unhealthy", "add greedy", "out_of_bounds")
	sh.run(0, "status").says("unhealthy: the last request")
	sh.run(0, "add demo 1 --wait")
	sh.run(0, "status demo").omits("unhealthy")

	sh.run(1, "add rare 1 --wait")
	sh.run(0, "status rare").says("every spec is sold out: big; instanceType=small")
	sh.run(1, "add broken 1 --wait")
	sh.run(0, "status broken").says("exited with status 1").omits("sold out", "SOLD OUT")
	sh.run(0, "status").says("1 spec passed over", "exited with status 1")

	sh.run(0, "claim sticky job 1 --wait")
	sh.run(0, "release sticky job --wait")
	sh.runUntil("status sticky", "the removal of 1 node keeps failing").says("unhealthy")

	env.Workers[0].Stop()
	for range 3 {
		sh.run(0, "add demo 1")
	}
	sh.runUntil("status demo", "3 unread").says("unhealthy")
	sh.run(0, "status").says("3 unread")
}

func TestMaxRemovalPointsToForce(t *testing.T) {
	t.Parallel()
	sh := startShared(t)
	sh.run(0, "set guarded 5 --wait")
	sh.run(1, "set guarded 3 --id cut --wait").says("limit", "--force")
	sh.run(1, "retry guarded cut --wait").says("--force")
	sh.wantNodes("guarded", 5)
	sh.run(0, "retry guarded cut --force --wait").says("cut-retry-2 completed").omits("--force")
	sh.with(`{"group":"guarded","action":"set","size":0}`).run(1, "send - --wait").says("with force")
	sh.with(`{"group":"guarded","action":"set","size":0,"force":true}`).run(0, "send - --wait")
	sh.wantNodes("guarded", 0)
}
