package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
)

const unruly = "a\x1b[2J\u009b\u202e\r\nb"

var controls = []string{"\x1b", "\u009b", "\u202e", "\r", "\nb"}

func TestStatus(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "set demo 2 --wait")
	sh.run(0, "pause demo --wait --reason", unruly)
	sh.runUntil("status demo", "PAUSED").says("2 = base 2", `a\x1b[2J`).omits(controls...)
	sh.run(0, "status").says("GROUP", "paused", "scarce")
	status := decode[events.Status](sh.run(0, "status demo --json").omits(controls...), 1)[0]
	if status.Base != 2 || status.Max != 10 || status.Pauses[0].Reason != unruly {
		t.Errorf("got %+v", status)
	}
	if all := decode[[]events.Status](sh.run(0, "status --json"), 1)[0]; len(all) != 5 {
		t.Errorf("got %+v", all)
	}
}

func TestFailedListsTheDeadLetters(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "failed").says("No failed requests")
	sh.run(1, "set demo 11 --wait --id", unruly).omits(controls...)
	if _, err := sh.env.Conn.Request("scale.request.slow", []byte(`{"id":"broken","action":`), time.Minute); err != nil {
		t.Fatal(err)
	}
	sh.run(1, "result slow broken --wait").says("invalid")
	sh.run(2, "retry slow broken").says("not a valid request")

	sh.run(0, "failed").says("out_of_bounds", "broken").omits(controls...)
	sh.run(0, "failed --limit 1").says("broken", "1 older").omits("out_of_bounds")
	if result := decode[events.Result](sh.run(0, "failed demo --json"), 1)[0]; result.ID != unruly {
		t.Errorf("got %+v", result)
	}
}

func TestWatchFollowsUntilInterrupted(t *testing.T) {
	t.Parallel()
	sh := start(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var seen transcript
	code := make(chan int, 1)
	go func() { code <- sh.execute(ctx, &seen, &seen, "watch", "demo") }()
	eventually(t, "it watches", seen.has("Watching demo"))
	sh.run(0, "add flaky 1 --wait")
	sh.run(0, "add demo 1 --id job")
	eventually(t, "an event shows", seen.has("node ready"))
	eventually(t, "the result shows", seen.has("demo job completed"))
	if interrupt(); <-code != 0 || seen.has("flaky")() {
		t.Errorf("it failed, or showed another group:\n%s", &seen.text)
	}
}

func TestABusyGroupFitsOneScreen(t *testing.T) {
	t.Parallel()
	now := time.Now()
	status := events.Status{
		Group: "ci", State: events.StateFailing, Served: true, Base: 2, Target: 102, Max: 200, Epoch: 2, NextTry: now.Add(8 * time.Second),
		LastError: &events.ErrorStatus{Reason: events.Quota, Message: "no more cores", At: now.Add(-time.Minute)},
		SoldOut:   []events.SoldOutStatus{{Spec: "metro=sv", Until: now.Add(time.Hour)}},
		Epochs:    []events.EpochStatus{{Epoch: 1}, {Epoch: 2}},
	}
	for i := range 100 {
		name := fmt.Sprint("job-", i)
		status.Claims = append(status.Claims, events.ClaimStatus{Name: name, Source: "web", Count: 1, Granted: 1, ExpiresAt: now.Add(2 * time.Hour)})
		status.Open = append(status.Open, events.RequestStatus{ID: name, WaitingFor: "1 node to boot"})
		status.Nodes = append(status.Nodes, events.NodeStatus{Node: events.Node{ID: fmt.Sprint("i-", i)}, State: "ready", Use: "claim"})
	}
	status.Nodes[99].State = "failed"
	draw := func(all bool) output {
		var text strings.Builder
		groupScreen{printer: &printer{notes: &text}, status: status, now: now, all: all}.print()
		return output{t: t, stdout: text.String()}
	}
	screen := draw(false).says("102 = base 2 + 100 claimed", "quota, 1m0s ago: no more cores", "in 8s", "metro=sv", "web", "in 2h",
		"1 node to boot", "2 (current)", "95 more", "i-99").omits("job-99")
	if lines := strings.Count(screen.stdout, "\n"); lines > 40 {
		t.Errorf("%d lines:\n%s", lines, screen.stdout)
	}
	draw(true).says("job-99").omits("95 more")
}

func TestTheLiveLineIsRedrawnWithinTheTerminalsWidth(t *testing.T) {
	t.Parallel()
	var screen strings.Builder
	line := &liveLine{out: &screen, width: func() int { return 10 }}
	line.show("one")
	line.show("two\nand much more")
	line.clear()
	line.clear()
	if want := eraseLine + "one" + eraseLine + `two\nand…` + eraseLine; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}
