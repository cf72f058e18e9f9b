package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	checkInPath   = "/v1/node/check-in"
	bootstrapPath = "/v1/node/bootstrap"
	donePath      = "/v1/node/done"
)

// nodeRig has one spare in the group demo, which has checked in with the header auth.
type nodeRig struct {
	*rig
	auth []string
}

func startWithNode(t *testing.T) nodeRig {
	t.Helper()
	file := filepath.Join(t.TempDir(), "token")
	env := scalertest.Start(t, scalertest.Options{Config: fmt.Sprintf(`
defaults: {pollInterval: 20ms}
accounts: {dev: {provider: local, dir: ./nodes}}
groups:
  plain: {max: 1}
  demo: {max: 1, spares: 1, checkIn: {url: "http://127.0.0.1:1", timeout: 10m}, spec: {start: 'echo $SCALER_NODE_TOKEN >%s'}}`, file)})
	r := nodeRig{rig: attach(t, env, twoTeams)}
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool {
		token, _ := os.ReadFile(file)
		r.auth = []string{"Authorization", "Bearer " + string(token)}
		return len(token) > 0 && r.try(http.MethodPost, checkInPath, string(token)).Code == http.StatusOK
	}))
	r.awaitState(func(status events.Status) bool { return status.Spares.Ready == 1 })
	return r
}

// try always calls from the address that call does.
func (r *rig) try(method, target, token string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(r.t.Context(), method, target, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	r.ServeHTTP(response, request)
	return response
}

func (r nodeRig) claim() {
	r.t.Helper()
	r.do(`{"action":"claim","name":"job","count":1}`, "Authorization", "Bearer ci-token")
}

func (r nodeRig) awaitWaits(want int) {
	r.t.Helper()
	proctest.Must(r.t, proctest.Until(proctest.Context(r.t), func() bool {
		r.door.mu.Lock()
		defer r.door.mu.Unlock()
		return r.door.waits == want
	}))
}

// respond answers for the claim's source, whose name is no subject token.
func (r nodeRig) respond(secret func(events.BootstrapRequest) ([]byte, error)) {
	r.t.Helper()
	go func() {
		_ = r.env.Client.ServeBootstrap(r.t.Context(), "demo", "/ci/main", func(_ context.Context, request events.BootstrapRequest) ([]byte, error) {
			return secret(request)
		})
	}()
	proctest.Must(r.t, proctest.Until(proctest.Context(r.t), func() bool {
		_, err := r.env.Conn.Request(r.Namespace.BootstrapSubject("demo", "/ci/main"), nil, proctest.Patience)
		return err == nil
	}))
}

func (r nodeRig) probe() error {
	_, err := r.env.Conn.Request(nodecall.ProbeSubject(r.Namespace), []byte("demo"), nodecall.ProbeTimeout)
	return err
}

func madeUp(group string, n int) string { return fmt.Sprintf("%s.%032x", group, n) }

func TestANodeChecksInFetchesItsSecretAndIsDone(t *testing.T) {
	t.Parallel()
	r := startWithNode(t)
	first := r.post(http.StatusOK, checkInPath, "", r.auth...)
	spare := decode[standing](t, first)
	if spare.Name == "" || spare.Group != "demo" || spare.IntervalSeconds != 150 || first.Header().Get("Retry-After") != "150" ||
		strings.Contains(first.Body.String(), "claim") {
		t.Errorf("%v %s", first.Header(), first.Body)
	}
	r.get(http.StatusNoContent, bootstrapPath+"?wait=50ms", r.auth...)
	r.claim()
	r.get(http.StatusServiceUnavailable, bootstrapPath, r.auth...)

	var calls atomic.Int32
	r.respond(func(request events.BootstrapRequest) ([]byte, error) {
		switch calls.Add(1) {
		case 1:
			return []byte("s3cret"), errors.New("s3cret")
		case 2:
			return make([]byte, r.env.Conn.MaxPayload()+1), nil
		}
		return fmt.Appendf(nil, "\x00%s %s %s %s", request.Group, request.Source, request.Claim, request.Node.ID), nil
	})
	for range 2 {
		if failed := r.get(http.StatusServiceUnavailable, bootstrapPath, r.auth...); strings.Contains(failed.Body.String(), "s3cret") {
			t.Error("the responder's error reached the node")
		}
	}
	if r.try(http.MethodHead, bootstrapPath, strings.TrimPrefix(r.auth[1], "Bearer ")).Code != http.StatusMethodNotAllowed {
		t.Error("HEAD was taken for GET")
	}
	if got := r.get(http.StatusOK, bootstrapPath, r.auth...); got.Body.String() != "\x00demo /ci/main job "+spare.ID || got.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("%v %q", got.Header(), got.Body)
	}
	if held := decode[standing](t, r.post(http.StatusOK, checkInPath, "", r.auth...)); held.Claim != "job" || held.Source != "/ci/main" {
		t.Errorf("%+v", held)
	}

	r.post(http.StatusOK, donePath, "", r.auth...)
	r.awaitState(func(status events.Status) bool {
		return len(status.Claims) == 0 && len(status.Nodes) == 1 && status.Nodes[0].ID != spare.ID
	})
	r.post(http.StatusUnauthorized, checkInPath, "", r.auth...)
}

