package streams

import (
	"errors"
	"flag"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/proctest"
)

type config = jetstream.StreamConfig

func TestMain(m *testing.M) {
	// These tests mostly wait for a worker's next look at the streams.
	_ = flag.Set("test.parallel", "16")
	proctest.MainWithoutRace(m)
}

func shortLease(o *worker.Options) { o.Lease = 2 * time.Second }

func (r *rig) config(stream string) config { return r.stream(stream).CachedInfo().Config }

func (r *rig) edit(stream string, change func(*config)) {
	r.t.Helper()
	c := r.config(stream)
	change(&c)
	_, err := r.js.UpdateStream(r.ctx(), c)
	must(r.t, err)
}

// remake puts an empty stream with other settings in the place of one.
func (r *rig) remake(stream string, change func(*config)) {
	r.t.Helper()
	c := r.config(stream)
	c.Metadata = nil
	change(&c)
	must(r.t, r.js.DeleteStream(r.ctx(), stream))
	_, err := r.js.CreateStream(r.ctx(), c)
	must(r.t, err)
}

func (r *rig) deleteFeeds() {
	stream := r.stream(requests)
	for name := range stream.ConsumerNames(r.ctx()).Name() {
		// A stopped worker's feed may expire first.
		if err := stream.DeleteConsumer(r.ctx(), name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
			must(r.t, err)
		}
	}
}

// expectUnready waits until the worker is unready and has logged all the words in one line.
func (r *rig) expectUnready(w running, words ...string) {
	r.t.Helper()
	eventually(r.t, "an unready worker that says "+strings.Join(words, ", "), func() bool {
		for line := range strings.Lines(r.logged()) {
			if containsAll(line, words) {
				return !w.Ready()
			}
		}
		return false
	})
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

type setting struct {
	stream, name string
	change       func(*config)
}

func TestHarmfulSettingsAreRepaired(t *testing.T) {
	r := newRig(t, account{})
	r.start().stop()
	for _, s := range []setting{
		{results, "discard", func(c *config) { c.Discard = jetstream.DiscardOld }},
		{results, "max_age", func(c *config) { c.MaxAge = time.Hour }},
		{results, "max_msg_size", func(c *config) { c.MaxMsgSize = 4096 }},
		{results, "allow_direct", func(c *config) { c.AllowDirect = false }},
		{results, "no_ack", func(c *config) { c.NoAck = true }},
		{results, "retention", func(c *config) { c.Retention = jetstream.InterestPolicy }},
		{results, "subjects", func(c *config) { c.Subjects = []string{"scale.result.demo.>"} }},
		{results, "republish", func(c *config) {
			c.RePublish = &jetstream.RePublish{Source: "scale.result.>", Destination: "scale.request.>"}
		}},
		{state, "max_age", func(c *config) { c.MaxAge = time.Hour }},
		{state, "max_msgs_per_subject", func(c *config) { c.MaxMsgsPerSubject = -1 }},
		{state, "discard_new_per_subject", func(c *config) { c.DiscardNewPerSubject = true }},
		{state, "subject_delete_marker_ttl", func(c *config) { c.SubjectDeleteMarkerTTL = time.Minute }},
		{requests, "duplicate_window", func(c *config) { c.Duplicates = 2 * time.Minute }},
		{requests, "allow_rollup_hdrs", func(c *config) { c.AllowRollup = true }},
		{requests, "subjects", func(c *config) { c.Subjects = append(c.Subjects, "orders.>") }},
		{requests, "consumer_limits", func(c *config) {
			r.deleteFeeds()
			c.ConsumerLimits.InactiveThreshold = time.Second
		}},
		{requests, "subject_transform", func(c *config) {
			c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "scale.request.>", Destination: "other.>"}
		}},
		{progress, "discard", func(c *config) { c.Discard = jetstream.DiscardNew }},
	} {
		want, logged := r.config(s.stream), len(r.logged())
		r.edit(s.stream, s.change)
		r.start().stop()
		got := r.config(s.stream)
		if got.Metadata = want.Metadata; !reflect.DeepEqual(got, want) {
			t.Errorf("%s of %s: the stream is\n%+v, want\n%+v", s.name, s.stream, got, want)
			r.remake(s.stream, func(c *config) { *c = want })
		} else if !containsAll(r.logged()[logged:], []string{s.stream, s.name}) {
			t.Errorf("the log does not tell of %s of %s", s.name, s.stream)
		}
	}
}

