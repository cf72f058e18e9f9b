//go:build integration

package deploy

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// container is what a pod or a Compose service asks for.
type container struct {
	command []string
	env     map[string]string
	// mounts maps a path in the container to one on this machine.
	mounts map[string]string
	// probes are the HTTP paths that must come to answer 200.
	probes []string
}

// host runs containers as plain processes, with their paths moved to temporary folders and their addresses to loopback.
type host struct {
	// secrets is the folder that make-secrets filled.
	secrets string
	ports   map[string]int
}

var (
	// natsAddress matches a server's address as others dial it: nats-0:4222 or nats-0.nats:4222.
	natsAddress = regexp.MustCompile(`(nats-\d)([a-z.]*):(\d+)`)
	// configPath matches an absolute path in a worker's configuration.
	configPath = regexp.MustCompile(`/var/lib/scaler\b`)
)

func newHost(checkout string) *host {
	return &host{secrets: filepath.Join(checkout, "deploy", "secrets"), ports: map[string]int{}}
}

func (h *host) port(t *testing.T, server, port string) int {
	if h.ports[server+":"+port] == 0 {
		h.ports[server+":"+port] = proctest.FreePort(t)
	}
	return h.ports[server+":"+port]
}

// translate also checks that the servers' certificate has each name that it replaces.
func (h *host) translate(t *testing.T, c container, value string) string {
	t.Helper()
	if port, listens := strings.CutPrefix(value, "0.0.0.0:"); listens {
		return fmt.Sprintf("127.0.0.1:%d", h.port(t, c.env["NATS_SERVER_NAME"], port))
	}
	for _, path := range []string{value, filepath.Dir(value)} {
		if outside, mounted := c.mounts[path]; mounted {
			return outside + strings.TrimPrefix(value, path)
		}
	}
	if filepath.IsAbs(value) {
		t.Fatalf("nothing is mounted at %s", value)
	}
	return natsAddress.ReplaceAllStringFunc(value, func(address string) string {
		parts := natsAddress.FindStringSubmatch(address)
		pair, err := tls.LoadX509KeyPair(filepath.Join(h.secrets, "tls.crt"), filepath.Join(h.secrets, "tls.key"))
		proctest.Must(t, err)
		proctest.Must(t, pair.Leaf.VerifyHostname(parts[1]+parts[2]))
		return fmt.Sprintf("localhost:%d", h.port(t, parts[1], parts[3]))
	})
}

func (h *host) environment(t *testing.T, c container) (env []string) {
	t.Helper()
	for name, value := range c.env {
		env = append(env, name+"="+h.translate(t, c, value))
	}
	return env
}

// buildNATS builds the server of go.mod as the test itself was built, which leaves little to do but link.
func buildNATS(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats-server")
	args := []string{"build", "-ldflags=-w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/nats-io/nats-server/v2")...).CombinedOutput(); err != nil {
		t.Fatalf("build nats-server: %v\n%s", err, output)
	}
	return path
}

// startNATS returns once every server answers its probes.
func (h *host) startNATS(t *testing.T, servers []container) {
	t.Helper()
	programs := map[string]string{"nats-server": buildNATS(t)}
	var monitors []proctest.Worker
	for _, server := range servers {
		command := proctest.Command{Path: programs[server.command[0]], Env: h.environment(t, server)}
		for _, arg := range server.command[1:] {
			command.Args = append(command.Args, h.translate(t, server, arg))
		}
		monitors = append(monitors, proctest.Worker{Process: proctest.Start(t, command), Address: h.translate(t, server, server.env["NATS_MONITOR_LISTEN"])})
	}
	for i, server := range servers {
		for _, path := range server.probes {
			proctest.Must(t, monitors[i].WaitStatus(proctest.Context(t), path, http.StatusOK))
		}
	}
}

// startWorker returns once the worker is ready and answers its probes.
func (h *host) startWorker(t *testing.T, c container) *proctest.Worker {
	t.Helper()
	config := h.translate(t, c, c.env["SCALER_CONFIG"])
	write(t, config, configPath.ReplaceAllStringFunc(read(t, config), func(path string) string { return h.translate(t, c, path) }))
	worker := proctest.StartWorker(t, proctest.Command{Env: h.environment(t, c)})
	for _, path := range append(c.probes, "/readyz") {
		proctest.Must(t, worker.WaitStatus(proctest.Context(t), path, http.StatusOK))
	}
	return worker
}

func (h *host) publish(t *testing.T, c container, args ...string) string {
	t.Helper()
	env := append(h.environment(t, c), "SCALER_NATS_TIMEOUT="+proctest.Patience.String())
	return proctest.Run(t, 0, proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Args: args, Env: env}).Stdout()
}

// add grows the demo group and expects it to reach a size.
func (h *host) add(t *testing.T, publisher container, id string, count, size int) {
	t.Helper()
	var result events.Result
	proctest.Must(t, json.Unmarshal([]byte(h.publish(t, publisher, "add", "demo", fmt.Sprint(count), "--id", id, "--wait", "--json")), &result))
	if result.Outcome != events.Completed || result.AddedCount != count || result.TargetAfter != size {
		t.Fatalf("%s ended as %+v, want %d added and a target of %d", id, result, count, size)
	}
}
