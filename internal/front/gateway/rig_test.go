package gateway

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

const (
	requestsPath = "/v1/groups/demo/requests"
	addOne       = `{"action":"add","count":1}`
	twoTeams     = "web: web-token\n/ci/main: ci-token\n"
)

// rig is a gateway whose every answer is held against the OpenAPI description.
type rig struct {
	*Gateway
	t   *testing.T
	env *scalertest.Env
}

type echoPage struct{}

func (echoPage) ServeShell(w http.ResponseWriter, _ *http.Request, status int) {
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(status)
}

func (echoPage) ServeData(w http.ResponseWriter, _ *http.Request, viewer status.Viewer) {
	_, _ = io.WriteString(w, viewer.Source)
}

// start runs a worker and a gateway, which has no tokens if the file is empty.
func start(t *testing.T, tokensFile string) *rig {
	t.Helper()
	env := scalertest.Start(t, scalertest.Options{})
	r := attach(t, env, tokensFile)
	r.awaitState(func(status events.Status) bool { return status.State == events.StateStable })
	return r
}

func attach(t *testing.T, env *scalertest.Env, tokensFile string) *rig {
	t.Helper()
	conn, err := nats.Connect(env.URL, nats.ReconnectBufSize(-1), nats.Timeout(proctest.Patience))
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	options := Options{Conn: jsapi.Conn{Conn: conn}, Namespace: events.DefaultNamespace, Page: echoPage{}, Timeout: proctest.Patience, Log: zerolog.Nop()}
	if tokensFile != "" {
		options.Tokens, err = LoadTokens(writeFile(t, filepath.Join(t.TempDir(), "tokens.yaml"), tokensFile), zerolog.Nop())
		proctest.Must(t, err)
	}
	gateway, err := New(options)
	proctest.Must(t, err)
	return &rig{Gateway: gateway, t: t, env: env}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	proctest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// call takes headers as names and values in turn. It may be used from any goroutine.
func (r *rig) call(want int, method, target, body string, headers ...string) *httptest.ResponseRecorder {
	r.t.Helper()
	request := httptest.NewRequestWithContext(r.t.Context(), method, "http://127.0.0.1:8081"+target, strings.NewReader(body))
	for header := range slices.Chunk(headers, 2) {
		if header[0] == "Host" {
			request.Host = header[1]
		} else {
			request.Header.Add(header[0], header[1])
		}
	}
	response := httptest.NewRecorder()
	r.ServeHTTP(response, request)
	if response.Code != want {
		r.t.Errorf("%s %s %.200s %q: got %d, want %d: %s", method, target, body, headers, response.Code, want, response.Body)
	}
	if err := conforms(request, response); err != nil {
		r.t.Errorf("%s %s: the answer is not as described: %v\n%s", method, target, err, response.Body)
	}
	return response
}

func (r *rig) get(want int, target string, headers ...string) *httptest.ResponseRecorder {
	r.t.Helper()
	return r.call(want, http.MethodGet, target, "", headers...)
}

func (r *rig) post(want int, target, body string, headers ...string) *httptest.ResponseRecorder {
	r.t.Helper()
	return r.call(want, http.MethodPost, target, body, headers...)
}

func (r *rig) do(body string, headers ...string) events.Result {
	r.t.Helper()
	return decode[events.Result](r.t, r.post(http.StatusOK, requestsPath+"?wait=2m", body, headers...))
}

func decode[Body any](t *testing.T, response *httptest.ResponseRecorder) (body Body) {
	t.Helper()
	if err := json.Unmarshal(response.Body.Bytes(), &body); err != nil {
		t.Errorf("%v in %s", err, response.Body)
	}
	return body
}

func (r *rig) awaitState(holds func(events.Status) bool) (status events.Status) {
	r.t.Helper()
	proctest.Must(r.t, proctest.Until(proctest.Context(r.t), func() bool {
		var err error
		status, err = r.env.Client.Status(r.t.Context(), "demo")
		return err == nil && holds(status)
	}))
	return status
}

// stored is the sequence of the last request.
func (r *rig) stored() uint64 {
	r.t.Helper()
	info, err := r.store.Info(r.t.Context(), r.Namespace.RequestsStream())
	proctest.Must(r.t, err)
	return info.State.LastSeq
}

// expectTarget checks the group once all that is stored has been answered.
func (r *rig) expectTarget(want int) events.Status {
	r.t.Helper()
	last := r.stored()
	status := r.awaitState(func(status events.Status) bool { return status.Sequence >= last && len(status.Open) == 0 })
	if status.Target != want {
		r.t.Fatalf("the target is %d, want %d; claims: %+v", status.Target, want, status.Claims)
	}
	return status
}

// lately is five minutes ago.
var lately = time.Now().UTC().Truncate(time.Second).Add(-5*time.Minute + 123*time.Millisecond)

// minute is a time in an alert's story, which ends about now.
func minute(n int) time.Time { return lately.Add(time.Duration(n) * time.Minute) }
