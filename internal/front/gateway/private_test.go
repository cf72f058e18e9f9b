package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/scaler/scaler/internal/front/statuspage"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
)

func TestPrivateClaimsShowOtherSourcesOnlyAsTotals(t *testing.T) {
	t.Parallel()
	r := start(t, twoTeams)
	page := statuspage.New(r.Conn, r.Namespace)
	defer page.Close()
	r.Page = page
	r.do(`{"action":"claim","name":"own-job","count":1}`, asWeb...)
	r.do(`{"action":"claim","name":"covert-job","count":2,"reason":"covert plan"}`, asCI...)
	r.do(`{"action":"pause","direction":"down","reason":"covert work"}`, asCI...)
	r.post(http.StatusAccepted, requestsPath, `{"id":"covert-id","action":"claim","name":"covert-next","count":8}`, asCI...)
	r.awaitState(func(status events.Status) bool { return len(status.Open) == 1 })

	for _, r.PrivateClaims = range []bool{false, true} {
		for _, path := range []string{"/v1/groups", "/v1/groups/demo", "/ui/groups/demo"} {
			body := r.get(http.StatusOK, path, asWeb...).Body.String()
			shown := strings.Contains(body, "covert") || strings.Contains(body, "/ci/main")
			if shown == r.PrivateClaims || strings.Contains(body, `"others"`) != r.PrivateClaims || !strings.Contains(body, "own-job") {
				t.Errorf("private: %t; %s gives %s", r.PrivateClaims, path, body)
			}
		}
	}
	web := decode[status.Shown](t, r.get(http.StatusOK, "/v1/groups/demo", asWeb...))
	if *web.Others != (status.Others{Claims: 2, Count: 10, Granted: 2, Open: 1}) || web.Target != 3 || len(web.Nodes) != 3 || len(web.Pauses) != 1 {
		t.Errorf("web sees %+v and %+v", web.Status, web.Others)
	}
	ci := decode[status.Shown](t, r.get(http.StatusOK, "/v1/groups/demo", asCI...))
	if *ci.Others != (status.Others{Claims: 1, Count: 1, Granted: 1}) || len(ci.Claims) != 2 || len(ci.Open) != 1 || ci.Pauses[0].Reason == "" {
		t.Errorf("ci sees %+v and %+v", ci.Status, ci.Others)
	}
}

func TestLabelsArePrivateButFromAdmins(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
groups: {demo: {max: 3, pollInterval: 20ms, admins: [ops]}}`})
	r := attach(t, env, twoTeams+"ops: ops-token\n")
	page := statuspage.New(r.Conn, r.Namespace)
	defer page.Close()
	r.Page, r.PrivateClaims = page, true
	r.awaitState(func(status events.Status) bool { return status.State == events.StateStable })
	r.do(`{"id":"their-id","action":"claim","name":"job","count":1,"labels":{"repo":"covert"}}`, asCI...)

	asOps := []string{"Authorization", "Bearer ops-token"}
	for _, path := range []string{"/v1/groups", "/v1/groups/demo", "/ui/groups/demo"} {
		if body := r.get(http.StatusOK, path, asWeb...).Body.String(); strings.Contains(body, "covert") || strings.Contains(body, `"ops"`) {
			t.Errorf("%s shows another source %s", path, body)
		}
		body := r.get(http.StatusOK, path, asOps...).Body.String()
		if !strings.Contains(body, "covert") || strings.Contains(body, "their-id") != strings.HasPrefix(path, "/ui") {
			t.Errorf("%s shows an admin only %s", path, body)
		}
	}
}
