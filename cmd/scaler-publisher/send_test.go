package main

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
)

const twoLines = `{"group":"demo","action":"set","size":1,"reason":"café"}
{"group":"demo","action":"add","count":2}
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	read := func(text string) (submissions []client.Submission) {
		file, err := readRequests("f", strings.NewReader(text), "p", "web")
		if err != nil {
			t.Fatal(err)
		}
		for line, err := range file.lines {
			if err != nil {
				t.Fatal(err)
			}
			submissions = append(submissions, line.Submission)
		}
		return submissions
	}
	want := read(twoLines)
	if first := want[0].Request; len(want) != 2 || first.Reason != "café" || first.ID != "p-1" || first.Source != "web" {
		t.Fatalf("got %+v", want)
	}
	windows := strings.ReplaceAll(twoLines, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(twoLines)
	for _, text := range []string{"\ufeff" + twoLines, windows, little, big, twoLines + "\n \t\n", strings.TrimSpace(twoLines), strings.ReplaceAll(twoLines, "\n", "\r")} {
		if got := read(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestEveryBadLineIsListedAndNothingIsSent(t *testing.T) {
	t.Parallel()
	sh := start(t)
	file := `{"group":"demo","id":"a","action":"add","count":1}

{"group":"dmeo","action":"add","count":1}
{"group":"demo","action":"add","cuont":1}
{"action":"pause"}
{"group":"demo","id":"a","action":"add","count":2}
{"group":"demo","action":"pause","reason":"caf` + "\xe9" + `"}
{"group":"demo","action":"pause","reason":"` + strings.Repeat("x", 70_000) + `"}
`
	sh.with(file).run(2, "send -").omits("line 1:", "line 2:").
		says("6 bad lines", `line 3: unknown group "dmeo"`, `line 4: unknown key "cuont"`, "line 5: ", "line 6: line 1 has", "line 7: not UTF-8", "line 8: ")
	nowhere(t).with(file).run(2, "send -").says("5 bad lines")
	if receipt := decode[client.Receipt](sh.run(0, "resume demo --json"), 1)[0]; receipt.Sequence != 1 {
		t.Errorf("%d requests were stored", receipt.Sequence-1)
	}
}

func TestLinesWithoutAnIDCanBeSentAgain(t *testing.T) {
	t.Parallel()
	sh := start(t).with(twoLines)
	sh.env.Workers[0].Stop()
	advice := sh.run(3, "send - --wait --wait-timeout 50ms").says("2 requests stored").stderr
	again := "send - --wait " + regexp.MustCompile(`--id \S+`).FindString(advice)
	sh.env.StartWorker()
	sh.run(0, again).says("2 completed")
	sh.run(0, again).says("2 repeats")
	sh.wantNodes("demo", 3)
	sh.with(strings.Replace(twoLines, `"count":2`, `"count":5`, 1)).run(4, again).says("line 2: the id")
}

func TestSendKeepsOrderAndExitsWithTheWorstOutcome(t *testing.T) {
	t.Parallel()
	const lines = linesAtOnce + 50
	var file strings.Builder
	for i := range lines - 1 {
		fmt.Fprintf(&file, `{"group":"demo","id":"r%d","action":"set","size":0}`+"\n", i)
	}
	fmt.Fprintf(&file, `{"group":"demo","id":"r%d","action":"set","size":11}`, lines-1)
	for i, result := range decode[events.Result](start(t).with(file.String()).run(1, "send - --wait --json").says("1 failed"), lines) {
		if result.ID != fmt.Sprint("r", i) || result.Sequence != uint64(i+1) {
			t.Fatalf("line %d: %+v", i+1, result)
		}
	}
}

func TestAFileOfNonsenseIsRefusedInBrief(t *testing.T) {
	t.Parallel()
	nowhere(t).with(strings.Repeat("x\n", 100_000)).run(2, "send -").says("more than 1000 bad lines", "line 1000: ").omits("line 1001: ")
	nowhere(t).with("\r\n\r\r\n{"+strings.Repeat(`"a":0,`, 200_000)).run(2, "send -").says("line 4: it is longer than 1 MiB")
}

func TestALineThatRepeatsAnEarlierOneIsCountedSo(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.env.Workers[0].Stop()
	line := `{"group":"demo","id":"a","action":"resume"}` + "\n"
	sh.with(strings.Repeat(line, linesAtOnce+2)).run(0, "send -").says(fmt.Sprintf("1 new, %d repeats", linesAtOnce+1))
}

// heapProbe ends a command at its first word, and notes what the heap then holds.
type heapProbe struct {
	stop context.CancelFunc
	live uint64
}

func (p *heapProbe) Write(text []byte) (int, error) {
	if p.live == 0 {
		p.live = liveHeap()
		p.stop()
	}
	return len(text), nil
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestSendHoldsLittleMoreThanTheFile(t *testing.T) {
	sh := start(t).with(strings.Repeat(`{"group":"demo","action":"resume"}`+"\n", 100_000))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	before, probe := liveHeap(), &heapProbe{stop: stop}
	if code := sh.execute(ctx, io.Discard, probe, "send", "-"); code != exitUnknown || probe.live > before+3*uint64(len(sh.stdin)) {
		t.Errorf("exit %d; the heap went from %d to %d bytes for a file of %d", code, before, probe.live, len(sh.stdin))
	}
}
