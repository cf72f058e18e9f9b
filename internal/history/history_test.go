package history_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/embedded"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	writer "github.com/scaler/scaler/internal/core/history"
	"github.com/scaler/scaler/internal/history"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

var dawn = time.Now().UTC().Truncate(time.Hour).Add(-100 * time.Hour)

func hour(n int) time.Time { return dawn.Add(time.Duration(n) * time.Hour) }

// rig stands in for the worker of the group ci, so that a test decides which lines get where.
type rig struct {
	*history.Reader
	t     *testing.T
	url   string
	store *store.Store
	past  writer.History
}

func connect(t *testing.T, url, user string) *store.Store {
	conn, err := nats.Connect(url, nats.UserInfo(user, user), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	proctest.Must(t, err)
	t.Cleanup(conn.Close)
	return store.New(jsapi.Conn{Conn: conn}, events.DefaultNamespace)
}

func start(t *testing.T) *rig {
	t.Parallel()
	denying := func(user, subject string) *server.User {
		return &server.User{Username: user, Password: user, Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{subject}}}}
	}
	broker, err := embedded.Start(embedded.Options{Dir: t.TempDir(), Customize: func(o *server.Options) {
		o.Users = []*server.User{denying("all", "nothing"), denying("get", "$JS.API.STREAM.MSG.GET.SCALE_HISTORY"), denying("consume", "$JS.API.CONSUMER.>")}
	}})
	proctest.Must(t, err)
	t.Cleanup(broker.Stop)
	s := connect(t, broker.URL(), "all")
	_, err = s.EnsureStreams(t.Context(), store.StreamOptions{Replicas: 1})
	proctest.Must(t, err)
	return &rig{Reader: history.NewReader(s), t: t, url: broker.URL(), store: s}
}

// decide writes a line whose target is its hour.
func (r *rig) decide(at int, entries ...events.HistoryEntry) *rig {
	for i := range entries {
		entries[i].Time, entries[i].Node = hour(at), cmp.Or(entries[i].Node, "n")
	}
	r.past.Write(hour(at), entries, writer.Size{Target: at}, 1<<20)
	return r
}

func (r *rig) publish(subject string, body []byte) {
	_, err := jsapi.Publish(r.t.Context(), r.store.Conn, &nats.Msg{Subject: subject, Data: body})
	proctest.Must(r.t, err)
}

func (r *rig) flush() {
	var body []byte
	for _, line := range r.past.Waiting {
		body = append(append(body, line.JSON...), '\n')
	}
	r.publish("scale.history.ci", body)
	r.past.Waiting = nil
}

func (r *rig) save(nodes ...status.Node) {
	document := status.Document{
		Format: 2, Version: status.Version, Summary: status.Summary{Group: "ci", Account: "a", History: status.HistoryState{At: r.past.At}},
		Tables: map[status.TableName]status.Table{status.History: {Rows: status.Rows{}}, status.Nodes: {Rows: status.Rows{}}},
	}
	for i, line := range r.past.Waiting {
		document.Tables[status.History].Rows[uint64(i)] = line.JSON
	}
	for i, node := range nodes {
		document.Tables[status.Nodes].Rows[uint64(i)], _ = json.Marshal(node)
	}
	body, err := json.Marshal(document)
	proctest.Must(r.t, err)
	r.publish(r.store.Subject(store.Groups, "ci"), body)
}

// tells compares entries, as their hours, and gaps.
func (r *rig) tells(query history.Query, want string) {
	r.t.Helper()
	var told []string
	for item, err := range r.Entries(r.t.Context(), query) {
		if proctest.Must(r.t, err); item.Gap != nil {
			told = append(told, fmt.Sprint(item.Gap.Cause, ":", item.Gap.Missing))
		} else {
			told = append(told, fmt.Sprint(item.Entry.Time.Sub(dawn).Hours()))
		}
	}
	if got := strings.Join(told, " "); got != want {
		r.t.Errorf("%+v tells %q, want %q", query, got, want)
	}
}

// bills compares rows, as key=hours/cost.
func (r *rig) bills(query history.UsageQuery, want string) events.Usage {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), query)
	proctest.Must(r.t, err)
	var rows []string
	for _, row := range usage.Rows {
		rows = append(rows, fmt.Sprint(row.Key, "=", row.NodeSeconds/3600, "/", row.Cost))
	}
	if got := strings.Join(rows, " "); got != want {
		r.t.Errorf("%+v bills %q, want %q", query, got, want)
	}
	return usage
}

