package gateway

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (d *deadlineRecorder) SetWriteDeadline(deadline time.Time) error {
	d.deadline = deadline
	return nil
}

func TestNoRouteWaitsForEverOnACallerThatDoesNotRead(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, route := range r.routes() {
		path := strings.NewReplacer("{group}", "demo", "{id...}", "x", "{$}", "").Replace(route.path)
		response := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
		r.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), route.method, "http://localhost"+path, http.NoBody))
		if response.deadline.IsZero() {
			t.Errorf("%s is answered with no deadline", route.path)
		}
	}
}
