package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/fakecloud"
)

// serveDrains is a responder at a URL, whose path must name the node.
func (w *world) serveDrains(answer func(r *responder, id string) events.DrainStatus) (r *responder, url string) {
	r = &responder{heard: map[events.DrainAction][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var request events.DrainRequest
		if err := json.NewDecoder(in.Body).Decode(&request); err != nil || in.URL.Path != "/"+request.Group+"/"+request.Node.ID {
			w.t.Errorf("%s got %+v: %v", in.URL, request, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if id := request.Node.ID; !slices.Contains(r.heard[request.Action], id) {
			r.heard[request.Action] = append(r.heard[request.Action], id)
		}
		if request.Action == events.Drain {
			_, _ = fmt.Fprintf(out, `{"status":%q}`, answer(r, request.Node.ID))
		}
	}))
	w.t.Cleanup(server.Close)
	return r, server.URL + "/{{group}}/{{node.id}}?key=s3cret"
}

func (w *world) expectNoSecretStored() {
	w.t.Helper()
	js, err := w.env.Conn.JetStream()
	w.must(err)
	for stream := range js.StreamNames() {
		for sequence := range w.stored(stream) {
			if message, err := js.GetMsg(stream, sequence+1); err == nil && strings.Contains(string(message.Data), "s3cret") {
				w.t.Errorf("%s holds the secret: %s", message.Subject, message.Data)
			}
		}
	}
}

func TestAShrinkingClaimGivesUpAnotherNodeWhenOneRefuses(t *testing.T) {
	onEachCloud(t, func(w *world) {
		r, url := w.serveDrains(func(r *responder, id string) events.DrainStatus {
			if id == r.heard[events.Drain][0] {
				return events.Refused
			}
			return events.Drained
		})
		w.start(fmt.Sprintf("web: {drain: {via: http, url: %q}}", url))
		base := ids(w.do("base", `"action":"add","count":1`, completed).Added)
		held := ids(w.do("claim", claiming("job", 3), completed).Nodes)
		w.do("shrink", claiming("job", 2), completed)
		left := w.awaitNodes(3)

		asked := r.asked(events.Drain)
		equal(w, "nodes asked", len(asked), 2)
		equal(w, "the node put back in service", w.awaitAsked(r, events.Undrain), asked[0])
		kept := slices.DeleteFunc(held, func(id string) bool { return id == asked[1] })
		w.expectIDs("the claim's", ids(w.do("renew", claiming("job", 2), completed).Nodes), kept)
		w.expectIDs("left", left, append(kept, base...))
		w.expectSettled(3, 4)
		w.expectNoSecretStored()
	})
}

func TestANodeIsAskedAtItsOwnAddress(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	r, url := w.serveDrains(func(*responder, string) events.DrainStatus { return events.Drained })
	dir := t.TempDir()
	w.must(os.Mkdir(filepath.Join(dir, "web"), 0o755))
	w.must(os.WriteFile(filepath.Join(dir, "web", "near.json"), []byte(`{"addresses":["127.0.0.1"]}`), 0o644))
	w.must(os.WriteFile(filepath.Join(dir, "web", "nowhere.json"), []byte(`{}`), 0o644))
	start := func(timeout string) *runner {
		return w.startWith(fmt.Sprintf(`
accounts: {dev: {provider: local, dir: %q, settleTime: 0}}
groups: {web: {max: 2, pollInterval: 20ms, drain: {via: http, url: %q, timeout: %s}}}`, dir, strings.Replace(url, "127.0.0.1", "{{node.address}}", 1), timeout), longLease)
	}

	// The timeout is cut only once it can race no answer.
	patient := start("1h")
	w.send("empty", `"action":"set","size":0`)
	w.until("a node to go", func() bool { return place{w, dir}.machines() < 2 })
	patient.stop()
	start("1s")
	result := w.await("empty", events.Blocked)
	w.expectIDs("removed", ids(result.Removed), []string{"near"})
	w.expectIDs("asked", r.asked(events.Drain), []string{"near"})
	w.expectMention(result, "no address")
	w.expectNoSecretStored()
}

func TestACommandDrainsManyNodesAndItsFailureKeepsThem(t *testing.T) {
	w := newWorld(t, fakecloud.Named)
	heard, tries := filepath.Join(t.TempDir(), "heard"), filepath.Join(t.TempDir(), "tries")
	start := func(timeout string) *runner {
		return w.start(fmt.Sprintf("web: {max: 100, drain: {via: command, command: %q}}, broken: {drain: {via: command, command: %q, timeout: %s}}",
			`echo {{node.id}} >>'`+heard+`'; echo '{"status":"drained"}' # s3cret`, `echo >>'`+tries+`'; ./s3cret`, timeout))
	}
	patient := start("1h")
	broken := w.in("broken")
	broken.do("grow", `"action":"set","size":1`, completed)
	broken.send("empty", `"action":"set","size":0`)

	nodes := ids(w.do("grow", `"action":"set","size":100`, completed).Added)
	w.do("empty", `"action":"set","size":0`, completed)
	lines, err := os.ReadFile(heard)
	w.must(err)
	w.expectIDs("asked", strings.Fields(string(lines)), nodes)
	w.expectSettled(0, 100)

	// The timeout is cut only once a second try shows that the first one's failure is saved.
	w.until("a second try", func() bool { lines, _ := os.ReadFile(tries); return len(lines) >= 2 })
	patient.stop()
	start("100ms")
	broken.expectMention(broken.await("empty", events.Blocked), "drain.command failed: exit status 127")
	broken.expectSettled(1, 1)
	w.expectNoSecretStored()
}
