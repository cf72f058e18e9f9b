package events

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

var nine = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// golden pins the canonical form. Changing a line turns every stored request like it into a conflict with its repeat.
var golden = []struct {
	request Request
	json    string
}{
	{Request{Action: Set}, `{"action":"set","size":0}`},
	{Request{Action: Add}, `{"action":"add","count":0}`},
	{Request{Action: Remove}, `{"action":"remove","count":0}`},
	{Request{Action: Remove, Nodes: []string{"b", "a"}}, `{"action":"remove","nodes":["b","a"]}`},
	{
		Request{ID: "j", Source: "web", Action: Add, Count: 2, Reason: "why", Timeout: 90 * time.Minute, Clamp: true, Atomic: true, DryRun: true},
		`{"id":"j","source":"web","action":"add","count":2,"reason":"why","timeout":"1h30m","clamp":true,"atomic":true,"dryRun":true}`,
	},
	{Request{Action: Claim, Name: "n", TTL: 2 * time.Hour}, `{"action":"claim","count":0,"name":"n","ttl":"2h"}`},
	{
		Request{Action: Claim, Name: "n", Count: 1, Until: nine, Deadline: nine.Add(500 * time.Millisecond)},
		`{"action":"claim","count":1,"name":"n","until":"2026-03-01T09:00:00Z","deadline":"2026-03-01T09:00:00.5Z"}`,
	},
	{Request{Action: Release, Name: "n", Nodes: []string{"a"}}, `{"action":"release","nodes":["a"],"name":"n"}`},
	{Request{Action: Protect, Nodes: []string{"a"}, TTL: 10 * time.Second}, `{"action":"protect","nodes":["a"],"ttl":"10s"}`},
	{Request{Action: Unprotect, Nodes: []string{"a"}, TTL: 10 * time.Minute}, `{"action":"unprotect","nodes":["a"],"ttl":"10m"}`},
	{Request{Action: Replace, Timeout: 250 * time.Millisecond}, `{"action":"replace","timeout":"250ms"}`},
	{Request{Action: Cancel, Request: "j"}, `{"action":"cancel","request":"j"}`},
	{Request{Action: Pause, Direction: Down, TTL: time.Hour + 5*time.Second}, `{"action":"pause","ttl":"1h5s","direction":"down"}`},
	{Request{Action: Resume, TTL: 90 * time.Second}, `{"action":"resume","ttl":"1m30s"}`},
	{Request{Action: Pause, Reason: "<é>\"\\\n\t\x01\ufffd"}, `{"action":"pause","reason":"<é>\"\\\n\t\u0001` + "\ufffd" + `"}`},
	{Request{Action: Set, Force: true}, `{"action":"set","size":0,"force":true}`},
	{
		Request{Action: Claim, Name: "n", Count: 2, Owner: "web", Pool: "ci", Partial: true, Labels: map[string]string{"b": "", "a": "<\"", "B": "é"}},
		`{"action":"claim","count":2,"name":"n","owner":"web","partial":true,"labels":{"B":"é","a":"<\"","b":""},"pool":"ci"}`,
	},
}

func TestCanonicalForm(t *testing.T) {
	for _, c := range golden {
		if got, err := c.request.MarshalJSON(); err != nil || string(got) != c.json {
			t.Errorf("got %s, %v\nwant %s", got, err, c.json)
		}
		if err := c.request.Validate(); err != nil {
			t.Errorf("%s: %v", c.json, err)
		}
		var back Request
		if err := json.Unmarshal([]byte(c.json), &back); err != nil || !reflect.DeepEqual(back, c.request) {
			t.Errorf("%s reads as %+v, %v", c.json, back, err)
		}
	}
	local := Request{Action: Pause, Deadline: nine.In(time.FixedZone("", 3600))}
	if got := string(local.canonical()); got != `{"action":"pause","deadline":"2026-03-01T09:00:00Z"}` {
		t.Errorf("a local time is written as %s", got)
	}
}

const aClaim = `{"action":"claim","count":1,"name":"n"`

