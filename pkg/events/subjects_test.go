package events

import (
	"strings"
	"testing"
)

func TestToken(t *testing.T) {
	for _, plain := range []string{"a", "_x", "-", "Job-812_b", strings.Repeat("x", 128)} {
		if got := Token(plain); got != plain {
			t.Errorf("Token(%q) = %q", plain, got)
		}
	}
	for _, other := range []string{"a.b", "a b", "*", ">", "é", "a\r\n", Token("a.b"), strings.Repeat("x", 129)} {
		if got := Token(other); !isHashToken(got) || got == other {
			t.Errorf("Token(%q) = %q", other, got)
		}
	}
	// The SHA-256 of nothing.
	if got := Token(""); got != "~e3b0c44298fc1c149afbf4c8996fb924" {
		t.Errorf(`Token("") = %q`, got)
	}
}

func TestGroupAndNamespaceNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"gpu": true, "9": true, "A_b-c": true, strings.Repeat("g", 63): true,
		"": false, "_a": false, "-a": false, "a.b": false, "a b": false, "a/b": false, "*": false, ">": false,
		"é": false, strings.Repeat("g", 64): false,
	} {
		if err := ValidateGroup(name); (err == nil) != valid {
			t.Errorf("ValidateGroup(%q) = %v", name, err)
		}
		if err := Namespace(name).Validate(); (err == nil) != valid {
			t.Errorf("Namespace(%q).Validate() = %v", name, err)
		}
	}
}

func TestSubjects(t *testing.T) {
	n, key := Namespace("prod-eu"), NewKey("gpu", "", "job-1")
	for _, c := range []struct{ got, want string }{
		{DefaultNamespace.RequestsStream(), "SCALE_REQUESTS"},
		{n.ResultsStream(), "PROD-EU_RESULTS"},
		{n.EventsStream(), "PROD-EU_EVENTS"},
		{n.RequestSubject("gpu", ""), "prod-eu.request.gpu"},
		{n.RequestSubject("gpu", "web"), "prod-eu.request.gpu.web"},
		{n.RequestSubject("gpu", "/ci"), "prod-eu.request.gpu." + Token("/ci")},
		{n.ResultSubject(key, Failed), "prod-eu.result.gpu.default.job-1.failed"},
		{n.ResultFilter(key), "prod-eu.result.gpu.default.job-1.*"},
		{n.ResultFilter(Key{Group: "gpu"}), "prod-eu.result.gpu.*.*.*"},
		{n.ResultFilter(Key{}), "prod-eu.result.*.*.*.*"},
		{n.EventSubject("gpu", NodeReady), "prod-eu.event.gpu.node_ready"},
		{n.DrainSubject("gpu"), "prod-eu.drain.gpu"},
		{key.String(), "gpu.default.job-1"},
		{NewKey("_g", "a b", "x.y").String(), hashToken("_g") + "." + Token("a b") + "." + Token("x.y")},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestGroupOf(t *testing.T) {
	for _, c := range []struct {
		subject, spelled string
		valid            bool
	}{
		{"scale.request.gpu", "gpu", true},
		{"scale.request.gpu.web", "gpu", true},
		{"scale.request.gpu.we/b", "gpu", true},
		{"scale.request._gpu", "_gpu", false},
		{"scale.request.g!.web", "g!", false},
		{"scale.request." + strings.Repeat("g", 64), strings.Repeat("g", 64), false},
		{"scale.request.gpu.web.extra", "gpu.web.extra", false},
		{"scale.request.gpu.", "gpu.", false},
		{"scale.request", "scale.request", false},
		{"scaler.request.gpu", "scaler.request.gpu", false},
		{"gpu", "gpu", false},
	} {
		want := c.spelled
		if !c.valid {
			want = hashToken(c.spelled)
		}
		if token, spelled := DefaultNamespace.GroupOf(c.subject); token != want || spelled != c.spelled {
			t.Errorf("GroupOf(%q) = %q, %q", c.subject, token, spelled)
		}
		e := DefaultNamespace.Decode(Message{Subject: c.subject, Body: []byte(`{"id":"a","action":"pause"}`)})
		if e.Key.Group != want || e.Group != c.spelled || e.Key.ID != "a" || (e.Err == nil) != c.valid {
			t.Errorf("Decode on %q = %+v", c.subject, e)
		}
		if e.Err != nil && !strings.Contains(e.Err.Error(), "subject") {
			t.Errorf("the error for %q does not name the subject: %v", c.subject, e.Err)
		}
	}
}
