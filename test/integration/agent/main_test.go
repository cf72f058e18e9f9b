//go:build integration

// Package agent runs deploy/agent: against scaler itself, and against a gateway that misbehaves on cue.
package agent

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	folder = "../../../deploy/agent"
	script = folder + "/scaler-agent.sh"
	token  = "ci.0123456789abcdef0123456789abcdef"
)

// TestMain runs many tests at once, as they mostly wait for the agent's pauses.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	proctest.MainWithoutRace(m)
}

// read returns "" for a file that is not there yet.
func read(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if proctest.Until(proctest.Context(t), holds) != nil {
		t.Fatalf("waited in vain for %s", what)
	}
}

func pathWithCurl(t *testing.T) string {
	return "PATH=" + filepath.Dir(proctest.Tool(t, "curl")) + string(os.PathListSeparator) + os.Getenv("PATH")
}
