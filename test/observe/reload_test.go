package observe

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func (r *rig) completes(group string, request events.Request) {
	r.Helper()
	if result := r.do(group, request); result.Outcome != events.Completed {
		r.Fatalf("%s: %s: %s", group, result.Reason, result.Message)
	}
}

func TestReloadAddsAndRemovesGroups(t *testing.T) {
	r := newRig(t)
	w := r.start(worker.Options{Config: fakeConfig("old:5", "kept:5"), Lease: shortLease})
	r.completes("old", events.Request{Action: events.Set, Size: 2})

	must(t, w.Reload(fakeConfig("new:5", "kept:5")))
	eventually(t, "the new group to start with no request", func() bool { return r.status("new").Max == 5 })
	r.completes("new", setOne)
	eventually(t, "the old group to go", func() bool { return !r.status("old").Served && !w.scrape().mentions(`"old"`) })

	r.publish("old", 1, events.Request{Action: events.Add, Count: 1})
	must(t, w.Reload(fakeConfig("old:5")))
	w.await(samples{`scaler_group_ready_nodes{group="old"}`: 3})
	if history := r.cloud.History("old"); history.Made != 3 || len(history.Deleted) > 0 {
		t.Errorf("taking a group out and back in left %+v", history)
	}
}

func TestNewSettingsWaitForEveryWorker(t *testing.T) {
	r := newRig(t)
	a, b := r.start(worker.Options{Config: fakeConfig("web:2")}), r.start(worker.Options{Config: fakeConfig("web:2")})
	r.completes("web", setOne)
	disputed := func() float64 {
		const series = `scaler_group_config_disputed{group="web"}`
		return a.scrape()[series] + b.scrape()[series]
	}
	setFour := events.Request{Action: events.Set, Size: 4}

	must(t, a.Reload(fakeConfig("web:4")))
	eventually(t, "the dispute to show", func() bool { return disputed() > 0 })
	if result := r.do("web", setFour); result.Reason != events.OutOfBounds {
		t.Fatalf("one worker's max applied: %+v", result)
	}
	must(t, b.Reload(fakeConfig("web:4")))
	eventually(t, "the new max", func() bool { return r.status("web").Max == 4 && disputed() == 0 })
	r.completes("web", setFour)
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	r := newRig(t)
	broken := providers.Driver{Name: "broken", Open: func(providers.Account) (providers.Provider, error) {
		return nil, providers.Errorf(providers.Permanent, "no such region")
	}}
	w := r.start(worker.Options{Config: fakeConfig("web:2"), Drivers: []providers.Driver{broken}})
	for config, fault := range map[string]string{
		string(fakeConfig("web:lots")): "groups.web.max",
		"":                             "",
		"accounts: {a: {provider: broken}}\ngroups: {web: {account: a, max: 9}}": "no such region",
	} {
		if err := w.Reload([]byte(config)); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("reloading %q gave %v", config, err)
		}
	}
	r.completes("web", events.Request{Action: events.Set, Size: 2})
}

func TestReloadOpensOnlyTheAccountsThatChanged(t *testing.T) {
	r := newRig(t)
	opened, counting := 0, r.cloud.Driver()
	counting.Name, counting.Open = "counting", func(account providers.Account) (providers.Provider, error) {
		opened++
		return r.cloud.Driver().Open(account)
	}
	config := func(account string, most int) []byte {
		return fmt.Appendf(nil, "accounts: {a: {provider: counting, %s}}\ngroups: {web: {account: a, max: %d}}", account, most)
	}
	w := r.newWorker(worker.Options{Config: config("settleTime: 1s", 1), Drivers: []providers.Driver{counting}})
	must(t, w.Reload(config("settleTime: 1s", 2)))
	must(t, w.Reload(config("settleTime: 1s, rateLimit: {perSecond: 5, burst: 5}", 2)))
	if opened != 1 {
		t.Errorf("the account was opened %d times, and its provider forgot its steps", opened)
	}
	must(t, w.Reload(config("settleTime: 2s", 2)))
	if opened != 2 {
		t.Errorf("after a change, the account has been opened %d times", opened)
	}
}

