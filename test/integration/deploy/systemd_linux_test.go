//go:build integration

package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestSystemdUnit(t *testing.T) {
	// verify wants the programs to exist.
	unit := strings.ReplaceAll(read(t, root, "deploy/systemd/scaler-worker.service"), "/usr/local/bin/scaler-worker", proctest.Program(t, "scaler-worker"))
	path := write(t, filepath.Join(t.TempDir(), "scaler-worker.service"), unit)
	proctest.Must(t, os.Chmod(path, 0o644))
	verify := proctest.Run(t, 0, proctest.Command{Path: proctest.Tool(t, "systemd-analyze"), Args: []string{"verify", "--man=no", path}})
	// An unknown setting is only a warning, and the machine's own units may earn some too.
	for line := range strings.Lines(verify.Stdout() + verify.Stderr()) {
		if strings.Contains(line, "scaler-worker") {
			t.Error(line)
		}
	}
}
