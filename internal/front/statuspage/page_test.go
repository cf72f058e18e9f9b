package statuspage

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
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
	for path, want := range map[string]int{"/ui/": 404, "/ui/groups/absent": 404, "/ui/groups/*": 404, "/ui/groups?page=0": 400, "/ui/groups?page=x": 400} {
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

	event, err := events.Event{Kind: events.Accepted, Group: "demo", Source: "/ci/main", ID: "private", Target: 4, Ready: 1, Time: time.Now().Add(time.Second)}.Encode()
	storetest.Must(t, err)
	storetest.Eventually(t, "the event's size in the chart", func() bool {
		storetest.Must(t, worker.Conn.Publish(worker.Namespace.EventSubject("demo", events.Accepted), event))
		return slices.ContainsFunc(fetch[groupDetail](t, page, "/ui/groups/demo", "web").Points, func(p point) bool { return p.Target == 4 && p.Ready == 1 })
	})
	for source, want := range map[string]string{"": "own private", "web": "own", "/ci/main": "private", "*": ""} {
		detail := fetch[groupDetail](t, page, "/ui/groups/demo", source)
		if got := strings.Join(ids(detail.Results), " "); got != want {
			t.Errorf("source %q sees the results %q, want %q", source, got, want)
		}
		if source != "" && slices.ContainsFunc(detail.Points, func(p point) bool { return p.Target == 7 }) {
			t.Errorf("source %q has points from results: %v", source, detail.Points)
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

func TestRecentResultsAreTheNewest(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	random, following := rand.New(rand.NewPCG(1, 2)), &recentResults{store: s}
	var want []string
	for round := range 12 {
		for i := range random.IntN(2 * shownResults >> (round % 2 * 3)) {
			id := fmt.Sprint(round, "-", i)
			putResult(t, s, "demo", "web", id)
			want = slices.Insert(want, 0, id)
		}
		for i := range random.IntN(150) {
			putResult(t, s, "other", "web", fmt.Sprint(round, "-", i))
		}
		for _, reader := range []*recentResults{following, {store: s}} {
			got, err := reader.of(t.Context(), "demo", "")
			if err != nil || !slices.Equal(ids(got), first(want, shownResults)) {
				t.Fatalf("round %d: got %q, want %q: %v", round, ids(got), first(want, shownResults), err)
			}
		}
	}
}

func TestHistoryIsBoundedAndKeepsTheLongView(t *testing.T) {
	var h history
	start, changes := time.Now(), 20*maxPoints
	h.add("demo", newPoint(start, 99, 99))
	for i := range changes {
		h.add("demo", newPoint(start.Add(time.Hour+time.Duration(i)*time.Second), i, i))
	}
	h.add("demo", newPoint(start.Add(time.Minute), 99, 99))
	points := h.of("demo")
	if len(points) != maxPoints || points[0] != newPoint(start, 99, 99) {
		t.Fatalf("%d points, from %+v", len(points), points[0])
	}
	for i, p := range points[maxPoints-10:] {
		if int(p.Target) != changes-10+i {
			t.Fatalf("the newest points are %v", points[maxPoints-10:])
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
