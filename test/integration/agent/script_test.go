//go:build integration

package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	secret = "a secret\x00with no newline"
	// cutOff stands for a status of 200 whose body stops short.
	cutOff = 0
	// hold is a job that runs until it is ended.
	hold = `echo ran >>runs; trap 'echo >ended; exit' TERM; echo >holding; while :; do sleep 0.1; done`
)

// machine is a folder, a shell, and a gateway that gives each route's statuses in turn, and then its last one again.
type machine struct {
	*testing.T
	shell    []string
	dir, url string

	mu       sync.Mutex
	statuses map[string][]int
	calls    map[string]int
}

func inEachShell(t *testing.T, statuses map[string][]int, test func(*machine)) {
	t.Parallel()
	for name, args := range map[string][]string{"dash": nil, "busybox": {"sh"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &machine{T: t, shell: append([]string{proctest.Tool(t, name)}, args...), dir: t.TempDir(), statuses: statuses, calls: map[string]int{}}
			server := httptest.NewServer(m)
			t.Cleanup(server.Close)
			m.url = server.URL
			proctest.Must(t, os.Mkdir(filepath.Join(m.dir, "tmp"), 0o700))
			test(m)
		})
	}
}

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	route, status := path.Base(r.URL.Path), http.StatusOK
	if (r.Method == http.MethodGet) != (route == "bootstrap") || r.URL.Path != "/v1/node/"+route || r.Header.Get("Authorization") != "Bearer "+token {
		m.Errorf("the agent sent %s %s with %v", r.Method, r.URL, r.Header)
	}
	if statuses := m.statuses[route]; statuses != nil {
		status = statuses[min(m.calls[route], len(statuses)-1)]
	}
	m.calls[route]++
	w.Header().Set("Retry-After", "1")
	switch status {
	case cutOff:
		w.Header().Set("Content-Length", "1000")
		status = http.StatusOK
	case http.StatusBadGateway:
		w.Header().Set("Retry-After", "3600")
	}
	w.WriteHeader(status)
	_, _ = w.Write([]byte(secret))
}

func (m *machine) count(route string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls[route]
}

func (m *machine) await(route string, count int) {
	m.Helper()
	until(m.T, "calls of "+route, func() bool { return m.count(route) >= count })
}

func (m *machine) awaitFile(name string) {
	m.Helper()
	until(m.T, "the file "+name, func() bool { return read(m.dir, name) != "" })
}

func (m *machine) command(job ...string) proctest.Command {
	agent, err := filepath.Abs(script)
	proctest.Must(m, err)
	return proctest.Command{Path: m.shell[0], Args: slices.Concat(m.shell[1:], []string{agent}, job), Dir: m.dir, Env: []string{
		pathWithCurl(m.T), "no_proxy=*", "TMPDIR=" + filepath.Join(m.dir, "tmp"),
		"SCALER_NODE_URL=" + m.url + "/", "SCALER_NODE_TOKEN=" + token, "SCALER_NODE_DIR=" + filepath.Join(m.dir, "it's state"),
	}}
}

func (m *machine) start(job string) *proctest.Process {
	return proctest.Start(m, m.command("sh", "-c", job))
}

