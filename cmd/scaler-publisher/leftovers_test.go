package main

import (
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
)

func TestAReleaseSaysHowManyMachinesStillExist(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "set warm 1 --wait")
	sh.run(0, "claim warm job 1 --wait")
	held := decode[events.Result](sh.run(0, "claim warm job 3 --source web --wait --json"), 1)[0].Nodes
	sh.run(0, "release warm job --source web --dry-run --wait").omits("still exist")
	sh.run(0, "release warm job --source web --id end --wait --node "+held[0].ID).says("still exist: 2 of its 3 (2 warm)")
	sh.wantNodes("warm", 4)
	sh.run(0, "release warm job --source web --id end --wait --node "+held[0].ID).
		says("still exist: 4 in all of warm, for a target of 2 (1 in the base, 1 claimed, 2 warm)")
	decode[events.Result](sh.run(0, "release warm job --wait --json").says("still exist: 1 of its 1 (1 warm)"), 1)

	only := decode[events.Result](sh.run(0, "claim demo job 1 --wait --json"), 1)[0].Nodes[0]
	sh.run(0, "release demo job --wait --node "+only.ID).says("still exist: 0 of its 1\n")
}

func TestAReleaseDoesNotCallTheMachinesOfAHeldGroupGone(t *testing.T) {
	t.Parallel()
	sh := start(t)
	sh.run(0, "claim demo job 3 --wait")
	sh.env.Workers[0].Stop()
	elsewhere, err := worker.New(worker.Options{Conn: sh.env.Conn, Config: []byte(testConfig), ConfigDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- elsewhere.Run(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	sh.runUntil("status demo", "held")

	sh.run(0, "release demo job --wait").says("may still exist: 3 of its 3", "held")
	sh.wantNodes("demo", 3)
}
