package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/nodecall"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/each"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// This file is a worker's loop.Broker.

// message is one of the requests stream.
type message struct {
	answers.Message
	g      *Group
	purged bool
}

func (m *message) stored() store.Request { return store.Request{Sequence: m.Sequence, Time: m.Stored} }

// feed brings a worker a request, after those before it.
func (k *worker) feed(m *message) {
	k.fedAt = turn.Latest(k.fedAt, k.w.Now.Add(pick(k.w, k.w.feedLags...)))
	k.after(k.fedAt.Sub(k.w.Now), func() { k.loops.Route(m.g.loopName(), m.stored()) })
}

func (k *worker) Open(_ context.Context, name string) (loop.Record, error) {
	g := k.w.group(name)
	if k.dead {
		return nil, errDead
	}
	// A loop that waits for a live owner loads the record twice a second. All that it needs to find is that owner.
	taken := func(b *books.Books) bool { return b.Owner != "" && b.Owner != k.id && k.w.alive(b.Owner) }
	if (g.writer != nil || g.readAt == g.writes) && taken(g.Record()) {
		return owned{g.Record()}, nil
	}
	g.flush()
	r := &record{state: &state{g: g, k: k}}
	var err error
	if r.Record, err = r.state.open(); err != nil {
		g.fatalf("%v", err)
		return nil, err
	}
	if taken(r.Books()) {
		g.read, g.readAt = r.Books(), g.writes
		return owned{g.read}, nil
	}
	g.note("%s loads the record", k.id)
	r.seen, k.loaded[g], r.lapses = r.Books().Seen, r, k.w.lapses(r.Books().Owner)
	for _, step := range r.Books().Steps.All {
		if !step.Answered {
			r.inherited = append(r.inherited, step.Key)
		}
	}
	return r, nil
}

// owned is a record that its loader may not use.
type owned struct{ books *books.Books }

func (o owned) Books() *books.Books       { return o.books }
func (owned) Exists() bool                { return true }
func (owned) Found(context.Context) error { panic("a worker acts on a record that a live one owns") }
func (owned) Save(context.Context, bool) (bool, error) {
	panic("a worker acts on a record that a live one owns")
}

func (k *worker) Alive(_ context.Context, id string) (bool, time.Time, error) {
	return k.w.alive(id), k.w.lapses(id), k.err()
}

// lapses is when the lease of an ousted worker would have run out.
func (w *World) lapses(id string) time.Time {
	if k := each.Find(w.workers, func(k *worker) bool { return k.id == id && k.ousted }); k != nil {
		return k.expires
	}
	return time.Time{}
}

func (w *World) alive(id string) bool {
	return slices.ContainsFunc(w.workers, func(k *worker) bool { return k.id == id && k.live() })
}

func (k *worker) Requests(_ context.Context, name string, after uint64, limit int) (requests []store.Request, err error) {
	for _, m := range k.w.stream[after:] {
		if m.g.name == name && !m.purged && len(requests) < limit {
			requests = append(requests, m.stored())
		}
	}
	return requests, k.err()
}

func (k *worker) RequestFrom(_ context.Context, sequence uint64) (store.Request, error) {
	if m := each.Find(k.w.stream[sequence-1:], func(m *message) bool { return !m.purged }); m != nil {
		return m.stored(), k.err()
	}
	return store.Request{}, k.err()
}

func (k *worker) RequestsAt(_ context.Context, sequences ...uint64) (requests []store.Request, err error) {
	for _, sequence := range sequences {
		if m := k.w.stream[sequence-1]; !m.purged {
			requests = append(requests, m.stored())
		}
	}
	return requests, k.err()
}

func (k *worker) Verify(context.Context) error { return k.err() }

func (k *worker) Decode(request store.Request) answers.Message {
	return k.w.stream[request.Sequence-1].Message
}

func (k *worker) Lookup(_ context.Context, keys []events.Key) (map[events.Key]string, error) {
	ended := map[events.Key]string{}
	for _, key := range keys {
		g := k.w.group(key.Group)
		if result, found := g.Results[key.ID]; found && !g.lapsed[key.ID] {
			ended[key] = result.Fingerprint
		}
	}
	return ended, k.err()
}

func (k *worker) Put(_ context.Context, entries []idempotency.Entry) ([]idempotency.Entry, error) {
	for _, entry := range entries {
		if err := k.pass(beforePublish); err != nil {
			return nil, err
		}
		k.w.group(entry.Key.Group).publish(entry.Key, entry.Result)
		if err := k.pass(afterPublish); err != nil {
			return nil, err
		}
	}
	return entries, k.wait(Latency)
}

func (k *worker) Announce(event events.Event) error {
	k.w.checkDiscreet("an event", []byte(event.Message))
	return k.err()
}

// Take has one place for all turns, where nothing can hold NATS up. So a turn that waited for a cloud would show.
func (k *worker) Take(context.Context, loop.TurnKind) (func(), error) {
	if err := k.await(); err != nil {
		return nil, err
	}
	if k.turning && k.w.calm {
		k.w.Fatalf("Isolated: a turn has to wait for another group's")
	}
	k.turning = true
	return func() { k.turning = false }, k.err()
}

// purge takes some answered requests out of the stream, and lets the results of others lapse, so that only the
// cursor keeps those from counting again.
func (g *Group) purge() {
	read := g.Record().Answers.Cursor.Sequence
	g.note("the stream is purged, up to %d", read)
	for _, m := range g.stream {
		if _, answered := g.Results[m.Key.ID]; answered && m.Sequence <= read {
			m.purged = m.purged || g.w.oneIn(2)
			g.lapsed[m.Key.ID] = !slices.ContainsFunc(g.stream, func(again *message) bool { return again.Key == m.Key && again.Sequence > read })
		}
	}
}

func (k *worker) Probe(_ context.Context, group string) error {
	through := false
	k.w.after(Latency, func() {
		k.w.passOn(group, nodecall.Call{Kind: nodecall.CheckIn}, func(nodecall.Answer) { through = true })
	})
	if err := k.wait(2 * Latency); err != nil || through {
		return err
	}
	return context.DeadlineExceeded
}
