package streams

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaler/scaler/pkg/client"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/worker"
	"github.com/scaler/scaler/test/rigs/historytest"
)

func (r *rig) grow(count int) (ids []string) {
	r.t.Helper()
	for _, node := range r.do(add("", count)).Added {
		ids = append(ids, node.ID)
	}
	return ids
}

// churn makes two nodes and removes them.
func (r *rig) churn() []string {
	r.t.Helper()
	ids := r.grow(2)
	r.do(events.Request{Action: events.Remove, Nodes: ids})
	return ids
}

func (r *rig) expectHistory(created, removed []string, breaks int) {
	r.t.Helper()
	if got := historytest.Await(r.t, r.conn, "demo", created, removed).Breaks; got != breaks {
		r.t.Errorf("the history has %d breaks, want %d", got, breaks)
	}
	r.expectGaps(breaks)
}

func (r *rig) expectGaps(want int) {
	r.t.Helper()
	var gaps []events.HistoryGap
	for item, err := range r.client.History(r.ctx(), client.HistoryQuery{Group: "demo"}) {
		if must(r.t, err); item.Gap != nil {
			gaps = append(gaps, *item.Gap)
		}
	}
	if len(gaps) != want {
		r.t.Errorf("a reader is told of the gaps %+v, want %d", gaps, want)
	}
}

// measured starts a worker, and returns a way to wait for the sum of one of its metrics.
func (r *rig) measured() (w running, await func(name string, holds func(float64) bool)) {
	registry := prometheus.NewRegistry()
	return r.start(func(o *worker.Options) { o.Metrics = registry }), func(name string, holds func(float64) bool) {
		r.t.Helper()
		eventually(r.t, name, func() bool {
			families, err := registry.Gather()
			must(r.t, err)
			sum := 0.0
			for _, family := range families {
				for _, metric := range family.Metric {
					if family.GetName() == name {
						sum += metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
					}
				}
			}
			return holds(sum)
		})
	}
}

const stuck, missed = "scaler_group_history_stuck", "scaler_history_missed_entries_total"

func some(value float64) bool { return value > 0 }
func none(value float64) bool { return value == 0 }

func (r *rig) fillHistory() {
	held := r.stream(history).CachedInfo().State.Msgs
	r.edit(history, func(c *config) { c.Discard, c.MaxMsgs = jetstream.DiscardNew, int64(held) })
}

func TestAFullHistoryCatchesUp(t *testing.T) {
	r := newRig(t, account{})
	w, await := r.measured()
	first := r.churn()
	r.expectHistory(first, first, 0)
	r.fillHistory()
	all := slices.Concat(first, r.churn())
	await(stuck, some)
	all = append(all, r.churn()...)

	// What waits is in the record, and so outlives its worker.
	w.stop()
	_, await = r.measured()
	all = append(all, r.churn()...)
	r.edit(history, func(c *config) { c.MaxMsgs = -1 })
	r.expectHistory(all, all, 0)
	await(stuck, none)
}

func TestAHistoryThatStaysFullHasAGap(t *testing.T) {
	r := newRig(t, account{})
	_, await := r.measured()
	base := r.grow(1)
	r.expectHistory(base, nil, 0)
	r.fillHistory()
	r.churn()
	await(stuck, some)
	// These lines are too small to be packed.
	labels := map[string]string{}
	for i := range 8 {
		labels[fmt.Sprint("k", i)] = strings.Repeat("x", 60)
	}
	for jobs, lost := 0, false; !lost; jobs++ {
		if jobs == 300 {
			t.Fatal("the record keeps every line")
		}
		r.do(events.Request{Action: events.Claim, Name: "job", Count: 6, Labels: labels})
		r.do(events.Request{Action: events.Release, Name: "job"})
		await(missed, func(entries float64) bool { lost = some(entries); return true })
	}
	r.expectNodes(1)

	r.edit(history, func(c *config) { c.MaxMsgs = -1 })
	last := r.grow(1)[0]
	var stored historytest.Stored
	eventually(t, "the history to go on", func() bool {
		var err error
		stored, err = historytest.Read(r.ctx(), r.conn, "demo")
		must(t, err)
		return slices.Contains(stored.Nodes(events.ChangeCreated), last)
	})
	if stored.Breaks != 1 {
		t.Errorf("the history has %d breaks, want 1", stored.Breaks)
	}
	r.expectGaps(1)
}

func TestTheHistoryGoesOnAfterItIsLost(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig) error{
		"purged":  func(r *rig) error { return r.stream(history).Purge(r.ctx()) },
		"deleted": func(r *rig) error { return r.js.DeleteStream(r.ctx(), history) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, account{})
			r.start()
			old := r.grow(1)
			r.expectHistory(old, nil, 0)
			must(t, lose(r))
			later := r.churn()
			r.do(events.Request{Action: events.Remove, Nodes: old})
			r.expectHistory(later, slices.Concat(old, later), 1)
		})
	}
}

