package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	retryAfterSeconds = "2"
	writeTimeout      = time.Minute
)

// problem is an error in the form of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// ID names a request that may have been stored all the same.
	ID     string        `json:"id,omitempty"`
	Alerts []alertReport `json:"alerts,omitempty"`
	omission
}

func problemf(status int, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string { return p.Detail }

// asProblem puts down to NATS whatever is not known to be the caller's fault, so that the caller tries again.
func asProblem(err error) *problem {
	if known, ok := errors.AsType[*problem](err); ok {
		return known
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return problemf(http.StatusServiceUnavailable, "the streams do not exist yet; the first worker creates them")
	}
	return problemf(http.StatusServiceUnavailable, "NATS cannot serve this now: %v", err)
}

func (p *problem) write(w http.ResponseWriter) {
	if p.Status == http.StatusServiceUnavailable && w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", retryAfterSeconds)
	}
	encode(w, "application/problem+json", p.Status, p)
}

func reply[Body any](w http.ResponseWriter, status int, body Body) {
	encode(w, "application/json", status, body)
}

// acknowledge is reply for what may be the delivery of an event. Knative marks those with "Prefer: reply", and takes
// a success whose body is not an event for a failure. An event would go back into its broker, so it gets no body.
func acknowledge[Body any](w http.ResponseWriter, r *http.Request, status int, body Body) {
	for preference := range strings.SplitSeq(strings.Join(r.Header.Values("Prefer"), ","), ",") {
		if strings.EqualFold(strings.TrimSpace(preference), "reply") && r.Method == http.MethodPost {
			limitWrite(w)
			w.WriteHeader(status)
			return
		}
	}
	reply(w, status, body)
}

func encode[Body any](w http.ResponseWriter, contentType string, status int, body Body) {
	limitWrite(w)
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// An error means that the caller has gone.
	_ = encoder.Encode(body)
}

// limitWrite starts the clock when the answer is ready. A limit for the whole server would cut waits short.
func limitWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := problemf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d KiB", limit>>10)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, problemf(http.StatusBadRequest, "read the body: %v", err)
	}
	return body, nil
}
