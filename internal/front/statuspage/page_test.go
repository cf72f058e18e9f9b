package statuspage

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/statustest"
	"github.com/scaler/scaler/test/rigs/storetest"
	"github.com/scaler/scaler/test/secured/securednats"
)

func newPage(t *testing.T, conn *nats.Conn) *Page {
	page := New(jsapi.Conn{Conn: conn}, events.DefaultNamespace)
	t.Cleanup(page.Close)
	return page
}

func get(page *Page, path, source string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	page.ServeData(w, httptest.NewRequest(http.MethodGet, path, nil), status.Viewer{Source: source})
	return w
}

func fetch[T any](t *testing.T, page *Page, path, source string) (body T) {
	t.Helper()
	storetest.Eventually(t, path, func() bool {
		w := get(page, path, source)
		return w.Code == http.StatusOK && json.Unmarshal(w.Body.Bytes(), &body) == nil
	})
	return body
}

func putResult(t *testing.T, s *store.Store, group, source, id string) {
	data, err := events.Result{
		Group: group, Source: source, ID: id, Outcome: events.Completed, Changed: true, TargetAfter: 7,
		Request: json.RawMessage(`{"Reason":"because"}`), Time: time.Now(),
	}.Encode()
	storetest.Must(t, err)
	_, err = jsapi.Publish(t.Context(), s.Conn, &nats.Msg{Subject: s.Namespace.ResultSubject(events.NewKey(group, source, id), events.Completed), Data: data})
	storetest.Must(t, err)
}

func TestShellAllowsOnlyItsOwnScriptAndStyle(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
		w := httptest.NewRecorder()
		new(Page).ServeShell(w, nil, status)
		body, policy := w.Body.String(), w.Header().Get("Content-Security-Policy")
		if locked := strings.Contains(body, "<body data-locked>"); w.Code != status || locked != (status == http.StatusUnauthorized) {
			t.Errorf("asked for %d, got %d, locked: %t", status, w.Code, locked)
		}
		inline := regexp.MustCompile(`(?s)<(script|style)[^>]*>(.+?)</(?:script|style)>`).FindAllStringSubmatch(body, -1)
		if len(inline) != 2 || !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Fatalf("%d inline parts under the policy %s", len(inline), policy)
		}
		for _, part := range inline {
			if !strings.Contains(policy, part[1]+"-src "+hashSource(part[2])+";") {
				t.Errorf("the policy %s does not admit the %s", policy, part[1])
			}
		}
	}
}

func TestListAndRefusals(t *testing.T) {
	t.Parallel()
	server, s := storetest.Start(t)
	for i := range pageSize + 5 {
		statustest.Put(t, s, statustest.Idle(fmt.Sprintf("Pool-%02d", i), 0))
	}
	page := newPage(t, s.Conn.Conn)
	for query, want := range map[string]int{"": pageSize, "page=2": 5, "page=99": 5, "q=UNSERVED+pool-1": 10, "q=stable": 0} {
		if list := fetch[groupList](t, page, "/ui/groups?"+query, ""); len(list.Rows) != want || list.Totals.Unhealthy != pageSize+5 {
			t.Errorf("%q gave %d rows, want %d, and the totals %+v", query, len(list.Rows), want, list.Totals)
		}
	}
	for path, want := range map[string]int{"/ui/": 404, "/ui/groups/absent": 404, "/ui/groups/*": 404, "/ui/groups?page=0": 400, "/ui/groups?page=x": 400,
		"/ui/find": 400, "/ui/usage?range=9y": 400, "/ui/usage?group=*": 404, "/ui/groups/Pool-01/results?before=x": 400, "/ui/groups/Pool-01/node": 400,
	} {
		if w := get(page, path, ""); w.Code != want || w.Header().Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s gave %d %s, want %d", path, w.Code, w.Body, want)
		}
	}
	storetest.Must(t, storetest.JetStream(t, s).DeleteStream(t.Context(), s.StateStream()))
	storetest.Eventually(t, "word of the missing streams", func() bool { return strings.Contains(get(page, "/ui/groups", "").Body.String(), "no streams") })
	server.Stop()
	storetest.Eventually(t, "a 503", func() bool {
		w := get(page, "/ui/groups", "")
		return w.Code == http.StatusServiceUnavailable && strings.Contains(w.Body.String(), errNATSAway.Error())
	})
}

