package status_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/storetest"
)

var everyTable = []status.TableName{status.Nodes, status.Claims, status.Requests, status.Pauses, status.Removed, status.History, status.Settings, status.Private, status.Shares}

const busyFormat1 = `{"format":1,"id":"r1","group":"g","cursor":{"sequence":9},"seen":true,"base":1,"serial":8,
"settings":{"account":"dev","provider":"local","max":9,"specs":[{"id":"s","label":"spec","instanceType":"small"}],
	"template":{"labels":{"a":"set"}},"sources":{"ci":{},"mute":{"actions":[]}}},
"cloud":{"templates":{"s":{"milliCPU":2000,"labels":{"a":"told","b":"told"}}}},
"epochs":[{"number":1}],"soldOut":{"s":"2999-01-01T00:00:00Z"},"steps":[{"key":"k","expect":3,"got":1}],"owed":{"count":1},
"claims":[{"serial":4,"source":"ci","name":"job","count":2,"granted":2,"expiresAt":"2999-01-01T00:00:00Z","clamp":true}],
"pauses":[{"direction":"up","source":"ops","since":"2026-01-01T00:00:00Z"},{"direction":"down","source":"ops","since":"2026-01-01T00:00:00Z"}],
"gone":[{"id":"z","at":"2026-01-01T00:00:00Z","registered":true}],
"nodes":[{"id":"a","zone":"x","state":"ready","epoch":1,"use":"held"},{"id":"b","state":"ready","epoch":1,"use":"held","holder":4},
	{"id":"c","state":"ready","epoch":1,"use":"warm","lowered":true,"for":7}],
"parked":[{"key":{"group":"g","source":"ci","id":"later"},"action":"claim","sequence":9,"fingerprint":"f9","request":{"action":"claim","name":"n","count":1,"ttl":"1h"}}],
"open":[{"key":{"group":"g","source":"~0123456789abcdef0123456789abcdef","id":"now"},"action":"add","sequence":8,"fingerprint":"f8","serial":8,"want":1,"added":["a"]}],
"outbox":[{"key":{"group":"g","source":"ci","id":"done"},"result":{"id":"done","source":"ci","action":"add","sequence":7,"fingerprint":"f7","reason":"quota","message":"no"}}]}`

// only stands for a stream with one record.
type only string

func (record only) Load(context.Context, store.Kind, string) (store.Record, error) {
	return store.Record{Data: []byte(record)}, nil
}

func fetchFormat1(t *testing.T, record string) *status.Fetched {
	t.Helper()
	f, err := status.Fetch(t.Context(), only(record), "g", nil, everyTable...)
	storetest.Must(t, err)
	return f
}

func privateMembers(t *testing.T, f *status.Fetched, table status.TableName) (members []string) {
	t.Helper()
	rows, err := status.Decode[struct{ Private json.RawMessage }](f.Rows(table))
	storetest.Must(t, err)
	for _, row := range rows {
		members = append(members, string(row.Private))
	}
	return members
}