func (m *machine) expect(name, want string) {
	m.Helper()
	if got := read(m.dir, name); got != want {
		m.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (m *machine) expectNoBootstrapData() {
	m.Helper()
	if left, err := os.ReadDir(filepath.Join(m.dir, "tmp")); len(left) > 0 || err != nil {
		m.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAFailingJobRunsOnceThroughOutages(t *testing.T) {
	inEachShell(t, map[string][]int{"bootstrap": {503, 204, cutOff, 429, 200}, "done": {503, 401, cutOff, 200}}, func(m *machine) {
		agent := m.start(`echo ran >>runs; cp "$SCALER_BOOTSTRAP_FILE" got; ls -ld "${SCALER_BOOTSTRAP_FILE%/*}" | cut -c-10 >mode; env >env; exit 7`)
		until(m.T, "done", func() bool { return strings.Contains(agent.Stderr(), "said done") })
		m.expect("runs", "ran\n")
		m.expect("got", secret)
		m.expect("mode", "drwx------\n")
		m.expectNoBootstrapData()
		m.await("check-in", m.count("check-in")+2)
		if m.count("bootstrap") != 5 || m.count("done") != 4 {
			m.Errorf("it asked for its data %d times and said done %d times", m.count("bootstrap"), m.count("done"))
		}
		if shown := read(m.dir, "env") + agent.Stdout() + agent.Stderr(); strings.Contains(shown, token) || strings.Contains(shown, "a secret") {
			m.Error("the token or the secret is in the job's environment or the agent's output")
		}
	})
}

func TestAfterAPowerCutItSaysDoneAndRunsNothing(t *testing.T) {
	inEachShell(t, nil, func(m *machine) {
		first := m.start(hold)
		m.awaitFile("holding")
		m.await("check-in", m.count("check-in")+2)
		first.Kill()
		if m.count("done") != 0 {
			m.Error("it said done while the job ran")
		}
		m.start(hold)
		m.await("done", 1)
		m.expect("runs", "ran\n")
		if m.count("bootstrap") != 1 {
			m.Error("it had a second secret made")
		}
	})
}

func TestOnlyFiveRefusalsInARowStopIt(t *testing.T) {
	checkIns := []int{200, 401, 401, 401, 401, 502, 401}
	inEachShell(t, map[string][]int{"check-in": checkIns}, func(m *machine) {
		m.start(hold).ExpectExit(m, 3)
		if got, want := m.count("check-in"), len(checkIns)+4; got != want {
			m.Errorf("it checked in %d times, want %d", got, want)
		}
		m.awaitFile("ended")
		m.expectNoBootstrapData()
	})
}

func TestASignalEndsItAndItsJob(t *testing.T) {
	inEachShell(t, nil, func(m *machine) {
		agent := m.start(hold)
		m.awaitFile("holding")
		agent.Signal(syscall.SIGTERM)
		agent.ExpectExit(m, 143)
		m.awaitFile("ended")
		m.expectNoBootstrapData()
		m.expect("it's state/agent.pid", "")
	})
}

func TestAJobCanBeInterrupted(t *testing.T) {
	inEachShell(t, nil, func(m *machine) {
		if len(m.shell) > 1 {
			m.Skip("busybox may run its own env, which cannot restore a signal")
		}
		m.start(`trap 'echo yes >interrupted' INT; kill -s INT $$`)
		m.await("done", 1)
		m.expect("interrupted", "yes\n")
	})
}

func TestWithoutACommandItOnlyChecksIn(t *testing.T) {
	inEachShell(t, nil, func(m *machine) {
		proctest.Start(m, m.command())
		m.await("check-in", 3)
		if m.count("bootstrap")+m.count("done") > 0 {
			m.Error("it asked for its data, or said done")
		}
	})
}

func TestAWrongSetUpNeverChecksIn(t *testing.T) {
	inEachShell(t, nil, func(m *machine) {
		for _, c := range []struct{ env, job, says string }{
			{"SCALER_NODE_TOKEN={{scaler.token}}", "true", "give the group checkIn"},
			{"SCALER_NODE_URL=", "true", "gateway's URL"},
			{"SCALER_NODE_DIR=/dev/null/state", "true", "SCALER_NODE_DIR"},
			{"TMPDIR=/dev/null/tmp", "true", "TMPDIR"},
			{"A=b", "no-such-job", "cannot find no-such-job"},
			{"A=b", "./no-such-job", "cannot find ./no-such-job"},
		} {
			command := m.command(c.job)
			command.Env = append(command.Env, c.env)
			if said := proctest.Run(m, 2, command).Stderr(); !strings.Contains(said, c.says) {
				m.Errorf("%+v: it said %q", c, said)
			}
		}
		if m.count("check-in") > 0 {
			m.Error("it checked in")
		}
	})
}
