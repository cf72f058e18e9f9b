package worker_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/storetest"
)

func configWith(settings string) []byte {
	return []byte("defaults: {pollInterval: 20ms, retry: {initial: 10ms, max: 50ms}}\n" +
		"accounts: {dev: {provider: local, dir: nodes}}\ngroups: {pool: {max: 5, " + settings + "}}")
}

// cluster drains at once, and has the Nodes that a test lets join.
type cluster struct {
	mu     sync.Mutex
	joined []string
	away   bool
	reads  int
	told   []string
}

func (c *cluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) Ready(context.Context, []string) (ready map[string]bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reads++; c.away {
		return nil, errors.New("connection refused")
	}
	ready = map[string]bool{}
	for _, id := range c.joined {
		ready[id] = true
	}
	return ready, nil
}

func (c *cluster) tell(what string, node events.Node) error {
	c.with(func() { c.told = append(c.told, what+" "+node.ProviderID) })
	return nil
}

func (c *cluster) Drain(_ context.Context, node events.Node) (events.DrainReply, error) {
	return events.DrainReply{Status: events.Drained}, c.tell("drain", node)
}
func (c *cluster) Undrain(_ context.Context, node events.Node) error { return c.tell("undrain", node) }
func (c *cluster) Forget(_ context.Context, node events.Node) error  { return c.tell("forget", node) }

func TestOutageOfTheClusterChangesNoNodesReadiness(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	c, ctx := &cluster{}, proctest.Context(t)
	w, err := worker.New(worker.Options{
		Conn: s.Conn.Conn, ConfigDir: t.TempDir(), Config: configWith("readiness: Kubernetes, drain: {via: kubernetes}"), Kubernetes: c,
	})
	storetest.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = w.Run(t.Context()) })
	storetest.Must(t, w.WaitReady(ctx))
	sender, err := client.New(s.Conn.Conn, client.Options{})
	storetest.Must(t, err)

	var status events.Status
	await := func(holds func() bool) {
		t.Helper()
		storetest.Must(t, proctest.Until(ctx, func() bool { status, _ = sender.Status(ctx, "pool"); return holds() }))
	}
	receipt, err := sender.Publish(ctx, "pool", events.Request{Action: events.Set, Size: 2})
	storetest.Must(t, err)
	await(func() bool { return status.Size == 2 })
	if status.Ready != 0 {
		t.Fatalf("nodes are ready with no Node: %+v", status.Nodes)
	}
	first, second := status.Nodes[0].ProviderID, status.Nodes[1].ProviderID
	c.with(func() { c.joined = []string{first} })
	await(func() bool { return status.Ready == 1 })

	c.with(func() { c.away, c.reads, c.joined = true, 0, []string{first, second} })
	await(func() (enough bool) { c.with(func() { enough = c.reads > 12 }); return enough })
	if status.Ready != 1 || status.LastError == nil || !strings.Contains(status.LastError.Message, "Kubernetes: connection refused") {
		t.Fatalf("in the outage: %+v, %+v", status, status.LastError)
	}
	c.with(func() { c.away = false })
	if result, err := sender.Wait(ctx, receipt); err != nil || result.Outcome != events.Completed || result.AddedCount != 2 {
		t.Fatal(result, err)
	}

	// The newest would go, were both Ready.
	c.with(func() { c.joined = []string{second} })
	result, err := sender.Do(ctx, "pool", events.Request{Action: events.Remove, Count: 1})
	if err != nil || result.RemovedCount != 1 || result.Removed[0].ProviderID != first {
		t.Fatal(result, err)
	}
	await(func() (told bool) {
		c.with(func() { told = slices.Equal(c.told, []string{"drain " + first, "forget " + first}) })
		return told
	})
}

func TestGroupThatNeedsAClusterIsRefusedWithoutOne(t *testing.T) {
	t.Parallel()
	options := worker.Options{Conn: &nats.Conn{}, ConfigDir: t.TempDir(), Config: configWith("readiness: provider")}
	w, err := worker.New(options)
	storetest.Must(t, err)
	for _, settings := range []string{"readiness: kubernetes", "drain: {via: kubernetes}"} {
		options.Config = configWith(settings)
		_, atStart := worker.New(options)
		for _, err := range []error{atStart, w.Reload(options.Config)} {
			if err == nil || !strings.Contains(err.Error(), "group pool") || !strings.Contains(err.Error(), "Options.Kubernetes") {
				t.Errorf("%s gave %v", settings, err)
			}
		}
	}
}

func TestLinksNoKubernetesClient(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(linked), "k8s.io/") {
		t.Errorf("%v:\n%s", err, linked)
	}
}
