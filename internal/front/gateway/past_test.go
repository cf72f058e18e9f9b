package gateway

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
)

// column has one member of each line of an answer.
func column(t *testing.T, response *httptest.ResponseRecorder, member string) string {
	t.Helper()
	var values []string
	for line := range strings.Lines(response.Body.String()) {
		var members map[string]json.RawMessage
		proctest.Must(t, json.Unmarshal([]byte(line), &members))
		values = append(values, strings.Trim(string(members[member]), `"`))
	}
	slices.Sort(values)
	return strings.Join(slices.Compact(values), " ")
}

func TestATokenSeesItsOwnPastAndAnAdminsSeesAll(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
groups: {demo: {max: 10, admins: [ops], pollInterval: 20ms, spec: {bootTime: 10ms}}, other: {max: 1}}`})
	r := attach(t, env, twoTeams+"ops: ops-token\n")
	r.awaitState(func(status events.Status) bool { return status.State == events.StateStable })
	as := func(token string) []string { return []string{"Authorization", "Bearer " + token + "-token"} }
	r.do(`{"action":"claim","name":"job","count":1,"ttl":"1h"}`, as("web")...)
	r.do(`{"action":"claim","name":"job","count":1,"ttl":"1h"}`, as("ci")...)
	r.do(addOne, as("ops")...)
	r.post(http.StatusOK, "/v1/groups/other/requests?wait=2m", addOne, as("ci")...)

	for _, c := range []struct{ token, target, member, want string }{
		{"web", "/v1/groups/demo/history", "source", "web"},
		{"ci", "/v1/groups/demo/history?claim=job", "source", "/ci/main"},
		{"web", "/v1/groups/demo/history?source=ops", "source", ""},
		{"ops", "/v1/groups/demo/history?since=1h", "kind", "created held ready"},
		{"web", "/v1/usage", "key", "web"},
		{"web", "/v1/usage?source=/ci/main", "key", ""},
		{"ci", "/v1/usage?by=group", "key", "demo"},
		{"ops", "/v1/usage?group=demo", "key", "(base) (idle) /ci/main web"},
		{"ops", "/v1/usage?by=group", "key", "demo"},
		{"web", "/v1/results", "source", "web"},
		{"web", "/v1/results?source=ops", "source", ""},
		{"ops", "/v1/results?group=demo", "source", "/ci/main ops web"},
		{"ops", "/v1/results", "group", "demo"},
	} {
		if got := column(t, r.get(http.StatusOK, c.target, as(c.token)...), c.member); got != c.want {
			t.Errorf("%s as %s has the %ss %q, want %q", c.target, c.token, c.member, got, c.want)
		}
	}
	r.get(http.StatusUnauthorized, "/v1/usage")

	var sources []string
	for query := "?group=demo&limit=1"; query != ""; {
		page := r.get(http.StatusOK, "/v1/results"+query, as("ops")...)
		sources = append(sources, column(t, page, "source"))
		query, _, _ = strings.Cut(strings.TrimPrefix(page.Header().Get("Link"), "<"), ">")
	}
	if !slices.Equal(sources, []string{"ops", "/ci/main", "web"}) {
		t.Errorf("the pages have %q", sources)
	}
}

func TestThePastRefusesWhatItCannotAnswerAndNamesItsGaps(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, target := range []string{
		"/v1/usage?by=colour", "/v1/usage?since=lately", "/v1/usage?since=1h&until=2h", "/v1/usage?gruop=demo", "/v1/usage?group=",
		"/v1/results?limit=1001", "/v1/results?before=x", "/v1/groups/demo/history?node=a&node=b",
	} {
		r.get(http.StatusBadRequest, target)
	}
	for _, target := range []string{"/v1/groups/none/history", "/v1/groups/a.b/history", "/v1/usage?group=none", "/v1/results?group=none"} {
		r.get(http.StatusNotFound, target)
	}
	_, err := r.store.AppendHistory(t.Context(), "gone", 0,
		[]byte(`{"at":"2026-01-02T00:00:00Z","after":"2026-01-01T00:00:00Z","first":8,"count":1,"entries":[{"time":"2026-01-02T00:00:00Z","node":"n","kind":"ready"}]}`))
	proctest.Must(t, err)
	response := r.get(http.StatusOK, "/v1/groups/gone/history")
	if gap := response.Header().Get("Scaler-Gap"); column(t, response, "node") != "n" || !strings.Contains(gap, `"missing":7`) {
		t.Errorf("got %s with the gap %s", response.Body, gap)
	}
}
