package metal

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/test/rigs/sim/simkit"
)

// api is the wire protocol.
type api struct {
	cloud *Cloud
	*http.ServeMux
}

// refusal is an error reply. The API has no error codes, only prose.
type refusal struct {
	status int
	text   string
}

var notFound = &refusal{http.StatusNotFound, "Not found"}

// handler serves one route under the cloud's lock. It writes nothing if it refuses.
type handler func(w http.ResponseWriter, r *http.Request, now time.Time) *refusal

func newAPI(c *Cloud) *api {
	a := &api{c, http.NewServeMux()}
	a.route("GET "+basePath+"/projects/{project}/devices", c.serveList)
	a.route("POST "+basePath+"/projects/{project}/devices", c.serveCreate)
	a.route("GET "+basePath+"/devices/{id}", c.serveGet)
	a.route("DELETE "+basePath+"/devices/{id}", c.serveDelete)
	a.route("GET "+basePath+"/locations/metros", c.serveCatalog("metros", "code", metros))
	a.route("GET "+basePath+"/projects/{project}/plans", c.serveCatalog("plans", "slug", plans))
	a.route("GET "+basePath+"/operating-systems", c.serveCatalog("operating_systems", "slug", operatingSystems))
	a.route("/", func(http.ResponseWriter, *http.Request, time.Time) *refusal { return notFound })
	return a
}

func (a *api) route(pattern string, serve handler) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		a.cloud.at(func(now time.Time) {
			refused := a.cloud.authorize(r)
			if refused == nil {
				refused = serve(w, r, now)
			}
			if refused != nil {
				a.cloud.writeRefusal(w, refused)
			}
		})
	})
}

func (c *Cloud) authorize(r *http.Request) *refusal {
	switch project := r.PathValue("project"); {
	case c.revoked || r.Header.Get("X-Auth-Token") != c.token:
		return &refusal{http.StatusUnauthorized, "Invalid authentication token"}
	case project != "" && project != ProjectID && project != OtherProjectID:
		return notFound
	case c.readOnly && r.Method != http.MethodGet:
		return &refusal{http.StatusForbidden, "Access denied for the current authentication token"}
	}
	return nil
}

func (c *Cloud) writeRefusal(w http.ResponseWriter, refused *refusal) {
	if c.quirks.SingleError {
		writeJSON(w, refused.status, map[string]string{"error": refused.text})
		return
	}
	writeJSON(w, refused.status, map[string][]string{"errors": {refused.text}})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the reply is buffered
}

// Classify implements [simkit.API].
func (a *api) Classify(r *http.Request) simkit.Operation {
	switch {
	case r.Method == http.MethodPost:
		return simkit.Operation{Name: "createDevice", Kind: simkit.Create}
	case r.Method == http.MethodDelete:
		return simkit.Operation{Name: "deleteDevice", Kind: simkit.Delete}
	case !strings.Contains(r.URL.Path, "/devices"):
		return simkit.Operation{Name: "findCatalog", Kind: simkit.Read}
	case !isDeviceList(r):
		return simkit.Operation{Name: "findDeviceById", Kind: simkit.Read}
	case number(r, "page", 1) > 1:
		return simkit.Operation{Name: "findProjectDevices", Kind: simkit.LaterPage}
	}
	return simkit.Operation{Name: "findProjectDevices", Kind: simkit.FirstPage}
}

// WriteThrottled implements [simkit.API]. Hints are in whole seconds.
func (a *api) WriteThrottled(w http.ResponseWriter, _ *http.Request, retryAfter time.Duration) {
	a.cloud.at(func(now time.Time) {
		seconds := int64(math.Ceil(retryAfter.Seconds()))
		switch a.cloud.quirks.Hint {
		case RetryAfterHint:
			w.Header().Set("Retry-After", strconv.FormatInt(seconds, 10))
		case ResetHint:
			w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(now.Unix()+seconds, 10))
		case NoHint:
		}
		a.cloud.writeRefusal(w, &refusal{http.StatusTooManyRequests, "Too many requests"})
	})
}

// WriteServerError implements [simkit.API]. A gateway's errors are not JSON.
func (a *api) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	if status == http.StatusBadGateway || status == http.StatusGatewayTimeout {
		http.Error(w, http.StatusText(status), status)
		return
	}
	a.cloud.locked(func() { a.cloud.writeRefusal(w, &refusal{status, "Something went wrong on our side"}) })
}

// number reads a positive query parameter.
func number(r *http.Request, name string, otherwise int) int {
	if n, err := strconv.ParseInt(r.URL.Query().Get(name), 10, 32); err == nil && n > 0 {
		return int(n)
	}
	return otherwise
}
