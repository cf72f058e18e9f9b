package secured

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func TestBothProgramsReachAServerThatWantsTLSFirst(t *testing.T) {
	t.Parallel()
	first := mutualTLSLogin(t)
	first.server = strings.Replace(first.server, "tls {", "tls {handshake_first: true, ", 1)
	first.env = []string{"SCALER_NATS_TLS_FIRST=true"}
	s := logIn(t, first)
	s.expectSize(t, "gpu", 1)
}

func TestAllProgramsReachAHubsDomainThroughALeaf(t *testing.T) {
	t.Parallel()
	hubPort, leafPort, link := proctest.FreePort(t), proctest.FreePort(t), proctest.FreePort(t)
	login{server: fmt.Sprintf("leafnodes {listen: 127.0.0.1:%d}", link), jetStream: "domain: hub"}.serve(t, t.TempDir(), hubPort)
	// The leaf has a JetStream of its own, which answers any call that leaves the domain out.
	leaf := login{server: fmt.Sprintf("leafnodes {remotes: [{url: \"nats://127.0.0.1:%d\"}]}", link), jetStream: "domain: edge"}
	leaf.serve(t, t.TempDir(), leafPort)
	onHub, onLeaf := login{}.install(t, "", hubPort), login{env: []string{"SCALER_NATS_DOMAIN=hub"}}.install(t, "", leafPort)

	s := newSite(t)
	proctest.Must(t, s.startWorker(t, onLeaf).WaitReady(proctest.Context(t)))
	watch := proctest.Start(t, publisher(t, onLeaf, "watch", "ci"))
	complete(t, onLeaf, "add", "gpu", "2", "--id", "once")
	complete(t, onHub, "add", "gpu", "2", "--id", "once")
	proctest.Run(t, 1, publisher(t, onLeaf, "set", "gpu", "99", "--id", "greedy", "--wait"))
	s.expectSize(t, "gpu", 2)
	for _, command := range []string{"failed", "result gpu once", "status gpu"} {
		if out := proctest.Run(t, 0, publisher(t, onLeaf, strings.Fields(command)...)).Stdout(); !strings.Contains(out, "gpu") {
			t.Errorf("%s printed %q", command, out)
		}
	}
	eventually(t, "watch to print a result", func() bool {
		complete(t, onLeaf, "set", "ci", "0")
		return strings.Contains(watch.Stdout(), "completed")
	})

	address := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	proctest.Start(t, publisher(t, onLeaf, "serve", "--listen", address))
	for path, want := range map[string]string{"/readyz": "", "/v1/groups/gpu/requests/once": `"completed"`, "/v1/groups/gpu": `"ready"`} {
		eventually(t, "the gateway to answer "+path, func() bool {
			response, err := http.Get("http://" + address + path)
			if err != nil {
				return false
			}
			defer func() { _ = response.Body.Close() }()
			return response.StatusCode == http.StatusOK && strings.Contains(string(must(io.ReadAll(response.Body))), want)
		})
	}
}
