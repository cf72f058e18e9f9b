package drain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/scaler/scaler/internal/config/hook"
	"github.com/scaler/scaler/pkg/events"
)

// Run asks by a command. An undrain needs only an exit status of 0. What the command writes to stderr is dropped,
// since a shell quotes its script there.
func Run(ctx context.Context, command *hook.Command, request events.DrainRequest, drainTimeout time.Duration) (none events.DrainReply, _ error) {
	args, variables, err := command.For(request)
	if err != nil {
		return none, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return none, err
	}
	limit := patience(drainTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = command.Dir, bytes.NewReader(append(body, '\n'))
	// The worker's own settings may hold its NATS credentials.
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "SCALER_") }), variables...)
	output := &boundedOutput{stop: cancel}
	if request.Action != events.Undrain {
		cmd.Stdout = output
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A command may leave the work to a process in the background, which then holds its output open.
	cmd.WaitDelay = time.Second

	switch err := cmd.Run(); {
	case output.overflowed:
		return none, fmt.Errorf("drain.command printed more than %d KiB", maxReplyBytes>>10)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
	case ctx.Err() != nil:
		return none, fmt.Errorf("no answer from drain.command within %s", limit)
	case cmd.ProcessState != nil:
		return none, fmt.Errorf("drain.command failed: %s", cmd.ProcessState)
	default:
		return none, unstarted(err)
	}
	if request.Action == events.Undrain {
		return none, nil
	}
	return readReply(output.data, "from drain.command")
}

// unstarted says why in its own words, as the library's errors quote the program.
func unstarted(err error) error {
	why := "its program was not found"
	if errno, is := errors.AsType[syscall.Errno](err); is && !errors.Is(err, os.ErrNotExist) {
		why = errno.Error()
	}
	return errors.New("cannot start drain.command: " + why)
}

// boundedOutput stops a command that prints more than a reply may hold.
type boundedOutput struct {
	data       []byte
	overflowed bool
	stop       func()
}

func (b *boundedOutput) Write(data []byte) (int, error) {
	if b.overflowed = b.overflowed || len(b.data)+len(data) > maxReplyBytes; b.overflowed {
		b.stop()
	} else {
		b.data = append(b.data, data...)
	}
	return len(data), nil
}