var tolerated = map[string]string{
	aClaim + `,"Labels":{"Run":812, "v":1.50,"ok":true,"gone":null}}`: aClaim + `,"labels":{"Run":"812","ok":"true","v":"1.50"}}`,
	aClaim + `,"labels":{},"owner":"","partial":false,"force":false}`: aClaim + `}`,
	aClaim + `,"partial":true,"atomic":false,"OWNER":7}`:              aClaim + `,"owner":"7","partial":true}`,
	"\ufeff \r\n{ \"action\" :\t\"add\" , \"count\" : 3 }\r\n":        `{"action":"add","count":3}`,
	`{"COUNT":"3","Action":"ADD","dryrun":true}`:                      `{"action":"add","count":3,"dryRun":true}`,
	`{"action":"add","count":3.0}`:                                    `{"action":"add","count":3}`,
	`{"action":"add","count":"30.00"}`:                                `{"action":"add","count":30}`,
	`{"action":"add","count":1.5e2}`:                                  `{"action":"add","count":150}`,
	`{"action":"set","size":-0.0}`:                                    `{"action":"set","size":0}`,
	`{"action":"set","size":2147483647}`:                              `{"action":"set","size":2147483647}`,
	`{"action":"add","count":1,"size":null,"nodes":null,"id":null}`:   `{"action":"add","count":1}`,
	`{"action":"add","count":1,"id":"","name":"","clamp":false}`:      `{"action":"add","count":1}`,
	`{"id":12345678901234567890,"action":"remove","nodes":[7, "b"]}`:  `{"id":"12345678901234567890","action":"remove","nodes":["7","b"]}`,
	`{"\u0069d":"\ud83d\ude00\/\uFFFD","action":"pause"}`:             "{\"id\":\"\U0001f600/\ufffd\",\"action\":\"pause\"}",
	`{"action":"pause","direction":"Up","timeout":"5400s"}`:           `{"action":"pause","direction":"up","timeout":"1h30m"}`,
	`{"action":"pause","deadline":"2026-03-01t10:00:00+01:00"}`:       `{"action":"pause","deadline":"2026-03-01T09:00:00Z"}`,
	`{"action":"remove","nodes":["]}\",["]}`:                          `{"action":"remove","nodes":["]}\",["]}`,
}

func TestToleratedSpellings(t *testing.T) {
	for body, want := range tolerated {
		var r Request
		if err := r.UnmarshalJSON([]byte(body)); err != nil || string(r.canonical()) != want {
			t.Errorf("%s reads as %s, %v", body, r.canonical(), err)
		}
	}
}

