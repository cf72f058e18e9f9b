//go:build integration

// Package alertmanager tests the gateway with a real Alertmanager as its sender.
package alertmanager

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// documentedConfig is the manual's, with this test's gateway and shorter intervals.
func documentedConfig(t *testing.T, gateway string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/gateway.md")
	proctest.Must(t, err)
	block := regexp.MustCompile("(?s)```yaml\n(# alertmanager.yml\n.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("docs/gateway.md has no alertmanager.yml")
	}
	config := strings.ReplaceAll(string(block[1]), "scaler-gateway:8081", gateway)
	if !strings.Contains(config, "url: http://"+gateway+"/") {
		t.Fatalf("the documented receiver cannot be pointed at this test's gateway:\n%s", config)
	}
	config = strings.ReplaceAll(config, "/etc/alertmanager/", "")
	return regexp.MustCompile(`(group_wait|group_interval|repeat_interval): \w+`).ReplaceAllString(config, "$1: 500ms")
}

func TestAnAlertScalesUpAndItsResolutionScalesDown(t *testing.T) {
	env, dir := scalertest.Start(t, scalertest.Options{}), t.TempDir()
	gatewayAddress, alertmanager := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t)), fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	for name, text := range map[string]string{
		"alertmanager.yml": documentedConfig(t, gatewayAddress), "scaler-token": "test-token\n", "tokens.yaml": "alerts: test-token\n",
	} {
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	startGateway := func() *proctest.Process {
		return proctest.Start(t, proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Dir: dir, Args: []string{
			"serve", "--listen", gatewayAddress, "--tokens", "tokens.yaml", "--nats-url", env.URL,
		}})
	}
	gateway := startGateway()
	proctest.Start(t, proctest.Command{Path: proctest.Tool(t, "prometheus-alertmanager"), Dir: dir, Args: []string{
		"--config.file=" + filepath.Join(dir, "alertmanager.yml"), "--storage.path=" + dir, "--web.listen-address=" + alertmanager, "--cluster.listen-address=",
	}})

	// tell plays Prometheus. An alert with a bad count shares each notification with the good one.
	tell := func(count int, startsAt, endsAt time.Time) {
		t.Helper()
		times := fmt.Sprintf(`"startsAt":%q,"endsAt":%q`, startsAt.Format(time.RFC3339Nano), endsAt.Format(time.RFC3339Nano))
		body := fmt.Sprintf(`[{"labels":{"alertname":"Backlog","scale_group":"demo"},"annotations":{"scale_count":"%d"},%s},
			{"labels":{"alertname":"Backlog","scale_group":"demo","queue":"bad"},"annotations":{"scale_count":"many"},%[2]s}]`, count, times)
		proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
			response, err := http.Post("http://"+alertmanager+"/api/v2/alerts", "application/json", strings.NewReader(body))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}))
	}
	await := func(nodes int, holds func(events.Status) bool) (status events.Status) {
		t.Helper()
		err := proctest.Until(proctest.Context(t), func() bool {
			files, filesErr := proctest.NodeFiles(filepath.Join(env.Dir, "nodes"), "demo")
			var err error
			status, err = env.Client.Status(t.Context(), "demo")
			return err == nil && filesErr == nil && len(files) == nodes && status.Ready == nodes && holds(status)
		})
		if err != nil {
			t.Fatalf("waiting for %d nodes: %v; the group is %+v", nodes, err, status)
		}
		return status
	}
	claimed := func(status events.Status) bool { return len(status.Claims) == 1 && status.Claims[0].Source == "alerts" }
	released := func(status events.Status) bool { return len(status.Claims) == 0 }

	start, farOff := time.Now(), time.Now().Add(time.Hour)
	tell(3, start, farOff)
	first := await(3, claimed).Claims[0]
	await(3, func(status events.Status) bool {
		return claimed(status) && status.Claims[0].ExpiresAt.After(first.ExpiresAt)
	})
	tell(5, start, farOff)
	await(5, claimed)

	gateway.Kill()
	tell(5, start, time.Now())
	startGateway()
	await(0, released)

	start = time.Now()
	tell(2, start, farOff)
	if second := await(2, claimed).Claims[0]; second.Name != first.Name {
		t.Errorf("one alert made the claims %s and %s", first.Name, second.Name)
	}
	tell(2, start, time.Now())
	await(0, released)

	// Prometheus comes back to an alert that Alertmanager gave up on long ago.
	start = time.Now().Add(-2 * time.Hour)
	tell(2, start, farOff)
	await(2, claimed)
	tell(2, start, start.Add(time.Hour))
	await(0, released)
	tell(2, start, farOff)
	await(2, claimed)
	tell(2, start, time.Now())
	await(0, released)
}
