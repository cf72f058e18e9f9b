//go:build integration

package agent

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	timeout = 6 * time.Second
	// The commands are those of the docs, but that start also tells the test each token.
	config = `
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  ci:
    max: 5
    reuse: never
    spares: 1
    pollInterval: 100ms
    checkIn: {url: "http://%s", timeout: %s}
    spec:
      start: |
        echo "$SCALER_NODE_TOKEN" >>tokens
        dash "$AGENT" sh -c 'echo "$SCALER_NODE_ID $(cat "$SCALER_BOOTSTRAP_FILE")" >>runs; until [ -e finish ]; do sleep 0.1; done' &
      stop: kill "$(cat "$SCALER_NODE_DIR/agent.pid")" || true
`
	secretMark = "the-secret-of-"
)

// site is a worker and a gateway, as processes, with the group ci.
type site struct {
	*testing.T
	*scalertest.Env
	dir, address string
	programs     []*proctest.Process
}

func (s *site) run(program string, args ...string) *proctest.Process {
	agent, err := filepath.Abs(script)
	proctest.Must(s, err)
	process := proctest.Start(s, proctest.Command{Path: proctest.Program(s, program), Args: args, Dir: s.dir, Env: []string{
		pathWithCurl(s.T), "no_proxy=*", "AGENT=" + agent, "TMPDIR=" + s.dir, "SCALER_NATS_URL=" + s.URL, "SCALER_LOG_LEVEL=debug",
	}})
	s.programs = append(s.programs, process)
	return process
}

func (s *site) startGateway() *proctest.Process {
	return s.run("scaler-publisher", "serve", "--listen", s.address)
}

func (s *site) nodeFiles() []string {
	ids, err := proctest.NodeFiles(filepath.Join(s.dir, "nodes"), "ci")
	proctest.Must(s, err)
	return ids
}

// awaitSpare waits until the group is one ready spare, which is none of the earlier nodes, and returns its id.
func (s *site) awaitSpare(earlier ...string) (id string) {
	s.Helper()
	until(s.T, "a new spare and no other node", func() bool {
		status, err := s.Client.Status(s.Context(), "ci")
		if err != nil || len(status.Nodes) != 1 {
			return false
		}
		node := status.Nodes[0]
		id = node.ID
		return node.Use == "spare" && node.State == "ready" && node.CheckIn == "heard" && !slices.Contains(earlier, id)
	})
	return id
}

// killAgent ends the process group that the node's start began, if its agent still runs.
func (s *site) killAgent(id string) {
	file := filepath.Join(s.dir, "nodes/.scaler/ci/jobs", id, "own/agent.pid")
	pid, _ := strconv.Atoi(strings.TrimSpace(read(file)))
	if group, err := syscall.Getpgid(pid); pid > 0 && err == nil {
		_ = os.Remove(file)
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

func TestAMachinesLife(t *testing.T) {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir(), address: fmt.Sprint("127.0.0.1:", proctest.FreePort(t))}
	text := fmt.Sprintf(config, s.address, timeout)
	s.Env = scalertest.Start(t, scalertest.Options{Config: text, Workers: -1})
	proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "scaler.yaml"), []byte(text), 0o600))
	// All that reaches a stream is published, so this hears what a stream has since dropped too.
	published, err := s.Conn.SubscribeSync("scale.>")
	proctest.Must(t, err)
	t.Cleanup(func() {
		for _, id := range s.nodeFiles() {
			s.killAgent(id)
		}
	})
	s.run("scaler-worker", "--config", "scaler.yaml", "--listen", fmt.Sprint("127.0.0.1:", proctest.FreePort(t)))
	go func() {
		_ = s.Client.ServeBootstrap(t.Context(), "ci", "web", func(_ context.Context, asked events.BootstrapRequest) ([]byte, error) {
			return []byte(secretMark + asked.Claim + "-on-" + asked.Node.ID), nil
		})
	}()

	t.Log("a spare is ready once its agent gets through")
	until(t, "an agent to find no gateway", func() bool {
		ids := s.nodeFiles()
		return len(ids) == 1 && strings.Contains(read(s.dir, "nodes/.scaler/ci/jobs", ids[0], "start/log"), "check-in: no answer")
	})
	if status, err := s.Client.Status(t.Context(), "ci"); err != nil || status.Ready != 0 {
		t.Fatalf("before any check-in: %d ready, %v", status.Ready, err)
	}
	gateway := s.startGateway()
	first := s.awaitSpare()

	t.Log("a claim gets it, and it runs the job with its own secret")
	result, err := s.Client.Do(proctest.Context(t), "ci", events.Request{Source: "web", Action: events.Claim, Name: "job-812", Count: 1, TTL: time.Hour})
	if err != nil || result.Outcome != events.Completed {
		t.Fatalf("the claim: %+v, %v", result, err)
	}
	until(t, "the job", func() bool { return read(s.dir, "runs") != "" })

	t.Log("an outage of the gateway, longer than the timeout, deletes nothing")
	until(t, "the next spare", func() bool {
		status, err := s.Client.Status(t.Context(), "ci")
		return err == nil && status.Ready == 2
	})
	before := s.nodeFiles()
	gateway.Kill()
	time.Sleep(timeout * 3 / 2)
	s.startGateway()
	time.Sleep(timeout * 3 / 2)
	if after := s.nodeFiles(); !slices.Equal(after, before) {
		t.Fatalf("the nodes were %v, and are %v", before, after)
	}

	t.Log("the job ends, and its node is deleted")
	proctest.Must(t, os.WriteFile(filepath.Join(s.dir, "finish"), nil, 0o600))
	second := s.awaitSpare(first)
	until(t, "stop to end the agent", func() bool { return read(s.dir, "nodes/.scaler/ci/jobs", first, "own/agent.pid") == "" })

	t.Log("a node whose agent is killed is replaced")
	s.killAgent(second)
	third := s.awaitSpare(first, second)
	if files := s.nodeFiles(); !slices.Equal(files, []string{third}) {
		t.Errorf("the nodes are %v, want only %s", files, third)
	}
	if runs, want := read(s.dir, "runs"), first+" "+secretMark+"job-812-on-"+first+"\n"; runs != want {
		t.Errorf("the jobs were %q, want %q", runs, want)
	}
	s.expectDiscretion(published)
}

func (s *site) expectDiscretion(published *nats.Subscription) {
	tokens := strings.Fields(read(s.dir, "tokens"))
	if len(slices.Compact(slices.Sorted(slices.Values(tokens)))) != 3 {
		s.Errorf("three nodes had the tokens %v", tokens)
	}
	screen := func(place, text string) {
		for _, private := range append(tokens, secretMark) {
			if strings.Contains(text, strings.TrimPrefix(private, "ci.")) {
				s.Errorf("%s holds %s", place, private)
			}
		}
	}
	count, _, err := published.Pending()
	if err != nil || count == 0 {
		s.Fatalf("heard %d messages: %v", count, err)
	}
	for range count {
		message, err := published.NextMsg(proctest.Patience)
		proctest.Must(s, err)
		screen("a message on "+message.Subject, fmt.Sprint(message.Subject, message.Header, string(message.Data)))
	}
	for _, program := range s.programs {
		screen("a program's log", program.Stdout()+program.Stderr())
	}
	proctest.Must(s, filepath.WalkDir(filepath.Join(s.dir, "nodes"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			screen(path, path+read(path))
		}
		return err
	}))
}
