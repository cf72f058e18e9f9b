package main

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestReloadRefusesWhatAStartWould(t *testing.T) {
	t.Parallel()
	all := append(drivers.All(), cloud(nil))
	// The worker never runs, so it uses neither its connection nor its cloud.
	w, err := worker.New(worker.Options{Conn: &nats.Conn{}, Config: []byte(demoConfig), ConfigDir: t.TempDir(), Drivers: all})
	proctest.Must(t, err)
	reload := func(flags runFlags) error {
		_, err := (&reloader{flags: &flags, drivers: all, worker: w}).reload()
		return err
	}
	path := write(t, "accounts: {prod: {provider: cloud}}\ngroups: {gpu: {account: prod, max: 1}}")

	if err := reload(runFlags{config: path}); err == nil || !strings.Contains(err.Error(), "cloud account (prod)") {
		t.Errorf("a cloud account on a private NATS gave %v", err)
	}
	if err := reload(runFlags{config: path + ".gone"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	proctest.Must(t, reload(runFlags{config: path, embedded: true}))
	proctest.Must(t, reload(runFlags{config: path, nats: cli.NATSFlags{URL: "nats://127.0.0.1:1"}}))
}
