package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestABusyNodeStaysUntilItsJobEnds(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
groups: {ci: {max: 1, pollInterval: 20ms, drain: {via: nats}}}`})
	ctx, dir := proctest.Context(t), t.TempDir()
	go func() { _ = serve(ctx, env.Conn, "ci", "", dir) }() // nothing below happens without it
	grown, err := env.Client.Do(ctx, "ci", events.Request{Action: events.Set, Size: 1})
	proctest.Must(t, err)
	job := filepath.Join(dir, grown.Added[0].Name)
	proctest.Must(t, os.WriteFile(job, nil, 0o644))
	cordoned := func() bool { _, err := os.Stat(job + ".draining"); return err == nil }

	receipt, err := env.Client.Publish(ctx, "ci", events.Request{ID: "early", Action: events.Set, Timeout: time.Hour})
	proctest.Must(t, err)
	proctest.Must(t, proctest.Until(ctx, cordoned))
	_, err = env.Client.Do(ctx, "ci", events.Request{Action: events.Cancel, Request: "early"})
	proctest.Must(t, err)
	if result, err := env.Client.Wait(ctx, receipt); err != nil || result.Reason != events.Cancelled || result.RemovedCount != 0 {
		t.Fatalf("the busy node did not stay: %+v, %v", result, err)
	}
	proctest.Must(t, proctest.Until(ctx, func() bool { return !cordoned() }))

	proctest.Must(t, os.Remove(job))
	if result, err := env.Client.Do(ctx, "ci", events.Request{Action: events.Set}); err != nil || result.RemovedCount != 1 {
		t.Fatalf("the idle node did not go: %+v, %v", result, err)
	}
}