func TestAReloadWhileTheWorkerJoinsIsNotLost(t *testing.T) {
	r := newRig(t)
	// Each reload comes once the worker has written its catalog, and mostly before it has a session.
	for _, name := range []string{"a", "b", "c"} {
		w := r.newWorker(worker.Options{Config: fakeConfig("before-" + name + ":1")})
		var once sync.Once
		subscription, err := r.store.Conn.Subscribe(r.store.Subject(store.Configs, "*"), func(*nats.Msg) {
			once.Do(func() {
				if err := w.Reload(fakeConfig("after-" + name + ":1")); err != nil {
					t.Error(err)
				}
			})
		})
		must(t, err)
		must(t, r.store.Conn.Flush())
		w.run()
		eventually(t, "the reload to be announced", func() bool { return r.status("after-" + name).Served })
		r.completes("after-"+name, setOne)
		must(t, subscription.Unsubscribe())
		w.stop()
	}
}

func TestAReloadBeforeRunIsNotLost(t *testing.T) {
	r := newRig(t)
	w := r.newWorker(worker.Options{Config: fakeConfig("before:1")})
	must(t, w.Reload(fakeConfig("after:1")))
	must(t, w.run().WaitReady(proctest.Context(t)))
	r.completes("after", setOne)
}

// process is scaler-worker with a configuration file.
type process struct {
	*proctest.Worker
	t    *testing.T
	path string
}

const localConfig = "defaults: {pollInterval: 20ms}\naccounts: {dev: {provider: local, dir: nodes}}\ngroups:\n  web: {account: dev, max: 5}\n"

func startProcess(t *testing.T, dir, config string, env []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, path: filepath.Join(dir, "scaler.yaml")}
	must(t, os.WriteFile(p.path, []byte(config), 0o600))
	// The developer's own collector must play no part.
	env = append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=", "OTEL_TRACES_EXPORTER="}, env...)
	p.Worker = proctest.StartWorker(t, proctest.Command{Dir: dir, Env: env, Args: append(args, "--config", p.path, "--lease", "2s")})
	must(t, p.WaitReady(proctest.Context(t)))
	return p
}

func (p *process) scrape() samples {
	p.t.Helper()
	_, page, err := p.Get(proctest.Context(p.t), "/metrics")
	must(p.t, err)
	return parseSamples(p.t, page)
}

func (p *process) hangUp(config, logged string) {
	p.t.Helper()
	must(p.t, os.WriteFile(p.path, []byte(config), 0o600))
	p.Signal(syscall.SIGHUP)
	eventually(p.t, logged, func() bool { return strings.Contains(p.Stderr(), logged) })
}

func TestSIGHUP(t *testing.T) {
	r := newRig(t)
	p := startProcess(t, t.TempDir(), localConfig, nil, "--nats-url", r.url)
	const successful = "scaler_config_last_reload_successful"

	p.hangUp(localConfig+"  a: {account: nope, max: 1}\n  b: {account: dev, max: 1, mim: 1}\n", "reload refused")
	if log := p.Stderr(); !strings.Contains(log, "scaler.yaml:5: groups.a") || !strings.Contains(log, "scaler.yaml:6: groups.b") {
		t.Error("the log lacks a fault or its line")
	}
	if got := p.scrape(); got[successful] != 0 || got[`scaler_config_reloads_total{result="refused"}`] != 1 {
		t.Errorf("after a refusal: %v", got)
	}
	r.completes("web", setOne)

	p.hangUp(localConfig+"  gpu: {account: dev, max: 1}\n", "configuration reloaded")
	r.completes("gpu", setOne)
	if got := p.scrape(); got[successful] != 1 || got[`scaler_config_reloads_total{result="applied"}`] != 1 {
		t.Errorf("after a reload: %v", got)
	}
	p.Terminate(t)
}
