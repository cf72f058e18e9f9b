package events

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	gpuSubject = "scale.request.gpu"
	trace      = "00-11111111222222223333333344444444-5555555566666666-01"
	addTwo     = `{"action":"add","count":2}`
)

func decodeBody(body string) Envelope {
	return DefaultNamespace.Decode(Message{Subject: gpuSubject, Body: []byte(body), FallbackID: "seq-1"})
}

func headerOf(pairs ...string) map[string][]string {
	header := map[string][]string{}
	for i := 0; i < len(pairs); i += 2 {
		header[pairs[i]] = []string{pairs[i+1]}
	}
	return header
}

func binary(pairs ...string) map[string][]string {
	return headerOf(append(pairs, "ce-specversion", "1.0")...)
}

func structured(members string) string {
	return `{"specversion":"1.0","id":"ev","source":"/ci","type":"any",` + members + `}`
}

var validResultSubject = regexp.MustCompile(`^scale\.result(\.([A-Za-z0-9_-]{1,128}|~[0-9a-f]{32})){3}\.failed$`)

// checkEnvelope holds what is true of every message.
func checkEnvelope(t *testing.T, e Envelope) {
	t.Helper()
	if subject := DefaultNamespace.ResultSubject(e.Key, Failed); !validResultSubject.MatchString(subject) {
		t.Errorf("bad result subject %q", subject)
	}
	for _, name := range []string{e.Request.ID, e.Request.Source} {
		if name == "" || checkName(name) != nil {
			t.Errorf("bad id or source %q", name)
		}
	}
	if !json.Valid(e.Echo) || !utf8.Valid(e.Echo) || (e.Echo[0] == '"') != (e.Err != nil) {
		t.Errorf("bad echo %q with error %v", e.Echo, e.Err)
	}
	if e.Err != nil {
		if message := e.Err.Error(); len(message) > 512 || !utf8.ValidString(message) || strings.ContainsAny(message, "\x1b\r\n") {
			t.Errorf("bad message %q", message)
		}
	}
}

func TestIdentity(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(addTwo))
	for name, c := range map[string]struct {
		suffix     string
		header     map[string][]string
		body       string
		id, source string
	}{
		"fallback":            {"", nil, addTwo, "seq-1", "default"},
		"header with no word": {"", map[string][]string{"Nats-Msg-Id": {}}, addTwo, "seq-1", "default"},
		"message id":          {"", headerOf("nats-msg-id", "m"), addTwo, "m", "default"},
		"body":                {"", headerOf("Nats-Msg-Id", "m"), `{"id":"a.b","source":"s","action":"add","count":2}`, "a.b", "s"},
		"subject's source":    {".web", nil, `{"source":"s","action":"add","count":2}`, "seq-1", "web"},
		"odd subject source":  {".a/b", nil, addTwo, "seq-1", "a/b"},
		"hash of the body's":  {"." + Token("a b"), nil, `{"source":"a b","action":"add","count":2}`, "seq-1", "a b"},
		"hash of the event's": {"." + Token("/ci"), nil, structured(`"data":` + addTwo), "ev", "/ci"},
		"structured":          {"", headerOf("Nats-Msg-Id", "m"), structured(`"x":{"y":[1]},"data":` + addTwo), "ev", "/ci"},
		"subject beats event": {".web", nil, structured(`"data":` + addTwo), "ev", "web"},
		"data beats event":    {"", nil, structured(`"data":{"id":"d","source":"s","action":"add","count":2}`), "d", "s"},
		"base64":              {"", nil, structured(`"data":null,"data_base64":"` + encoded + `"`), "ev", "/ci"},
		"data in a string":    {"", nil, structured(`"data":"{\"action\":\"add\",\"count\":2}"`), "ev", "/ci"},
		"content type first": {
			"", binary("ce-id", "h", "content-type", "Application/CloudEvents+json; charset=utf-8"),
			`{"id":"ev","data":` + addTwo + `}`, "ev", "default",
		},
		"binary":          {"", headerOf("CE-SpecVersion", "1.0", "Ce-Id", "h", "Ce-Source", "/ci", "Nats-Msg-Id", "m"), addTwo, "h", "/ci"},
		"percent-encoded": {"", binary("ce-id", "a%20%C3%A9%2541+", "ce-source", `"x \"y\""`), addTwo, "a é%41+", `x "y"`},
		"stray percent":   {"", binary("ce-id", "100%"), addTwo, "100%", "default"},
		"two spellings":   {"", binary("Ce-Id", "x", "ce-id", "y", "CE-ID", "z"), addTwo, "y", "default"},
		"ce-id alone":     {"", headerOf("ce-id", "h"), addTwo, "seq-1", "default"},
	} {
		e := DefaultNamespace.Decode(Message{Subject: gpuSubject + c.suffix, Header: c.header, Body: []byte(c.body), FallbackID: "seq-1"})
		checkEnvelope(t, e)
		want := Request{ID: c.id, Source: c.source, Action: Add, Count: 2}
		if e.Err != nil || !reflect.DeepEqual(e.Request, want) || e.Key != NewKey("gpu", c.source, c.id) {
			t.Errorf("%s: got %v, %+v, %v", name, e.Key, e.Request, e.Err)
		}
	}
}

