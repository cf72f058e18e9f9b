// Command capture has a release's programs begin work of every kind, kills the worker, and saves what they stored.
//
//	capture FOLDER-OF-THE-PROGRAMS FIXTURE.json
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	// century is every limit on time, so that the work is still under way whenever the fixture is opened.
	century = "876000h"
	// maxPayload is small enough for a few claims to put a compressed record in parts.
	maxPayload = 4 << 10

	// The dir is part of a group's identity and is stored, so it is spelled the same on every machine.
	config = `defaults:
  max: 15
  pollInterval: 50ms
  retry: {initial: 50ms, max: 500ms}
accounts:
  dev: {provider: local, dir: /proc/self/cwd/nodes, settleTime: 200ms, limits: {nodes: 24}}
groups:
  booting: {spec: {bootTime: 30s}}
  draining: {drain: {via: nats, timeout: ` + century + `}}
  paused: {}
  full: {max: 3}
  rolling:
    drain: {via: nats, timeout: ` + century + `}
    rollout: {readyTimeout: ` + century + `}
    spec: {start: 'echo "$SCALER_NODE_ID" >>"${SCALER_NODE_FILE%/*/*}/starts"'}
  parted: {}
`
)

func main() {
	if len(os.Args) != 3 || os.Args[2] == "" {
		log.Fatal("usage: make fixture FIXTURE=test/released/testdata/NAME.json")
	}
	if err := capture(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func capture(programs, path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "scaler-capture-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "scaler.yaml"), []byte(config), 0o600); err != nil {
		return err
	}

	broker, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, MaxPayload: maxPayload, NoSigs: true,
	})
	if err != nil {
		return err
	}
	broker.Start()
	defer broker.Shutdown()
	if !broker.ReadyForConnections(time.Minute) {
		return errors.New("NATS did not start")
	}
	conn, err := nats.Connect(broker.ClientURL())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := consentOnce(conn, "rolling"); err != nil {
		return err
	}

	env := []string{"SCALER_NATS_URL=" + broker.ClientURL()}
	worker, err := proctest.LaunchWorker(proctest.Command{
		Path: filepath.Join(programs, "scaler-worker"), Dir: dir, Env: env, Args: []string{"--config", "scaler.yaml", "--retention", century},
	})
	if err != nil {
		return err
	}
	defer worker.Kill()
	user := &user{ctx: ctx, publisher: proctest.Command{Path: filepath.Join(programs, "scaler-publisher"), Env: env}, err: worker.WaitReady(ctx)}
	user.beginWork()
	worker.Kill()
	user.await("booting", func(s events.Status) bool { return len(s.Open) == 1 && s.Ready == 0 })
	user.send("add parted 1 --id unread")
	user.send("set draining 3 --id fill")
	if user.err != nil {
		return user.err
	}
	return save(conn, filepath.Join(dir, "nodes"), path)
}

// consentOnce lets the first of a group's nodes go that it is asked about, and has all others go on draining.
func consentOnce(conn *nats.Conn, group string) error {
	var first string
	_, err := conn.Subscribe("scale.drain.*", func(msg *nats.Msg) {
		var ask events.DrainRequest
		if json.Unmarshal(msg.Data, &ask) != nil {
			return
		}
		if first == "" && ask.Group == group {
			first = ask.Node.ID
		}
		status := events.Draining
		if ask.Node.ID == first {
			status = events.Drained
		}
		_ = msg.Respond(fmt.Appendf(nil, `{"status":%q}`, status)) // The worker asks again.
	})
	return err
}

// user runs the publisher, until the first error.
type user struct {
	ctx       context.Context
	publisher proctest.Command
	err       error
}

func (u *user) beginWork() {
	u.send("set draining 3 --id fill --wait")
	u.send("remove draining 1 --id shrink")
	u.await("draining", func(s events.Status) bool { return len(s.Open) == 1 })

	u.send("set paused 1 --id fill --wait")
	u.send("pause paused --id hold --wait")
	u.send("add paused 2 --id grow")
	u.await("paused", func(s events.Status) bool { return s.Target == 3 })

	u.send("claim full first 2 --id first --source ci --wait --ttl " + century)
	u.send("claim full second 2 --id second --source ci --ttl " + century)
	u.await("full", func(s events.Status) bool { return len(s.Claims) == 2 })
	u.run(1, "set full 4 --id too-many --wait")

	u.send("set rolling 3 --id fill --wait")
	u.send("replace rolling --id roll")
	u.await("rolling", func(s events.Status) bool {
		renewed := slices.DeleteFunc(s.Nodes, func(n events.NodeStatus) bool { return n.Epoch != s.Epoch })
		return len(s.Epochs) == 2 && len(renewed) == 2 && s.Size == 4 && s.Ready == 3
	})

	for i := range 6 {
		var noise strings.Builder
		for range 10 {
			noise.WriteString(rand.Text())
		}
		u.send(fmt.Sprintf("claim parted job-%d 1 --id job-%[1]d --wait --ttl %s --reason %s", i, century, noise.String()))
	}

	u.send("add booting 2 --id grow")
	u.await("booting", func(s events.Status) bool { return s.Size == 2 })
}

func (u *user) send(line string) { u.run(0, line+" --timeout "+century) }

func (u *user) await(group string, holds func(events.Status) bool) {
	err := proctest.Until(u.ctx, func() bool {
		var status events.Status
		output := u.run(0, "status --json "+group)
		return u.err != nil || json.Unmarshal([]byte(output), &status) == nil && holds(status)
	})
	if err != nil {
		u.err = fmt.Errorf("wait for %s: %w", group, err)
	}
}

func (u *user) run(want int, line string) (output string) {
	if u.err != nil {
		return ""
	}
	u.publisher.Args = strings.Fields(line)
	var process *proctest.Process
	if process, u.err = proctest.Launch(u.publisher); u.err != nil {
		return ""
	}
	defer process.Kill()
	if code, err := process.Wait(u.ctx); err != nil || code != want {
		u.err = errors.Join(fmt.Errorf("%s exited with %d: %s%s", line, code, process.Stdout(), process.Stderr()), err)
	}
	return process.Stdout()
}
