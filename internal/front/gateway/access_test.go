package gateway

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

var (
	asWeb = []string{"Authorization", "Bearer web-token"}
	asCI  = []string{"Authorization", "bearer  ci-token"}
)

func TestEveryRouteButTheProbesNeedsAToken(t *testing.T) {
	t.Parallel()
	r := start(t, twoTeams)
	for _, route := range append(r.routes(), route{method: http.MethodGet, path: "/other"}) {
		want := http.StatusUnauthorized
		if route.path == "/healthz" || route.path == "/readyz" {
			want = http.StatusOK
		} else if strings.HasSuffix(route.path, "/webhook") {
			want = http.StatusForbidden
		}
		path := strings.NewReplacer("{group}", "demo", "{id...}", "x", "{name}", "x", "{$}", "").Replace(route.path)
		for _, credentials := range []string{"", "Bearer", "Bearer ", "Bearer web", "Bearer web-token2", "Basic web-token"} {
			r.call(want, route.method, path, addOne, "Authorization", credentials)
		}
	}
	if n := r.stored(); n != 0 {
		t.Errorf("%d requests were stored", n)
	}
	r.get(http.StatusOK, "/", append(asWeb, "Host", "scaler.example")...)
	if source := r.get(http.StatusOK, "/ui/groups", asCI...).Body.String(); source != "/ci/main" {
		t.Errorf("the page was given the source %q", source)
	}
}

func TestTheTokenFixesTheSource(t *testing.T) {
	t.Parallel()
	r := start(t, twoTeams)
	for source, token := range map[string][]string{"web": asWeb, "/ci/main": asCI} {
		for _, form := range [][]string{
			{`{"id":"same","source":"admin","action":"add","count":1}`},
			{`{"specversion":"1.0","id":"same","source":"admin","data":` + addOne + `}`},
			{addOne, "Ce-Specversion", "1.0", "Ce-Id", "same", "Ce-Source", "admin"},
		} {
			if result := r.do(form[0], append(form[1:], token...)...); result.Source != source || result.ID != "same" {
				t.Errorf("%q as %s: %+v", form, source, result)
			}
		}
	}
	r.expectTarget(2)

	r.do(`{"id":"private","action":"add","count":1}`, asWeb...)
	r.get(http.StatusOK, requestsPath+"/private", asWeb...)
	for _, path := range []string{"/private", "/private?source=web", "/*", "/%3E"} {
		r.get(http.StatusNotFound, requestsPath+path, asCI...)
	}

	r.post(http.StatusOK, "/v1/alerts", webhook(firing(0, 2)), asCI...)
	r.post(http.StatusOK, "/v1/alerts", webhook(resolved(0, 5)), asWeb...)
	if claims := r.expectTarget(5).Claims; claims[0].Source != "/ci/main" {
		t.Errorf("%+v", claims)
	}
	r.post(http.StatusOK, "/v1/alerts", webhook(resolved(0, 5), firing(0, 2)), asCI...)
	r.expectTarget(3)
}

func TestWithoutTokensOtherSitesPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:3000"},
		{"Origin", "https://other.example"},
		{"Origin", "null"},
		{"Host", "other.example:8081", "Origin", "http://other.example:8081", "Sec-Fetch-Site", "same-origin"},
		{"Host", "localhost.other.example"},
	} {
		r.post(http.StatusForbidden, requestsPath, addOne, headers...)
		r.post(http.StatusForbidden, "/v1/alerts", webhook(firing(0, 1)), headers...)
	}
	for _, path := range []string{"/", "/ui/groups", "/v1/groups"} {
		r.get(http.StatusForbidden, path, "Host", "other.example")
	}
	r.expectTarget(0)
	for _, host := range []string{"localhost", "LocalHost:8081", "[::1]:8081", "127.0.0.2:1"} {
		r.post(http.StatusAccepted, requestsPath, addOne, "Host", host)
	}
	r.get(http.StatusOK, "/", "Sec-Fetch-Site", "cross-site")
	r.get(http.StatusOK, "/readyz", "Host", "scaler.example")
}

func TestTokensFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"web: 007", "\ufeff# teams\r\n\r\nweb:   '007'  \r\n", "---\nweb: [old, 007]\n---\n", `{"web": "007"}`,
		"web: old\nweb: 007\n", "web: |\n  007\n", "\xff\xfew\x00e\x00b\x00:\x00 \x000\x000\x007\x00",
	} {
		tokens, err := LoadTokens(writeFile(t, filepath.Join(t.TempDir(), "tokens"), text), zerolog.Nop())
		if err != nil || tokens.source("007") != "web" || tokens.source("7") != "" || tokens.source("") != "" {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestABadTokensFileIsRefusedWithoutQuotingIt(t *testing.T) {
	for text, says := range map[string]string{
		"":                          "no tokens",
		"# none\n":                  "no tokens",
		"web:s3cret":                "space after the colon",
		"- s3cret":                  "line 1",
		"web: a\nci:\n":             "line 2: the token is missing",
		"web: null":                 "missing",
		"web: *s3cret":              "quotes",
		"web: !s3cret":              "quotes",
		"web: {token: s3cret}":      "list of tokens",
		"web: s3cret two":           "no spaces",
		"web: s3cret\nci: s3cret":   "line 2: the source on line 1",
		"web: a\n---\nci: s3cret\n": "second YAML document",
		"web: a\n\tci: s3cret\n":    "tabs",
		`"": s3cret`:                "source",
		strings.Repeat("s", events.MaxNameBytes+1) + ": s3cret": "128",
	} {
		if _, err := parseTokens([]byte(text)); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v; want %q", text, err, says)
		}
	}
}

func TestTokensFollowTheirFileAndOutlastABadOne(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "tokens"), "web: old")
	tokens, err := LoadTokens(path, zerolog.Nop())
	proctest.Must(t, err)
	for _, step := range []struct{ text, old, fresh string }{
		{"web: [old, new]", "web", "web"}, {"web: new", "", "web"}, {"", "", "web"}, {"web: [", "", "web"}, {"{}", "", ""},
	} {
		writeFile(t, path, step.text)
		tokens.file.readAt = tokens.file.readAt.Add(-rereadInterval)
		if old, fresh := tokens.source("old"), tokens.source("new"); old != step.old || fresh != step.fresh {
			t.Errorf("after %q the old token is %q's and the new one %q's", step.text, old, fresh)
		}
	}
}

func TestTheTokensFileTakesManyAndNotTooMany(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for n := range 100_000 {
		fmt.Fprintf(&text, "team-%d: %064x\n", n, n)
	}
	tokens, err := LoadTokens(writeFile(t, filepath.Join(t.TempDir(), "tokens"), text.String()), zerolog.Nop())
	if err != nil || tokens.source(fmt.Sprintf("%064x", 99_999)) != "team-99999" {
		t.Error(err)
	}
	if _, err := parseTokens([]byte("web: [" + strings.Repeat("a,", maxTokenEntries) + "]")); err == nil || !strings.Contains(err.Error(), "more than 500000") {
		t.Error(err)
	}
}
