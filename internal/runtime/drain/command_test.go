package drain_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/storetest"
)

const sayDrained = "echo '" + consent + "'"

func run(t *testing.T, dir string, request events.DrainRequest, args ...string) (events.DrainReply, error) {
	t.Helper()
	command, err := hook.ParseCommand(args, dir)
	storetest.Must(t, err)
	return drain.Run(t.Context(), command, request, 0)
}

func TestDrainsByCommand(t *testing.T) {
	t.Setenv("SCALER_NATS_TOKEN", "s3cret")
	t.Setenv("CI_TOKEN", "kept")
	message, err := json.Marshal(question(events.Drain))
	storetest.Must(t, err)
	for script, fault := range map[string]string{
		`read -r line && [ "$line" = '` + string(message) + `' ] && ` + sayDrained:                                                              "",
		`[ "$SCALER_NATS_TOKEN,$CI_TOKEN,$SCALER_DRAIN_ACTION,$SCALER_GROUP,$SCALER_NODE_ADDRESS" = ,kept,drain,g,127.0.0.1 ] && ` + sayDrained: "",
		"sleep 3 & " + sayDrained:              "",
		sayDrained + "; exit 3":                "exit status 3",
		"./s3cret":                             "exit status 127",
		"true":                                 "is not {",
		"echo s3cret":                          "is not {",
		"while :; do " + sayDrained + "; done": "64 KiB",
	} {
		reply, err := run(t, t.TempDir(), question(events.Drain), hook.Shell, "-c", script)
		expect(t, reply, err, fault)
	}
	reply, err := run(t, t.TempDir(), question(events.Drain), "./s3cret")
	expect(t, reply, err, "not found")
	reply, err = run(t, "", events.DrainRequest{Action: events.Drain}, hook.Shell, "-c", sayDrained+" {{node.address}}")
	expect(t, reply, err, "no address")
	for script, heard := range map[string]bool{"echo anything": true, "exit 1": false} {
		if _, err := run(t, "", question(events.Undrain), hook.Shell, "-c", script); (err == nil) != heard {
			t.Errorf("an undrain by %q gave %v", script, err)
		}
	}
}

func TestANameStaysOneWordInACommand(t *testing.T) {
	t.Parallel()
	request := question(events.Drain)
	request.Node.Name = "a  * '\"; $(exit) `exit` \\ {{group}}\n#"
	const show = `printf '[%s]' >seen `
	for _, args := range [][]string{
		{show + `x{{node.name}}y`},
		{show + `"x{{node.name}}y"`},
		{show + `'x{{node.name}}y'`},
		{"# it's {{group}}\n: \\' \"'\" a#'\"'; " + show + `x{{node.name}}y`},
		{show + `"$@"`, "sh", "x{{node.name}}y"},
	} {
		dir := t.TempDir()
		args[0] += "; " + sayDrained
		reply, err := run(t, dir, request, append([]string{hook.Shell, "-c"}, args...)...)
		expect(t, reply, err, "")
		if seen, _ := os.ReadFile(filepath.Join(dir, "seen")); string(seen) != "[x"+request.Node.Name+"y]" {
			t.Errorf("%q was given %s", args, seen)
		}
	}
}

func TestACommandThatHangsIsKilledWithItsChildren(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	storetest.Must(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	alive, err := os.OpenFile(filepath.Join(dir, "alive"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	storetest.Must(t, err)
	defer func() { _ = alive.Close() }()
	reply, err := run(t, dir, question(events.Drain), hook.Shell, "-c", "(echo up; exec sleep 60) >alive & "+sayDrained+"; wait")
	expect(t, reply, err, "no answer from drain.command within 2s")
	// The pipe ends only when the child that holds it has.
	_ = alive.SetReadDeadline(time.Now().Add(20 * time.Second))
	if said, err := io.ReadAll(alive); err != nil || string(said) != "up\n" {
		t.Errorf("the child said %q, and then: %v", said, err)
	}
}
