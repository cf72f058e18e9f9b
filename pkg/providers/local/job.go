package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/pkg/providers"
)

// The files in a job's folder. Named pipes stand in for process ids, which are reused and differ between containers.
const (
	claimFile  = "claim"  // created exclusively, by the one supervisor that runs the command or to forbid the job
	statusFile = "status" // the exit status and a newline
	logFile    = "log"
	alivePipe  = "alive"  // has a reader while the supervisor lives
	cancelPipe = "cancel" // has a reader while there is something to cancel
)

var (
	errRunning = errors.New("still running")
	errOverdue = errors.New("running for too long")
)

// job is at most one run of a command. A detached shell claims it, runs it and records its end, so that a worker
// holds nothing that its death could lose.
type job struct {
	folder  *folder
	node    *nodeFile
	purpose string // "start" or "stop"
	dir     string
	staged  string // where the node's file waits, if the job is to bring it into the group
	// checkIn is only ever in memory, so only a start can have it.
	checkIn *providers.CheckIn
}

func (f *folder) startJob(node *nodeFile) job {
	return job{folder: f, node: node, purpose: "start", dir: filepath.Join(f.jobs, node.ID, "start")}
}

// stopJob is named after the file's time too, so that a new node under an old name is stopped afresh.
func (f *folder) stopJob(node *nodeFile, attempt int) job {
	name := fmt.Sprintf("stop-%x-%d", node.info.ModTime().UnixNano(), attempt)
	return job{folder: f, node: node, purpose: "stop", dir: filepath.Join(f.jobs, node.ID, name)}
}

func (j job) path(name string) string { return filepath.Join(j.dir, name) }

// ownDir is for the node's commands to keep things in.
func (j job) ownDir() string { return filepath.Join(j.folder.jobs, j.node.ID, "own") }

func (j job) environment() []string {
	// The worker's own settings may hold its NATS credentials.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SCALER_") })
	if j.checkIn != nil {
		inherited = append(inherited, "SCALER_NODE_URL="+j.checkIn.URL, "SCALER_NODE_TOKEN="+j.checkIn.Token(j.node.slot()))
	}
	return append(inherited,
		"SCALER_ACCOUNT="+j.folder.account,
		"SCALER_GROUP="+j.folder.group,
		"SCALER_NODE_ID="+j.node.ID,
		"SCALER_NODE_NAME="+j.node.Name,
		"SCALER_NODE_FILE="+j.folder.nodePath(j.node.ID),
		"SCALER_NODE_DIR="+j.ownDir(),
		"SCALER_INSTANCE_TYPE="+j.node.InstanceType,
		"SCALER_STEP="+j.node.Step,
	)
}

// launch returns once the job is claimed, by this call's supervisor or by anybody else, or its node is gone.
func (j job) launch(ctx context.Context, command string) error {
	if claimed, err := exists(j.path(claimFile)); claimed || err != nil {
		return err
	}
	if err := errors.Join(ctx.Err(), j.prepare()); err != nil {
		return err
	}
	settled, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = settled.Close() }()
	shell := exec.Command(shellPath, "-c", supervisor, "scaler-"+j.purpose, j.dir, command, j.staged)
	shell.Env = j.environment()
	shell.Stdout = stdout
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = shell.Start()
	_ = stdout.Close()
	if err != nil {
		return err
	}
	go func() { _ = shell.Wait() }() // only reaps: the outcome is in the status file

	defer context.AfterFunc(ctx, func() { _ = settled.Close() })()
	if _, err := io.Copy(io.Discard, settled); err != nil {
		return errors.Join(ctx.Err(), err)
	}
	if claimed, err := exists(j.path(claimFile)); claimed || err != nil {
		return err
	}
	if live, err := exists(j.folder.nodePath(j.node.ID)); !live {
		return err
	}
	return fmt.Errorf("the shell ended before it could create %s", j.path(claimFile))
}