func TestOperatorSeesAllAndASourceOnlyItsOwn(t *testing.T) {
	t.Parallel()
	cluster := securednats.Start(t)
	worker := store.New(jsapi.Conn{Conn: cluster.Connect(t, securednats.Worker)}, events.DefaultNamespace)
	_, err := worker.EnsureStreams(t.Context(), store.StreamOptions{Replicas: 1})
	storetest.Must(t, err)
	putResult(t, worker, "demo", "/ci/main", "private")
	putResult(t, worker, "demo", "web", "own")
	statustest.Put(t, worker, statustest.Idle("demo", 0))
	page := newPage(t, cluster.Connect(t, securednats.Operator))

	for source, want := range map[string]string{"": "own private", "web": "own", "/ci/main": "private", "*": ""} {
		detail := fetch[groupDetail](t, page, "/ui/groups/demo", source)
		if got := strings.Join(ids(detail.Results), " "); got != want {
			t.Errorf("source %q sees the results %q, want %q", source, got, want)
		}
		if found := fetch[findView](t, page, "/ui/find?q=private", source); (len(found.Requests) == 1) != strings.Contains(want, "private") {
			t.Errorf("source %q finds %+v", source, found.Requests)
		}
	}
	if body := get(page, "/ui/groups/demo", "web").Body.String(); strings.Contains(body, "private") || !strings.Contains(body, `"why":"because"`) {
		t.Errorf("web was sent %s", body)
	}
	if refused := cluster.Violations(securednats.Operator); len(refused) > 0 {
		t.Errorf("the page asked for more than operator may: %q", refused)
	}
}

func ids(results []result) (ids []string) {
	for _, r := range results {
		ids = append(ids, r.ID)
	}
	return ids
}

func TestResultsArePaged(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	statustest.Put(t, s, statustest.Idle("demo", 0))
	var want, got []string
	for i := range 2*shownResults + 3 {
		putResult(t, s, "demo", "web", fmt.Sprint(i))
		putResult(t, s, "demo", "ci", fmt.Sprint("ci-", i))
		want = slices.Insert(want, 0, fmt.Sprint(i))
	}
	page := newPage(t, s.Conn.Conn)
	for before, more := uint64(0), true; more; more = before > 0 {
		view := fetch[resultsView](t, page, fmt.Sprint("/ui/groups/demo/results?before=", before), "web")
		got, before = append(got, ids(view.Results)...), view.Older
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheChartIsBoundedAndTrue(t *testing.T) {
	var points []point
	sizeAt := func(i int64) point {
		if i == 77_777 {
			return point{UnixMilli: i, Target: 999}
		}
		return point{UnixMilli: i, Target: 5 + int(i%7), Ready: 5}
	}
	for i := range int64(100_000) {
		points = addPoint(points, sizeAt(i))
	}
	invented := slices.ContainsFunc(points, func(p point) bool { return p != sizeAt(p.UnixMilli) })
	if len(points) > maxPoints || invented || points[0].UnixMilli != 0 || points[len(points)-1].UnixMilli != 99_999 || !slices.Contains(points, sizeAt(77_777)) {
		t.Errorf("%d points: %v", len(points), points)
	}
	gaps := []events.HistoryGap{{To: time.UnixMilli(1)}, {From: time.UnixMilli(5), To: time.UnixMilli(9)}}
	if got := withGaps([]point{sizeAt(1), sizeAt(5), sizeAt(9)}, gaps); len(got) != 4 || got[2] != (point{UnixMilli: 5, Gap: true}) {
		t.Errorf("with a gap: %v", got)
	}
}

func TestAGapAtTheStartOfTheRangeIsCounted(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	g := statustest.Idle("demo", 0)
	g.History.At = time.Now()
	statustest.Put(t, s, g)
	line, err := json.Marshal(status.HistoryLine{At: g.History.At, After: time.Now().Add(-time.Minute), First: 5})
	storetest.Must(t, err)
	_, err = s.AppendHistory(t.Context(), "demo", 0, line)
	storetest.Must(t, err)
	page := newPage(t, s.Conn.Conn)
	var detail groupDetail
	storetest.Eventually(t, "a view with the history", func() bool {
		detail = fetch[groupDetail](t, page, "/ui/groups/demo?range=15m", "")
		return detail.NoHistory != whyNoHistory(errSlow)
	})
	if detail.Gaps != 1 || len(detail.Points) != 1 {
		t.Errorf("got %+v", detail.past)
	}
}

func TestPollingASlowReadingCostsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		m := newMemo[int32](t.Context())
		poll := func(key string, version int64, cost time.Duration) int32 {
			reads.Store(0)
			for until := time.Now().Add(50 * time.Second); time.Now().Before(until); time.Sleep(time.Second) {
				_, err := m.get(t.Context(), key, version, func(context.Context) (int32, error) { time.Sleep(cost); return reads.Add(1), nil })
				storetest.Must(t, err)
			}
			return reads.Load()
		}
		if slow, unchanged, quick := poll("slow", 0, 2*time.Second), poll("same", 1, 0), poll("quick", 0, 0); slow != 2 || unchanged != 1 || quick < 20 {
			t.Errorf("%d slow readings, %d of what has not changed, and %d quick ones", slow, unchanged, quick)
		}
	})
}

