package hcloud

import (
	"encoding/json"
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

// refusal is an error reply.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

var notFound = &refusal{http.StatusNotFound, "not_found", "not found"}

// handler serves one route under the cloud's lock. It writes nothing if it refuses.
type handler func(w http.ResponseWriter, r *http.Request, now time.Time) *refusal

func newAPI(c *Cloud) *api {
	a := &api{c, http.NewServeMux()}
	a.route("GET "+basePath+"/servers", c.serveList)
	a.route("POST "+basePath+"/servers", c.serveCreate)
	a.route("GET "+basePath+"/servers/actions", c.serveActions)
	a.route("GET "+basePath+"/servers/{id}", c.serveGet)
	a.route("DELETE "+basePath+"/servers/{id}", c.serveDelete)
	a.route("GET "+basePath+"/server_types", c.serveTypes)
	a.route("GET "+basePath+"/images", c.serveImages)
	a.route("GET "+basePath+"/images/{id}", c.serveImages)
	for _, collection := range []string{SSHKeys, Networks, Firewalls, PlacementGroups} {
		a.route("GET "+basePath+"/"+collection, c.serveNamed(collection))
		a.route("GET "+basePath+"/"+collection+"/{id}", c.serveNamed(collection))
	}
	a.route("/", func(http.ResponseWriter, *http.Request, time.Time) *refusal { return notFound })
	return a
}

func (a *api) route(pattern string, serve handler) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		a.cloud.at(func(now time.Time) {
			refused := a.cloud.admit(r)
			if refused == nil {
				refused = serve(w, r, now)
			}
			if refused != nil {
				refused.write(w)
			}
		})
	})
}

func (c *Cloud) admit(r *http.Request) (refused *refusal) {
	switch {
	case c.revoked || r.Header.Get("Authorization") != "Bearer "+c.token:
		return &refusal{http.StatusUnauthorized, "unauthorized", "unable to authenticate"}
	case r.Method == http.MethodGet:
	case c.readOnly:
		return &refusal{http.StatusForbidden, "forbidden", "the token may only read"}
	case len(c.refusals) > 0:
		refused, c.refusals = c.refusals[0], c.refusals[1:]
	}
	return refused
}

func (r *refusal) write(w http.ResponseWriter) {
	writeJSON(w, r.status, map[string]*refusal{"error": r})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the reply is buffered
}

// Classify implements [simkit.API].
func (a *api) Classify(r *http.Request) simkit.Operation {
	switch path := strings.TrimPrefix(r.URL.Path, basePath+"/"); {
	case r.Method == http.MethodPost:
		return simkit.Operation{Name: "create_server", Kind: simkit.Create}
	case r.Method == http.MethodDelete:
		return simkit.Operation{Name: "delete_server", Kind: simkit.Delete}
	case path == "servers/actions":
		return simkit.Operation{Name: "list_server_actions", Kind: simkit.Read}
	case strings.HasPrefix(path, "servers/"):
		return simkit.Operation{Name: "get_server", Kind: simkit.Read}
	case path != "servers":
		return simkit.Operation{Name: "list_" + path, Kind: simkit.Read}
	case r.URL.Query().Has("name"):
		return simkit.Operation{Name: "find_server", Kind: simkit.Read}
	case number(r, "page", 1) > 1:
		return simkit.Operation{Name: "list_servers", Kind: simkit.LaterPage}
	}
	return simkit.Operation{Name: "list_servers", Kind: simkit.FirstPage}
}

// WriteThrottled implements [simkit.API]. The API gives no hint, only the time at which the whole allowance is back.
func (a *api) WriteThrottled(w http.ResponseWriter, _ *http.Request, _ time.Duration) {
	w.Header().Set("RateLimit-Limit", "3600")
	w.Header().Set("RateLimit-Remaining", "0")
	w.Header().Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
	(&refusal{http.StatusTooManyRequests, "rate_limit_exceeded", "limit reached for token " + a.cloud.token[:quotedToken]}).write(w)
}

// WriteServerError implements [simkit.API]. A gateway's errors are not JSON.
func (a *api) WriteServerError(w http.ResponseWriter, _ *http.Request, status int) {
	codes := map[int]string{http.StatusInternalServerError: "server_error", http.StatusServiceUnavailable: "unavailable", http.StatusGatewayTimeout: "timeout"}
	if codes[status] == "" {
		http.Error(w, http.StatusText(status), status)
		return
	}
	(&refusal{status, codes[status], "something went wrong"}).write(w)
}

// number reads a positive query parameter.
func number(r *http.Request, name string, otherwise int) int {
	if n, err := strconv.ParseInt(r.URL.Query().Get(name), 10, 32); err == nil && n > 0 {
		return int(n)
	}
	return otherwise
}
