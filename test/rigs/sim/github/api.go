package github

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// What a token is for. That of a queue is for its session's id.
const (
	forREST    = "REST"
	forSignIn  = "sign-in"
	forService = "service"
)

type reply struct {
	status int
	body   []byte
}

type object = map[string]any

func answer[T any](status int, value T) reply {
	body, _ := json.Marshal(value)
	return reply{status, body}
}

func listOf[T any](items []T) reply {
	return answer(http.StatusOK, object{"count": len(items), "value": append([]T{}, items...)})
}

func exception(status int, name, message string) reply {
	const assembly = "GitHub.Actions.Runtime.WebApi"
	return answer(status, object{"typeName": assembly + "." + name + ", " + assembly, "message": message})
}

func refusal(status int, message string) reply { return answer(status, object{"message": message}) }

var (
	malformed = exception(http.StatusBadRequest, "ArgumentException", "the request is malformed")
	expired   = exception(http.StatusUnauthorized, "InvalidTokenException", "the token is not valid")
	noContent = reply{status: http.StatusNoContent}
)

func (h *Hub) routes() http.Handler {
	const (
		sets   = "/tenant/_apis/runtime/runnerscalesets"
		agents = "/tenant/_apis/distributedtask/pools/0/agents"
	)
	mux := http.NewServeMux()
	route := func(name, pattern string, serve func(*http.Request) reply) {
		mux.Handle(pattern, h.handler(name, serve))
	}

	route("installation", "POST /api/v3/app/installations/{id}/access_tokens", h.installationToken)
	for _, scope := range []string{"orgs/{a}", "repos/{a}/{b}", "enterprises/{a}"} {
		route("registration", "POST /api/v3/"+scope+"/actions/runners/registration-token", h.registrationToken)
	}
	route("signIn", "POST /api/v3/actions/runner-registration", h.signIn)

	route("groups", "GET /tenant/_apis/runtime/runnergroups/{$}", h.admin(findGroup))
	route("findSet", "GET "+sets, h.admin(h.findSet))
	route("makeSet", "POST "+sets, h.admin(h.makeSet))
	route("updateSet", "PATCH "+sets+"/{set}", h.admin(h.inSet(h.updateSet)))

	route("open", "POST "+sets+"/{set}/sessions", h.admin(h.inSet(h.openSession)))
	route("renew", "PATCH "+sets+"/{set}/sessions/{session}", h.admin(h.inSet(inSession(h.renewSession))))
	route("close", "DELETE "+sets+"/{set}/sessions/{session}", h.admin(h.inSet(inSession(closeSession))))
	route("poll", "GET /queue/{set}", h.inSet(h.holder(h.poll)))
	route("acknowledge", "DELETE /queue/{set}/{message}", h.inSet(h.holder(h.acknowledge)))
	route("acquire", "POST "+sets+"/{set}/acquirejobs", h.inSet(h.holder(h.acquire)))
	route("acquirable", "GET "+sets+"/{set}/acquirablejobs", h.admin(h.inSet(h.acquirable)))

	route("register", "POST "+sets+"/{set}/generatejitconfig", h.admin(h.inSet(h.register)))
	route("runners", "GET "+agents, h.admin(h.listRunners))
	route("remove", "DELETE "+agents+"/{id}", h.admin(h.removeRunner))
	mux.HandleFunc("POST /runner", h.serveRunner)
	return mux
}

// handler serves under the lock, with the faults that any call can meet.
func (h *Hub) handler(name string, serve func(*http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rest := strings.HasPrefix(r.URL.Path, "/api/")
		var a reply
		h.change(func() {
			h.calls[name]++
			if h.strikes("ExpireTokens", h.faults.ExpireTokens) {
				h.expireTokens()
			}
			switch {
			case rest && h.faults.RateLimited:
				w.Header().Set("X-RateLimit-Remaining", "0")
				a = refusal(http.StatusForbidden, "API rate limit exceeded")
			case strings.HasPrefix(r.URL.Path, "/tenant/") && r.URL.Query().Get("api-version") != "6.0-preview":
				a = malformed
			case (h.faults.Only == "" || h.faults.Only == name) && h.strikes("Garbage", h.faults.Garbage):
				a = h.spoil(r, serve)
			default:
				a = serve(r)
			}
		})
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		if !rest && len(a.body) > 0 {
			a.body = append([]byte("\uFEFF"), a.body...)
		}
		_, _ = w.Write(a.body)
	}
}

func bearer(r *http.Request) string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return ""
}

func number(r *http.Request, name string) int64 {
	n, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return n
}

func read[T any](r *http.Request) (body T, ok bool) {
	ok = json.NewDecoder(r.Body).Decode(&body) == nil
	return body, ok
}

func (h *Hub) admin(serve func(*http.Request) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		if h.grants[bearer(r)] != forService {
			return expired
		}
		return serve(r)
	}
}