func TestTheStatusOfFormat1(t *testing.T) {
	t.Parallel()
	_, s := storetest.Start(t)
	put(t, s, "g", busyFormat1)
	g, err := status.NewReader(s).Stored(t.Context(), "g", everyTable...)
	storetest.Must(t, err)
	served, unserved, pending := g.Status(true, time.Now()), g.Status(false, time.Now().AddDate(1000, 0, 0)), g.Pending()
	for want, got := range map[string][]any{
		"scaling 3 3 3 2 3":                    {served.State, served.Target, served.Size, served.Ready, g.Open, g.Ordered},
		"base claim job warm [b]":              {served.Nodes[0].Use, served.Nodes[1].Use, served.Nodes[1].Claim, served.Nodes[2].Use, served.Claims[0].Nodes},
		"1 true, sold out 1 then 0":            {len(served.Pauses), fmt.Sprint(served.Pauses[0].Direction == "", ", sold out"), len(served.SoldOut), "then", len(unserved.SoldOut)},
		"2 now the group to be resumed":        {len(served.Open), served.Open[0].ID, served.Open[0].WaitingFor},
		"small 2000 map[a:set b:told]":         {g.Rules.Template.InstanceType, g.Rules.Template.MilliCPU, g.Rules.Template.Labels},
		"true false 2000":                      {g.Rules.Sources["ci"] == nil, g.Rules.Sources["mute"] == nil, g.Rules.MaxOpen},
		"n 1h0m0s, open 1 1, answered quota z": {g.Requests[0].Asked().Name, fmt.Sprint(g.Requests[0].Asked().TTL, ", ", g.Requests[1].Stage), g.Requests[1].Wanted, fmt.Sprint(g.Requests[1].Added, ", ", g.Requests[2].Stage), g.Requests[2].Reason, g.Removed[0].ID},

		"a decision: the provider has not listed the group yet": {served.Open[1].WaitingFor},
		"a decision: no live worker serves the group":           {unserved.Open[1].WaitingFor},
		"f7 f8": {
			pending[events.NewKey("g", "ci", "done")].Fingerprint,
			pending[events.Key{Group: "g", Source: "~0123456789abcdef0123456789abcdef", ID: "now"}].Fingerprint,
		},
	} {
		if got := strings.TrimSpace(fmt.Sprintln(got...)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFormat1IsKeptInPrivateMembers(t *testing.T) {
	t.Parallel()
	f := fetchFormat1(t, busyFormat1)
	for table, want := range map[status.TableName][]string{
		status.Nodes:    {`{"epoch":1,"phase":"held","state":"ready"}`, `{"epoch":1,"holder":4,"phase":"held",`, `{"epoch":1,"for":7,"phase":"warm","reason":"shrunk","state":"ready"}`},
		status.Claims:   {`{"serial":4,"source":"ci","name":"job","count":2,"granted":2,"expiresAt":"2999-01-01T00:00:00Z","clamp":true}`},
		status.Requests: {`{"undecided":{"key":`, `{"open":{"key":`, `{"outgoing":{"key":`},
		status.Pauses:   {`{"direction":"up",`, `{"direction":"down",`},
		status.Removed:  {`{"id":"z","at":"2026-01-01T00:00:00Z","registered":true}`},
		status.Settings: {`{"settings":{"account":"dev",`},
		status.Private:  {`{"base":1,"cloud":{"templates":`},
	} {
		if got := privateMembers(t, f, table); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("%s has %q, want them to begin %q", table, got, want)
		}
	}
	var rest map[string]json.RawMessage
	storetest.Must(t, json.Unmarshal([]byte(privateMembers(t, f, status.Private)[0]), &rest))
	if got := strings.Join(slices.Sorted(maps.Keys(rest)), " "); got != "base cloud cursor epochs group id owed seen serial soldOut steps" {
		t.Errorf("the private row has %s", got)
	}
	if tables := fetchFormat1(t, `{"format":1,"group":"typo"}`).Tables; len(tables) != 1 || len(tables[status.Private].Rows) != 1 {
		t.Errorf("a group that was never served has the tables %v", tables)
	}
}

func TestANodeOfFormat1GetsAPhaseAndAReason(t *testing.T) {
	t.Parallel()
	for node, want := range map[string]string{
		`"incoming"`: "booting/", `"held","dud":true`: "held/", `"warm"`: "warm/surplus", `"warm","lowered":true`: "warm/shrunk",
		`"stranger"`: "foreign/", `"stranger","successor":true`: "successor/", `"stranger","recovered":true`: "recovered/",
		`"leaving","dud":true,"named":true`: "draining/failed", `"leaving","named":true`: "draining/evicted",
		`"leaving","replaced":true`: "draining/rolled", `"leaving","replaced":true,"named":true`: "draining/replaced",
		`"leaving","lowered":true,"named":true,"accepted":"2026-01-01T00:00:00Z"`: "removing/removed",
	} {
		var got struct{ Phase, Reason string }
		f := fetchFormat1(t, `{"format":1,"nodes":[{"id":"a","use":`+node+`}]}`)
		storetest.Must(t, json.Unmarshal([]byte(privateMembers(t, f, status.Nodes)[0]), &got))
		if got.Phase+"/"+got.Reason != want {
			t.Errorf("%s became %+v, want %s", node, got, want)
		}
	}
}

func TestWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	for record, want := range map[string]error{
		`{`: status.ErrDamaged, `{"group":"g"}`: status.ErrDamaged, `{"format":1,"nodes":[null]}`: status.ErrDamaged,
		`{"format":1,"seen":true}`: status.ErrDamaged, `{"format":1,"base":"x"}`: status.ErrDamaged,
		`{"format":2,"version":1,"base":"x"}`: status.ErrDamaged, `{"format":2,"version":2,"base":"x"}`: status.ErrNewer,
		`{"format":99}`: status.ErrNewer, `{"format":99,"version":1,"more":true}`: nil,
	} {
		if _, err := status.Fetch(t.Context(), only(record), "g", nil, everyTable...); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", record, err, want)
		}
	}
}
