//go:build integration

package statuspage

import (
	"fmt"
	neturl "net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const config = `
defaults: {pollInterval: 50ms, retry: {initial: 10m, max: 10m}}
accounts:
  dev: {provider: local, dir: ./nodes}
groups:
  ci-runners: {account: dev, min: 2, max: 16, spec: {instanceType: c3.small, bootTime: 600ms}}
  gpu: {account: dev, max: 8, spec: {failCreates: 1000}}
  nightly: {account: dev, max: 40}
  web: {account: dev, min: 3, max: 20}
`

func do(t *testing.T, env *scalertest.Env, group string, request events.Request) {
	t.Helper()
	_, err := env.Client.Do(proctest.Context(t), group, request)
	proctest.Must(t, err)
}

func send(t *testing.T, env *scalertest.Env, group string, request events.Request) {
	t.Helper()
	_, err := env.Client.Publish(proctest.Context(t), group, request)
	proctest.Must(t, err)
}

func claim(source, name string, count int, reason string) events.Request {
	return events.Request{Action: events.Claim, ID: name, Source: source, Name: name, Count: count, TTL: 2 * time.Hour, Reason: reason}
}

func TestTour(t *testing.T) {
	// Built first, so that the build is not most of the chart.
	proctest.Program(t, "scaler-publisher")
	env := scalertest.Start(t, scalertest.Options{Config: config})
	_, url := serve(t, env.URL)
	b := open(t, url)
	b.sees("#groups", "ci-runners stable 2 / 2", "web stable 3 / 3")
	b.focus("#to-ci-runners")

	send(t, env, "gpu", events.Request{Action: events.Add, Count: 2})
	do(t, env, "nightly", events.Request{Action: events.Pause, Reason: "maintenance"})
	b.sees("#groups tbody tr", "gpu", "failing 0 / 2")
	b.sees("#groups tbody tr:nth-child(2)", "nightly paused")
	b.sees("#total-unhealthy", "1")
	b.shoot("list")

	// The rows have changed places, and the focus has moved with its group.
	b.press(input.Enter)
	b.sees("#name", "ci-runners")
	b.sees("#ready", "2")
	for _, request := range []events.Request{
		{Action: events.Set, ID: "deploy-77", Source: "ops", Size: 4},
		claim("ci", "build-4817", 5, ""),
		claim("ci", "build-4821", 3, "release 2.4"),
		{Action: events.Release, ID: "done-4817", Source: "ci", Name: "build-4817"},
		{Action: events.Add, ID: "burst-9", Source: "ops", Count: 20, Reason: "load test"},
		claim("alerts", "queue-depth", 6, "jobs wait over 5 min"),
	} {
		do(t, env, "ci-runners", request)
		status, err := env.Client.Status(t.Context(), "ci-runners")
		proctest.Must(t, err)
		b.sees("#results", request.ID)
		b.sees("#reading", fmt.Sprintf("Ready %d Target %[1]d", status.Target))
	}
	send(t, env, "ci-runners", claim("ci", "build-4830", 5, ""))
	b.sees("#open", "claim build-4830", "under the max of 16")
	b.sees("#why", "Base", "Claim queue-depth", "jobs wait over 5 min", "+6", "waits for room")
	b.sees("#results", "failed: out_of_bounds", "load test", "2 → 4")
	b.sees("#nodes", "Epoch 1", "c3.small", "claim build-4821")
	b.display(1100, 1100, "light")
	b.shoot("group")

	b.focus("#chart")
	b.press(input.ArrowLeft, input.ArrowLeft, input.ArrowLeft)
	b.holds(`document.querySelector("#chart .cursor") !== null`)
	if reading := b.text("#reading"); strings.HasSuffix(reading, "now") {
		t.Errorf("the arrow keys left the chart at %q", reading)
	}
	b.display(1100, 2000, "dark")
	b.holds(`getComputedStyle(document.body).backgroundColor === "rgb(15, 18, 24)"`)
	b.shoot("group-dark")
	b.display(360, 2400, "light")
	b.shoot("group-narrow")

	b.display(360, 700, "dark")
	b.MustNavigate(url + "#/groups/gpu")
	b.sees("#detail", "Last provider error", "next try")
	b.shoot("failing-narrow")
	b.MustNavigate(url + "#/groups/nothing")
	b.sees("#detail", "No worker serves a group of this name.")
	b.focus("#back")
	b.press(input.Enter)
	b.sees("#matches", "4 groups")
	b.shoot("list-narrow")
}

func TestMarkupStaysText(t *testing.T) {
	const (
		short  = `<img src=x onerror="window.ran=1">`
		markup = short + `</q></td></script><script>window.ran=1</script><svg onload=window.ran=1><a href="javascript:window.ran=1">&lt;b&gt;</a>`
	)
	long := markup + strings.Repeat("W", 300)
	env := scalertest.Start(t, scalertest.Options{})
	do(t, env, "demo", claim(short, short, 1, long))
	do(t, env, "demo", events.Request{Action: events.Remove, Nodes: []string{"<i>node</i>"}, Reason: markup})
	do(t, env, "demo", events.Request{Action: events.Pause, Source: short, Reason: markup})
	send(t, env, "demo", events.Request{Action: events.Add, ID: short, Count: 1})

	_, url := serve(t, env.URL)
	b := open(t, url)
	b.MustNavigate(url + "#/groups/demo")
	b.sees("#results", long, "<i>node</i>")
	b.sees("#why", "Claim "+short, markup)
	b.sees("#open", short)
	b.sees("#detail", "Paused by "+short+". "+markup)
	b.sees("#nodes", short)
	b.shoot("markup")
	b.MustNavigate(url + "#/find?q=" + neturl.QueryEscape(short))
	b.sees("#found-claims", short)
	b.MustElement("#found-claims td:last-child a").MustClick()
	b.sees("#timeline", "Given to claim "+short)
	b.MustNavigate(url + "#/usage")
	b.sees("#usage", short)
	b.MustNavigate(url + "#/groups/demo")
	b.sees("#results", long)
	if made := b.count("main :is(img, script, i, b, [onload], [href^=javascript])"); made > 0 || b.MustEval(`() => "ran" in window`).Bool() {
		t.Errorf("users' text became %d elements, or ran", made)
	}
	b.display(360, 1600, "light")
	b.shoot("markup-narrow")
}

func TestSignIn(t *testing.T) {
	const webToken, ciToken = "token-of-web-for-this-test", "token-of-ci-for-this-test"
	env := scalertest.Start(t, scalertest.Options{})
	do(t, env, "demo", events.Request{Action: events.Add, ID: "from-web", Source: "web", Count: 1})
	do(t, env, "demo", events.Request{Action: events.Add, ID: "from-ci", Source: "ci", Count: 2})
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	proctest.Must(t, os.WriteFile(tokens, []byte("web: "+webToken+"\nci: "+ciToken+"\n"), 0o600))
	_, url := serve(t, env.URL, "--tokens", tokens)

	b := open(t, url)
	signIn := func(token string) {
		b.sees("#sign-in", "Sign in")
		b.MustInsertText(token)
		b.press(input.Enter)
	}
	shows := func(own, other string) {
		t.Helper()
		if b.sees("#results", own); strings.Contains(b.MustHTML(), other) {
			t.Errorf("beside %s the page has %s", own, other)
		}
	}
	b.MustNavigate(url + "#/groups/demo")
	signIn("wrong")
	b.sees("#refusal", "not accepted")
	b.shoot("sign-in")
	signIn(" " + webToken + " ")
	b.sees("#viewer", "signed in as web")
	shows("from-web", "from-ci")
	b.MustReload().MustWaitLoad()
	shows("from-web", "from-ci")

	b.focus("#sign-out")
	b.press(input.Enter)
	b.holds(`sessionStorage.length + localStorage.length === 0 && !document.body.innerHTML.includes("from-" + "web")`)
	signIn(ciToken)
	shows("from-ci", "from-web")

	if cookies := b.MustCookies(); len(cookies) > 0 {
		t.Errorf("the page has cookies: %v", cookies)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if all := strings.Join(b.requested, " "); strings.Contains(all, "token-of") || !strings.Contains(all, "/ui/groups/demo") {
		t.Errorf("the page asked for %s", all)
	}
}

func TestPrivateClaims(t *testing.T) {
	env := scalertest.Start(t, scalertest.Options{})
	do(t, env, "demo", claim("web", "own-job", 1, ""))
	do(t, env, "demo", claim("covert", "covert-job", 2, "covert plan"))
	do(t, env, "demo", events.Request{Action: events.Pause, Source: "covert", Reason: "covert work"})
	send(t, env, "demo", claim("covert", "covert-next", 3, ""))
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	proctest.Must(t, os.WriteFile(tokens, []byte("web: token-of-web\n"), 0o600))
	_, url := serve(t, env.URL, "--tokens", tokens, "--private-claims")

	b := open(t, url+"#/groups/demo")
	b.sees("#sign-in", "Sign in")
	b.MustInsertText("token-of-web")
	b.press(input.Enter)
	b.sees("#why", "own-job", "2 claims of other sources +5", "Target 6")
	b.sees("#open", "1 request of other sources")
	b.sees("#detail", "Paused by another source")
	if strings.Contains(b.MustHTML(), "covert") {
		t.Errorf("the page shows %s", b.text("#detail"))
	}
}
