package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func (s *stage) scaleUp(ctx context.Context) error {
	heading("Scale up. The result comes once the nodes are ready.")
	return s.addThree(ctx)
}

func (s *stage) resend(ctx context.Context) error {
	heading("Send the same id again, as a sender does after a timeout. It gets the first result, and no more nodes.")
	return s.addThree(ctx)
}

func (s *stage) addThree(ctx context.Context) error {
	return s.request(ctx, "add demo 3 --id grow --wait", outcome{group: "demo", id: "grow", added: 3, size: 3})
}

func (s *stage) scaleDown(ctx context.Context) error {
	heading("Scale down.")
	return s.request(ctx, "set demo 1 --id shrink --wait", outcome{group: "demo", id: "shrink", removed: 2, size: 1})
}

func (s *stage) retry(ctx context.Context) error {
	heading("This group's provider fails twice. The worker backs off and tries again.")
	return s.request(ctx, "add flaky 1 --id persist --wait", outcome{group: "flaky", id: "persist", added: 1, size: 1, leastAttempts: 3})
}

func (s *stage) request(ctx context.Context, args string, want outcome) error {
	if err := s.show(ctx, args); err != nil {
		return err
	}
	return s.verify(ctx, want)
}

func (s *stage) crash(ctx context.Context) error {
	heading("Kill the worker that has a request while its nodes boot. The other takes over when the lease runs out.")
	publisher, err := s.launch("add demo 4 --id survive --wait", true)
	if err != nil {
		return err
	}
	busy := -1
	err = proctest.Until(ctx, func() bool {
		busy = slices.IndexFunc(s.workers, func(worker *proctest.Worker) bool { return worker.Logged("demo", "survive") })
		nodes, _ := s.nodes("demo") // verify reports an unreadable folder.
		return busy >= 0 && len(nodes) > 1 || publisher.Exited()
	})
	if err != nil {
		return err
	}
	if publisher.Exited() {
		return errors.New("the request ended before its worker could be killed")
	}
	s.workers[busy].Kill()
	fmt.Printf(">>> Killed worker %d with SIGKILL.\n", busy+1)
	if err := succeeds(ctx, publisher); err != nil {
		return err
	}
	survivor := s.workers[1-busy]
	if err := proctest.Until(ctx, func() bool { return survivor.Logged("demo", "survive") }); err != nil {
		return fmt.Errorf("the other worker did not finish the request: %w", err)
	}
	return s.verify(ctx, outcome{group: "demo", id: "survive", added: 4, size: 5})
}

func (s *stage) finish(ctx context.Context) error {
	heading("Look at the groups, and stop the worker that is left.")
	if err := s.show(ctx, "status"); err != nil {
		return err
	}
	for _, worker := range s.workers {
		if worker.Exited() {
			continue
		}
		worker.Signal(syscall.SIGTERM)
		if err := succeeds(ctx, worker.Process); err != nil {
			return err
		}
	}
	return s.countResults(ctx)
}

func (s *stage) countResults(ctx context.Context) error {
	conn, err := nats.Connect(s.server.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := conn.JetStream()
	if err != nil {
		return err
	}
	info, err := js.StreamInfo("SCALE_RESULTS", nats.Context(ctx))
	if err == nil && info.State.Msgs != uint64(len(s.answered)) {
		return fmt.Errorf("%d results for %d ids", info.State.Msgs, len(s.answered))
	}
	return err
}
