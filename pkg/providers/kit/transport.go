// Package kit holds the parts that providers are made from: an HTTP transport that keeps to the account's budget,
// errors that have a kind and are safe to show, credentials, user data, whole lists, and steps that take a request
// for each machine. It links no cloud's SDK.
package kit

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/internal/base/fence"
	"github.com/scaler/scaler/pkg/providers"
)

// requestTimeout bounds one request, from its admission to the end of its reply's body.
const requestTimeout = 30 * time.Second

// pool speaks HTTP/1 alone, where a request that hangs takes only its own connection with it.
var pool = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	TLSHandshakeTimeout: 10 * time.Second,
	MaxIdleConnsPerHost: 32,
	// Shorter than servers keep theirs, since a request that meets a closing connection is not resent.
	IdleConnTimeout: 10 * time.Second,
}

// Transport admits each request through the account, and only then starts its timeout. It sends a request
// at most once and follows no redirect. Its errors are those of [TransportError].
func Transport(account providers.Account) http.RoundTripper {
	return &transport{account: account, timeout: requestTimeout}
}

type transport struct {
	account providers.Account
	timeout time.Duration
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := admit(request.Context(), t.account); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, TransportError(err)
	}

	var connection atomic.Pointer[net.Conn]
	ctx, cancel := context.WithTimeout(request.Context(), t.timeout)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) { connection.Store(&got.Conn) },
		// Connecting can take longer than a lease. Here the end of the headers is still in the buffer.
		WroteHeaders: func() {
			if fence.Await(ctx) != nil {
				_ = (*connection.Load()).Close()
			}
		},
	})
	response, err := pool.RoundTrip(unrepeatable(request.WithContext(traced)))
	if err != nil {
		cancel()
		if connection.Load() == nil && request.Context().Err() == nil {
			return nil, unreachable(err)
		}
		return nil, TransportError(err)
	}
	response.Body = &boundedBody{ReadCloser: response.Body, cancel: cancel}
	if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
		_ = response.Body.Close()
		return nil, redirected(request.Method, response.StatusCode)
	}
	return response, nil
}

// unrepeatable stops net/http from resending a request whose connection broke. It would for a GET, which changes
// things in some APIs and costs budget in all, and for a request with an idempotency key; never for one whose
// body it cannot rewind. An empty body leaves a GET as it is on the wire.
func unrepeatable(request *http.Request) *http.Request {
	keyed := request.Header["Idempotency-Key"] != nil || request.Header["X-Idempotency-Key"] != nil
	if keyed || request.Method == "" || request.Method == http.MethodGet || request.Method == http.MethodHead {
		request.GetBody = nil
		if request.Body == nil || request.Body == http.NoBody {
			request.Body = io.NopCloser(strings.NewReader(""))
		}
	}
	return request
}

// redirected stands in for a redirect, which an SDK's own client would follow with the credential.
func redirected(method string, status int) error {
	kind := providers.Permanent
	if method != http.MethodGet && status <= http.StatusSeeOther {
		// These are also how a server points to what it has just made.
		kind = providers.Unknown
	}
	return providers.Errorf(kind, "the API answered with a redirect (HTTP %d), which is not followed: check the account's endpoint", status)
}

type boundedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

// Close reads on to the end if that is near. A JSON decoder stops short of it, which would cost the connection.
func (b *boundedBody) Close() error {
	defer b.cancel()
	defer time.AfterFunc(50*time.Millisecond, b.cancel).Stop()
	_, _ = io.CopyN(io.Discard, b.ReadCloser, 4<<10)
	return b.ReadCloser.Close()
}

// Client returns a client whose requests all run under ctx, for an SDK that takes no context. Make one for each call.
func Client(ctx context.Context, rt http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     &boundTransport{ctx: ctx, next: rt},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t *boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}
