// Package gateway tests scaler-publisher serve as a process: what crashes, outages, signals and flags do to it.
package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

const (
	requestsPath = "/v1/groups/demo/requests"
	addTwo       = `{"action":"add","count":2}`
	demoConfig   = "{defaults: {pollInterval: 20ms}, accounts: {dev: {provider: local, dir: ./nodes}}, groups: {demo: {account: dev, max: 10}}}"
	firing       = `{"alerts":[{"status":"firing","fingerprint":"f1","startsAt":"2026-03-01T09:00:00Z","labels":{"scale_group":"demo","scale_count":"3"}}]}`
)

type gateway struct {
	*proctest.Process
	address, scheme, token string
	client                 *http.Client
}

// launch does not wait for the gateway to listen.
func launch(t *testing.T, env []string, args ...string) *gateway {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	process := proctest.Start(t, proctest.Command{
		Path: proctest.Program(t, "scaler-publisher"), Env: env, Args: append([]string{"serve", "--listen", address}, args...),
	})
	return &gateway{Process: process, address: address, scheme: "http", client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func start(t *testing.T, natsURL string) *gateway {
	t.Helper()
	g := launch(t, nil, "--nats-url", natsURL, "--nats-timeout", proctest.Patience.String())
	g.await(t, "/readyz", http.StatusOK)
	return g
}

// answer has a status of zero if none came.
type answer struct {
	status int
	header http.Header
	body   string
}

// call posts the body if there is one.
func (g *gateway) call(ctx context.Context, path, key, body string) answer {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, g.scheme+"://"+g.address+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	if g.token != "" {
		request.Header.Set("Authorization", "Bearer "+g.token)
	}
	response, err := g.client.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{status: response.StatusCode, header: response.Header, body: string(text)}
}

func (g *gateway) expect(t *testing.T, want int, path, key, body string) answer {
	t.Helper()
	got := g.call(proctest.Context(t), path, key, body)
	if got.status != want {
		t.Fatalf("%s: got %+v, want %d", path, got, want)
	}
	return got
}

func (g *gateway) await(t *testing.T, path string, want int) {
	t.Helper()
	ctx := proctest.Context(t)
	proctest.Must(t, proctest.Until(ctx, func() bool { return g.Exited() || g.call(ctx, path, "", "").status == want }))
	if g.Exited() {
		t.Fatal("the gateway exited")
	}
}

func (g *gateway) do(t *testing.T, key, body string) (result events.Result) {
	t.Helper()
	proctest.Must(t, json.Unmarshal([]byte(g.expect(t, http.StatusOK, requestsPath+"?wait=2m", key, body).body), &result))
	return result
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	proctest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
