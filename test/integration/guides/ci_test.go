//go:build integration

// Package guides runs the guides that need an outside program.
package guides

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/guidetest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const jobs, spares = 150, 5

func TestMain(m *testing.M) { proctest.MainWithoutRace(m) }

// pool is the CI guide under way.
type pool struct {
	*guidetest.Guide
	t      *testing.T
	scaler *client.Client
}

func openPool(t *testing.T) *pool {
	url := proctest.StartNATS(t, proctest.FreePort(t)).URL()
	conn, err := nats.Connect(url)
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	p := &pool{t: t}
	p.scaler, err = client.New(conn, client.Options{})
	proctest.Must(t, err)
	agent, err := filepath.Abs("../../../deploy/agent")
	proctest.Must(t, err)

	p.Guide = guidetest.Open(t, "../../../examples/ci-runners.md",
		"SCALER_NATS_URL="+url, "TMPDIR="+t.TempDir(), "TOOLS="+agent+":"+filepath.Dir(proctest.Tool(t, "curl")))
	t.Cleanup(p.killAgents)
	p.Run("PATH=$PATH:$TOOLS")
	gateway := fmt.Sprint("127.0.0.1:", proctest.FreePort(t))
	for i, block := range p.Blocks {
		p.Blocks[i] = strings.ReplaceAll(block, "127.0.0.1:8081", gateway)
	}
	return p
}

func (p *pool) glob(pattern string) []string {
	files, err := filepath.Glob(filepath.Join(p.Dir, pattern))
	proctest.Must(p.t, err)
	return files
}

func (p *pool) agents() []string { return p.glob("nodes/.scaler/ci/jobs/*/own/agent.pid") }

// killAgents ends what the shell's end does not: each agent has a session of its own.
func (p *pool) killAgents() {
	p.Kill() // Or the workers would start more.
	for _, file := range p.agents() {
		text, _ := os.ReadFile(file)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		if group, err := syscall.Getpgid(pid); pid > 0 && err == nil {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

// awaitSpares waits until the group is its ready spares and nothing else, and returns their ids.
func (p *pool) awaitSpares() (ids []string) {
	p.t.Helper()
	var status events.Status
	err := proctest.Until(proctest.Context(p.t), func() bool {
		status, _ = p.scaler.Status(p.t.Context(), "ci")
		return status.Spares.Ready == spares && len(status.Nodes) == spares && len(status.Claims)+len(status.Open) == 0
	})
	if err != nil {
		p.t.Fatalf("the group is not just its spares: %+v", status)
	}
	p.ExpectNodes("ci", spares)
	for _, node := range status.Nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

// machineOf returns the one node that a claim was given.
func (p *pool) machineOf(job string) string {
	p.t.Helper()
	result, err := p.scaler.Result(p.t.Context(), "ci", events.DefaultSource, "start-"+job)
	if err != nil || result.Outcome != events.Completed || len(result.Nodes) != 1 {
		p.t.Fatalf("the claim of job %s: %+v, %v", job, result, err)
	}
	return result.Nodes[0].ID
}

func TestCIRunners(t *testing.T) {
	p := openPool(t)
	p.Next()
	p.Next()
	first := p.awaitSpares()
	p.Next()
	if machine := p.machineOf("1"); !slices.Contains(first, machine) {
		t.Errorf("the first job got %s, which is none of the spares %v", machine, first)
	}

	p.Next()
	p.Next()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return len(p.glob("finished/*")) >= jobs/5 }))
	if len(p.glob("finished/*")) == jobs {
		t.Fatal("the jobs ended before the workers could be killed")
	}
	p.Next()
	p.awaitSpares()
	p.Next()
	last := p.awaitSpares()
	p.Next("5 of 5")

	served := map[string]string{p.machineOf("stuck"): "stuck"}
	for n := 1; n <= jobs; n++ {
		job := strconv.Itoa(n)
		machine := p.machineOf(job)
		if other, used := served[machine]; used || slices.Contains(last, machine) {
			t.Errorf("%s had job %s, and also job %q or a place among the spares %v", machine, job, other, last)
		}
		served[machine] = job
		if ran, err := os.ReadFile(filepath.Join(p.Dir, "finished", "job-"+job)); string(ran) != machine+"\n" {
			t.Errorf("job %s ran on %q, want once on %s: %v", job, ran, machine, err)
		}
	}
	if released := strings.Count(p.Run("cat releases.log"), "end-"); released != jobs*9/10 {
		t.Errorf("%d releases were sent, want %d", released, jobs*9/10)
	}

	p.Next()
	if proctest.Until(proctest.Context(t), func() bool { return len(p.agents()) == 0 }) != nil {
		t.Errorf("these agents still run: %v", p.agents())
	}
}
