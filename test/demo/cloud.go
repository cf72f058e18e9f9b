package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scaler/scaler/test/rigs/sim"
	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

const cloudDefaults = `defaults:
  max: 20
  pollInterval: 300ms
  retry: {initial: 500ms, max: 2s}
  drain: {via: none}
`

// openClouds gives each simulator an account and a group, both named after it.
func (s *stage) openClouds(ctx context.Context) error {
	heading("Start a simulator of each cloud, NATS and a worker. The worker uses the clouds' real SDKs, on loopback.")
	accounts, groups := "accounts:\n", "groups:\n"
	for _, simulator := range sim.All() {
		cloud, err := simulator.Start()
		if err != nil {
			return err
		}
		name := simulator.Name
		s.clouds[name] = cloud
		cloud.AddGroup(name)
		cloud.SetBootTime(time.Second)
		cloud.SetDeleteTime(300 * time.Millisecond)
		cloud.SetListLag(300 * time.Millisecond)
		accounts += fmt.Sprintf("  %s: %s\n", name, simkit.AccountYAML(cloud, "settleTime: 1s"))
		groups += fmt.Sprintf("  %s: {account: %[1]s, spec: %s}\n", name, simkit.SpecYAML(cloud, name))
		fmt.Printf("%s: the %s API at %s\n", name, cloud.Provider(), cloud.URL())
	}
	return s.open(ctx, cloudDefaults+accounts+groups, 1)
}

func (s *stage) scaleClouds(ctx context.Context) error {
	for _, group := range slices.Sorted(maps.Keys(s.clouds)) {
		if err := s.scaleCloud(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) scaleCloud(ctx context.Context, group string) error {
	const grown, shrunk = 3, 1
	cloud := s.clouds[group]
	heading(group + ": scale up. The cloud carries out a create and loses the reply; no machine is made twice.")
	lost := cloud.Inject(simkit.Fault{On: simkit.Create, Do: simkit.LoseReply})
	err := s.request(ctx, fmt.Sprintf("add %s %d --id grow --wait", group, grown), outcome{group: group, id: "grow", added: grown, size: grown})
	if err != nil {
		return err
	}

	heading(group + ": scale down. The cloud answers the first delete with a server error.")
	failed := cloud.Inject(simkit.Fault{On: simkit.Delete, Do: simkit.Fail})
	err = s.request(ctx, fmt.Sprintf("set %s %d --id shrink --wait", group, shrunk),
		outcome{group: group, id: "shrink", removed: grown - shrunk, size: shrunk})
	if err != nil {
		return err
	}
	if made, faults := len(cloud.History(group).Made), lost.Hits()+failed.Hits(); made != grown || faults != 2 {
		return fmt.Errorf("%s made %d machines through %d faults, want %d through 2", group, made, faults, grown)
	}
	return nil
}

// stayUp leaves the stage to the user until ctx ends.
func (s *stage) stayUp(ctx context.Context) error {
	heading("Everything stays up until Ctrl-C. Try these in another terminal:")
	config := shellQuote(filepath.Join(s.dir, "scaler.yaml"))
	fmt.Printf("export PATH=%s:\"$PATH\" SCALER_NATS_URL=%s\n", shellQuote(s.binDir), s.server.URL())
	fmt.Println("cat", config)
	fmt.Println("scaler-worker check --online --config", config)
	for _, group := range slices.Sorted(maps.Keys(s.clouds)) {
		fmt.Println("scaler-publisher set", group, "5 --wait")
	}
	fmt.Println("scaler-publisher status")
	<-ctx.Done()
	return nil
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
