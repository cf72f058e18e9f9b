package config

import (
	"strings"
	"testing"

	"github.com/scaler/scaler/pkg/events"
)

func TestSettingsHoldOnlyADigestOfADrainHook(t *testing.T) {
	groups := mustParse(t, oneAccount+`defaults: {max: 1, drain: {via: http, url: "http://h/s3cret/{{group}}"}}
groups:
  usual:
  twin:
  other: {drain: {url: "http://h/other"}}
  command: {drain: {via: command, command: [./drain, s3cret]}}
  nats: {drain: {via: nats}}`).Groups
	digests := map[string]bool{}
	for name, g := range groups {
		digests[g.Digest] = true
		equal(t, name+" stores the secret", strings.Contains(string(encode(g.Settings)), "s3cret"), false)
	}
	equal(t, "digests", len(digests), 4)
	url, _ := groups["twin"].DrainURL.For(events.DrainRequest{Group: "twin"})
	equal(t, "url", url, "http://h/s3cret/twin")
	equal(t, "folder", groups["command"].DrainCommand.Dir, "/etc/scaler")
	equal(t, "nats", groups["nats"].Digest, mustParse(t, withGroup("max: 1, drain: {via: nats}")).Groups["g"].Digest)
}
