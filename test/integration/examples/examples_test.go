//go:build integration

// Package examples runs the programs in examples/ as their README says.
package examples

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	folder = "../../../examples"
	// Nodes take a moment to boot, so that each example has to wait.
	config = `
defaults: {pollInterval: 20ms}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  demo: {account: dev, max: 10, spec: {bootTime: 300ms}}
`
	addTwo = `{"action":"add","count":2,"reason":"it's {{ Count }} $HOME \"quoted\""}`
)

func TestMain(m *testing.M) { proctest.Main(m) }

// example is a command that lacks only its group, id and request.
type example proctest.Command

func (e example) with(env ...string) example {
	e.Env = slices.Concat(e.Env, env)
	return e
}

func (e example) run(t *testing.T, exit int, id, request string) (result events.Result) {
	t.Helper()
	e.Args = slices.Concat(e.Args, []string{"demo", id, request})
	output := []byte(proctest.Run(t, exit, proctest.Command(e)).Stdout())
	if exit > 1 {
		return result
	}
	result, err := events.DecodeResult(output)
	if err != nil {
		proctest.Must(t, json.Unmarshal(output, &result))
	}
	return result
}

func (e example) exercise(t *testing.T, env *scalertest.Env) {
	t.Helper()
	first := e.run(t, 0, "job-812", addTwo)
	if first.ID != "job-812" || first.Source != "web" || first.Outcome != events.Completed || first.AddedCount != 2 {
		t.Errorf("job-812 ended as %+v", first)
	}
	var sent struct{ Reason string }
	if proctest.Must(t, json.Unmarshal(first.Request, &sent)); sent.Reason != `it's {{ Count }} $HOME "quoted"` {
		t.Errorf("the reason arrived as %q", sent.Reason)
	}
	if again := e.run(t, 0, "job-812", addTwo); again.Sequence != first.Sequence {
		t.Errorf("the repeat has a result of its own: %+v", again)
	}
	if failed := e.run(t, 1, "too-many", `{"action":"add","count":99}`); failed.Reason != events.OutOfBounds {
		t.Errorf("too-many ended as %+v", failed)
	}
	if nodes, err := proctest.NodeFiles(filepath.Join(env.Dir, "nodes"), "demo"); len(nodes) != 2 {
		t.Errorf("demo has the nodes %v, want 2: %v", nodes, err)
	}
}

func pathWith(t *testing.T, tool string) string {
	return "PATH=" + filepath.Dir(proctest.Tool(t, tool)) + string(os.PathListSeparator) + os.Getenv("PATH")
}

func TestCurl(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: config})
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	proctest.Must(t, os.WriteFile(tokens, []byte("web: a-token-for-this-test\n"), 0o600))
	script := example{Path: folder + "/curl/scale.sh", Env: []string{pathWith(t, "curl"), "CURL_HOME=" + t.TempDir(), "SCALER_WAIT=100ms"}}

	secured := script.with("SCALER_GATEWAY=" + serve(t, env, "--tokens", tokens))
	secured.run(t, 2, "no-token", addTwo)
	secured = secured.with("SCALER_TOKEN=a-token-for-this-test")
	secured.run(t, 2, "", addTwo)
	secured.run(t, 2, " ", addTwo)
	secured.exercise(t, env)
	secured.run(t, 2, "job-812", `{"action":"add","count":3}`)

	if result := script.with("SCALER_GATEWAY="+serve(t, env)).run(t, 0, "job-1", addTwo); result.Source != events.DefaultSource {
		t.Errorf("without tokens, job-1 ended as %+v", result)
	}
}

func serve(t *testing.T, env *scalertest.Env, flags ...string) (url string) {
	address := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	proctest.Start(t, proctest.Command{
		Path: proctest.Program(t, "scaler-publisher"), Args: append([]string{"serve", "--listen", address, "--nats-url", env.URL}, flags...),
	})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}))
	return "http://" + address
}

func TestNATSCommandLine(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: config})
	// The developer's own NATS context must play no part.
	script := example{Path: folder + "/nats/scale.sh", Env: []string{
		pathWith(t, "nats"), "XDG_CONFIG_HOME=" + t.TempDir(), "NATS_CONTEXT=", "NATS_TIMEOUT=" + proctest.Patience.String(), "SCALER_SOURCE=web",
	}}
	script.with("NATS_URL="+env.URL).exercise(t, env)
	script.with("NATS_URL="+env.URL).run(t, 2, "ci/main", addTwo)
	script.with("NATS_URL="+env.URL).run(t, 2, "outranked", `{"id":"other","action":"resume"}`)
	script.with("NATS_URL="+env.URL).run(t, 2, "rehearsal", `{"action":"resume","dryRun":true}`)
	script.with("NATS_URL="+proctest.StartNATS(t, 0).URL()).run(t, 3, "no-streams", addTwo)
}

func TestNode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"package.json", "package-lock.json", "scale.mjs"} {
		data, err := os.ReadFile(filepath.Join(folder, "node", name))
		proctest.Must(t, err)
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	proctest.Run(t, 0, proctest.Command{
		Path: proctest.Tool(t, "npm"), Dir: dir, Env: []string{pathWith(t, "node")},
		Args: []string{"ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"},
	})

	env := scalertest.Start(t, scalertest.Options{Config: config})
	program := example{Path: proctest.Tool(t, "node"), Args: []string{"scale.mjs"}, Dir: dir, Env: []string{"NATS_URL=" + env.URL}}
	program.with("SCALER_SOURCE=web").exercise(t, env)
	if result := program.with("SCALER_SOURCE=/ci/main").run(t, 0, "build #7 é", addTwo); result.ID != "build #7 é" || result.TargetAfter != 4 {
		t.Errorf("a request whose id and source are hashed ended as %+v", result)
	}
	program.run(t, 2, "not-json", "{")
	program.with("NATS_URL="+proctest.StartNATS(t, 0).URL()).run(t, 3, "no-streams", addTwo)
}
