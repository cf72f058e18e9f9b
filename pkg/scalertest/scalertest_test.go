package scalertest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/local"
	"github.com/scaler/scaler/pkg/scalertest"
)

// grow adds a node to demo, which must then have size node files.
func grow(t *testing.T, env *scalertest.Env, size int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := env.Client.Do(ctx, "demo", events.Request{Action: events.Add, Count: 1})
	if err != nil || result.Outcome != events.Completed {
		t.Fatalf("%+v, %v", result, err)
	}
	if files, _ := filepath.Glob(filepath.Join(env.Dir, "nodes", "demo", "*.json")); len(files) != size {
		t.Fatalf("node files %v, want %d", files, size)
	}
}

func TestFiveLines(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{})
	result, err := env.Client.Do(t.Context(), "demo", events.Request{Action: events.Set, Size: 3})
	if err != nil || result.AddedCount != 3 {
		t.Fatal(result, err)
	}
}

func TestStopHandsOverWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Workers: -1, Lease: 5 * time.Minute})
	if len(env.Workers) != 0 {
		t.Fatalf("%d workers started", len(env.Workers))
	}
	first := env.StartWorker()
	grow(t, env, 1)
	first.Stop()
	env.StartWorker()
	grow(t, env, 2)
}

func TestKillSaysNoGoodbye(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Lease: 5 * time.Minute})
	grow(t, env, 1)
	env.Workers[0].Kill()
	if status, err := env.Client.Status(t.Context(), "demo"); err != nil || !status.Served {
		t.Fatalf("the killed worker gave up its lease: %+v, %v", status, err)
	}
}

func TestAnotherWorkerFollowsAKilledOne(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{})
	grow(t, env, 1)
	env.Workers[0].Kill()
	env.StartWorker()
	grow(t, env, 2)
}

func TestRestartServer(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Workers: 2})
	grow(t, env, 1)
	env.RestartServer()
	if env.Conn.Stats().Reconnects == 0 {
		t.Error("the connection was never lost")
	}
	grow(t, env, 2)
}

func TestOwnDriverAndConfiguration(t *testing.T) {
	t.Parallel()
	mine := local.Driver()
	mine.Name = "mine"
	grow(t, scalertest.Start(t, scalertest.Options{
		Drivers: []providers.Driver{mine},
		Config:  "accounts: {a: {provider: mine, dir: nodes}}\ngroups: {demo: {account: a, max: 1, pollInterval: 20ms}}",
	}), 1)
}

func TestNewReportsAWrongConfiguration(t *testing.T) {
	t.Parallel()
	if _, err := scalertest.New(scalertest.Options{Config: "grups: {}"}); err == nil || !strings.Contains(err.Error(), "grups") {
		t.Fatalf("got %v, want the misspelt key", err)
	}
}

// recorder stands in for a test that has passed or failed.
type recorder struct {
	testing.TB
	failed  bool
	log     string
	cleanup func()
}

func (r *recorder) Cleanup(f func())                { r.cleanup = f }
func (r *recorder) Failed() bool                    { return r.failed }
func (r *recorder) Logf(format string, args ...any) { r.log += fmt.Sprintf(format, args...) }

func TestCleanupShowsLogsOnlyOnFailure(t *testing.T) {
	t.Parallel()
	for _, failed := range []bool{false, true} {
		test := &recorder{TB: t, failed: failed}
		env := scalertest.Start(test, scalertest.Options{})
		grow(t, env, 1)
		test.cleanup()
		if shown := strings.Contains(test.log, `"group":"demo"`); shown != failed {
			t.Errorf("failed is %t, and the log is %q", failed, test.log)
		}
		if _, err := os.Stat(env.Dir); !errors.Is(err, fs.ErrNotExist) || !env.Conn.IsClosed() {
			t.Errorf("the folder or the connection is left: %v", err)
		}
	}
}