func TestAnOperatorsOwnSettingsStay(t *testing.T) {
	r := newRig(t, account{})
	r.start().stop()
	r.edit(requests, func(c *config) { c.MaxMsgsPerSubject, c.MaxMsgSize, c.AllowMsgTTL = 10, 4096, true })
	r.edit(results, func(c *config) { c.RePublish = &jetstream.RePublish{Source: "scale.result.>", Destination: "audit.>"} })
	r.edit(state, func(c *config) { c.DenyPurge, c.DenyDelete, c.Duplicates = true, true, 2*time.Minute })
	r.start()
	r.do(add("a", 1))
	if c := r.config(requests); c.MaxMsgsPerSubject != 10 || c.MaxMsgSize != 4096 || !c.DiscardNewPerSubject {
		t.Errorf("the limits should stay, and drop no request: %+v", c)
	}
	if r.config(results).RePublish == nil || r.config(state).Duplicates != 2*time.Minute {
		t.Error("a harmless setting was changed")
	}
	if !containsAll(r.logged(), []string{"allow_msg_ttl", "deny_purge"}) {
		t.Error("the log does not warn of allow_msg_ttl and deny_purge")
	}
}

func TestSettingsThatCannotBeRepairedAreNamed(t *testing.T) {
	r := newRig(t, account{})
	r.start().stop()
	for _, s := range []setting{
		{results, "storage", func(c *config) { c.Storage = jetstream.MemoryStorage }},
		{results, "mirror", func(c *config) { c.Subjects, c.Mirror = nil, &jetstream.StreamSource{Name: "OTHER"} }},
		{state, "sources", func(c *config) { c.Sources = []*jetstream.StreamSource{{Name: "OTHER"}} }},
		{state, "persist_mode", func(c *config) { c.PersistMode = jetstream.AsyncPersistMode }},
		{requests, "retention", func(c *config) { c.Retention = jetstream.WorkQueuePolicy }},
		{requests, "allow_msg_schedules", func(c *config) { c.AllowMsgSchedules, c.Discard = true, jetstream.DiscardOld }},
		{results, "allow_msg_counter", func(c *config) { c.AllowMsgCounter, c.Discard = true, jetstream.DiscardOld }},
	} {
		r.remake(s.stream, s.change)
		w := r.launch()
		r.expectUnready(w, s.stream, s.name)
		must(t, r.js.DeleteStream(r.ctx(), s.stream))
		must(t, w.WaitReady(r.ctx()))
		w.stop()
	}
}

func TestSettingsThatChangeUnderARunningWorker(t *testing.T) {
	r := newRig(t, account{})
	w := proctest.StartWorker(t, proctest.Command{
		Dir: r.dir, Args: []string{"--nats-url", r.server.ClientURL(), "--nats-user", "worker", "--nats-password", "p"},
	})
	must(t, w.WaitReady(r.ctx()))
	r.edit(results, func(c *config) { c.Discard, c.MaxMsgs = jetstream.DiscardOld, 1000 })
	eventually(t, "the repair", func() bool { return r.config(results).Discard == jetstream.DiscardNew })
	if limit := r.config(results).MaxMsgs; limit != 1000 {
		t.Errorf("the operator's limit is now %d", limit)
	}

	r.edit(results, func(c *config) { c.Sealed = true })
	eventually(t, "/readyz to name the setting", func() bool {
		status, body, _ := w.Get(r.ctx(), "/readyz")
		return status == http.StatusServiceUnavailable && containsAll(body, []string{results, "sealed"})
	})
}

func TestAUserWhoMayNotChangeStreams(t *testing.T) {
	r := newRig(t, account{denied: []string{"$JS.API.STREAM.UPDATE.>", "$JS.API.STREAM.CREATE.>"}})
	w := r.launch()
	r.expectUnready(w, "is missing", "$JS.API.STREAM.CREATE."+state)
	w.stop()

	r.start(func(o *worker.Options) { o.Conn = r.conn }).stop()
	// As an administrator would make it: with no word of scaler's, and discarding the old where nothing is ever discarded.
	r.remake(requests, func(c *config) { c.Discard = jetstream.DiscardOld })
	w = r.start()
	r.send("demo", `{"action":"add","count":2}`)
	r.expectNodes(2)

	r.edit(state, func(c *config) { c.MaxAge = time.Hour })
	r.expectUnready(w, state, "max_age", "$JS.API.STREAM.UPDATE."+state)
	r.edit(state, func(c *config) { c.MaxAge = 0 })
	r.expectNodes(2)
	if refusals := strings.Count(r.logged(), `Publish to "$JS.API.STREAM.UPDATE.`+requests); refusals != 2 {
		t.Errorf("the worker was refused %d times the two changes that it can do without", refusals)
	}
}
