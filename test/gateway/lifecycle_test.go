package gateway

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// interrupt leaves a call waiting on a request that a pause holds open, and returns what its caller gets after cut.
func interrupt(t *testing.T, env *scalertest.Env, cut func(*gateway)) answer {
	t.Helper()
	g, ctx := start(t, env.URL), proctest.Context(t)
	g.do(t, "", `{"action":"pause"}`)
	answers := make(chan answer, 1)
	go func() { answers <- g.call(ctx, requestsPath+"?wait=1h", "job-812", addTwo) }()
	proctest.Must(t, proctest.Until(ctx, func() bool {
		status, err := env.Client.Status(ctx, "demo")
		return err == nil && len(status.Open) == 1
	}))
	cut(g)
	return <-answers
}

func TestKilledInMidRequestAndCalledAgainChangesTheGroupOnce(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{})
	if got := interrupt(t, env, func(g *gateway) { g.Kill() }); got.status != 0 {
		t.Fatalf("a killed gateway answered %+v", got)
	}

	next := start(t, env.URL)
	next.expect(t, http.StatusAccepted, requestsPath, "job-812", addTwo)
	next.do(t, "", `{"action":"resume"}`)
	if result := next.do(t, "job-812", addTwo); result.Outcome != events.Completed || result.AddedCount != 2 {
		t.Errorf("%+v", result)
	}
	// This is decided after every copy.
	if result := next.do(t, "", `{"action":"add","count":0}`); result.TargetBefore != 2 {
		t.Errorf("the target is %d", result.TargetBefore)
	}
	if nodes, err := proctest.NodeFiles(filepath.Join(env.Dir, "nodes"), "demo"); err != nil || len(nodes) != 2 {
		t.Errorf("the provider has %q, %v", nodes, err)
	}
}

func TestAShutdownTellsWaitingCallersWhereToLook(t *testing.T) {
	t.Parallel()
	got := interrupt(t, scalertest.Start(t, scalertest.Options{}), func(g *gateway) { g.Terminate(t) })
	if got.status != http.StatusAccepted || got.header.Get("Location") != requestsPath+"/job-812" {
		t.Errorf("%+v", got)
	}
}

func TestWithNATSDownCallersGet503AndNothingIsSentLater(t *testing.T) {
	t.Parallel()
	port := proctest.FreePort(t)
	url := fmt.Sprintf("nats://127.0.0.1:%d", port)
	g := launch(t, nil, "--nats-url", url, "--nats-timeout", proctest.Patience.String())
	expectOutage := func() {
		t.Helper()
		g.await(t, "/readyz", http.StatusServiceUnavailable)
		g.expect(t, http.StatusOK, "/healthz", "", "")
		g.expect(t, http.StatusOK, "/", "", "")
		for path, body := range map[string]string{requestsPath: addTwo, requestsPath + "?wait=1h": addTwo, "/v1/alerts": firing, "/v1/groups": ""} {
			if got := g.expect(t, http.StatusServiceUnavailable, path, "refused", body); got.header.Get("Retry-After") == "" {
				t.Errorf("%s: %+v", path, got)
			}
		}
	}
	expectNothingStoredBefore := func(sequence uint64) {
		t.Helper()
		g.await(t, "/v1/groups/demo", http.StatusOK)
		g.await(t, "/readyz", http.StatusOK)
		if result := g.do(t, "", `{"action":"resume"}`); result.Sequence != sequence || result.TargetAfter != 0 {
			t.Errorf("%+v", result)
		}
	}

	expectOutage()
	server := proctest.StartNATS(t, port)
	proctest.StartWorker(t, proctest.Command{Dir: t.TempDir(), Args: []string{"--nats-url", url, "--config", tempFile(t, demoConfig)}})
	expectNothingStoredBefore(1)

	server.Stop()
	expectOutage()
	proctest.Must(t, server.Restart())
	expectNothingStoredBefore(2)
	g.Terminate(t)
}
