package proctest

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/embedded"
)

const (
	// Patience bounds each wait in a test. It only has to tell slow from never.
	Patience = 2 * time.Minute
	// shownBytes is how much of the end of each stream a failed test prints.
	shownBytes = 32 << 10
)

// Context ends with the test, or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WritePrograms starts no process while files are written that will be run. A child of another test would
// have them open for a moment, in which running one fails with "text file busy".
func WritePrograms(t testing.TB, write func() error) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, write())
}

// FreePort is [embedded.FreePort] for a test.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := embedded.FreePort()
	Must(t, err)
	return port
}

// StartNATS runs a server in the test's own process until the test ends.
func StartNATS(t testing.TB, port int) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir(), Port: port})
	Must(t, err)
	t.Cleanup(server.Stop)
	return server
}

// Start runs a command until the test ends. Its output is shown if the test fails.
func Start(t testing.TB, command Command) *Process {
	t.Helper()
	process, err := Launch(command)
	Must(t, err)
	adopt(t, process)
	return process
}

// StartWorker is [Start] for scaler-worker, whose path it fills in if there is none. It does not wait for the worker to be ready.
func StartWorker(t testing.TB, command Command) *Worker {
	t.Helper()
	if command.Path == "" {
		command.Path = Program(t, "scaler-worker")
	}
	worker, err := LaunchWorker(command)
	Must(t, err)
	adopt(t, worker.Process)
	return worker
}

// Run runs a command to its end, and fails the test unless it exits with the given code.
func Run(t testing.TB, want int, command Command) *Process {
	t.Helper()
	process := Start(t, command)
	process.ExpectExit(t, want)
	return process
}

// ExpectExit waits for the process to end, and fails the test unless it exits with the given code.
func (p *Process) ExpectExit(t testing.TB, want int) {
	t.Helper()
	code, err := p.Wait(Context(t))
	Must(t, err)
	if code != want {
		t.Fatalf("%s exited with %d, want %d", p.cmd, code, want)
	}
}

// Terminate sends SIGTERM, and fails the test unless the process exits with 0.
func (p *Process) Terminate(t testing.TB) {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	p.ExpectExit(t, 0)
}

func adopt(t testing.TB, p *Process) {
	t.Cleanup(func() {
		p.Kill()
		stderr := p.Stderr()
		// A killed process never gets to turn a race into its exit code.
		if at := strings.Index(stderr, "WARNING: DATA RACE"); at >= 0 {
			t.Errorf("%s has a data race:\n%s", p.cmd, stderr[at:min(len(stderr), at+shownBytes)])
		}
		if t.Failed() {
			t.Logf("%s (pid %d)\n%s%s", p.cmd, p.cmd.Process.Pid, tail(p.Stdout()), tail(stderr))
		}
	})
}

func tail(text string) string { return text[max(0, len(text)-shownBytes):] }
