package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func TestWrongFlagsExit2AndNameTheCause(t *testing.T) {
	t.Parallel()
	notYAML, port := tempFile(t, "web:s3cret"), proctest.FreePort(t)
	for _, c := range []struct {
		says string
		args []string
	}{
		{"give --tokens", []string{"--listen", ":0"}},
		{"give --tokens", []string{"--listen", "0.0.0.0:0"}},
		{"--listen", []string{"--listen", "8081"}},
		{"--node-listen", []string{"--node-listen", "8082"}},
		{"line 1", []string{"--tokens", notYAML}},
		{"no such file", []string{"--tokens", notYAML + "-missing"}},
		{"go together", []string{"--tls-cert", notYAML}},
		{"PEM", []string{"--tls-cert", notYAML, "--tls-key", notYAML}},
		{"--log-level", []string{"--log-level", "loud"}},
		{"--log-level", []string{"--log-level", "disabled"}},
	} {
		args := append([]string{"serve", "--listen", "127.0.0.1:0", "--nats-url", fmt.Sprintf("nats://127.0.0.1:%d", port)}, c.args...)
		stderr := proctest.Run(t, 2, proctest.Command{Path: proctest.Program(t, "scaler-publisher"), Args: args}).Stderr()
		if !strings.Contains(stderr, c.says) || strings.Contains(stderr, "s3cret") {
			t.Errorf("%q: %s", c.args, stderr)
		}
	}
}

func trusting(t *testing.T, authority *securednats.Authority) *http.Client {
	t.Helper()
	text, err := os.ReadFile(authority.File)
	proctest.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "localhost"}}}
}

func TestTheCertificateAndTokensRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{})
	first, second := securednats.NewAuthority(t), securednats.NewAuthority(t)
	pair, tokens := first.Issue(t, "localhost"), tempFile(t, "web: old-s3cret")
	g := launch(t, nil, "--nats-url", env.URL, "--tokens", tokens, "--tls-cert", pair.Cert, "--tls-key", pair.Key, "--log-level", "debug")
	g.scheme, g.client = "https", trusting(t, first)
	g.await(t, "/readyz", http.StatusOK)
	if page := g.expect(t, http.StatusUnauthorized, "/", "", ""); !strings.HasPrefix(page.header.Get("Content-Type"), "text/html") {
		t.Errorf("a browser cannot sign in: %+v", page)
	}
	g.token = "old-s3cret"
	if result := g.do(t, "", addTwo); result.Source != "web" {
		t.Errorf("%+v", result)
	}

	renewed := second.Issue(t, "localhost")
	proctest.Must(t, os.Rename(renewed.Cert, pair.Cert))
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		g.expect(t, http.StatusOK, "/healthz", "", "")
		return strings.Contains(g.Stderr(), "stays in force")
	}))
	proctest.Must(t, os.Rename(renewed.Key, pair.Key))
	proctest.Must(t, os.Rename(tempFile(t, "web: new-s3cret"), tokens))
	g.client = trusting(t, second)
	g.await(t, "/v1/groups", http.StatusUnauthorized)
	g.token = "new-s3cret"
	g.expect(t, http.StatusOK, "/v1/groups", "", "")
	if strings.Contains(g.Stderr(), "s3cret") {
		t.Error("a token was logged")
	}
}

func TestTheOperatorsPermissionsSufficeOnASecuredCluster(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t)
	proctest.StartWorker(t, proctest.Command{Env: cluster.Env("worker"), Dir: t.TempDir(), Args: []string{"--config", tempFile(t, demoConfig)}})
	g := launch(t, cluster.Env("operator"), "--nats-timeout", proctest.Patience.String())
	g.await(t, "/v1/groups/demo", http.StatusOK)
	g.await(t, "/readyz", http.StatusOK)
	g.do(t, "job-812", addTwo)
	g.expect(t, http.StatusOK, requestsPath+"/job-812", "", "")
	g.expect(t, http.StatusNotFound, requestsPath+"/job-813", "", "")
	for _, step := range [][2]string{{firing, "claimed"}, {firing, "claimed"}, {strings.Replace(firing, "firing", "resolved", 1), "released"}, {firing, "stale"}} {
		if got := g.expect(t, http.StatusOK, "/v1/alerts", "", step[0]); !strings.Contains(got.body, step[1]) {
			t.Errorf("%s is not %s", got.body, step[1])
		}
	}
	if refused := cluster.Violations("operator"); len(refused) > 0 {
		t.Errorf("NATS refused: %q", refused)
	}
}
