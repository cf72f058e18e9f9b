// Package secured tests scaler's programs on servers that demand TLS and a login, and restrict what each user may do.
package secured

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const config = `
defaults: {pollInterval: 100ms}
accounts:
  dev: {provider: local, dir: ./nodes, settleTime: 500ms}
groups:
  gpu: {account: dev, max: 10, spec: {bootTime: 0s}}
  ci: {account: dev, max: 10, spec: {bootTime: 0s}}
`

// site is a folder with a configuration and the nodes of its groups.
type site string

func newSite(t *testing.T) site {
	t.Helper()
	dir := t.TempDir()
	proctest.Must(t, os.WriteFile(filepath.Join(dir, "scaler.yaml"), []byte(config), 0o600))
	return site(dir)
}

func (s site) startWorker(t *testing.T, login []string) *proctest.Worker {
	t.Helper()
	return proctest.StartWorker(t, proctest.Command{Dir: string(s), Args: []string{"--config", "scaler.yaml"}, Env: login})
}

func (s site) expectSize(t *testing.T, group string, want int) {
	t.Helper()
	if ids, err := proctest.NodeFiles(filepath.Join(string(s), "nodes"), group); err != nil || len(ids) != want {
		t.Errorf("%s has the nodes %v, want %d: %v", group, ids, want, err)
	}
}

func publisher(t *testing.T, login []string, args ...string) proctest.Command {
	t.Helper()
	return proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Args: args, Env: login}
}

// complete sends a request with scaler-publisher, and fails the test unless it completes.
func complete(t *testing.T, login []string, args ...string) (result events.Result) {
	t.Helper()
	args = append(args, "--wait", "--json", "--nats-timeout", proctest.Patience.String())
	proctest.Must(t, json.Unmarshal([]byte(proctest.Run(t, 0, publisher(t, login, args...)).Stdout()), &result))
	return result
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if err := proctest.Until(proctest.Context(t), holds); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}
