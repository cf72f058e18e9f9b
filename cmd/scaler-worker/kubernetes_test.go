package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/internal/runtime/kube"
)

const kubernetesConfig = "accounts: {dev: {provider: local, dir: nodes}}\ngroups: {pool: {max: 1, drain: {via: kubernetes}}}"

func TestMissingKubeconfigStopsAStartAndAReload(t *testing.T) {
	t.Parallel()
	config, missing := write(t, kubernetesConfig), filepath.Join(t.TempDir(), "missing")
	code, output := execute(t.Context(), nil, "--config", config, "--kubeconfig", missing, "--embedded-port=0", "--data-dir", t.TempDir())
	expect(t, code, cli.ExitUsage, output, "group pool uses Kubernetes: --kubeconfig "+missing)

	_, err := (&reloader{flags: &runFlags{config: config}, drivers: drivers.All(), cluster: kube.New(missing)}).reload()
	if err == nil || !strings.Contains(err.Error(), "group pool uses Kubernetes") {
		t.Errorf("the reload gave %v", err)
	}
}

func TestCheckContactsTheClusterOnlyOnlineAndForAGroupThatUsesIt(t *testing.T) {
	t.Parallel()
	var contacted atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		contacted.Store(true)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"status": {"allowed": false}}`)
	}))
	defer server.Close()
	check := []string{"check", "--kubeconfig", write(t, fmt.Sprintf(
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL))}
	config := write(t, kubernetesConfig)

	code, output := execute(t.Context(), nil, append(check, "--config", config)...)
	expect(t, code, 0, output)
	code, output = execute(t.Context(), nil, append(check, "--config", write(t, demoConfig), "--online")...)
	expect(t, code, 0, output)
	if contacted.Load() {
		t.Error("the cluster was contacted")
	}
	code, output = execute(t.Context(), nil, append(check, "--config", config, "--online")...)
	expect(t, code, cli.ExitUsage, output, "pool dev 0 nodes", "may not list nodes, watch nodes", "create pods/eviction")
	server.Close()
	code, output = execute(t.Context(), nil, append(check, "--config", config, "--online")...)
	expect(t, code, cli.ExitUsage, output, "the Kubernetes cluster:", "refused")
}