func TestBodyCannotEscapeAHashedSource(t *testing.T) {
	token := Token("/ci")
	e := DefaultNamespace.Decode(Message{Subject: gpuSubject + "." + token, Body: []byte(`{"id":"a","source":"admin","action":"pause"}`)})
	if e.Err != nil || e.Key.Source != token || e.Request.Source != token {
		t.Errorf("got %+v", e)
	}
}

func TestDryRunHasItsOwnKey(t *testing.T) {
	e := decodeBody(`{"id":"a","action":"pause","dryRun":true}`)
	if e.Err != nil || e.Key.ID != "a-dry-run" || e.Request.ID != "a" {
		t.Errorf("got %+v", e)
	}
}

func TestInvalidRequestKeepsItsIdentity(t *testing.T) {
	const identity = `"id":"a","source":"s","action":"add","dryRun":true`
	want := Request{ID: "a", Source: "s", Action: Add, DryRun: true}
	for name, body := range map[string]string{
		"unknown key":   `{"x":1,` + identity + `}`,
		"bad value":     `{"count":-1,` + identity + `}`,
		"oversized":     `{"reason":"` + strings.Repeat("x", 1<<20) + `",` + identity + `}`,
		"many keys":     `{` + identity + strings.Repeat(`,"k":1`, 50000) + `}`,
		"nested":        `{"reason":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + `,` + identity + `}`,
		"cut off":       `{` + identity + `,"reason":"be`,
		"trailing":      `{` + identity + `,"count":1}x`,
		"repeated id":   `{` + identity + `,"id":"b"}`,
		"not UTF-8":     "{\"reason\":\"\xff\"," + identity + `}`,
		"quoted switch": `{"id":"a","source":"s","action":"add","count":1,"dryRun":"true"}`,
		"cut-off event": `{"specversion":"1.0","id":"ev","data":{` + identity + `,"cou`,
	} {
		e := decodeBody(body)
		checkEnvelope(t, e)
		if e.Err == nil || !reflect.DeepEqual(e.Request, want) || e.Key != NewKey("gpu", "s", "a-dry-run") {
			t.Errorf("%s: got %v, %+v, %v", name, e.Key, e.Request, e.Err)
		}
	}

	long := strings.Repeat("x", 129)
	for body, want := range map[string]struct{ key, id string }{
		`{"id":812,"action":"x"}`:                 {"812", "812"},
		`{"id":1.5,"action":"pause"}`:             {Token("1.5"), "1.5"},
		`{"id":"a"`:                               {"a", "a"},
		`{"id":"job-8`:                            {"seq-1", "seq-1"},
		`{"id":81`:                                {"seq-1", "seq-1"},
		`{"id":["a"],"action":"pause"}`:           {"seq-1", "seq-1"},
		`{"id":"` + long + `","action":"pause"}`:  {Token(long), Token(long)},
		"{\"id\":\"a\xff\",\"action\":\"pause\"}": {Token("a\xff"), Token("a\xff")},
	} {
		if e := decodeBody(body); e.Err == nil || e.Key.ID != want.key || e.Request.ID != want.id {
			t.Errorf("%s: got %v, %+v, %v", body, e.Key, e.Request, e.Err)
		}
	}
}

func TestRefusedCloudEvents(t *testing.T) {
	for want, m := range map[string]Message{
		`no "data"`:              {Body: []byte(structured(`"data":null`))},
		"not both":               {Body: []byte(structured(`"data":` + addTwo + `,"data_base64":"e30="`))},
		"not base64":             {Body: []byte(structured(`"data_base64":"!"`))},
		`"data_base64" must be`:  {Body: []byte(structured(`"data_base64":1`))},
		"must be a JSON object":  {Body: []byte(structured(`"data":[1]`))},
		`"x" is not valid JSON`:  {Body: []byte(structured(`"x":{1},"data":` + addTwo))},
		`"id" is given more`:     {Body: []byte(structured(`"id":"b","data":` + addTwo))},
		`"expirytime" must be`:   {Body: []byte(structured(`"expirytime":"soon","data":` + addTwo))},
		`unknown key "replicas"`: {Body: []byte(structured(`"data":{"replicas":1}`))},
		"batch":                  {Header: headerOf("Content-Type", "application/cloudevents-batch+json", "Nats-Msg-Id", "ev"), Body: []byte("[]")},
		"empty":                  {Header: binary("ce-id", "ev")},
		`"source" is not valid`:  {Header: binary("ce-id", "ev", "ce-source", "%ff"), Body: []byte(addTwo)},
		`"source" is longer`:     {Header: binary("ce-id", "ev", "ce-source", strings.Repeat("s", 129)), Body: []byte(addTwo)},
	} {
		m.Subject = gpuSubject
		e := DefaultNamespace.Decode(m)
		checkEnvelope(t, e)
		if e.Err == nil || !strings.Contains(e.Err.Error(), want) || e.Key.ID != "ev" {
			t.Errorf("want %s, got %v under %v", want, e.Err, e.Key)
		}
	}
}

