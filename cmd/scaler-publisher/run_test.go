package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/scalertest"
)

const testConfig = `
defaults:
  pollInterval: 20ms
  retry: {initial: 10ms, max: 20ms, attempts: 3}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  demo: {account: dev, max: 10}
  flaky: {account: dev, max: 10, spec: {failCreates: 1}}
  scarce: {account: dev, max: 10, spec: {stock: 2}}
  slow: {account: dev, max: 10, spec: {bootTime: 1h}}
  warm: {account: dev, max: 10, scaleDownDelay: 1h}
`

// The tests expect what the optional reads bring, however busy the machine is.
func init() { patience = time.Minute }

// shell runs the command in this process, against one NATS.
type shell struct {
	t     *testing.T
	env   *scalertest.Env
	url   string
	stdin string
}

func start(t *testing.T) shell {
	env := scalertest.Start(t, scalertest.Options{Config: testConfig})
	return shell{t: t, env: env, url: env.URL}
}

func (s shell) with(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) execute(ctx context.Context, stdout, stderr io.Writer, args ...string) int {
	root := newRootCommand()
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(stdout)
	root.SetErr(stderr)
	return cli.Execute(ctx, root, append([]string{args[0], "--nats-url=" + s.url}, args[1:]...))
}

type output struct {
	t              *testing.T
	stdout, stderr string
}

// run splits line at spaces, adds the other arguments as they are, and requires the exit code.
func (s shell) run(code int, line string, more ...string) output {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	if got := s.execute(ctx, &stdout, &stderr, append(strings.Fields(line), more...)...); got != code {
		s.t.Fatalf("%s %q: exit %d, want %d\n%s%s", line, more, got, code, &stdout, &stderr)
	}
	return output{t: s.t, stdout: stdout.String(), stderr: stderr.String()}
}

// runUntil repeats a command that succeeds until it says text.
func (s shell) runUntil(line, text string) output {
	s.t.Helper()
	var last output
	eventually(s.t, line+" says "+text, func() bool {
		last = s.run(0, line)
		return strings.Contains(last.stdout, text)
	})
	return last
}

func (s shell) wantNodes(group string, want int) {
	s.t.Helper()
	if files, _ := filepath.Glob(filepath.Join(s.env.Dir, "nodes", group, "*.json")); len(files) != want {
		s.t.Fatalf("%s has %d nodes, want %d", group, len(files), want)
	}
}

func (o output) says(texts ...string) output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Errorf("%q is missing from:\n%s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

func (o output) omits(texts ...string) output {
	o.t.Helper()
	for _, text := range texts {
		if strings.Contains(o.stdout+o.stderr, text) {
			o.t.Errorf("%q is in:\n%s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

// decode requires standard output to be exactly count lines of JSON.
func decode[T any](o output, count int) []T {
	o.t.Helper()
	var values []T
	for line := range strings.Lines(o.stdout) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			o.t.Fatalf("%q: %v", line, err)
		}
		values = append(values, value)
	}
	if len(values) != count {
		o.t.Fatalf("%d values, want %d:\n%s", len(values), count, o.stdout)
	}
	return values
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// transcript can be read while a command writes to it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) has(text string) func() bool {
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return strings.Contains(t.text.String(), text)
	}
}