func window(from, to int) history.Scope { return history.Scope{Since: hour(from), Until: hour(to)} }

var ready = events.HistoryEntry{Kind: events.ChangeReady}

func TestEachLineIsReadOnceWhereverItIs(t *testing.T) {
	r := start(t)
	r.decide(1, ready).flush()
	r.tells(history.Query{}, "1")
	r.decide(2, ready).save()
	r.tells(history.Query{}, "1 2")
	// The stream now has the record's line, and one that the record as it was read does not know.
	r.decide(3, ready).flush()
	r.tells(history.Query{}, "1 2")
	r.publish("scale.history.ci", []byte("no line"))
	r.decide(4, ready).save()
	r.tells(history.Query{}, "1 2 3 4")
	proctest.Must(t, r.store.Conn.JetStream().DeleteStream(t.Context(), "SCALE_HISTORY"))
	r.tells(history.Query{}, "lost:3 4")

	r.past = writer.History{}
	r.save()
	if _, err := r.Usage(t.Context(), history.UsageQuery{}); !errors.Is(err, history.ErrNoHistory) {
		t.Errorf("with no stream and no line, got %v", err)
	}
}

func TestGapsStandInTheirPlaces(t *testing.T) {
	r := start(t)
	r.decide(1, ready, ready).past.Waiting = nil
	r.decide(3, ready).flush()
	r.decide(4, ready).past.Waiting = nil
	r.decide(5, ready).flush()
	r.decide(6).past.Waiting = nil
	r.decide(7, ready).flush()
	r.past = writer.History{}
	r.decide(8, ready).flush()
	r.decide(9, ready).past.Waiting = nil
	r.save()
	r.tells(history.Query{}, "lost:2 3 lost:1 5 7 restarted:0 8 lost:0")
	info, err := r.store.Info(t.Context(), "SCALE_HISTORY")
	proctest.Must(t, err)
	info.Config.MaxAge = 24 * time.Hour
	_, err = r.store.Conn.JetStream().UpdateStream(t.Context(), info.Config)
	proctest.Must(t, err)
	r.tells(history.Query{}, "expired:2 3 lost:1 5 7 restarted:0 8 lost:0")
	r.tells(history.Query{Scope: window(2, 6)}, "3 lost:1 5")
	r.tells(history.Query{Scope: window(5, 6)}, "5")
	r.tells(history.Query{Scope: window(10, 11)}, "")
}

func TestSizesBeginWithTheLastLineBeforeTheWindow(t *testing.T) {
	r := start(t)
	for at := 2; at <= 40; at += 4 {
		r.decide(at).decide(at + 2).flush()
		r.publish("scale.history.other", []byte("{}"))
	}
	for since := 3; since < 45; since += 2 {
		var got []int
		gaps, err := r.Sizes(t.Context(), "ci", hour(since), hour(since+3), func(size history.Size) { got = append(got, size.Target) })
		if want := slices.Compact([]int{min(since-1, 40), min(since+1, 40)}); err != nil || len(gaps) > 0 || !slices.Equal(got, want) {
			t.Errorf("from %d: got %v, want %v; %v, %v", since, got, want, gaps, err)
		}
	}
}

func TestANodeIsFoundByIDOrNameInAnyLine(t *testing.T) {
	r := start(t)
	crowd := slices.Repeat([]events.HistoryEntry{{Kind: events.ChangeReady, Node: "other"}}, 300)
	r.decide(1, events.HistoryEntry{Kind: events.ChangeCreated, Name: "é<1>"}).flush()
	if r.decide(2, append(crowd, ready)...); !strings.Contains(string(r.past.Waiting[0].JSON), `"entries":"`) {
		t.Fatal("the line is not packed")
	}
	r.flush()
	r.decide(3, events.HistoryEntry{Kind: events.ChangeFreed, Source: "web", By: "ops", Claim: "a", Labels: map[string]string{"entries": "x"}}).flush()
	r.decide(4, events.HistoryEntry{Kind: events.ChangeRemoved, Name: "é<1>"}).save()
	r.tells(history.Query{Node: "n"}, "1 2 3 4")
	r.tells(history.Query{Node: "é<1>"}, "1 2 3 4")
	r.tells(history.Query{Node: "é<1>", Scope: window(3, 5)}, "3 4")
	r.tells(history.Query{Claim: "a"}, "3")
	r.tells(history.Query{Claim: "web/a"}, "3")
	r.tells(history.Query{Claim: "ops/a"}, "")
	r.tells(history.Query{Scope: history.Scope{Viewer: "ops"}}, "3")
	r.tells(history.Query{Source: "web", Scope: history.Scope{Viewer: "ml"}}, "")
}

