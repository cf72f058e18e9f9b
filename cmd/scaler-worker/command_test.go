package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/providers"
)

// listing is a provider that can only list. A call to any other method panics.
type listing struct {
	providers.Provider
	observe func(context.Context, providers.Group) (providers.Observation, error)
}

func (l listing) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	return l.observe(ctx, group)
}

func cloud(observe func(context.Context, providers.Group) (providers.Observation, error)) providers.Driver {
	return providers.Driver{Name: "cloud", Cloud: true, Open: func(account providers.Account) (providers.Provider, error) {
		if account.Name == "broken" {
			return nil, providers.Errorf(providers.Permanent, "no such region")
		}
		return listing{observe: observe}, nil
	}}
}

func execute(ctx context.Context, extra []providers.Driver, args ...string) (code int, output string) {
	var out bytes.Buffer
	root := newCommand(append(drivers.All(), extra...))
	root.SetOut(&out)
	root.SetErr(&out)
	return cli.Execute(ctx, root, args), out.String()
}

func expect(t *testing.T, code, wantCode int, output string, phrases ...string) {
	t.Helper()
	if code != wantCode {
		t.Errorf("exit code %d, want %d:\n%s", code, wantCode, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Errorf("the output lacks %q:\n%s", phrase, output)
		}
	}
}

func write(t *testing.T, config string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scaler.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRefusesWrongFlagsBeforeStartingAnything(t *testing.T) {
	t.Parallel()
	for args, phrases := range map[string][]string{
		"--history-retention -1d":                       {"--history-retention must not be negative"},
		"--lease 1999ms --max-calls -1 --retention -1h": {"--lease must be at least 2s", "--max-calls", "--retention"},
		"--log-level loud --log-format xml":             {`"loud" is not one of`, `"xml" is not one of`},
		"--replicas 6":                                  {"from 1 to 5"},
		"--replicas 3":                                  {"needs a cluster"},
		"--embedded-port 70000":                         {"not a port"},
		"--listen 8080":                                 {"such as 127.0.0.1:8080"},
		"--namespace a.b":                               {"--namespace"},
		"--embedded --nats-url nats://127.0.0.1:1":      {"not both"},
		"--nats-token secret":                           {"need --nats-url"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		code, output := execute(ctx, nil, append([]string{"--data-dir", dir, "--embedded-port", "0"}, strings.Fields(args)...)...)
		cancel()
		expect(t, code, 2, output, phrases...)
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s made the data directory", args)
		}
	}
}

func TestCloudAccountNeedsAChoiceOfNATS(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	driver := []providers.Driver{cloud(func(context.Context, providers.Group) (providers.Observation, error) {
		return providers.Observation{}, nil
	})}
	args := []string{
		"--config", write(t, "accounts: {prod: {provider: cloud}}\ngroups: {gpu: {account: prod, max: 1}}"),
		"--data-dir", t.TempDir(), "--embedded-port", "0",
	}
	code, output := execute(ctx, driver, args...)
	expect(t, code, 2, output, "cloud account (prod)", "--nats-url", "--embedded")

	cancel()
	code, output = execute(ctx, driver, append(args, "--embedded")...)
	expect(t, code, 0, output, "embedded NATS is up", "stopped")
}

func TestEveryFaultHasItsFileAndLine(t *testing.T) {
	t.Parallel()
	path := write(t, "accounts:\n  dev: {provider: local, dir: nodes}\ngroups:\n  a: {account: dev, max: 1, mim: 1}\n  b: {account: nope, max: 1}\n")
	for _, command := range [][]string{{"check"}, {"--embedded-port", "0", "--data-dir", t.TempDir()}} {
		code, output := execute(t.Context(), nil, append(command, "--config", path)...)
		expect(t, code, 2, output, "2 faults", path+":4: groups.a", path+":5: groups.b")
	}
}

func TestCheckAcceptsTheExample(t *testing.T) {
	t.Parallel()
	code, output := execute(t.Context(), nil, "check", "--config", "../../deploy/scaler.yaml")
	expect(t, code, 0, output, "is valid: 1 account, 2 groups")
	if strings.Contains(output, "warning") {
		t.Error(output)
	}
}

func TestCheckPrintsWarningsAndPasses(t *testing.T) {
	t.Parallel()
	path := write(t, "accounts:\n  dev: {provider: local, dir: a}\n  idle: {provider: local, dir: b}\ngroups:\n  a: {account: dev, max: 1}\n")
	code, output := execute(t.Context(), nil, "check", "--config", path)
	expect(t, code, 0, output, path+":3: warning: accounts.idle")
}

func TestCheckOnlineReportsEachGroup(t *testing.T) {
	t.Parallel()
	// No list answers before all have begun, which only parallel lists get past.
	var begun sync.WaitGroup
	begun.Add(3)
	driver := []providers.Driver{cloud(func(ctx context.Context, group providers.Group) (providers.Observation, error) {
		begun.Done()
		begun.Wait()
		switch group.Name {
		case "denied":
			return providers.Observation{}, providers.Errorf(providers.Auth, "bad \x1b[31mkey")
		case "hung":
			<-ctx.Done()
			return providers.Observation{}, ctx.Err()
		}
		return providers.Observation{Nodes: []providers.Node{{ID: "1", State: providers.Ready}, {ID: "2", State: providers.Pending}}}, nil
	})}
	config := "accounts: {prod: {provider: cloud}, broken: {provider: cloud}}\ngroups:\n  lost: {account: broken, max: 1}\n"
	for _, group := range []string{"denied", "hung", "well"} {
		config += fmt.Sprintf("  %s: {account: prod, max: 5}\n", group)
	}
	code, output := execute(t.Context(), driver, "check", "--config", write(t, config), "--online", "--online-timeout", "50ms")
	expect(t, code, 2, output,
		`denied prod error (auth): bad \x1b[31mkey`,
		"hung prod error (unknown): no answer within 50ms",
		"lost broken error (permanent): no such region",
		"well prod 2 nodes, 1 ready",
		"3 of 4 groups could not be listed")
}
