//go:build integration

// Package kube runs a real Kubernetes API server for a test, on loopback. No kubelet runs, so a test sets the status
// of its pods itself, and a deleted pod that has a node stays until it is force-deleted.
package kube

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scaler/scaler/test/rigs/proctest"
)

// Cluster is etcd and kube-apiserver, with RBAC on.
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string

	dir, url string
}

// Start returns a cluster that is ready, and that stops when the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	port := proctest.FreePort(t)
	c := &Cluster{dir: t.TempDir(), url: fmt.Sprintf("https://127.0.0.1:%d", port)}
	token := rand.Text()
	c.Kubeconfig = c.KubeconfigFor(t, token)

	clients := fmt.Sprintf("http://127.0.0.1:%d", proctest.FreePort(t))
	peers := fmt.Sprintf("http://127.0.0.1:%d", proctest.FreePort(t))
	etcd := c.start(t, "etcd", "--data-dir=etcd", "--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	proctest.Must(t, err)
	keyFile := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	server := c.start(t, "kube-apiserver", "--etcd-servers="+clients, "--cert-dir=certs",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file="+write(t, token+",admin,admin,system:masters\n"),
		"--service-account-issuer="+c.url, "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		// It would refuse every pod until a controller has made the namespace's default account.
		"--disable-admission-plugins=ServiceAccount")

	ctx := proctest.Context(t)
	proctest.Must(t, proctest.Until(ctx, func() bool {
		if etcd.Exited() || server.Exited() {
			t.Fatal("the control plane exited before it was ready")
		}
		probe, err := proctest.Launch(c.Command(t, "kubectl", "get", "--raw=/readyz"))
		proctest.Must(t, err)
		defer probe.Kill()
		code, err := probe.Wait(ctx)
		return err == nil && code == 0
	}))
	return c
}

// StartControllers runs the named controllers of kube-controller-manager, such as deployment and replicaset.
func (c *Cluster) StartControllers(t testing.TB, names ...string) {
	t.Helper()
	c.start(t, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers="+strings.Join(names, ","))
}

// KubeconfigFor returns the path of a kubeconfig that logs in with a token, such as one from kubectl create token.
func (c *Cluster) KubeconfigFor(t testing.TB, token string) string {
	t.Helper()
	return write(t, fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, c.url, filepath.Join(c.dir, "certs", "apiserver.crt"), strings.TrimSpace(token)))
}

// Command is an outside program, such as kubectl or helm, that is aimed at this cluster and at none of the developer's.
func (c *Cluster) Command(t testing.TB, program string, args ...string) proctest.Command {
	t.Helper()
	return proctest.Command{Path: proctest.Tool(t, program), Args: args, Env: []string{
		"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.dir, "KUBECACHEDIR=" + filepath.Join(c.dir, "cache"),
		"HELM_KUBEAPISERVER=", "HELM_KUBECONTEXT=", "HELM_KUBETOKEN=", "HELM_KUBECAFILE=", "HELM_DRIVER=",
	}}
}

// Kubectl returns what kubectl prints, and fails the test if kubectl fails.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return proctest.Run(t, 0, c.Command(t, "kubectl", args...)).Stdout()
}

// Apply applies manifests. An unknown field or a warning from the server fails the test.
func (c *Cluster) Apply(t testing.TB, manifests string) {
	t.Helper()
	c.Kubectl(t, "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename", write(t, manifests))
}

func (c *Cluster) start(t testing.TB, program string, args ...string) *proctest.Process {
	t.Helper()
	return proctest.Start(t, proctest.Command{Path: proctest.Tool(t, program), Args: args, Dir: c.dir})
}

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	proctest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