func TestUsageAddsUpToTheLivesInAnyWindow(t *testing.T) {
	r := start(t)
	ends := func(kind events.Change, since int, source, claim string, labels map[string]string) events.HistoryEntry {
		return events.HistoryEntry{Kind: kind, Since: hour(since), Source: source, Claim: claim, Labels: labels, InstanceType: "big", Price: 2}
	}
	// The entries up to hour 1 have expired.
	r.decide(0, events.HistoryEntry{Kind: events.ChangeCreated}).decide(1, ends(events.ChangeHeld, 0, "web", "job", nil)).past.Waiting = nil
	r.decide(10, ends(events.ChangeFreed, 1, "web", "job", map[string]string{"team": "(idle)"})).flush()
	r.decide(11, ends(events.ChangeHeld, 10, "ml", "job", nil)).decide(15, ends(events.ChangeFreed, 11, "ml", "job", nil)).flush()
	r.decide(15, ends(events.ChangeHeld, 15, "web", "", nil)).decide(18, ends(events.ChangeFreed, 15, "web", "", nil))
	r.decide(20, ends(events.ChangeRemoved, 18, "web", "job", nil))
	r.save(status.Node{NodeStatus: events.NodeStatus{Use: "claim", Source: "ml", Claim: "long"}, Since: hour(19)}, status.Node{})

	if usage := r.bills(history.UsageQuery{Scope: window(2, 21)}, "web=8/16 ml=6/8 (base)=3/6 (idle)=3/6"); len(usage.Gaps) > 0 || usage.UnpricedSeconds != 7200 {
		t.Errorf("got %+v", usage)
	}
	if usage := r.bills(history.UsageQuery{Scope: window(0, 3)}, "web=2/4"); len(usage.Gaps) != 1 {
		t.Errorf("got %+v", usage)
	}
	for by, want := range map[string]string{
		"group": "ci=20/36", "instanceType": "big=18/36 (none)=2/0", "claim": "job=12/24 (base)=3/6 (idle)=3/6 long=2/0",
		"label:team": `"(idle)"=8/16 (none)=6/8 (base)=3/6 (idle)=3/6`,
	} {
		r.bills(history.UsageQuery{Scope: window(2, 21), By: by}, want)
	}
	r.bills(history.UsageQuery{Scope: history.Scope{Until: hour(21), Viewer: "web"}, By: "claim"}, "job=9/18")
	r.bills(history.UsageQuery{Scope: window(2, 12), Step: 6 * time.Hour}, "web=6/12 web=2/4 (idle)=1/2 ml=1/2")

	running, err := r.Usage(t.Context(), history.UsageQuery{Scope: window(50, 1000)})
	if err != nil || len(running.Rows) != 1 || math.Abs(running.Rows[0].NodeSeconds-time.Since(hour(50)).Seconds()) > 60 {
		t.Errorf("a running node counts up to now; got %+v, %v", running, err)
	}
}

func TestACostHasSixDecimals(t *testing.T) {
	r := start(t)
	r.decide(2, events.HistoryEntry{Kind: events.ChangeRemoved, Since: hour(1), Price: 1.0 / 3}).save()
	r.bills(history.UsageQuery{}, "(idle)=1/0.333333")
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 1, 9, 30, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{"today": "2026-03-01T00:00:00+01:00", "Yesterday": "2026-02-28T00:00:00+01:00", "24H": "2026-02-28T09:30:00+01:00"} {
		if got, err := history.ParseTime(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if got, err := history.ParseTime("1M", now); err == nil {
		t.Errorf("1M may be a month, and was read as %v", got)
	}
}

func TestARefusalNamesEveryPermission(t *testing.T) {
	r := start(t)
	r.decide(1, ready).flush()
	for _, user := range []string{"get", "consume"} {
		_, err := history.NewReader(connect(t, r.url, user)).Usage(t.Context(), history.UsageQuery{})
		if !jsapi.Denied(err) || !strings.Contains(err.Error(), "MSG.GET.SCALE_HISTORY, $JS.API.CONSUMER.CREATE.SCALE_HISTORY.>") {
			t.Errorf("%s: got %v", user, err)
		}
	}
}