func (j job) prepare() error {
	if err := os.MkdirAll(j.dir, 0o777); err != nil {
		return err
	}
	if err := ignore(os.Mkdir(j.ownDir(), 0o777), fs.ErrExist); err != nil {
		return err
	}
	for _, pipe := range []string{alivePipe, cancelPipe} {
		if err := ignore(syscall.Mkfifo(j.path(pipe), 0o666), fs.ErrExist); err != nil {
			return &fs.PathError{Op: "mkfifo", Path: j.path(pipe), Err: err}
		}
	}
	return createOnce(j.path(logFile), 0o600) // output may hold secrets
}

// forbid claims the job without running it, unless it is claimed already.
func (j job) forbid() error {
	if err := j.prepare(); err != nil {
		return err
	}
	return createOnce(j.path(claimFile), 0o666)
}

func createOnce(path string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return ignore(err, fs.ErrExist)
	}
	return file.Close()
}

type phase int

const (
	unclaimed phase = iota
	running
	ended
)

type jobStatus struct {
	phase phase
	code  string    // once ended: the exit status, or "" if the job left none
	since time.Time // while running: when it began
}

func (s jobStatus) succeeded() bool { return s.code == "0" }

func (j job) status() (jobStatus, error) {
	if code, err := j.exitCode(); code != "" || err != nil {
		return jobStatus{phase: ended, code: code}, err
	}
	claim, err := os.Lstat(j.path(claimFile))
	if err != nil {
		return jobStatus{phase: unclaimed}, ignore(err, fs.ErrNotExist)
	}
	if alive, err := j.tell(alivePipe, ""); alive || err != nil {
		return jobStatus{phase: running, since: claim.ModTime()}, err
	}
	code, err := j.exitCode() // it may have finished since the first look
	return jobStatus{phase: ended, code: code}, err
}

func (j job) exitCode() (string, error) {
	content, err := os.ReadFile(j.path(statusFile))
	if code, whole := strings.CutSuffix(string(content), "\n"); whole {
		return code, nil
	}
	return "", ignore(err, fs.ErrNotExist)
}

// tell reports whether one of the job's pipes has a reader, and sends it the message, if any.
func (j job) tell(pipe, message string) (heard bool, err error) {
	file, err := os.OpenFile(j.path(pipe), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if message != "" {
		_, err = file.WriteString(message)
	}
	return true, errors.Join(ignore(err, syscall.EPIPE), file.Close())
}

// failure says how the job failed, with nothing of its command or its output.
func (j job) failure(status jobStatus) error {
	how := "exited with status " + status.code
	if status.code == "" {
		how = "ended without an exit status"
	}
	return providers.Errorf(providers.Transient, "the %s command %s; its output is in %s", j.purpose, how, j.path(logFile))
}

// wait returns the job's status once it is not running, or errOverdue once it has run for limit.
func (j job) wait(ctx context.Context, limit time.Duration) (status jobStatus, err error) {
	err = poll(ctx, func() (done bool, err error) {
		status, err = j.status()
		if err == nil && status.phase == running && time.Since(status.since) > limit {
			err = errOverdue
		}
		return status.phase != running, err
	})
	return status, err
}

// end returns once the command is not running and never will. What a finished one left in the background stays.
func (j job) end(ctx context.Context) error {
	if err := j.forbid(); err != nil {
		return err
	}
	return poll(ctx, func() (done bool, err error) {
		if code, err := j.exitCode(); code != "" || err != nil {
			return true, err
		}
		heard, err := j.tell(cancelPipe, "cancel\n")
		return !heard, err
	})
}

func poll(ctx context.Context, check func() (done bool, err error)) error {
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*time.Millisecond),
		backoff.WithMaxInterval(250*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
	return backoff.Retry(func() error {
		switch done, err := check(); {
		case err != nil:
			return backoff.Permanent(err)
		case !done:
			return errRunning
		}
		return nil
	}, backoff.WithContext(pace, ctx))
}
