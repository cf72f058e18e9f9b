//go:build integration

// Package statuspage tests the page in headless Chromium, as scaler-publisher serve offers it.
package statuspage

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/scaler/scaler/test/rigs/proctest"
)

var shots = flag.String("shots", "", "`folder` to save screenshots in")

func TestMain(m *testing.M) { proctest.Main(m) }

// serve runs a gateway, and returns once it is ready.
func serve(t *testing.T, natsURL string, flags ...string) (process *proctest.Process, url string) {
	address := fmt.Sprintf("127.0.0.1:%d", proctest.FreePort(t))
	process = proctest.Start(t, proctest.Command{
		Path: proctest.Program(t, "scaler-publisher"), Args: append([]string{"serve", "--listen", address, "--nats-url", natsURL}, flags...),
	})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}))
	return process, "http://" + address + "/"
}

// tab is a page in a browser of its own. The test fails if it throws, breaks its policy or loads from elsewhere.
type tab struct {
	*rod.Page
	t *testing.T

	mu        sync.Mutex
	requested []string
	faults    []string
}

func open(t *testing.T, url string) *tab {
	browser := rod.New().ControlURL(startChromium(t)).NoDefaultDevice()
	proctest.Must(t, browser.Connect())
	page, err := browser.Page(proto.TargetCreateTarget{})
	proctest.Must(t, err)
	b := &tab{t: t, Page: page.WithPanic(func(err any) { t.Fatal(err) })}
	home, _, _ := strings.Cut(url, "#")
	note := func(list *[]string, entry string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		*list = append(*list, entry)
	}
	go page.Context(t.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) { note(&b.faults, e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				note(&b.faults, e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			note(&b.requested, e.Request.URL)
			if !strings.HasPrefix(e.Request.URL, home) && !strings.HasPrefix(e.Request.URL, "data:") {
				note(&b.faults, "it loaded "+e.Request.URL)
			}
		})()
	t.Cleanup(func() {
		// A browser that is killed may still be writing to its folder while the test deletes it.
		_ = browser.Close()
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.faults) > 0 {
			t.Errorf("the page misbehaved:\n%s", strings.Join(b.faults, "\n"))
		}
	})
	b.display(1100, 800, "light")
	b.MustNavigate(url).MustWaitLoad()
	return b
}

var devToolsLine = regexp.MustCompile(`DevTools listening on (\S+)\n`)

func startChromium(t *testing.T) (controlURL string) {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--disable-extensions", "--no-startup-window",
		"--hide-scrollbars", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	process := proctest.Start(t, proctest.Command{Path: proctest.Tool(t, "chromium"), Args: args})
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return process.Exited() || devToolsLine.MatchString(process.Stderr()) }))
	if process.Exited() {
		t.Fatal("Chromium did not start")
	}
	return devToolsLine.FindStringSubmatch(process.Stderr())[1]
}

func (b *tab) display(width, height int, scheme string) {
	b.MustSetViewport(width, height, 1, false)
	features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	proctest.Must(b.t, proto.EmulationSetEmulatedMedia{Features: features}.Call(b))
}

// text is what can be seen of the first match, with single spaces between words.
func (b *tab) text(selector string) string {
	seen := b.MustEval(`(s) => { const e = document.querySelector(s); return e?.checkVisibility() ? e.innerText : "" }`, selector)
	return strings.Join(strings.Fields(seen.Str()), " ")
}

func (b *tab) count(selector string) int {
	return b.MustEval(`(s) => document.querySelectorAll(s).length`, selector).Int()
}

// sees waits until the first match shows each of some texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if proctest.Until(proctest.Context(b.t), func() bool { return strings.Contains(b.text(selector), text) }) != nil {
			b.t.Fatalf("%s never showed %q; the page says: %s", selector, text, b.text("body"))
		}
	}
}

func (b *tab) holds(condition string) {
	b.t.Helper()
	if proctest.Until(proctest.Context(b.t), func() bool { return b.MustEval("() => " + condition).Bool() }) != nil {
		b.t.Fatalf("%s never held; the page says: %s", condition, b.text("body"))
	}
}

func (b *tab) press(keys ...input.Key) { proctest.Must(b.t, b.Keyboard.Type(keys...)) }

func (b *tab) focus(selector string) {
	b.MustEval(`(s) => document.querySelector(s).focus()`, selector)
}

// shoot also checks that nothing sticks out sideways.
func (b *tab) shoot(name string) {
	b.t.Helper()
	if *shots != "" {
		proctest.Must(b.t, os.WriteFile(filepath.Join(*shots, name+".png"), b.MustScreenshot(), 0o600))
	}
	b.holds(`document.documentElement.scrollWidth <= innerWidth`)
}
