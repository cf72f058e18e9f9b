package process

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// newCommandSite has one group, g0, whose commands note their node in the files starts and stops, and then run the rest.
func newCommandSite(t *testing.T, restOfStart, restOfStop string) site {
	t.Helper()
	s := site{dir: t.TempDir()}
	proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "scaler.yaml"), []byte(`
defaults: {pollInterval: 100ms, resyncInterval: 1s, retry: {initial: 50ms, max: 500ms}}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 500ms}
groups:
  g0:
    max: 40
    spec:
      start: echo "$SCALER_NODE_ID" >>starts; `+restOfStart+`
      stop: echo "$SCALER_NODE_ID" >>stops; `+restOfStop+`
`), 0o600))
	return s
}

func (s site) noted(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, file)) // It is absent until a command has run.
	return slices.Sorted(strings.FieldsSeq(string(text)))
}

const untilGo = "while [ ! -e go ] && [ -e scaler.yaml ]; do sleep 0.2; done"

func TestEachStartRunsOnceWhateverBefallsItsWorker(t *testing.T) {
	t.Parallel()
	const count = 30
	for name, c := range map[string]struct {
		files  int
		befall func(*proctest.Process)
		start  string
		failed int
	}{
		"killed at the first file": {1, (*proctest.Process).Kill, "true", 0},
		"killed at the last file":  {count, (*proctest.Process).Kill, "true", 0},
		"frozen":                   {count, (*proctest.Process).Freeze, "true", 0},
		"killed, with a failure":   {1, (*proctest.Process).Kill, "! mkdir failed-once", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, url := newCommandSite(t, c.start, "true"), proctest.StartNATS(t, 0).URL()
			first := s.startWorker(t, "--nats-url", url, "--lease", "3s")
			waitReady(t, first)
			sender := newSender(t, url)
			sender.add("g0", "fill", count)
			for ctx := proctest.Context(t); len(s.nodes(t, "g0")) < c.files; time.Sleep(100 * time.Microsecond) {
				proctest.Must(t, ctx.Err())
			}
			c.befall(first.Process)

			s.startWorker(t, "--nats-url", url, "--lease", "3s")
			sender.expectCompleted("g0", "fill")
			first.Thaw()
			eventually(t, "the failed node to go", func() bool { return len(s.nodes(t, "g0")) == count })
			made := slices.Sorted(slices.Values(append(s.nodes(t, "g0"), s.noted("stops")...)))
			if starts := s.noted("starts"); len(made) != count+c.failed || !slices.Equal(starts, made) {
				t.Errorf("start ran for %v, want once for each of %d nodes: %v", starts, count+c.failed, made)
			}
		})
	}
}

func TestSlowCommandsFinishWithoutTheirWorker(t *testing.T) {
	t.Parallel()
	s, url := newCommandSite(t, untilGo, untilGo), proctest.StartNATS(t, 0).URL()
	worker := s.startWorker(t, "--nats-url", url, "--lease", "3s")
	waitReady(t, worker)
	sender := newSender(t, url)
	killDuring := func(command string) {
		eventually(t, command, func() bool { return len(s.noted(command)) >= 5 })
		worker.Kill()
		proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "go"), nil, 0o600))
	}

	sender.add("g0", "fill", 5)
	killDuring("starts")
	worker = s.startWorker(t, "--nats-url", url, "--lease", "3s")
	sender.expectCompleted("g0", "fill")
	made := s.nodes(t, "g0")

	proctest.Must(t, os.Remove(filepath.Join(s.dir, "go")))
	sender.send("g0", `{"id":"empty","action":"set","size":0}`)
	killDuring("stops")
	eventually(t, "the stopped nodes' files to go", func() bool { return len(s.nodes(t, "g0")) == 0 })
	s.startWorker(t, "--nats-url", url, "--lease", "3s")
	if result := sender.expectCompleted("g0", "empty"); result.RemovedCount != 5 {
		t.Errorf("got %+v, want 5 nodes removed", result)
	}
	if starts, stops := s.noted("starts"), s.noted("stops"); !slices.Equal(starts, made) || !slices.Equal(stops, made) {
		t.Errorf("start ran for %v and stop for %v, want each once for %v", starts, stops, made)
	}
}

func TestCheckWarnsOfCommandsWithNoShell(t *testing.T) {
	t.Parallel()
	check := func(s site, env ...string) string {
		command := proctest.Command{Path: proctest.Program(t, "scaler-worker"), Dir: s.dir, Args: []string{"check", "--config", "scaler.yaml"}, Env: env}
		return proctest.Run(t, 0, command).Stderr()
	}
	commands, bare := newCommandSite(t, "true", "true"), "PATH="+t.TempDir()
	said := check(commands, bare)
	for _, want := range []string{"scaler.yaml:9", "spec.start", "spec.stop", "needs a shell"} {
		if !strings.Contains(said, want) {
			t.Errorf("with no sh, check said %q, want %q", said, want)
		}
	}
	if said := check(commands) + check(newSite(t, 1, 0), bare); strings.Contains(said, "shell") {
		t.Errorf("with a shell, or no command, check said %q", said)
	}
}

func TestARequestThatNeedsAMissingShellFails(t *testing.T) {
	t.Parallel()
	s, url := newCommandSite(t, "true", "true"), proctest.StartNATS(t, 0).URL()
	args := []string{"--config", "scaler.yaml", "--nats-url", url}
	waitReady(t, proctest.StartWorker(t, proctest.Command{Dir: s.dir, Args: args, Env: []string{"PATH=" + t.TempDir()}}))
	add := proctest.Run(t, 1, proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Args: []string{"add", "g0", "1", "--wait", "--nats-url", url}})
	if said := add.Stdout() + add.Stderr(); !strings.Contains(said, "needs a shell") {
		t.Errorf("the publisher said %q", said)
	}
	s.expectSize(t, "g0", 0)
}