func TestAConfinedTokenLearnsNothingOfOthersInAnyView(t *testing.T) {
	t.Parallel()
	env := scalertest.Start(t, scalertest.Options{Config: `
accounts: {dev: {provider: local, dir: ./nodes}}
groups: {demo: {max: 3, pollInterval: 20ms, admins: [ops]}}`})
	held, err := env.Client.Do(t.Context(), "demo", events.Request{Action: events.Claim, Source: "covert", ID: "job", Name: "job", Count: 1})
	storetest.Must(t, err)
	_, _ = env.Client.Do(t.Context(), "demo", events.Request{Action: events.Add, Source: "covert", ID: "greedy", Count: 9})
	env.Workers[0].Stop()
	_, err = env.Client.Publish(t.Context(), "demo", events.Request{Action: events.Add, Source: "covert", ID: "unread", Count: 1})
	storetest.Must(t, err)
	page, node := newPage(t, env.Conn), held.Nodes[0].ID
	for _, path := range []string{"groups/demo", "groups/demo/results", "groups/demo/node?id=" + node, "usage", "usage?group=demo", "find?q=job", "find?q=greedy", "find?q=unread", "find?q=" + node} {
		view := func(source string) (int, string) {
			w := httptest.NewRecorder()
			page.ServeData(w, httptest.NewRequest(http.MethodGet, "/ui/"+path, nil), status.Viewer{Source: source, Confined: true})
			return w.Code, w.Body.String()
		}
		for _, source := range []string{"ops", "covert"} {
			storetest.Eventually(t, source+" to see "+path, func() bool {
				_, body := view(source)
				return strings.Contains(strings.Replace(body, `"source":"`+source, "", 1), "covert")
			})
		}
		if code, body := view("web"); code != http.StatusOK || strings.Contains(body, "covert") || strings.Contains(body, "job") || strings.Contains(body, "greedy") {
			t.Errorf("%s gives %d %s", path, code, body)
		}
	}
}

func TestAHoldAndSurplusNodesStandOut(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	_, err := membership.Join(t.Context(), membership.Options{
		Store: s, Clock: &clock.Clock{}, ID: "worker", Lease: time.Hour, Catalog: func() membership.Catalog { return membership.Catalog{"moved": "digest"} },
	})
	storetest.Must(t, err)
	record := `{"format":1,"group":"moved","settings":{"account":"dev","max":9},"seen":true,"epochs":[{"number":1}],"held":true,"lastError":{"message":"its place"}}`
	_, err = s.Put(t.Context(), store.Groups, "moved", []byte(record), 0)
	storetest.Must(t, err)
	page := newPage(t, s.Conn.Conn)
	if list := fetch[groupList](t, page, "/ui/groups?q=held", ""); len(list.Rows) != 1 || list.Rows[0].Fault != "its place" || list.Totals.Unhealthy != 1 {
		t.Errorf("%+v", list)
	}
	if detail := fetch[groupDetail](t, page, "/ui/groups/moved", ""); detail.Summary.Health != "held" || !detail.Status.Held {
		t.Errorf("%+v", detail)
	}
	nodes := append(slices.Repeat([]events.NodeStatus{{State: "ready"}}, shownRows), events.NodeStatus{State: "ready", Surplus: true})
	if !firstOfEachEpoch(nodes)[0].Surplus {
		t.Error("a cut list loses the surplus node")
	}
}

func TestAPoolsNodesAreShownInItAndCountedOnce(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	pool, member := statustest.Idle("ci", 0), statustest.Idle("spot", 3)
	pool.Members, pool.Target, pool.Ready = []events.MemberStatus{{Group: "spot", Nodes: 1}}, 1, 1
	member.Nodes[1].Use, member.Nodes[1].Pool = "claim", "ci"
	statustest.Put(t, s, pool, member)
	page := newPage(t, s.Conn.Conn)
	if totals := fetch[groupList](t, page, "/ui/groups", "").Totals; totals.Ready != 3 || totals.Target != 3 {
		t.Errorf("the totals are %+v", totals)
	}
	if nodes := fetch[groupDetail](t, page, "/ui/groups/ci", "").Status.Nodes; len(nodes) != 1 || nodes[0].Group != "spot" {
		t.Errorf("the pool has %+v", nodes)
	}
	if nodes := fetch[findView](t, page, "/ui/find?q=n-1", "").Nodes; len(nodes) != 1 || nodes[0].Group != "spot" {
		t.Errorf("a search finds %+v", nodes)
	}
}