func TestExpiryTimeYieldsToTheRequest(t *testing.T) {
	for data, want := range map[string]string{
		`{"action":"pause"}`:                                   `"deadline":"2026-03-01T09:00:00Z"}`,
		`{"action":"pause","timeout":"1m"}`:                    `"timeout":"1m"}`,
		`{"action":"pause","deadline":"2030-01-01T00:00:00Z"}`: `"deadline":"2030-01-01T00:00:00Z"}`,
	} {
		e := decodeBody(structured(`"expirytime":"2026-03-01T10:00:00+01:00","data":` + data))
		if want = `{"id":"ev","source":"/ci","action":"pause",` + want; string(e.Echo) != want {
			t.Errorf("got %s, %v; want %s", e.Echo, e.Err, want)
		}
	}
}

func TestTraceParent(t *testing.T) {
	other := strings.ReplaceAll(trace, "5", "a")
	for _, c := range []struct {
		header map[string][]string
		want   string
	}{
		{headerOf("Traceparent", trace), trace},
		{binary("ce-traceparent", trace, "traceparent", other), trace},
		{binary("ce-traceparent", "junk", "traceparent", other), other},
		{headerOf("traceparent", strings.ToUpper(other)), ""},
		{headerOf("traceparent", trace+"0"), ""},
		{headerOf("traceparent", "ff"+trace[2:]), ""},
		{headerOf("traceparent", "00-"+strings.Repeat("0", 32)+trace[35:]), ""},
		{headerOf("traceparent", trace[:36]+strings.Repeat("0", 16)+"-01"), ""},
	} {
		e := DefaultNamespace.Decode(Message{Subject: gpuSubject, Header: c.header, Body: []byte(addTwo)})
		if e.Err != nil || e.TraceParent != c.want {
			t.Errorf("%v: got %q, %v", c.header, e.TraceParent, e.Err)
		}
	}
}

func TestEcho(t *testing.T) {
	if e := decodeBody(`{"Count":"2", "action":"ADD", "id":"job-812"}`); string(e.Echo) != `{"id":"job-812","action":"add","count":2}` {
		t.Errorf("got %s", e.Echo)
	}
	var text string
	if err := json.Unmarshal(decodeBody("x"+strings.Repeat("é", 600)).Echo, &text); err != nil || text != "x"+strings.Repeat("é", 511) {
		t.Errorf("the echo of garbage has %d bytes, %v", len(text), err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range golden {
		f.Add("gpu", "", "", c.json)
		f.Add("gpu."+Token("/ci"), "Nats-Msg-Id", "m", structured(`"data":`+c.json))
	}
	for body := range tolerated {
		f.Add("gpu.web", "ce-specversion", "1.0", body)
	}
	for _, c := range refused {
		f.Add("gpu", "traceparent", trace, clip(c[0], 200))
	}
	f.Fuzz(func(t *testing.T, rest, name, value, body string) {
		subject := "scale.request." + rest
		e := DefaultNamespace.Decode(Message{Subject: subject, Header: headerOf(name, value), Body: []byte(body), FallbackID: "seq-1"})
		checkEnvelope(t, e)
		if token, spelled := DefaultNamespace.GroupOf(subject); token != e.Key.Group || spelled != e.Group {
			t.Errorf("GroupOf gives %q, %q; Decode %+v", token, spelled, e)
		}
		if _, err := (Result{Group: e.Group, Request: e.Echo}).Encode(); err != nil {
			t.Errorf("cannot be answered: %v", err)
		}
		if e.Err != nil {
			return
		}
		if !json.Valid([]byte(strings.TrimPrefix(body, byteOrderMark))) {
			t.Errorf("accepted %q, which is not JSON", body)
		}
		if e.Key.ID != Token(e.Request.ResultID()) {
			t.Errorf("key %v for %+v", e.Key, e.Request)
		}
		// Filling in the identity may take a request that was just under the limit over it.
		if err := e.Request.Validate(); err != nil && !errors.Is(err, errTooBig) {
			t.Errorf("accepted %+v, but: %v", e.Request, err)
		}
		if back, err := parseRequest(string(e.Request.canonical())); err != nil || !reflect.DeepEqual(back, e.Request) {
			t.Errorf("%+v comes back as %+v, %v", e.Request, back, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for name, m := range map[string]Message{
		"plain":      {Body: []byte(`{"id":"job-812","action":"add","count":2,"timeout":"10m"}`)},
		"structured": {Body: []byte(structured(`"data":` + addTwo))},
		"binary":     {Header: binary("ce-id", "job-812", "ce-source", "ci", "ce-type", "any"), Body: []byte(addTwo)},
	} {
		m.Subject = gpuSubject + ".web"
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if e := DefaultNamespace.Decode(m); e.Err != nil {
					b.Fatal(e.Err)
				}
			}
		})
	}
}