func TestAWaitSitsOutAChangeOfWorkers(t *testing.T) {
	t.Parallel()
	r := startWithNode(t)
	r.respond(func(events.BootstrapRequest) ([]byte, error) { return []byte("s3cret"), nil })
	var waits sync.WaitGroup
	for range maxWaitsOfANode {
		waits.Go(func() { r.get(http.StatusOK, bootstrapPath+"?wait=2m", r.auth...) })
	}
	r.awaitWaits(maxWaitsOfANode)
	r.get(http.StatusTooManyRequests, bootstrapPath+"?wait=2m", r.auth...)

	r.env.Workers[0].Stop()
	for _, auth := range [][]string{r.auth, {"Authorization", "Bearer " + madeUp("demo", 1)}} {
		if got := r.post(http.StatusServiceUnavailable, checkInPath, "", auth...); got.Header().Get("Retry-After") != "1" {
			t.Error(got.Header())
		}
	}
	r.env.StartWorker()
	r.claim()
	waits.Wait()
	r.awaitWaits(0)
}

func TestEveryWrongTokenIsRefusedAlike(t *testing.T) {
	t.Parallel()
	r := startWithNode(t)
	want := r.post(http.StatusUnauthorized, checkInPath, "")
	var calls sync.WaitGroup
	for _, token := range []string{"web-token", "demo.xyz", madeUp("demo", 1), madeUp("plain", 1), madeUp("nowhere", 1), madeUp("*", 1), madeUp("", 1)} {
		for path, method := range map[string]string{checkInPath: "POST", donePath: "POST", bootstrapPath + "?wait=5m": "GET"} {
			calls.Go(func() {
				began := time.Now()
				got := r.call(http.StatusUnauthorized, method, path, "", "Authorization", "Bearer "+token)
				if fmt.Sprint(got.Header(), got.Body) != fmt.Sprint(want.Header(), want.Body) || time.Since(began) < refusalTime {
					t.Errorf("%s at %s: %v %s after %s", token, path, got.Header(), got.Body, time.Since(began))
				}
			})
		}
	}
	calls.Wait()
	r.get(http.StatusUnauthorized, "/v1/groups", r.auth...)
	r.post(http.StatusUnauthorized, requestsPath, addOne, r.auth...)
	r.get(http.StatusBadRequest, bootstrapPath+"?wait=6m", r.auth...)
	r.post(http.StatusRequestEntityTooLarge, checkInPath, strings.Repeat("x", maxNodeBody+1), r.auth...)
}

func TestBadTokensCostLittleAndHoldUpNoKnownNode(t *testing.T) {
	t.Parallel()
	r := startWithNode(t)
	ctx, stop := context.WithCancel(proctest.Context(t))
	defer stop()
	go r.relay.answerProbes(ctx)
	proctest.Must(t, proctest.Until(ctx, func() bool { return r.probe() == nil }))

	began, sent := time.Now(), r.Conn.Stats().OutMsgs
	var calls sync.WaitGroup
	for n := range 2 * failurePace.burst {
		calls.Go(func() { r.try(http.MethodPost, checkInPath, madeUp(fmt.Sprint("group", n), n)) })
	}
	calls.Wait()
	// A look is a few reads.
	if got, limit := r.Conn.Stats().OutMsgs-sent, 10*uint64(1+time.Since(began)/lookGap); got > limit {
		t.Errorf("made-up groups caused %d messages, want at most %d", got, limit)
	}

	var turnedAway atomic.Bool
	for n := 0; !turnedAway.Load(); n++ {
		calls.Go(func() {
			if r.try(http.MethodPost, checkInPath, madeUp("demo", n)).Code == http.StatusTooManyRequests {
				turnedAway.Store(true)
			}
		})
	}
	r.post(http.StatusOK, checkInPath, "", r.auth...)
	calls.Wait()
	if len(r.door.recent) != 1 || r.door.strangers != 0 {
		t.Errorf("%d tokens are remembered, and %d strangers counted", len(r.door.recent), r.door.strangers)
	}
	if r.probe() == nil {
		t.Error("a probe passed although calls were turned away")
	}
	proctest.Must(t, r.probe())
	stop()
	proctest.Must(t, proctest.Until(proctest.Context(t), func() bool { return errors.Is(r.probe(), nats.ErrNoResponders) }))
}

func TestTheDoorLimitsEachTokenAndNetwork(t *testing.T) {
	d := newDoor()
	// Far more nodes than may fail can arrive from one address.
	for n := range 2*generation + 1 {
		v, err := d.enter("demo", fmt.Sprint(n), "192.0.2.1:1")
		proctest.Must(t, err)
		v.recognise()
		v.leave(false)
	}
	if kept := len(d.recent) + len(d.older); kept != generation+1 {
		t.Errorf("%d tokens are remembered", kept)
	}
	passed := func(proof string, remote func(int) string, refused bool) int {
		for n := 0; ; n++ {
			v, err := d.enter("demo", proof, remote(n))
			if err != nil {
				return n
			}
			v.leave(refused)
		}
	}
	oneNetwork := func(n int) string { return fmt.Sprintf("[2001:db8::%x]:1", n) }
	if got := passed("stranger", oneNetwork, true); got < failurePace.burst || got > 2*failurePace.burst {
		t.Errorf("one network failed %d times", got)
	}
	for n := range 2 {
		if got := passed(fmt.Sprint(generation+n), oneNetwork, false); got < callPace.burst || got > 2*callPace.burst {
			t.Errorf("a known token called %d times", got)
		}
	}
}
