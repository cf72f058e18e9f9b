package main

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/config/drivers"
	"github.com/scaler/scaler/pkg/scalertest"
	"github.com/scaler/scaler/test/rigs/proctest"
	"github.com/scaler/scaler/test/rigs/sim"
)

// garbler changes requests on their way, so that a sound worker does what a broken one would.
type garbler struct {
	jetstream.JetStream
	*strings.Replacer
}

func (g garbler) Publish(ctx context.Context, subject string, body []byte, _ ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return g.JetStream.Publish(ctx, subject, []byte(g.Replace(string(body))))
}

func TestEachStoryFindsAWorkerThatMisbehaves(t *testing.T) {
	t.Parallel()
	// Each replaces a text in the requests or the configuration.
	for _, c := range []struct{ story, text, with, want string }{
		{"replace", "drain: {via: nats}", "drain: {via: nats}, rollout: {maxSurge: 0, maxUnavailable: 1}", "took it from"},
		{"replace", "via: nats", "via: none", "without its consent"},
		{"cancel", `"count":3`, `"count":3,"timeout":"1ns"`, `"cancelled". was due`},
		{"pause", `"action":"pause"`, `"action":"pause","ttl":"1ms"`, "the cloud has|too soon"},
		{"atomic", `"atomic":true`, `"atomic":false`, "a failed atomic claim kept"},
		{"drain", "via: nats", "via: none", "the cloud has"},
		{"partial", `"partial":true`, `"clamp":true`, "too soon|a partial claim of"},
		{"protect", `"action":"protect"`, `"action":"protect","ttl":"1ns"`, `"blocked". was due`},
		{"protect", `"atomic":true`, `"atomic":false`, "an atomic set that failed"},
		{"account limit", "limits: {nodes: 6}", "limits: {nodes: 8}", "the adds got 4 and 4"},
		{"dry run", `"size":1`, `"size":0`, "would leave a target of 0"},
		{"deadline and until", `"count":1,"deadline"`, `"count":0,"reason"`, `"expired". was due`},
		{"late create", `"count":1`, `"count":2`, "after its connection broke"},
		{"fallback", `"cpx32"`, `"cax21"`, "in stock, an add of 1 got"},
	} {
		t.Run(c.story, func(t *testing.T) {
			t.Parallel()
			d, ctx := newDrill(t, strings.NewReplacer(c.text, c.with), c.story)
			// A worker that is slow enough has yet to misbehave when a story looks.
			for d.failure == "" {
				d.rehearse(ctx, d.stories[0])
			}
			if !regexp.MustCompile(c.want).MatchString(d.failure) {
				t.Errorf("with %s: found %q, want %q", c.with, d.failure, c.want)
			}
		})
	}
}

func TestAScheduleThatNeverFiresIsFoundAtTheEndOfARound(t *testing.T) {
	t.Parallel()
	d, ctx := newDrill(t, strings.NewReplacer("schedules: [{name: minutely, cron: \"* * * * *\", duration: 30s, count: 2}]", "min: 0"), "schedule")
	stop := make(chan struct{})
	close(stop)
	d.stop = stop
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if d.play(brief, d.stories[0]); !strings.Contains(d.failure, "follow its schedule") {
		t.Errorf("found %q", d.failure)
	}
}

func TestAConfigurationThatIsNotInForceIsFound(t *testing.T) {
	t.Parallel()
	d, ctx := newDrill(t, strings.NewReplacer(), "")
	d.name = d.cloud.tunedGroups()[0]
	if d.play(ctx, story{"", func(t take) { t.inForce(setup{}) }}); d.failure != "" {
		t.Fatal(d.failure)
	}
	// The first has another min and spec, and the second only another spec.
	for _, edition := range []int{1, 2} {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		if d.play(brief, story{"", func(t take) { t.inForce(setup{edition: edition}) }}); d.failure == "" {
			t.Errorf("edition %d passed for the one in force", edition)
		}
		cancel()
		d.failure = ""
	}
}

// newDrill has only the named story, and is on the group that plays it.
func newDrill(t *testing.T, garble *strings.Replacer, name string) (*drill, context.Context) {
	clouds, err := startClouds(slices.DeleteFunc(sim.All(), func(s sim.Simulator) bool { return s.Name != "hetzner" }))
	proctest.Must(t, err)
	c := clouds[0]
	t.Cleanup(c.Close)
	c.SetBootTime(0)
	c.SetDeleteTime(0)
	c.SetListLag(0)
	config := setup{clouds: clouds, gatewayAddress: "127.0.0.1:1"}.yaml()
	env := scalertest.Start(t, scalertest.Options{Config: garble.Replace(config), Drivers: drivers.All()})
	js, err := jetstream.New(env.Conn)
	proctest.Must(t, err)

	ctx, d := proctest.Context(t), &drill{cloud: c, thaws: &thaws{}}
	d.caller = caller{name: c.drillGroups()[0], out: &publisher{js: garbler{js, garble}}, results: newResults(env.Conn), random: rand.New(rand.NewPCG(1, 1))}
	d.rival = d.caller
	d.rival.name = c.drillGroups()[1]
	repertoires := map[string][]story{d.name: stories}
	for suffix, its := range sidelines {
		repertoires[c.name+suffix] = its
	}
	for group, its := range repertoires {
		if i := slices.IndexFunc(its, func(s story) bool { return s.name == name }); i >= 0 {
			d.name, d.stories = group, its[i:i+1]
		}
	}
	proctest.Must(t, d.desk.open(env.Conn, d.name))
	go keepUp(ctx, 50*time.Millisecond, d.results.catchUp)
	return d, ctx
}
