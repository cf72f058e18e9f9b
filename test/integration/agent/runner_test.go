//go:build integration

package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestARunnerIsStartedAgainOnlyIfItCouldNotStart(t *testing.T) {
	t.Parallel()
	for ending, want := range map[string]struct {
		status int
		runs   string
	}{
		"exit 0":                           {0, "x"},
		"kill -9 $$":                       {137, "x"},
		`[ "$(cat runs)" = xxx ]`:          {0, "xxx"},
		"echo 100 >now; exit 1":            {1, "x"},
		"exit 7":                           {7, "xxxxxxxxxx"},
		"kill $PPID; exec /bin/sleep 1000": {143, "x"},
	} {
		dir := t.TempDir()
		proctest.Must(t, os.Mkdir(filepath.Join(dir, "runners"), 0o700))
		for name, text := range map[string]string{
			"scaler-runner.sh": read(folder, "scaler-runner.sh"), "runners/kind.sh": "cat >>runs; " + ending, "data": "kind\nx",
			"now": "0", "date": "#!/bin/sh\ncat now", "sleep": "#!/bin/sh",
		} {
			proctest.WritePrograms(t, func() error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700) })
		}
		proctest.Run(t, want.status, proctest.Command{
			Path: proctest.Tool(t, "dash"), Args: []string{"scaler-runner.sh"}, Dir: dir, Env: []string{"SCALER_BOOTSTRAP_FILE=data", "PATH=" + dir + ":" + os.Getenv("PATH")},
		})
		if runs := read(dir, "runs"); runs != want.runs {
			t.Errorf("after %q it was given %q, want %q", ending, runs, want.runs)
		}
	}
}
