package kit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/base/fence"
	"github.com/scaler/scaler/pkg/providers"
)

const signedQuery = "/?Signature=hunter2"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func send(client *http.Client, method, address string) error {
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	return TransportError(err)
}

func expectKind(t *testing.T, err error, kind providers.Kind) {
	t.Helper()
	if providers.KindOf(err) != kind {
		t.Fatalf("got %q (%v), want %q", providers.KindOf(err), err, kind)
	}
	if err != nil && (strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "://")) {
		t.Fatalf("the error gives too much away: %v", err)
	}
}

func TestARequestWhoseConnectionBreaksIsNotResent(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		var arrived atomic.Int32
		address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if len(r.TransferEncoding) > 0 {
				t.Errorf("%s was sent with a body", method)
			}
			if arrived.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})
		client := Client(t.Context(), Transport(providers.Account{}))
		expectKind(t, send(client, method, address), "")
		expectKind(t, send(client, method, address+signedQuery), providers.Unknown)
		if arrived.Load() != 2 {
			t.Errorf("%s: %d requests arrived, want 2", method, arrived.Load())
		}
	}
}

func TestTheGateComesFirstAndIsNotTimed(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	var verdict error
	account := providers.Account{Gate: func(ctx context.Context) error {
		if _, timed := ctx.Deadline(); timed {
			t.Error("the wait for budget counts towards the timeout")
		}
		return verdict
	}}
	client := Client(t.Context(), &transport{account: account, timeout: 20 * time.Millisecond})
	if err := send(client, http.MethodPost, address+signedQuery); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a hung request gave %v", err)
	}
	verdict = &providers.Error{Kind: providers.Throttled, RetryAfter: time.Minute}
	err := send(client, http.MethodPost, address+signedQuery)
	if expectKind(t, err, providers.Throttled); providers.RetryAfter(err) != time.Minute {
		t.Error("the hint was lost")
	}
}

func TestAWorkerThatIsFencedWhileItConnectsSendsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a %s arrived", r.Method) }))
	// That waits for any request that has begun.
	defer server.Close()
	client := Client(fence.With(t.Context(), func(context.Context) error { return errors.New("ousted") }), Transport(providers.Account{}))
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if err := send(client, method, server.URL+"/?"+strings.Repeat("x", 10<<10)); err == nil {
			t.Errorf("a %s succeeded", method)
		}
	}
}

func TestAConnectionOutlastsAReplyThatIsNotReadToItsEnd(t *testing.T) {
	decoded := make(chan struct{})
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RemoteAddr)
		_ = http.NewResponseController(w).Flush()
		<-decoded
	})
	peers := map[string]bool{}
	const requests = 10
	for range requests {
		request, _ := http.NewRequest(http.MethodGet, address, nil)
		response, err := Client(t.Context(), Transport(providers.Account{})).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		buffer := make([]byte, 64)
		n, _ := response.Body.Read(buffer)
		peers[string(buffer[:n])] = true
		decoded <- struct{}{}
		_ = response.Body.Close()
	}
	if len(peers) == requests {
		t.Error("each request had a connection of its own")
	}
}

func TestFailingToConnectIsTransient(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	client := Client(t.Context(), Transport(providers.Account{}))
	expectKind(t, send(client, http.MethodPost, strings.Replace(plain, "http:", "https:", 1)+signedQuery), providers.Transient)
}

func TestNoClientFollowsARedirect(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	address := serve(t, http.RedirectHandler(elsewhere+signedQuery, http.StatusSeeOther).ServeHTTP)
	client := &http.Client{Transport: Transport(providers.Account{})}
	expectKind(t, send(client, http.MethodGet, address), providers.Permanent)
	expectKind(t, send(client, http.MethodPost, address), providers.Unknown)
}

func TestScrub(t *testing.T) {
	const secret = "a+b/c=\n"
	text := "GET https://host/?k=v and /path?Signature=x: " + secret + " " + url.QueryEscape(url.QueryEscape(secret)) + " key key-long. Why?"
	want := "GET [url] and /path[url] [redacted] [redacted] [redacted] [redacted]. Why?"
	if got := Scrub(text, "", "key", "key-long", secret); got != want {
		t.Errorf("got %q", got)
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "NaN": 0, " 2 ": 2 * time.Second, "0.5": 500 * time.Millisecond, "1e30": maxRetryAfter,
		"Mon, 01 Jan 2001 00:00:07 GMT": 7 * time.Second, "Sat, 01 Jan 2000 00:00:00 GMT": 0,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}

func TestSecret(t *testing.T) {
	t.Setenv("KIT_FIRST", " ")
	t.Setenv("KIT_SECOND", "usual\n")
	t.Setenv("KIT_OWN", "")
	path := filepath.Join(t.TempDir(), "token")
	for _, test := range []struct {
		secret               Secret
		content, want, fault string
	}{
		{want: "usual"},
		{secret: Secret{Env: "KIT_OWN"}, fault: "KIT_OWN"},
		{secret: Secret{File: path + "-missing"}, fault: "token-missing"},
		{secret: Secret{File: path}, content: "\uFEFFone\r\n", want: "one"},
		{secret: Secret{File: path}, content: "\xff\xfet\x00w\x00o\x00", want: "two"},
		{secret: Secret{File: path}, content: "\n", fault: "is empty"},
		{secret: Secret{File: path}, content: "hunter2\nhunter2", fault: "line break"},
		{secret: Secret{File: path}, content: strings.Repeat("x", maxSecretBytes+1), fault: "larger than"},
	} {
		if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := test.secret.Read("KIT_FIRST", "KIT_SECOND")
		if test.fault != "" {
			expectKind(t, err, providers.Auth)
		}
		if got != test.want || err != nil && !strings.Contains(err.Error(), test.fault) {
			t.Errorf("%+v: got %q, %v", test.secret, got, err)
		}
	}
}
