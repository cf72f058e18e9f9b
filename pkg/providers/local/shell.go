package local

import (
	_ "embed"
	"errors"
	"io/fs"
	"os/exec"
	"sync"

	"github.com/scaler/scaler/pkg/providers"
)

//go:embed supervisor.sh
var supervisor string

const (
	shellPath = "/bin/sh"
	// shellTools are the programs that the supervisor runs.
	shellTools = "sh mv rm sync sleep"

	noShell = "cannot run here: it needs a shell (" + shellPath + ", and on PATH: " + shellTools + "), and scaler's container image has none"
)

// lacksShell is asked once, so a failure that may pass, such as one to fork, does not count.
var lacksShell = sync.OnceValue(func() bool {
	probe := exec.Command(shellPath, "-c", "type "+shellTools)
	return errors.Is(probe.Run(), fs.ErrNotExist) || probe.ProcessState.ExitCode() > 0
})

func warnSpec(values providers.Values) (warnings []providers.Fault) {
	for _, field := range []string{"start", "stop"} {
		if values[field] != nil && lacksShell() {
			warnings = append(warnings, providers.Fault{Field: field, Message: "this command " + noShell})
		}
	}
	return warnings
}

// needShell refuses a call that would have to run a command, where trying again cannot help.
func needShell(purpose, command string) error {
	if command != "" && lacksShell() {
		return providers.Errorf(providers.Permanent, "the %s command %s", purpose, noShell)
	}
	return nil
}
