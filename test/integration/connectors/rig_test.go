//go:build integration

// Package connectors runs each connector with real workers and gateways, on machines that are real processes.
package connectors

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/realgitea"
)

// TestMain runs the stories at once, as they mostly wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	proctest.MainWithoutRace(m)
}

// site is NATS, and a folder for workers and gateways to run in.
type site struct {
	*testing.T
	*scalertest.Env
	// dir has scaler.yaml, connectors.yaml and the machines, and is their working directory. bin is first on their PATH.
	dir, bin string
	// url leads to a gateway that is alive, as a load balancer would.
	url string
	// env is given to all that is started from now on, and by a worker to its machines.
	env      []string
	programs []*proctest.Process

	mu       sync.Mutex
	gateways []gateway
}

type gateway struct {
	*proctest.Process
	address string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir(), bin: t.TempDir(), Env: scalertest.Start(t, scalertest.Options{Workers: -1})}
	agent, err := filepath.Abs("../../../deploy/agent")
	proctest.Must(t, err)
	path := strings.Join([]string{s.bin, filepath.Dir(proctest.Tool(t, "curl")), os.Getenv("PATH")}, string(os.PathListSeparator))
	s.env = []string{"PATH=" + path, "no_proxy=*", "AGENT=" + agent, "TMPDIR=" + s.dir, "SCALER_NATS_URL=" + s.URL, "SCALER_LOG_LEVEL=debug"}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", s.liveGateway() },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusBadGateway)
		},
	})
	s.url = balancer.URL
	t.Cleanup(func() {
		s.killMachines()
		balancer.Close()
	})
	return s
}

func (s *site) liveGateway() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.gateways, func(g gateway) bool { return !g.Exited() }); i >= 0 {
		return s.gateways[i].address
	}
	return ""
}

// configure writes scaler.yaml: defaults that suit a connector, and then rest. A machine's agent runs job, or if that
// is empty the real scaler-runner.sh.
func (s *site) configure(job, rest string) {
	if job == "" {
		job = `"$AGENT/scaler-runner.sh"`
	}
	s.write("scaler.yaml", fmt.Sprintf(`
accounts:
  dev: {provider: local, dir: ./nodes}
defaults:
  reuse: never
  pollInterval: 200ms
  retry: {max: 2s}
  checkIn: {url: %q}
  drain: {via: nats}
  spec:
    start: MACHINE=$SCALER_NODE_ID sh "$AGENT/scaler-agent.sh" %s & ps -o pgid= $$ >"$SCALER_NODE_DIR/pgid"
    stop: kill -9 -$(tr -d ' ' <"$SCALER_NODE_DIR/pgid") || true
%s`, s.url, job, rest))
}

func (s *site) killMachines() {
	files, _ := filepath.Glob(filepath.Join(s.dir, "nodes/.scaler/*/jobs/*/own/pgid"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if group, _ := strconv.Atoi(strings.TrimSpace(string(text))); group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	proctest.WritePrograms(s, func() error { return os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o700) })
}

// read returns "" for a file that is not there yet.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s *site) command(program string, args ...string) proctest.Command {
	return proctest.Command{Path: proctest.Program(s, program), Args: args, Dir: s.dir, Env: s.env}
}

func (s *site) startWorker() *proctest.Process {
	worker := proctest.StartWorker(s, s.command("scaler-worker", "--config", "scaler.yaml", "--lease", "3s"))
	proctest.Must(s, worker.WaitReady(proctest.Context(s)))
	s.programs = append(s.programs, worker.Process)
	return worker.Process
}

// startGateway runs connectors.yaml. Calls go to the first gateway that is alive.
func (s *site) startGateway() *proctest.Process {
	address := fmt.Sprint("127.0.0.1:", proctest.FreePort(s))
	process := proctest.Start(s, s.command("scaler-publisher", "serve", "--listen", address, "--connectors", "connectors.yaml"))
	s.until("the gateway", func() bool { return strings.Contains(process.Stderr(), "serving http") })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateways, s.programs = append(s.gateways, gateway{process, address}), append(s.programs, process)
	return process
}

// startGitea writes gitea.token, and lets machines run Gitea's runner. It comes before the workers.
func (s *site) startGitea() *realgitea.Server {
	server, err := realgitea.Start(proctest.Context(s), proctest.Tool(s, "gitea"), s.TempDir())
	proctest.Must(s, err)
	s.Cleanup(func() {
		if s.Failed() {
			jobs, _ := server.Jobs(context.Background())
			runners, _ := server.Runners(context.Background())
			s.Log(jobs, runners, server.Stdout())
		}
		server.Kill()
	})
	env, err := realgitea.MachineEnv(proctest.Tool(s, "runner"), s.bin)
	proctest.Must(s, err)
	s.env = append(s.env, env...)
	s.write("gitea.token", server.Token+"\n")
	return server
}

// until looks seldom, since some conditions cost a call to a real server.
func (s *site) until(what string, holds func() bool) {
	s.Helper()
	ctx, tick := proctest.Context(s), time.Tick(100*time.Millisecond)
	for !holds() {
		select {
		case <-tick:
		case <-ctx.Done():
			statuses, _ := s.Client.Statuses(s.Context())
			s.Fatalf("waited in vain for %s, with the groups at %+v", what, statuses)
		}
	}
}

// awaitSpares waits until a group is exactly so many ready spares, in its record and at the provider.
func (s *site) awaitSpares(group string, count int) {
	s.Helper()
	s.until(fmt.Sprint(count, " spares and nothing else in ", group), func() bool {
		status, err := s.Client.Status(s.Context(), group)
		files, _ := proctest.NodeFiles(filepath.Join(s.dir, "nodes"), group)
		return err == nil && len(status.Claims) == 0 && len(files) == count && len(status.Nodes) == count &&
			!slices.ContainsFunc(status.Nodes, func(n events.NodeStatus) bool { return n.Use != "spare" || n.State != "ready" })
	})
}

// expectNoneLogged fails if a worker or a gateway has printed a secret.
func (s *site) expectNoneLogged(secrets ...string) {
	s.Helper()
	for _, program := range s.programs {
		for i, secret := range secrets {
			if strings.Contains(program.Stdout()+program.Stderr(), secret) {
				s.Errorf("secret %d is in a log", i)
			}
		}
	}
}
