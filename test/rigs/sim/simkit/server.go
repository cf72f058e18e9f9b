package simkit

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaler/scaler/pkg/providers"
)

const maxBody = 4 << 20

// Server serves an [API] on a free loopback port.
type Server struct {
	api    API
	url    string
	dir    string
	closed chan struct{}
	close  func()

	mu      sync.Mutex
	calls   []Call
	limiter *rate.Limiter
	faults  []*Injection
	hook    func(Call, Moment)
}

// Start serves api until Close.
func Start(api API) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a simulator: %w", err)
	}
	dir, err := os.MkdirTemp("", "scaler-sim-")
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("start a simulator: %w", err)
	}
	s := &Server{api: api, url: "http://" + listener.Addr().String(), dir: dir, closed: make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		_ = server.Close()
		_ = os.RemoveAll(dir)
	})
	return s, nil
}

// URL is the account's endpoint. A simulator whose API lives under a path overrides it.
func (s *Server) URL() string { return s.url }

// Close stops the server, drops the requests that it holds and deletes its files.
func (s *Server) Close() { s.close() }

// SecretFile writes a file that lasts until Close, and returns its path.
func (s *Server) SecretFile(name, content string) (string, error) {
	path := filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(content), 0o600)
}

// Calls returns every request so far, refused ones too, in order of arrival.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// SetRateLimit starts a full token bucket, beyond which requests are throttled. A zero rate lifts the limit.
func (s *Server) SetRateLimit(limit providers.RateLimit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter = nil
	if limit.PerSecond > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(limit.PerSecond), max(1, limit.Burst))
	}
}

// SetHook has hook called on each side of every effect, reads included. The request waits for it, and it may call
// the simulator. Nil removes it.
func (s *Server) SetHook(hook func(Call, Moment)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// admit logs a request and returns its place in the log and the fault that strikes it, if any.
func (s *Server) admit(op Operation, body []byte) (index int, struck *Injection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.limiter != nil && !s.limiter.AllowN(now, 1) {
		wait := time.Duration((1 - s.limiter.TokensAt(now)) / float64(s.limiter.Limit()) * float64(time.Second))
		struck = &Injection{fault: Fault{Do: Throttle, RetryAfter: wait}, reach: func() {}}
	} else {
		for _, in := range s.faults {
			if in.due(op, body) && struck == nil {
				struck = in
				in.hits.Add(1)
			}
		}
	}
	s.calls = append(s.calls, Call{Operation: op, At: now, Throttled: struck != nil && struck.fault.Do == Throttle})
	return len(s.calls) - 1, struck
}

// exchange is one request being handled. Its reply is buffered so that a fault can still replace it.
type exchange struct {
	*Server
	original *http.Request
	body     []byte
	index    int
	reply    *httptest.ResponseRecorder
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, "unreadable body", http.StatusBadRequest)
		return
	}
	x := &exchange{Server: s, original: r, body: body}
	var struck *Injection
	x.index, struck = s.admit(s.api.Classify(x.request()), body)
	if struck == nil {
		x.takeEffect()
	} else if !x.suffer(struck) {
		if breakConnection(w); struck.fault.Do == Late && x.await(struck, nil) {
			x.takeEffect()
		}
		return
	}
	maps.Copy(w.Header(), x.reply.Header())
	w.WriteHeader(x.reply.Code)
	_, _ = w.Write(x.reply.Body.Bytes())
}

func (x *exchange) request() *http.Request {
	r := x.original.Clone(x.original.Context())
	r.Body = io.NopCloser(bytes.NewReader(x.body))
	return r
}

// answer replaces the reply with what write writes.
func (x *exchange) answer(write http.HandlerFunc) {
	x.reply = httptest.NewRecorder()
	write(x.reply, x.request())
	x.mu.Lock()
	defer x.mu.Unlock()
	x.calls[x.index].Status = x.reply.Code
}

func (x *exchange) takeEffect() {
	x.callHook(BeforeEffect)
	x.answer(x.api.ServeHTTP)
	x.callHook(AfterEffect)
}

func (x *exchange) callHook(moment Moment) {
	x.mu.Lock()
	hook, call := x.hook, x.calls[x.index]
	x.mu.Unlock()
	if hook != nil {
		hook(call, moment)
	}
}

// suffer carries out a fault, and tells whether there is a reply to send.
func (x *exchange) suffer(in *Injection) bool {
	f := in.fault
	if slices.Contains([]Mishap{FailAfter, LoseReply, Garbage, HoldAfter}, f.Do) {
		x.takeEffect()
	}
	in.reach()
	switch f.Do {
	case Fail, FailAfter:
		x.answer(func(w http.ResponseWriter, r *http.Request) {
			x.api.WriteServerError(w, r, cmp.Or(f.Status, http.StatusInternalServerError))
		})
	case Throttle:
		x.answer(func(w http.ResponseWriter, r *http.Request) { x.api.WriteThrottled(w, r, f.RetryAfter) })
	case Garbage:
		x.reply.Header().Del("Content-Length")
		x.reply.Body = bytes.NewBufferString(`{"<cut short`)
	case HoldBefore:
		if !x.await(in, nil) {
			return false
		}
		x.takeEffect()
	case HoldAfter:
		return x.await(in, x.original.Context().Done())
	case Hang:
		x.await(in, x.original.Context().Done())
		return false
	case LoseReply, Late:
		return false
	default:
		panic(fmt.Sprintf("simkit: unknown mishap %q", f.Do))
	}
	return true
}

// await tells whether the fault was released before the client or the server went away.
func (x *exchange) await(in *Injection, clientGone <-chan struct{}) bool {
	select {
	case <-in.released:
		return true
	case <-clientGone:
	case <-x.closed:
	}
	return false
}

// breakConnection sends the start of a reply first: after total silence, net/http would repeat a GET by itself.
func breakConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n")
	_ = conn.Close()
}
