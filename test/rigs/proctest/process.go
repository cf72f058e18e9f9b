// Package proctest runs scaler's programs as real processes, for tests and the demo, and leaves none behind.
package proctest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command is a program to run.
type Command struct {
	Path string
	Args []string
	// Dir is its working directory.
	Dir string
	// Env is added to this process's environment, from which every SCALER_* variable is taken out.
	Env []string
	// Echo, if set, also receives all that the program prints.
	Echo io.Writer
}

// Process is a running or ended program.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Launch starts a command in a process group of its own. The caller must see it end or call [Process.Kill].
func Launch(command Command) (*Process, error) {
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = command.Dir, childAttributes(), 5*time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SCALER_") })
	// The race detector otherwise holds every exit up for a second.
	cmd.Env = append(append(cmd.Env, "GORACE=atexit_sleep_ms=0"), command.Env...)

	p := &Process{cmd: cmd, done: make(chan struct{})}
	p.stdout.echo, p.stderr.echo = command.Echo, command.Echo
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr

	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so that thread has to outlive it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The exit code says how it went.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", command.Path, err)
	}
	return p, nil
}

// Stdout is what the process has printed to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has printed to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.cmd, ctx.Err())
	}
}

// Signal sends a signal to the process, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze suspends the process with SIGSTOP.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill ends the process and its children with SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	if !p.Exited() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // It may just have ended by itself.
	}
	<-p.done
}

// output collects one of a process's streams, and can be read while the process writes.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
	echo io.Writer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.echo != nil {
		_, _ = o.echo.Write(data) // A closed terminal must not stall the child.
	}
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }
