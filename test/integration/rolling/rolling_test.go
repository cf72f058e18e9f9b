//go:build integration

// Package rolling replaces the last release's workers with today's while both releases' publishers use them.
package rolling

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/historytest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// There are enough groups under load for every worker to get some.
const loadedGroups = 12

const config = `
defaults:
  max: 1000
  pollInterval: 100ms
  resyncInterval: 1s
  spec: {bootTime: 200ms, stop: 'echo "$SCALER_NODE_ID" >>"stopped-$SCALER_GROUP"'}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 500ms, limits: {nodes: 5000}}
groups:
  by-hand: {}
  drifting: {}
`

// site is one installation. Its workers and publishers are run from either folder of programs.
type site struct {
	*testing.T
	dir, url        string
	released, today string
}

func TestRollingUpdateUnderLoad(t *testing.T) {
	build := exec.Command("sh", "../../../.ci/build-released")
	build.Stderr = os.Stderr
	folder, err := build.Output()
	proctest.Must(t, err)
	s := &site{
		T: t, dir: t.TempDir(), url: proctest.StartNATS(t, 0).URL(),
		released: filepath.Join(strings.TrimSpace(string(folder)), "bin"), today: filepath.Dir(proctest.Program(t, "scaler-worker")),
	}
	var groups []string
	for i := range loadedGroups {
		groups = append(groups, fmt.Sprint("g", i))
	}
	proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "scaler.yaml"), []byte(config+"  "+strings.Join(groups, ": {}\n  ")+": {}\n"), 0o600))

	first, second := s.startWorker(s.released), s.startWorker(s.released)
	load := s.startLoad(groups)
	load.awaitProgress()
	s.usePublishers("before", s.today, s.released)
	s.expectStatus(s.today, "by-hand", 1)

	s.startWorker(s.today)
	load.awaitProgress()
	first.Terminate(t)
	load.awaitProgress()
	s.expectWorkersAgree()

	s.startWorker(s.today)
	load.awaitProgress()
	second.Kill()
	load.awaitProgress()
	s.usePublishers("after", s.released, s.today)
	s.expectStatus(s.today, "by-hand", 2)
	// The released status may refuse a newer record, if it says why.
	status := proctest.Start(t, proctest.Command{Path: filepath.Join(s.released, "scaler-publisher"), Args: []string{"status", "by-hand", "--nats-url", s.url}})
	_, err = status.Wait(proctest.Context(t))
	proctest.Must(t, err)
	if !strings.Contains(status.Stderr(), "newer format") {
		s.expectStatus(s.released, "by-hand", 2)
	}

	load.stopAndJudge()
	historytest.Await(t, load.conn, "drifting", []string{"stranger"}, nil)
}

func (s *site) startWorker(programs string) *proctest.Worker {
	worker := proctest.StartWorker(s, proctest.Command{
		Path: filepath.Join(programs, "scaler-worker"), Dir: s.dir, Args: []string{"--config", "scaler.yaml", "--nats-url", s.url, "--lease", "4s"},
	})
	proctest.Must(s, worker.WaitReady(proctest.Context(s)))
	return worker
}

// publish runs a publisher, which must exit with the given code, and returns the JSON that it printed.
func publish[T events.Result | events.Status](s *site, programs string, code int, line string) (printed T) {
	s.Helper()
	process := proctest.Run(s, code, proctest.Command{
		Path: filepath.Join(programs, "scaler-publisher"), Args: append(strings.Fields(line), "--json", "--nats-url", s.url),
	})
	proctest.Must(s, json.Unmarshal([]byte(process.Stdout()), &printed))
	return printed
}

// usePublishers leaves by-hand with one node more. Whatever one publisher sends, the other repeats and reads.
func (s *site) usePublishers(phase, sender, other string) {
	size := len(s.nodes("by-hand"))
	for i, step := range []struct {
		line       string
		code, size int
	}{
		{"add by-hand 2", 0, size + 2},
		{"claim by-hand job 1 --ttl 2h", 0, size + 3},
		{"remove by-hand 1", 0, size + 2},
		{"set by-hand 1001", 1, size + 2},
		{"release by-hand job", 0, size + 1},
	} {
		id := fmt.Sprint(phase, "-", i)
		result := publish[events.Result](s, sender, step.code, step.line+" --wait --id "+id)
		repeat := publish[events.Result](s, other, step.code, step.line+" --wait --id "+id)
		read := publish[events.Result](s, sender, step.code, "result by-hand "+id)
		if result.TargetAfter != step.size || repeat.Sequence != result.Sequence || read.Sequence != result.Sequence {
			s.Errorf("%s: got %+v, then %+v and %+v; want one result with a target of %d", step.line, result, repeat, read, step.size)
		}
		s.until("by-hand to follow "+step.line, func() bool { return len(s.nodes("by-hand")) == step.size })
	}
}

func (s *site) expectStatus(programs, group string, size int) {
	s.Helper()
	s.until(fmt.Sprintf("the status of %s to show %d nodes in its first epoch", group, size), func() bool {
		status := publish[events.Status](s, programs, 0, "status "+group)
		return status.Served && status.Epoch == 1 && status.Base == size && status.Ready == size && len(status.Nodes) == size
	})
}

// expectWorkersAgree drops a node in. Drift is adopted only while all workers read the same settings from the file.
func (s *site) expectWorkersAgree() {
	folder := filepath.Join(s.dir, "nodes", "drifting")
	proctest.Must(s, os.MkdirAll(folder, 0o700))
	proctest.Must(s, os.WriteFile(filepath.Join(folder, "stranger.json"), []byte("{}"), 0o600))
	s.expectStatus(s.today, "drifting", 1)
}

func (s *site) nodes(group string) []string {
	ids, err := proctest.NodeFiles(filepath.Join(s.dir, "nodes"), group)
	proctest.Must(s, err)
	return ids
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	if proctest.Until(proctest.Context(s), holds) != nil {
		s.Fatalf("waited in vain for %s", what)
	}
}

func (s *site) expectNodes(what string, got, want []string) {
	s.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}