// refused pairs a body with words of its error.
var refused = [][2]string{
	{``, "empty"},
	{"\ufeff \n", "empty"},
	{`scale up please`, `must be a JSON object, but starts with "scale up please"`},
	{`[{"action":"pause"}]`, "must be a JSON object"},
	{`{"action":"pause"`, "cut off"},
	{`{"action":"pause",}`, "expected a key in double quotes at byte 19"},
	{`{'action':'pause'}`, "expected a key in double quotes"},
	{`{"action" "pause"}`, "expected ':'"},
	{`{"action":}`, "expected a value"},
	{`{"action":"add" "count":1}`, "expected ',' or '}'"},
	{`{"action":pause}`, `"action" must be a string, not the unquoted text "pause"`},
	{`{"action":"pause"}{"action":"resume"}`, "trailing data"},
	{`{}`, `"action" is missing`},
	{`{"action":"remvoe","count":1}`, `unknown action "remvoe"; did you mean "remove"?`},
	{`{"action":"explode"}`, `unknown action "explode"; use one of set, add`},
	{`{"action":"add","cuont":1}`, `unknown key "cuont"; did you mean "count"?`},
	{`{"action":"pause","colour":null}`, `unknown key "colour"`},
	{`{"action":"add","count":1,"Count":1}`, `"count" is given more than once`},
	{`{"action":"set"}`, `needs "size"`},
	{`{"action":"set","size":null}`, `needs "size"`},
	{`{"action":"remove"}`, `needs "count" or "nodes"`},
	{`{"action":"claim"}`, `needs "count" and "name"`},
	{`{"action":"cancel","request":""}`, `needs "request"`},
	{`{"action":"set","count":3}`, `"count" does not belong to the action "set", which takes "size"`},
	{`{"action":"add","count":1,"size":0}`, `"size" does not belong`},
	{`{"action":"remove","count":0,"nodes":["a"]}`, `"count" or "nodes", not both`},
	{`{"action":"claim","name":"n","count":1,"ttl":"1h","until":"2026-03-01T09:00:00Z"}`, `"ttl" or "until", not both`},
	{`{"action":"pause","timeout":"1h","deadline":"2026-03-01T09:00:00Z"}`, `"timeout" or "deadline", not both`},
	{`{"action":"add","count":-1}`, `"count" must not be negative`},
	{`{"action":"add","count":"-1"}`, "negative"},
	{`{"action":"add","count":2147483648}`, "more than 2147483647"},
	{`{"action":"add","count":1e999999999}`, "more than 2147483647"},
	{`{"action":"add","count":1.5}`, "whole number, not 1.5"},
	{`{"action":"add","count":2.99999999999999999999}`, "whole number"},
	{`{"action":"add","count":1e-999999999}`, "whole number"},
	{`{"action":"add","count":010}`, "whole number"},
	{`{"action":"add","count":"0x10"}`, "whole number"},
	{`{"action":"add","count":"3 "}`, "whole number"},
	{`{"action":"add","count":""}`, "whole number"},
	{`{"action":"add","count":NaN}`, "whole number"},
	{`{"action":"add","count":true}`, "whole number, not true"},
	{`{"action":"replace","nodes":[]}`, "at least one node"},
	{`{"action":"remove","nodes":"a"}`, "list of names"},
	{`{"action":"remove","nodes":["a",""]}`, "empty name"},
	{`{"action":"remove","nodes":["a",null]}`, "entry 2 must be a string"},
	{`{"action":"remove","nodes":["a",]}`, "not a JSON list"},
	{`{"action":"remove","nodes":["a"}}`, "not a JSON list"},
	{`{"action":"remove","nodes":[` + strings.Repeat(`"a",`, MaxNamedNodes) + `"a"]}`, "limit of 1000 names"},
	{`{"action":"pause","direction":"left"}`, `must be "up" or "down"`},
	{`{"action":"pause","ttl":60}`, "duration such as"},
	{`{"action":"pause","ttl":"1 day"}`, "duration such as"},
	{`{"action":"pause","timeout":"0s"}`, "longer than zero"},
	{`{"action":"pause","timeout":"-1s"}`, "longer than zero"},
	{`{"action":"pause","deadline":"2026-03-01 09:00"}`, "RFC 3339"},
	{`{"action":"pause","deadline":"9999-12-31T23:59:59-05:00"}`, "years 0 and 9999"},
	{`{"action":"pause","clamp":1}`, "true or false"},
	{`{"action":"pause","id":{}}`, `"id" must be a string, not an object`},
	{`{"action":"pause","id":"` + strings.Repeat("é", 65) + `"}`, `"id" is longer than the limit of 128 bytes`},
	{`{"action":"release","name":"` + strings.Repeat("n", 129) + `"}`, `"name" is longer`},
	{"{\"action\":\"pause\",\"reason\":\"\xff\"}", `"reason" is not valid UTF-8`},
	{"{\"\xff\":1}", "a key is not valid UTF-8"},
	{`{"action":"pause","id":"\ud800"}`, "not valid UTF-8"},
	{`{"action":"pause","id":"\\ufffd\ud800"}`, "not valid UTF-8"},
	{`{"action":"pause","reason":"\q"}`, "not a JSON string"},
	{"{\"action\":\"pause\",\"reason\":\"a\nb\"}", "not a JSON string"},
	{`{"action":"protect","nodes":["a"],"owner":"web"}`, `"owner" does not belong to the action "protect"`},
	{`{"action":"add","count":1,"pool":"ci"}`, `"pool" does not belong`},
	{`{"action":"release","name":"n","pool":"a.b"}`, `"pool" must be`},
	{`{"action":"add","count":1,"partial":true}`, `"partial" does not belong`},
	{`{"action":"add","count":1,"labels":{"a":"b"}}`, `"labels" does not belong`},
	{`{"action":"set","size":0,"force":"yes"}`, `"force" must be true or false`},
	{aClaim + `,"owner":"` + strings.Repeat("o", 129) + `"}`, `"owner" is longer`},
	{aClaim + `,"partial":true,"atomic":true}`, `"atomic" or "partial", not both`},
	{aClaim + `,"partial":true,"clamp":true}`, `"clamp" or "partial", not both`},
	{aClaim + `,"labels":["a=b"]}`, `"labels" must be an object such as`},
	{aClaim + `,"labels":{"a":{}}}`, `"labels" entry "a" must be a string, not an object`},
	{aClaim + `,"labels":{"a":web}}`, `not the unquoted text "web"`},
	{aClaim + `,"labels":{"a":"b"]}`, "not a JSON object"},
	{aClaim + `,"labels":{"a":"b","a":"c"}}`, `entry "a" is given more than once`},
	{aClaim + `,"labels":{"":"b"}}`, "empty key"},
	{aClaim + `,"labels":{"a":"\ud800"}}`, "not valid UTF-8"},
	{aClaim + `,"labels":{"` + strings.Repeat("k", MaxLabelKeyBytes+1) + `":""}}`, "key longer than the limit of 63"},
	{aClaim + `,"labels":{"a":"` + strings.Repeat("v", MaxLabelValueBytes+1) + `"}}`, "value longer than the limit of 256"},
	{string((&Request{Action: Claim, Name: "n", Labels: fullLabels(MaxLabels + 1)}).canonical()), "limit of 16 pairs"},
	{`{"reason":` + strings.Repeat("[", 9000), "nested more than 32 levels"},
	{`{"` + strings.Repeat("\x7f", 9000) + `":1}`, "unknown key"},
	{`{"action":"pause","reason":"` + strings.Repeat("x", MaxRequestBytes) + `"}`, "64 KiB"},
}

