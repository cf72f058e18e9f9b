package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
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
	p.calls.Add(int64(bytes.Count(data, []byte("calling the provider"))))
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

func (p *program) close() {
	p.kill()
	_ = p.log.Close()
}