// These are accounts that were fitted to a release without a history, or to part of what it needs.
func TestScalingNeedsNoHistory(t *testing.T) {
	t.Parallel()
	api := func(call string) []string { return []string{"$JS.API.STREAM." + call + "." + history} }
	for name, c := range map[string]struct {
		account
		says string
	}{
		"released permissions": {account{denied: slices.Concat(api("*"), api("MSG.GET"), []string{"scale.history.>"})}, api("INFO")[0]},
		"no creating":          {account{denied: api("CREATE")}, api("CREATE")[0]},
		"no publishing":        {account{denied: []string{"scale.history.>"}}, "scale.history.demo"},
		"no fifth stream":      {account{limits: "max_streams: 4"}, "maximum number of streams"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.account)
			w, await := r.measured()
			all := r.churn()
			await(stuck, some)
			told := func() (times int) {
				for line := range strings.Lines(r.logged()) {
					if containsAll(line, []string{`"level":"warn"`, "the history", c.says}) {
						times++
					}
				}
				return times
			}
			eventually(t, "the worker to say why", func() bool { return told() > 0 })
			// The repair shows that the worker has looked at the streams again.
			r.edit(progress, func(c *config) { c.AllowDirect = false })
			eventually(t, "another look", func() bool { return strings.Contains(r.logged(), "allow_direct") })
			all = append(all, r.churn()...)
			if refusals := strings.Count(r.logged(), "Permissions Violation") - told(); told() != 1 || refusals > 1 || !w.Ready() {
				t.Errorf("the worker said why %d times, was refused %d times, and is ready: %t", told(), refusals, w.Ready())
			}

			w.stop()
			r.server.Shutdown()
			r.server.WaitForShutdown()
			r.startServer(account{})
			r.start()
			r.expectHistory(all, all, 0)
		})
	}
}

func TestAnAccountWithNoRoomLeftForAHistory(t *testing.T) {
	r := newRig(t, account{limits: "max_file: 4MB"})
	r.start().stop()
	must(t, r.js.DeleteStream(r.ctx(), history))
	info, err := r.js.AccountInfo(r.ctx())
	must(t, err)
	_, err = r.js.CreateStream(r.ctx(), config{Name: "OTHER", MaxBytes: info.Limits.MaxStore - int64(info.ReservedStore+info.Store) - 100})
	must(t, err)
	_, await := r.measured()
	all := r.churn()
	await(stuck, some)
	all = append(all, r.churn()...)
	must(t, r.js.DeleteStream(r.ctx(), "OTHER"))
	r.expectHistory(all, all, 0)
}

func TestAHistoryNearItsLimitIsWarnedOf(t *testing.T) {
	r := newRig(t, account{})
	r.start()
	r.expectHistory(r.grow(1), nil, 0)
	r.edit(history, func(c *config) { c.MaxMsgs = 1 })
	r.start()
	if !strings.Contains(r.logged(), history+" is near its limit") {
		t.Error("there is no warning")
	}
}

func TestNothingIsStoredTwiceThroughKills(t *testing.T) {
	r := newRig(t, account{})
	var all []string
	for round := range 4 {
		var conn *nats.Conn
		w := r.start(shortLease, func(o *worker.Options) { conn = o.Conn })
		// In every other round the worker dies as its lines are stored, before its record can say so.
		written, err := r.conn.SubscribeSync("scale.history.demo")
		must(t, err)
		all = append(all, r.churn()...)
		if round%2 == 0 {
			_, err = written.NextMsg(time.Minute)
			must(t, err)
		}
		conn.Close()
		w.stop()
		must(t, written.Unsubscribe())
	}
	r.start(shortLease)
	all = append(all, r.churn()...)
	r.expectHistory(all, all, 0)
}

func TestAnOlderRecordLosesNoLaterChange(t *testing.T) {
	r := newRig(t, account{})
	w := r.start()
	kept := r.grow(2)
	w.stop()
	var backup []*jetstream.RawStreamMsg
	records := r.stream(state)
	for sequence := range records.CachedInfo().State.LastSeq {
		if m, err := records.GetMsg(r.ctx(), sequence+1); err == nil && !strings.Contains(m.Subject, ".worker.") {
			backup = append(backup, m)
		}
	}
	w = r.start()
	between := r.churn()
	r.expectHistory(slices.Concat(kept, between), between, 0)
	w.stop()

	must(t, records.Purge(r.ctx()))
	for _, m := range backup {
		m.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
		_, err := r.js.PublishMsg(r.ctx(), &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
		must(t, err)
	}
	r.start()
	later := r.churn()
	r.do(events.Request{Action: events.Remove, Nodes: kept})
	all := slices.Concat(kept, between, later)
	r.expectHistory(all, all, 1)
}

func TestHistoryRetentionOnlyGrows(t *testing.T) {
	r := newRig(t, account{})
	const day = 24 * time.Hour
	for _, step := range [][2]time.Duration{{0, 400 * day}, {30 * day, 400 * day}, {800 * day, 800 * day}, {0, 800 * day}} {
		r.start(func(o *worker.Options) { o.HistoryRetention = step[0] }).stop()
		if got := r.config(history).MaxAge; got != step[1] {
			t.Errorf("after a worker with %s, the history is kept for %s, want %s", step[0], got, step[1])
		}
	}
}
