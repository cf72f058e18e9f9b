package cloud

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// command runs a program beside the world's configuration file, scaler.yaml.
func (w *world) command(program string, args ...string) proctest.Command {
	w.t.Helper()
	w.must(os.WriteFile(filepath.Join(w.env.Dir, "scaler.yaml"), []byte(w.config()), 0o600))
	return proctest.Command{
		Path: proctest.Program(w.t, program), Args: args, Dir: w.env.Dir,
		Env: []string{"SCALER_NATS_URL=" + w.env.URL, "SCALER_CONFIG=scaler.yaml"},
	}
}

// startProcess runs scaler-worker and returns it once it is ready.
func (w *world) startProcess(args ...string) *proctest.Worker {
	w.t.Helper()
	worker := proctest.StartWorker(w.t, w.command("scaler-worker", args...))
	w.must(worker.WaitReady(w.context()))
	return worker
}

// output runs a program, which must exit with the given code, and returns all that it printed.
func (w *world) output(code int, program string, args ...string) string {
	w.t.Helper()
	process := proctest.Run(w.t, code, w.command(program, args...))
	return process.Stdout() + process.Stderr()
}

// expectCheck runs check --online, each of whose patterns must begin a line, and returns what it printed.
func (w *world) expectCheck(code int, patterns ...string) string {
	w.t.Helper()
	checked := w.output(code, "scaler-worker", "check", "--online")
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(checked) {
			w.t.Errorf("check --online has no line %q:\n%s", pattern, checked)
		}
	}
	return checked
}
