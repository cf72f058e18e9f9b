package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// program is a process that is killed and started again. All its lives share one log.
// Only one goroutine at a time may start and kill it.
type program struct {
	name    string
	command proctest.Command
	log     *os.File
	// process is nil while the program is meant to be down.
	process *proctest.Process
	// calls counts the changes that a worker has logged as it sends them to a cloud.
	calls atomic.Int64
	// keys hears of those too.
	keys *keyring
	// died is set once it has ended without being killed.
	died error
}

func newProgram(dir, name string, command proctest.Command) (*program, error) {
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	p := &program{name: name, command: command, log: log}
	p.command.Echo = p
	return p, nil
}

// Write takes what the process prints.
func (p *program) Write(data []byte) (int, error) {
	if calls := bytes.Count(data, []byte(callLine)); calls > 0 {
		p.calls.Add(int64(calls))
		p.keys.read(data)
	}
	return p.log.Write(data)
}

// start does nothing to a program that is up.
func (p *program) start() (err error) {
	if p.process == nil {
		_, _ = fmt.Fprintln(p.log, "--- started at", time.Now().Format(time.RFC3339Nano))
		p.process, err = proctest.Launch(p.command)
	}
	return err
}

func (p *program) kill() {
	if p.process == nil {
		return
	}
	if p.process.Exited() {
		p.died = fmt.Errorf("%s exited by itself", p.name)
	}
	p.process.Kill()
	p.process = nil
}

// said counts how often this life of the program has logged a text.
func (p *program) said(text string) int { return strings.Count(p.process.Stderr(), text) }

// awaitStart waits until a worker has read its configuration, and handles signals.
func (p *program) awaitStart(ctx context.Context) error {
	return await(ctx, p.name+" to start", func() bool { return p.said("starting") > 0 })
}

func (p *program) signal(ctx context.Context, signal syscall.Signal) error {
	err := p.awaitStart(ctx)
	p.process.Signal(signal)
	return err
}

// hangUp sends SIGHUP, and waits for the line that should answer it.
func (p *program) hangUp(ctx context.Context, answer string) error {
	before := p.said(answer)
	if err := p.signal(ctx, syscall.SIGHUP); err != nil {
		return err
	}
	return await(ctx, p.name+" to log "+answer, func() bool { return p.said(answer) > before })
}

// restart is an orderly one, so the worker must exit with 0.
func (p *program) restart(ctx context.Context) error {
	if err := p.signal(ctx, syscall.SIGTERM); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if code, err := p.process.Wait(ctx); err != nil || code != 0 {
		return cmp.Or(err, fmt.Errorf("%s exited with %d on SIGTERM", p.name, code))
	}
	p.process = nil
	return p.start()
}

func (p *program) close() {
	p.kill()
	_ = p.log.Close()
}