func TestRefusedRequests(t *testing.T) {
	for _, c := range refused {
		body, want := c[0], c[1]
		e := decodeBody(body)
		checkEnvelope(t, e)
		for _, err := range []error{e.Err, new(Request).UnmarshalJSON([]byte(body))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.80s: got %v, want %s", body, err, want)
			}
		}
	}
}

func fullLabels(n int) map[string]string {
	labels := map[string]string{}
	for i := range n {
		labels[fmt.Sprintf("%0*d", MaxLabelKeyBytes, i)] = strings.Repeat("v", MaxLabelValueBytes)
	}
	return labels
}

func TestLimitsAreInclusive(t *testing.T) {
	labelled := Request{Action: Claim, Name: "n", Labels: fullLabels(MaxLabels)}
	if e := decodeBody(string(labelled.canonical())); e.Err != nil {
		t.Errorf("with the most labels: %v", e.Err)
	}
	r := Request{ID: strings.Repeat("i", MaxNameBytes), Action: Remove, Reason: "x", Nodes: strings.Fields(strings.Repeat("n ", MaxNamedNodes))}
	r.Reason += strings.Repeat("x", MaxRequestBytes-len(r.canonical()))
	if err, e := r.Validate(), decodeBody(string(r.canonical())); err != nil || e.Err != nil {
		t.Errorf("at the limits: %v, %v", err, e.Err)
	}
	r.Reason += "x"
	if err, e := r.Validate(), decodeBody(string(r.canonical())); err == nil || e.Err == nil {
		t.Errorf("one byte over: %v, %v", err, e.Err)
	}
}

func TestValidate(t *testing.T) {
	for want, r := range map[string]Request{
		`"action" is missing`:         {},
		`did you mean "add"`:          {Action: "ADD"},
		`"size" does not belong`:      {Action: Add, Size: 1},
		"not both":                    {Action: Remove, Count: 1, Nodes: []string{"a"}},
		`"size" must not be negative`: {Action: Set, Size: -1},
		`needs "nodes"`:               {Action: Protect},
		"at least one node":           {Action: Replace, Nodes: []string{}},
		"limit of 1000 names":         {Action: Remove, Nodes: make([]string, MaxNamedNodes+1)},
		`"nodes" is not valid UTF-8`:  {Action: Remove, Nodes: []string{"\xff"}},
		`"source" is not valid UTF-8`: {Action: Pause, Source: "\xff"},
		`"ttl" must be longer`:        {Action: Pause, TTL: -1},
	} {
		if err := r.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", r, err, want)
		}
	}
}

func TestParseLine(t *testing.T) {
	group, r, err := ParseLine([]byte("\ufeff{\"id\":\"a\",\"Group\":\"gpu\",\"action\":\"Add\",\"count\":\"2\"}\r\n"))
	if want := (Request{ID: "a", Action: Add, Count: 2}); err != nil || group != "gpu" || !reflect.DeepEqual(r, want) {
		t.Errorf("got %q, %+v, %v", group, r, err)
	}
	for line, want := range map[string]string{
		`{"action":"pause"}`:                         `"group" is missing`,
		`{"group":null,"action":"pause"}`:            `"group" is missing`,
		`{"gruop":"a","action":"pause"}`:             `did you mean "group"?`,
		`{"group":"a.b","action":"pause"}`:           `group name "a.b"`,
		`{"group":["a"],"action":"pause"}`:           `"group" must be a string`,
		`{"group":"a","group":"b","action":"pause"}`: "more than once",
		`{"group":"a","action":"set"}`:               `needs "size"`,
		`{"group":"a","action":"pause"},`:            "trailing data",
		`{"group":"a","action":"pause","reason":"` + strings.Repeat("x", MaxRequestBytes) + `"}`: "64 KiB",
	} {
		if _, _, err := ParseLine([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", line, err, want)
		}
	}
}
