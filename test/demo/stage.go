package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const bootTime = "1.5s"

const localConfiguration = `
defaults:
  pollInterval: 200ms
  retry: {initial: 500ms, max: 2s}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  demo: {account: dev, max: 10, spec: {instanceType: small, bootTime: ` + bootTime + `}}
  flaky: {account: dev, max: 10, spec: {instanceType: small, failCreates: 2}}
  ci: {account: dev, max: 10, reuse: never, spares: 1, spec: {instanceType: small, bootTime: ` + bootTime + `}}
`

// stage is the demo's folder and all that runs in it. The server runs in this process, so either worker can be killed.
type stage struct {
	binDir, dir string
	server      *embedded.Server
	workers     []*proctest.Worker
	publishers  []*proctest.Process
	// clouds holds the simulator of each group that has one.
	clouds map[string]simkit.Cloud
	// answered holds the requests whose results have been verified.
	answered map[[2]string]bool
}

func (s *stage) openLocal(ctx context.Context) error {
	heading("Start NATS and two workers. Their nodes are files, so this needs no cloud.")
	return s.open(ctx, localConfiguration, 2)
}

func (s *stage) open(ctx context.Context, configuration string, workers int) (err error) {
	if s.dir, err = os.MkdirTemp("", "scaler-demo-"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "scaler.yaml"), []byte(configuration), 0o600); err != nil {
		return err
	}
	if s.server, err = embedded.Start(embedded.Options{Dir: filepath.Join(s.dir, "nats"), SyncAlways: true}); err != nil {
		return err
	}
	fmt.Println("$ export SCALER_NATS_URL=" + s.server.URL())
	for range workers {
		fmt.Println("$ scaler-worker --config scaler.yaml --lease 2s &")
		worker, err := proctest.LaunchWorker(s.command("scaler-worker", "--config scaler.yaml --lease 2s"))
		if err != nil {
			return err
		}
		s.workers = append(s.workers, worker)
		if err := worker.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) close() {
	for _, publisher := range s.publishers {
		publisher.Kill()
	}
	for _, worker := range s.workers {
		worker.Kill()
	}
	if s.server != nil {
		s.server.Stop()
	}
	for _, cloud := range s.clouds {
		cloud.Close()
	}
	if err := os.RemoveAll(s.dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func (s *stage) printLogs() {
	for i, worker := range s.workers {
		fmt.Fprintf(os.Stderr, "\nLog of worker %d:\n%s", i+1, worker.Stderr())
	}
}

func (s *stage) command(program, args string) proctest.Command {
	return proctest.Command{
		Path: filepath.Join(s.binDir, program), Args: strings.Fields(args), Dir: s.dir, Env: []string{"SCALER_NATS_URL=" + s.server.URL()},
	}
}

// launch starts scaler-publisher. If shown is set, its command line and its output go to the terminal.
func (s *stage) launch(args string, shown bool) (*proctest.Process, error) {
	command := s.command("scaler-publisher", args)
	if shown {
		fmt.Println("$ scaler-publisher", args)
		command.Echo = os.Stdout
	}
	publisher, err := proctest.Launch(command)
	if err == nil {
		s.publishers = append(s.publishers, publisher)
	}
	return publisher, err
}

// show runs scaler-publisher in view, and requires that it succeeds.
func (s *stage) show(ctx context.Context, args string) error {
	publisher, err := s.launch(args, true)
	if err != nil {
		return err
	}
	return succeeds(ctx, publisher)
}

func succeeds(ctx context.Context, process *proctest.Process) error {
	code, err := process.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("exit code %d: %s", code, process.Stderr())
	}
	return err
}

// outcome is what a request should have done.
type outcome struct {
	group, id            string
	added, removed, size int
	leastAttempts        int
}

// query runs scaler-publisher out of view, and decodes what it prints.
func query[T any](ctx context.Context, s *stage, args string) (answer T, err error) {
	publisher, err := s.launch(args+" --json", false)
	if err != nil {
		return answer, err
	}
	if err := succeeds(ctx, publisher); err != nil {
		return answer, err
	}
	if err := json.Unmarshal([]byte(publisher.Stdout()), &answer); err != nil {
		return answer, fmt.Errorf("read the output of %s: %w", args, err)
	}
	return answer, nil
}

// verify compares a request's stored result, and its group's nodes, with what is expected.
func (s *stage) verify(ctx context.Context, want outcome) error {
	got, err := query[events.Result](ctx, s, fmt.Sprintf("result %s %s", want.group, want.id))
	if err != nil {
		return err
	}
	if got.Outcome != events.Completed || got.AddedCount != want.added || got.RemovedCount != want.removed || got.Attempts < want.leastAttempts {
		return fmt.Errorf("want %+v, got %+v", want, got)
	}
	nodes, err := s.nodes(want.group)
	if err != nil {
		return err
	}
	if len(nodes) != want.size {
		return fmt.Errorf("%s has the nodes %v after %s, want %d", want.group, nodes, want.id, want.size)
	}
	s.answered[[2]string{want.group, want.id}] = true
	if cloud, simulated := s.clouds[want.group]; simulated {
		fmt.Printf("Checked: %s completed. The cloud has %d machine(s), of %d ever made.\n", want.id, len(nodes), len(cloud.History(want.group).Made))
	} else {
		fmt.Printf("Checked: %s completed, and nodes/%s holds %d node file(s).\n", want.id, want.group, len(nodes))
	}
	return nil
}

func (s *stage) nodes(group string) ([]string, error) {
	if cloud, simulated := s.clouds[group]; simulated {
		return cloud.Inventory(group), nil
	}
	return proctest.NodeFiles(filepath.Join(s.dir, "nodes"), group)
}

func heading(text string) { fmt.Printf("\n# %s\n", text) }
