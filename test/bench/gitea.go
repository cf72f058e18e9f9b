package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/realgitea"
)

const (
	giteaJobs = 10
	// A machine is the real agent and runner. It ends when its node's file goes, at the latest with the rig's folder.
	giteaConfig = `
accounts: {dev: {provider: local, dir: ./nodes}}
groups:
  g0:
    max: 5
    spares: 1
    reuse: never
    checkIn: {url: "http://%s"}
    drain: {via: nats}
    spec:
      start: (sh "$AGENT/scaler-agent.sh" "$AGENT/scaler-runner.sh" & while [ -e "$SCALER_NODE_FILE" ]; do sleep 1; done; kill $!) &
`
	giteaConnectors = `connectors:
  forge: {kind: gitea, url: %q, scope: orgs/acme, tokenFile: token, webhookSecretFile: token, group: g0, labels: [vm], max: 4}`
	giteaWorkflow = "on: workflow_dispatch\njobs: {first: {runs-on: vm, steps: [{run: curl -s %s}]}}\n"
)

func (b *bench) gitea(ctx context.Context) error {
	for _, way := range []string{"a webhook", "polling"} {
		var slowest float64
		median, err := on(ctx, b.servers[0], func(r *rig) (float64, error) {
			times, err := b.startJobs(ctx, r, way == "a webhook")
			if err != nil {
				return 0, err
			}
			slowest = percentile(times, 100)
			return percentile(times, 50), nil
		})()
		if err != nil {
			return err
		}
		fmt.Printf("  %s  seconds from queueing a job to its first step on a spare, with %s: p50 %s, slowest of %d %.2f\n",
			b.servers[0], way, goal{3, 3}.judge(median), giteaJobs, slowest)
	}
	return nil
}

// startJobs runs one job at a time on real Gitea, with a worker and a gateway at their default settings.
func (b *bench) startJobs(ctx context.Context, r *rig, hooked bool) (seconds []float64, err error) {
	started := make(chan time.Time, giteaJobs)
	step := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { started <- time.Now() }))
	defer step.Close()
	server, gateway, err := b.launchForge(ctx, r)
	if err == nil && hooked {
		err = server.Hook(ctx, "http://"+gateway+"/v1/connectors/forge/webhook", server.Token)
	}
	if err == nil {
		err = server.Push(ctx, fmt.Sprintf(giteaWorkflow, step.URL))
	}
	for job := 0; err == nil && job < giteaJobs; job++ {
		if _, err := r.awaitStatus(ctx, func(s events.Status) bool { return s.Spares.Ready == 1 && len(s.Nodes) == 1 }); err != nil {
			return nil, err
		}
		// The jobs come at every point between two polls.
		time.Sleep(2*time.Second + 2*time.Second*time.Duration(job)/giteaJobs)
		queued := time.Now()
		if err := server.Call(ctx, http.MethodPost, "repos/acme/shop/actions/workflows/ci.yaml/dispatches", `{"ref":"main"}`, nil); err != nil {
			return nil, err
		}
		select {
		case at := <-started:
			seconds = append(seconds, at.Sub(queued).Seconds())
		case <-time.After(time.Minute):
			err = errors.New("a job did not start")
		}
	}
	return seconds, err
}

func (b *bench) launchForge(ctx context.Context, r *rig) (server *realgitea.Server, gateway string, err error) {
	root, rootErr := os.Getwd()
	bin, binErr := filepath.Abs(b.bin)
	port, portErr := embedded.FreePort()
	home := filepath.Join(r.dir, "gitea")
	env, envErr := realgitea.MachineEnv(filepath.Join(root, ".tools/bin/runner"), r.dir)
	if err := errors.Join(rootErr, binErr, portErr, envErr, os.Mkdir(home, 0o700)); err != nil {
		return nil, "", err
	}
	if server, err = realgitea.Start(ctx, filepath.Join(root, ".tools/bin/gitea"), home); err != nil {
		return nil, "", err
	}
	r.onClose(server.Kill)
	gateway = fmt.Sprint("127.0.0.1:", port)
	for name, text := range map[string]string{
		"scaler.yaml": fmt.Sprintf(giteaConfig, gateway), "connectors.yaml": fmt.Sprintf(giteaConnectors, server.URL), "token": server.Token,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
	}
	env = append(env, "AGENT="+filepath.Join(root, "deploy/agent"), "PATH="+r.dir+":"+os.Getenv("PATH"), "no_proxy=*", "TMPDIR="+r.dir, "SCALER_NATS_URL="+r.url)
	for _, line := range []string{
		"scaler-worker --config scaler.yaml --listen 127.0.0.1:0", "scaler-publisher serve --connectors connectors.yaml --listen " + gateway,
	} {
		words := strings.Fields(line)
		process, launchErr := proctest.Launch(proctest.Command{Path: filepath.Join(bin, words[0]), Args: words[1:], Dir: r.dir, Env: env})
		if err = errors.Join(err, launchErr); launchErr == nil {
			r.onClose(process.Kill)
		}
	}
	if err == nil {
		err = proctest.Until(ctx, func() bool {
			_, err := r.awaitStatus(ctx, func(events.Status) bool { return true })
			return err == nil
		})
	}
	return server, gateway, err
}
