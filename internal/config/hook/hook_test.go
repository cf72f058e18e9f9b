package hook

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
)

func TestValuesStayTextInAURL(t *testing.T) {
	for _, c := range []struct{ url, value, want, fault string }{
		{url: "http://{{node.address}}:9000/drain", value: "10.0.0.9", want: "http://10.0.0.9:9000/drain"},
		{url: "http://{{ Node.Address }}:9000", value: "fd00::9", want: "http://[fd00::9]:9000"},
		{url: "http://[{{node.address}}]/", value: "fd00::9", want: "http://[fd00::9]/"},
		{url: "https://me:pw@{{node.name}}.{{group}}.test/{{node.id}}", value: "a.b", want: "https://me:pw@a.b.g.test/i-9"},
		{url: "http://h/{{node.name}}?n={{node.name}}", value: "a/b c&d=#?%+", want: "http://h/a%2Fb%20c%26d%3D%23%3F%25%2B?n=a%2Fb%20c%26d%3D%23%3F%25%2B"},
		{url: "http://h/{{node.name}}", value: "{{group}}", want: "http://h/%7B%7Bgroup%7D%7D"},
		{url: "http://h/{{node.name}}", want: "http://h/i-9"},
		{url: "http://h/{{node.name}}/drain", value: "..", fault: "would change the path"},
		{url: "http://h/{{node.address}}", fault: "no address"},
		{url: "http://{{node.name}}.test", value: "other/", fault: "cannot stand there"},
		{url: "http://{{node.name}}.test", value: "a@b", fault: "cannot stand there"},
		{url: "http://{{node.address}}", value: "other:80", fault: "cannot stand there"},
		{url: "http://{{node.address}}.test", value: "fd00::9", fault: "cannot stand there"},
		{url: "http://node-{{node.name}}", value: "a.test", fault: "cannot stand there"},
	} {
		parsed, err := ParseURL(c.url)
		if err != nil {
			t.Fatalf("%s: %v", c.url, err)
		}
		got, err := parsed.For(events.DrainRequest{Group: "g", Node: events.Node{ID: "i-9", Name: c.value, Addresses: []string{c.value}}})
		if got != c.want || (err != nil && !strings.Contains(err.Error(), c.fault)) {
			t.Errorf("%s with %q gave %q and %v", c.url, c.value, got, err)
		}
	}
}

func TestWhatCannotBeKeptAsTextIsRefused(t *testing.T) {
	for _, url := range []string{
		"", "ftp://h", "http://", "{{node.address}}", "http://h:{{node.id}}", "http://{{node.id}}@h", "http://h/#a", "http://h/a b",
		"http://h/%{{node.id}}", "http://h/{{node}}", "http://h/{{.Name}}", "http://h/{{node.id}",
	} {
		if _, err := ParseURL(url); err == nil {
			t.Errorf("%q was taken", url)
		}
	}
	commands := [][]string{{"{{node.id}}"}, {"a", "{{node.ip}}"}, {"env", "bash", "-ec", "a {{node.id}}"}}
	for _, before := range []string{"a $(b ", "a `b ", "a <<E\n", "a $((", `a \`, "a $", "eval a ", "bash -e -c 'a "} {
		commands = append(commands, []string{Shell, "-c", before + "{{node.id}}"})
	}
	for _, args := range commands {
		if _, err := ParseCommand(args, ""); err == nil {
			t.Errorf("%q was taken", args)
		}
	}
	if _, err := ParseCommand([]string{"docker", "inspect", "-f", "{{if .State.Running}}up{{end}}", "{{node.id}}"}, ""); err != nil {
		t.Errorf("another program's template: %v", err)
	}
}
