package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

// nowhere is a shell whose NATS is not running.
func nowhere(t *testing.T) shell {
	port, err := embedded.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return shell{t: t, url: fmt.Sprintf("nats://user:hunter2@127.0.0.1:%d", port)}
}

func TestEveryActionAndFlagReachesTheWire(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sent, err := sh.env.Conn.SubscribeSync("scale.request.demo.web")
	if err != nil || sh.env.Conn.Flush() != nil {
		t.Fatal(err)
	}
	cases := [][2]string{
		{"set demo 0 --reason why --timeout 5m --clamp", `"set","size":0,"reason":"why","timeout":"5m","clamp":true`},
		{"add demo 2 --deadline 2099-01-01T01:00:00+01:00 --atomic --dry-run", `"add","count":2,"deadline":"2099-01-01T00:00:00Z","atomic":true,"dryRun":true`},
		{"remove demo 1", `"remove","count":1`},
		{"remove demo --node a,b --node c", `"remove","nodes":["a","b","c"]`},
		{"claim demo job 1 --ttl 2h", `"claim","count":1,"name":"job","ttl":"2h"`},
		{"claim demo job 1 --until 2099-01-01T00:00:00Z", `"claim","count":1,"name":"job","until":"2099-01-01T00:00:00Z"`},
		{"release demo job --node a", `"release","nodes":["a"],"name":"job"`},
		{"protect demo --node a --ttl 1h", `"protect","nodes":["a"],"ttl":"1h"`},
		{"unprotect demo --node a", `"unprotect","nodes":["a"]`},
		{"replace demo", `"replace"`},
		{"cancel demo r1", `"cancel","request":"r1"`},
		{"pause demo --direction DOWN --ttl 1m", `"pause","ttl":"1m","direction":"down"`},
		{"claim demo job 1 --owner ci --partial --label b=1,c=2 --label A=", `"claim","count":1,"name":"job","owner":"ci","partial":true,"labels":{"A":"","b":"1,c=2"}`},
		{"release demo job --owner ci", `"release","name":"job","owner":"ci"`},
		{"unprotect demo --node a --owner ci", `"unprotect","nodes":["a"],"owner":"ci"`},
		{"cancel demo r1 --owner ci", `"cancel","request":"r1","owner":"ci"`},
		{"set demo 0 --force", `"set","size":0,"force":true`},
		{"remove demo 1 --force", `"remove","count":1,"force":true`},
		{"replace demo --force", `"replace","force":true`},
		{"resume demo --direction up", `"resume","direction":"up"`},
	}
	for i, c := range cases {
		sh.run(0, fmt.Sprintf("%s --source web --id r%d", c[0], i)).says("stored")
		want := fmt.Sprintf(`{"id":"r%d","source":"web","action":%s}`, i, c[1])
		if message, err := sent.NextMsgWithContext(t.Context()); err != nil || string(message.Data) != want {
			t.Errorf("%s: sent %s, want %s (%v)", c[0], message.Data, want, err)
		}
	}
	for _, action := range events.Actions() {
		sh.run(0, string(action)+" --help").says("scaler-publisher "+string(action)+" GROUP", "Examples:", "$SCALER_ID")
	}
}

func TestWrongUsageNeedsNoNATS(t *testing.T) {
	t.Parallel()
	sh := nowhere(t)
	for line, said := range map[string]string{
		"set demo": "set GROUP SIZE", "set demo many": "not a number", "add demo -- -1": "negative", "set a.b 1": "group name",
		"remove demo": "COUNT or --node", "remove demo i-9": "--node", "remove demo 1 --node a": "not both", "protect demo": "nodes",
		"replace demo --node=": "empty", "add demo 1 --id=": "empty", "pause demo --ttl 0": "above zero",
		"pause demo --direction left": "direction", "add demo 1 --deadline soon": "RFC 3339", "ad demo 1": "add",
		"claim demo j 1 --label team": "key=value", "claim demo j 1 --label a=1 --label a=2": "more than once",
		"claim demo j 1 --partial --atomic": "not both", "release demo j --owner=": "empty",
		"status --namespace a.b": "namespace", "send no-such-file": "no-such-file",
	} {
		sh.run(2, line).says(said)
	}
}

func TestUnreachableNATSGivesTheIDAndNoPassword(t *testing.T) {
	t.Parallel()
	nowhere(t).run(3, "add demo 1 --id", "job 1").says("cannot connect", "--id 'job 1'").omits("hunter2")
	start(t).run(3, "add demo 1 --namespace other --nats-timeout 1s").says("OTHER_REQUESTS", "--id ")
}

func TestWaitRepeatAndConflict(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "add demo 2 --id job --wait").says("completed", "target 0 -> 2", "added").omits("repeat", "\x1b")
	sh.run(0, "add demo 2 --id job").says("repeat")
	if result := decode[events.Result](sh.run(0, "add demo 2 --id job --wait --json").says("repeat"), 1)[0]; result.AddedCount != 2 {
		t.Errorf("got %+v", result)
	}
	sh.run(4, "add demo 3 --id job --wait").says("other content")
	if receipt := decode[client.Receipt](sh.run(4, "add demo 3 --id job --json"), 1)[0]; !receipt.Conflict {
		t.Errorf("got %+v", receipt)
	}
	sh.run(0, "set demo 9 --id plan --dry-run --wait").says("plan-dry-run completed")
	sh.run(1, "set demo 11 --wait").says("out_of_bounds")
	sh.wantNodes("demo", 2)
}

func TestAnOpenRequest(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(3, "add slow 1 --id job --wait --wait-timeout 100ms").says("no result within 100ms", "--id job")
	sh.runUntil("status slow", "OPEN REQUEST").says("job")
	sh.run(0, "add slow 1 --id job").says("repeat")
	sh.run(4, "add slow 2 --id job")
	sh.run(3, "result slow job").says("open, waiting for")
	sh.run(2, "retry slow job").says("nothing to retry")
	sh.run(0, "cancel slow job --wait")
	sh.run(1, "result slow job --wait").says("cancelled")
}

func TestWaitShowsRetries(t *testing.T) {
	t.Parallel()
	start(t).run(0, "add flaky 1 --wait").says("retrying", "attempt 1", "completed")
}

func TestAMistypedGroup(t *testing.T) {
	t.Parallel()
	sh := start(t)
	for _, line := range []string{"add dmeo 1", "status dmeo", "result dmeo x", "watch dmeo", "failed dmeo", "retry dmeo x"} {
		sh.run(2, line).says(`did you mean "demo"`)
	}
	sh.run(2, "add tomorrow 1").says("demo, flaky", "--allow-unknown-group")
	sh.run(0, "add tomorrow 1 --allow-unknown-group").says("stored")
}

func TestCompletionOffersGroups(t *testing.T) {
	t.Parallel()
	if got := start(t).run(0, "__complete add s").stdout; !strings.HasPrefix(got, "scarce\nslow\n:") {
		t.Errorf("got %q", got)
	}
}

func TestPrivateClaimsNeedTokens(t *testing.T) {
	t.Parallel()
	nowhere(t).run(2, "serve --listen 127.0.0.1:0 --private-claims").says("needs --tokens")
}
