package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	sim "github.com/scaler/scaler/test/rigs/sim/github"
)

func TestCheckNamesWhatIsWrongAndChangesNothing(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	otherKey, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	inPEM := func(der []byte) string { return string(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: der})) }
	pkcs1 := inPEM(x509.MarshalPKCS1PrivateKey(key))

	r := newRig(t, sim.Options{AppKey: &key.PublicKey})
	app := func(id string, installation int64, key string) func(*Options) {
		return func(o *Options) {
			o.TokenFile, o.AppID, o.InstallationID, o.PrivateKeyFile = "", id, installation, r.file(key)
		}
	}
	at := func(url string) func(*Options) { return func(o *Options) { o.URL = url } }
	token := func(token string) func(*Options) { return func(o *Options) { o.TokenFile = r.file(token) } }
	elsewhere := func(handler http.Handler) func(*Options) {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return at(server.URL + "/acme")
	}
	for _, c := range []struct {
		want   string
		change func(*Options)
	}{
		{"", at(r.URL + "/" + sim.Repository)},
		{"", at(r.URL + "/" + sim.Enterprise)},
		{"", func(o *Options) { o.RunnerGroup = sim.RunnerGroup }},
		{"", app(sim.AppID, sim.InstallationID, pkcs1)},
		{"", app(sim.AppID, sim.InstallationID, inPEM(pkcs8))},
		{"no organization nobody", at(r.URL + "/nobody")},
		{"no repository acme/none", at(r.URL + "/acme/none")},
		{"manage_runners:enterprise", at(r.URL + "/enterprises/none")},
		{"see that url is right", elsewhere(http.NotFoundHandler())},
		{"HTTP 307; see that url is right and has not moved", elsewhere(http.RedirectHandler(r.URL, http.StatusTemporaryRedirect))},
		{"no answer from 127.0.0.1", elsewhere(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))},
		{`runnerGroup: acme has 0 runner groups named "a&b"`, func(o *Options) { o.RunnerGroup = "a&b" }},
		{"tokenFile holds a token that is wrong", token("x" + sim.Token)},
		{"the token and nothing else", token("token " + sim.Token)},
		{"admin:org", token(sim.WeakToken)},
		{"privateKeyFile: it must hold", app(sim.AppID, sim.InstallationID, sim.Token)},
		{"no key of the App with this appID", app(sim.AppID, sim.InstallationID, inPEM(x509.MarshalPKCS1PrivateKey(otherKey)))},
		{"no key of the App with this appID", app("other", sim.InstallationID, pkcs1)},
		{"installationID", app(sim.AppID, 1, pkcs1)},
	} {
		if err := r.gateway(c.change).Check(r.ctx); c.want == "" {
			must(t, err)
		} else {
			says(t, err, c.want)
		}
	}
	if state := r.State(); len(state.Labels) != 0 || state.Calls["open"] != 0 {
		t.Errorf("a check changed something: %+v", state)
	}
}

func TestOneSignInServesAllUntilItIsRefused(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{EarlyTokens: 2})
	g := r.gateway()
	for want := 1; want <= 2; want++ {
		var all sync.WaitGroup
		for range 10 {
			all.Go(func() {
				if err := g.Check(r.ctx); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if got := r.State().Calls["registration"]; got != want {
			t.Fatalf("%d sign-ins, want %d", got, want)
		}
		r.ExpireTokens()
	}
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.SetFaults(sim.Faults{RateLimited: true})
	g := r.gateway()
	for range 3 {
		says(t, g.Check(r.ctx), "asks for a wait of 1m")
	}
	if got := r.State().Calls["registration"]; got != 1 {
		t.Errorf("%d calls, want 1", got)
	}
}

func TestANewTokenNeedsNoRestart(t *testing.T) {
	r := newRig(t, sim.Options{PollWait: brief})
	g := r.gateway().listen()
	g.demands(0)
	token := r.RotateToken()
	g.until(func(_ int, err error) bool { return err != nil })
	says(t, g.Check(r.ctx), "tokenFile")

	must(t, os.Rename(string(r.file(token)), string(g.options.TokenFile)))
	r.Queue(2, "vm", forever)
	g.demands(2)
}

func TestAnAddressIsNoLessProtectedThanGitHub(t *testing.T) {
	s := System{scope: scope{page: "https://github.example/acme"}}
	for given, want := range map[string]bool{"https://queue.example/1": true, "http://queue.example/1": false, "": false, "/1": false, "//queue.example": false} {
		if got := s.address(given) != nil; got != want {
			t.Errorf("%q: taken is %v", given, got)
		}
	}
}
