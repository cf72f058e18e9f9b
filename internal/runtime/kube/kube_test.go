package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaler/scaler/test/rigs/proctest"
)

func isReadyIn(t *testing.T, c *Cluster, id string) bool {
	t.Helper()
	ready, err := c.Ready(t.Context(), []string{id})
	if err != nil {
		t.Error(err)
	}
	return ready[id]
}

func TestProviderIDs(t *testing.T) {
	for _, c := range []struct {
		ours, theirs string
		same         bool
	}{
		{"equinixmetal://0b1c", "packet://0B1C", true},
		{"aws:///eu-west-1a/i-1", "aws:///eu-west-1-lz/i-1", true},
		{"aws:///eu-west-1a/i-1", "aws:////i-1", true},
		{"cn-hangzhou.i-1", "alicloud://cn-hangzhou.i-1", true},
		{"aws:///eu-west-1a/i-1", "aws:///eu-west-1a/i-11", false},
		{"hcloud://1", "hrobot://1", false},
		{"local://a/1", "local://b/1", false},
		{"", "", false},
	} {
		x := newIndex()
		must(t, x.nodes.Add(&corev1.Node{Spec: corev1.NodeSpec{ProviderID: c.theirs}}))
		if found := len(x.of(c.ours)) == 1; found != c.same {
			t.Errorf("%q finds %q: %t", c.ours, c.theirs, found)
		}
	}
}

func TestReadinessFollowsOneList(t *testing.T) {
	f := newFake(t)
	f.addNode("a", "x://a", cordoned)
	f.addNode("b", "x://b", silent)
	c := f.cluster()
	var groups sync.WaitGroup
	for range 20 {
		groups.Go(func() {
			if !isReadyIn(t, c, "x://a") || isReadyIn(t, c, "x://b") || isReadyIn(t, c, "x://c") {
				t.Error("only a is Ready")
			}
		})
	}
	groups.Wait()
	f.addNode("c", "x://c")
	f.do(func() { f.changed("DELETED", f.nodes["a"]); delete(f.nodes, "a") })
	must(t, proctest.Until(proctest.Context(t), func() bool { return isReadyIn(t, c, "x://c") && !isReadyIn(t, c, "x://a") }))
	if n := f.count("list"); n != 1 {
		t.Errorf("%d lists", n)
	}

	f.do(func() { close(f.watches[0]); f.watches = nil })
	f.addNode("b", "x://b")
	must(t, proctest.Until(proctest.Context(t), func() bool { return isReadyIn(t, c, "x://b") }))
}

func TestOutageIsAnErrorThoughTheWatchStaysOpen(t *testing.T) {
	f := newFake(t)
	f.addNode("a", "x://a")
	c := f.cluster()
	isReadyIn(t, c, "x://a")
	f.fail("probe", http.StatusServiceUnavailable)
	if ready, err := c.Ready(t.Context(), []string{"x://a"}); err == nil {
		t.Errorf("got %v", ready)
	}
	f.fail("", 0)
	if !isReadyIn(t, c, "x://a") {
		t.Error("not Ready after the outage")
	}
}

func TestCallersShareARecentAnswer(t *testing.T) {
	f := newFake(t)
	for _, failing := range []string{"", "watch"} {
		f.fail(failing, http.StatusForbidden)
		c := f.cluster()
		c.nodes.answerLife = time.Hour
		for range 5 {
			if _, err := c.Ready(t.Context(), nil); (err != nil) != (failing != "") {
				t.Errorf("with %q failing: %v", failing, err)
			}
		}
	}
	if f.count("list") != 2 || f.count("probe") != 0 {
		t.Errorf("calls: %v", f.calls)
	}
}

func TestAnotherServerIsNoEmptyCluster(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	c := New(kubeconfigFor(t, server.URL))
	defer c.Close()
	if reply, err := c.Drain(t.Context(), machine); err == nil {
		t.Errorf("got %+v", reply)
	}
}

func TestWhereTheClusterIsLookedFor(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	flag, variable := kubeconfigFor(t, "http://127.0.0.1:1"), kubeconfigFor(t, "http://127.0.0.1:2")
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct{ flag, variable, want string }{
		{flag, variable, "127.0.0.1:1"},
		{"", missing + string(filepath.ListSeparator) + variable, "127.0.0.1:2"},
		{missing, variable, "--kubeconfig " + missing},
		{"", missing, "KUBECONFIG " + missing + " is missing"},
		{"", "", "give --kubeconfig or KUBECONFIG"},
	} {
		t.Setenv("KUBECONFIG", c.variable)
		var got string
		if config, err := readConfig(c.flag); err != nil {
			got = err.Error()
		} else {
			got = config.Host
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAKubeconfigGivenInPlaceOfItsFileIsNotShown(t *testing.T) {
	const token = "dUmmy0123Secret4567"
	// The second is too long for a file's name, which is another error.
	for _, pasted := range []string{"users:\n- user: {token: " + token + "}", strings.Repeat(token, 20)} {
		t.Setenv("KUBECONFIG", pasted)
		for flag, says := range map[string]string{"": "KUBECONFIG", pasted: "--kubeconfig"} {
			if err := New(flag).Load(); err == nil || strings.Contains(err.Error(), token) || !strings.Contains(err.Error(), says) {
				t.Errorf("%s: %v", says, err)
			}
		}
	}
}
