package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// inDir moves a command to the rig's dir.
	inDir = `cd "${SCALER_NODE_FILE%/*/*}" || exit 9; `
	// hold blocks until the test writes "go", or its dir has gone.
	hold = `while [ ! -e go ] && [ -d web ]; do sleep 0.05; done; `
)

func (r *rig) awaitLines(name string, count int) {
	r.Helper()
	r.until(name+" is written", func() bool { return len(r.lines(name)) >= count })
}

func (r *rig) wantLines(name string, want ...string) {
	r.Helper()
	if got := r.lines(name); !slices.Equal(got, want) {
		r.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func TestCommandsGetValuesAsVariablesOnly(t *testing.T) {
	t.Setenv("SCALER_NATS_TOKEN", "dummy")
	t.Setenv("INHERITED", "yes")
	const instanceType = `$(exit 1); "x`
	report := inDir + `env | grep -e ^SCALER_ -e ^INHERITED= >`
	r := newRig(t, spec{InstanceType: instanceType, Start: report + "started", Stop: "exit 1"})
	r.grow("a", 1, "", 1)
	r.await(providers.Ready)
	r.respec(spec{InstanceType: "newer", Stop: report + "stopped"})
	r.remove("web-a-0")
	for _, file := range []string{"started", "stopped"} {
		r.wantLines(file, "INHERITED=yes", "SCALER_ACCOUNT=dev", "SCALER_GROUP=web", "SCALER_INSTANCE_TYPE="+instanceType,
			"SCALER_NODE_DIR="+r.path(".scaler/web/jobs/web-a-0/own"),
			"SCALER_NODE_FILE="+r.path("web/web-a-0.json"), "SCALER_NODE_ID=web-a-0", "SCALER_NODE_NAME=web-a-0", "SCALER_STEP=a")
	}
}

func TestOnlyStartGetsTheTokenAndNoFileHasIt(t *testing.T) {
	t.Parallel()
	report := inDir + `echo "$SCALER_NODE_ID ${SCALER_NODE_URL-none} ${SCALER_NODE_TOKEN-none}" | sed s/dummy-token/token/ >>`
	r := newRig(t, spec{Start: report + "started", Stop: report + "stopped"})
	checkIn := &providers.CheckIn{URL: "https://scaler.invalid", Tokens: []string{"dummy-token-0", "dummy-token-1"}}
	_, err := r.p.Grow(t.Context(), r.group, providers.GrowStep{Key: "a-7", Count: 2, CheckIn: checkIn})
	must(t, err)
	r.await(providers.Ready)
	r.wantLines("started", "web-a-7-0 https://scaler.invalid token-0", "web-a-7-1 https://scaler.invalid token-1")
	r.remove("web-a-7-1")
	r.wantLines("stopped", "web-a-7-1 none none")
	must(t, filepath.WalkDir(r.dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if strings.Contains(string(content), "dummy-token") {
			t.Errorf("%s holds a token", path)
		}
		return err
	}))
}

func TestSlowStartRunsOnceAndBlocksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Start: inDir + `echo ran >>starts; ` + hold})
	for range 3 {
		if node := r.grow("a", 1, "", 1)[0]; node.State != providers.Pending {
			t.Fatalf("got %s", node.State)
		}
		r.reopen()
	}
	r.write("go", "")
	r.await(providers.Ready)
	r.grow("a", 1, "", 1)
	r.wantLines("starts", "ran")
}

func TestDaemonsHangNothing(t *testing.T) {
	t.Parallel()
	daemon := inDir + `(` + hold + `echo survived >>daemons) &`
	r := newRig(t, spec{Start: daemon, Stop: daemon})
	r.grow("a", 1, "", 1)
	r.await(providers.Ready)
	r.remove("web-a-0")
	r.write("go", "")
	r.awaitLines("daemons", 2)
}

func TestFailedStart(t *testing.T) {
	t.Parallel()
	for want, ending := range map[string]string{
		"exited with status 3":         "exit 3",
		"ended without an exit status": "kill -s KILL $PPID; " + hold, // its supervisor
	} {
		r := newRig(t, spec{Start: inDir + "echo password; " + ending, Stop: inDir + "echo ran >>stops"})
		r.grow("a", 1, "", 1)
		message := r.await(providers.Failed).Err.Error()
		const log = ".scaler/web/jobs/web-a-0/start/log"
		if !strings.Contains(message, want) || !strings.Contains(message, r.path(log)) || strings.Contains(message, "password") {
			t.Errorf("got %q, want %q and the log's name", message, want)
		}
		r.grow("a", 1, "", 1)
		r.wantLines(log, "password")
		r.remove("web-a-0")
		r.wantLines("stops", "ran")
		r.wantFiles()
	}
}

func TestRemoveEndsARunningStartFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{
		Start: inDir + `trap 'sleep 0.2; echo yes >ended; exit' TERM; echo yes >begun; ` + hold,
		Stop:  inDir + `test -e ended`,
	})
	r.grow("a", 1, "", 1)
	r.awaitLines("begun", 1)
	r.remove("web-a-0")
	r.wantFiles()
}

func TestLateStartOfARemovedNodeDoesNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Stop: "exit 1"})
	r.write("web/x.json", `{"id":"x","group":"web","hasStart":true}`)
	r.write("web/y.json", `{"id":"y","group":"web","hasStart":true}`)
	f := newFolder("dev", r.dir, "web")
	files, err := f.list(t.Context())
	must(t, err)
	r.tryRemove("x")
	must(t, os.Remove(r.path("web/y.json")))
	for _, file := range files {
		start := f.startJob(file)
		must(t, start.launch(t.Context(), inDir+"echo ran >>starts"))
		_, err := start.wait(t.Context(), time.Hour)
		must(t, err)
	}
	r.wantLines("starts")
}

func TestFailedStopKeepsOnlyItsNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Stop: `echo password; test "$SCALER_NODE_ID" = web-a-0`})
	r.grow("a", 2, "", 2)
	refused := r.tryRemove("web-a-0", "web-a-1")
	if err := refused["web-a-1"]; len(refused) != 1 || providers.KindOf(err) != providers.Transient || strings.Contains(err.Error(), "password") {
		t.Fatalf("got %v", refused)
	}
	r.wantFiles("web-a-1")
	r.respec(spec{Stop: "true"})
	r.remove("web-a-1")
	r.wantFiles()
}

// abandonRemove begins a removal, and gives up on it once its stop command is running.
func (r *rig) abandonRemove(id string) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := r.p.Remove(ctx, r.group, providers.RemoveStep{Key: "remove", IDs: []string{id}})
		done <- err
	}()
	r.awaitLines("stops", 1)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		r.Fatalf("got %v", err)
	}
	r.wantFiles(id)
}

func TestStopOutlivesItsCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Stop: inDir + `echo ran >>stops; ` + hold})
	r.write("web/x.json", "{}")
	age(t, r.dir, time.Hour)
	r.abandonRemove("x")
	r.write("go", "")
	r.remove("x")
	r.wantLines("stops", "ran")

	r.write("web/x.json", "{}") // another node of the same name
	r.remove("x")
	r.wantLines("stops", "ran", "ran")
}

func TestHungStopIsEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, spec{Stop: inDir + `echo ran >>stops; ` + hold})
	r.write("web/x.json", "{}")
	r.abandonRemove("x")
	age(t, r.path(".scaler"), stopLimit+time.Minute)
	r.respec(spec{Stop: "true"})
	if err := r.tryRemove("x")["x"]; providers.KindOf(err) != providers.Transient {
		t.Fatalf("got %v", err)
	}
	r.remove("x")
	r.wantFiles()
}
