package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/runtime/records"
	"github.com/scaler/scaler/pkg/events"
)

// Backup is a group's part of the state stream, by subject.
type Backup map[string]store.Record

func (b Backup) String() (text string) {
	for _, subject := range slices.Sorted(maps.Keys(b)) {
		text += fmt.Sprintf("%s: %s\n", subject, b[subject].Data)
	}
	return text
}

// state is the state stream as one load of a record uses it. Without a worker, nothing goes wrong.
type state struct {
	g *Group
	k *worker
	// revision is that of the document when it was last read or written through this.
	revision store.Revision
}

func subjectOf(kind store.Kind, name string) string { return string(kind) + "." + name }

func (g *Group) revision() store.Revision { return g.state[g.subject].Revision }

func (s *state) open() (*records.Record, error) {
	g := s.g
	newID := func() string { g.pages++; return "p" + strconv.Itoa(g.pages) }
	return records.Shelf{Store: s, StrayTTL: time.Hour, NewID: newID}.Open(context.Background(), g.name)
}

func (s *state) PartSize() int { return s.g.w.partSize }

func (s *state) Load(_ context.Context, kind store.Kind, name string) (store.Record, error) {
	if kind == store.Groups {
		s.revision = s.g.revision()
	}
	return s.g.state[subjectOf(kind, name)], nil
}

func (s *state) Put(_ context.Context, kind store.Kind, name string, data []byte, _ time.Duration) (store.Revision, error) {
	if s.k != nil && s.k.dead {
		return store.Revision{}, errDead
	}
	return s.write(subjectOf(kind, name), data), nil
}

func (s *state) write(subject string, data []byte) store.Revision {
	s.g.w.checkDiscreet("the state stream", data)
	s.g.writes++
	s.g.state[subject] = store.Record{Data: bytes.Clone(data), Revision: store.Revision{Sequence: s.g.writes}}
	return s.g.state[subject].Revision
}

func (s *state) Swap(_ context.Context, _ store.Kind, _ string, expected store.Revision, data []byte, ttl time.Duration) (store.Revision, error) {
	g, k, err := s.g, s.k, store.ErrLost
	land := func() {
		if g.flush(); expected == g.revision() {
			s.revision, err = s.write(g.subject, data), nil
			if g.expire(s.revision, ttl); k != nil && (k.dead || !k.live() || (ttl > 0 && k.loops.Roster().Assignee(g.name) != k.id)) {
				g.unnoticed = s.revision
			}
		} else if k != nil {
			g.note("%s loses a swap", k.id)
		}
	}
	if k == nil {
		land()
		return s.revision, err
	}
	if err := cmp.Or(k.await(), k.pass(beforeSave)); err != nil {
		return expected, err
	}
	if trap := g.w.trap; trap == nil || trap.at != duringSave {
		land()
	} else {
		// The swap lands whatever becomes of its sender.
		delay := pick(g.w, time.Second, lease, 2*lease)
		g.swaps++
		g.w.after(delay, func() {
			g.swaps--
			g.note("the swap of %s arrives", k.id)
			land()
		})
		k.spring(duringSave)
		_ = k.wait(delay) // the next line finds a worker that has died
	}
	return s.revision, cmp.Or(k.pass(afterSave), err)
}

func (g *Group) expire(revision store.Revision, ttl time.Duration) {
	if ttl > 0 {
		g.w.after(ttl, func() { g.delete(revision) })
	}
}

func (g *Group) delete(revision store.Revision) {
	if g.flush(); g.revision() == revision {
		delete(g.state, g.subject)
		g.writes++
	}
}

func (s *state) Delete(_ context.Context, _ store.Kind, _ string, revision store.Revision) error {
	if !s.k.dead {
		s.g.delete(revision)
		s.revision = store.Revision{}
	}
	return s.k.err()
}

func (s *state) Discard(kind store.Kind, names string, before uint64) {
	prefix := subjectOf(kind, strings.TrimRight(names, "*>"))
	maps.DeleteFunc(s.g.state, func(subject string, r store.Record) bool {
		return strings.HasPrefix(subject, prefix) && r.Revision.Sequence < before
	})
}

// record is the real record, and what the checks remember of one load of it.
type record struct {
	*records.Record
	state *state
	// forced is set if a save that was put off must write.
	forced bool
	// seen is as of the last decision, and informed is set while the last list that it was given is a good one.
	seen, informed bool
	listed         time.Time
	// inherited has the keys of the steps that had no answer, and lapses is the end of their sender's lease if it was ousted.
	inherited []string
	lapses    time.Time
}

// current reports whether nobody else has written the record since this one did, or loaded it.
func (r *record) current() bool {
	if r.state.g.writer != r {
		r.state.g.flush()
	}
	return r.state.revision == r.state.g.revision()
}

// Save is put off, in most seeds, for as long as nobody could tell: encoding every one would take most of a run's time.
func (r *record) Save(ctx context.Context, force bool) (bool, error) {
	g, k := r.state.g, r.state.k
	if k.dead {
		return false, errDead
	}
	if !g.w.eager && g.swaps == 0 && !g.w.trap.catchesSaves() && r.Exists() && r.Books().Settings != nil && r.current() {
		g.writer, r.forced = r, r.forced || force
		return false, nil
	}
	if g.writer == r {
		g.writer = nil
	}
	wrote, err := r.Record.Save(ctx, force || r.forced)
	if r.forced = false; err == nil && g.w.thorough && r.Exists() && r.current() {
		g.checkStored(r.Books())
	}
	return wrote, err
}

// flush makes the save that was put off, if there is one.
func (g *Group) flush() {
	r := g.writer
	if r == nil {
		return
	}
	k := r.state.k
	g.writer, r.state.k = nil, nil
	if _, err := r.Record.Save(context.Background(), r.forced); err != nil {
		g.fatalf("%v", err)
	}
	r.forced, r.state.k = false, k
}

// Record returns the stored books, which must not be changed.
func (g *Group) Record() *books.Books {
	if g.writer != nil {
		return g.writer.Books()
	}
	if g.read == nil || g.readAt != g.writes {
		stored, err := (&state{g: g}).open()
		if err != nil {
			g.fatalf("%v", err)
		}
		g.read, g.readAt = stored.Books(), g.writes
	}
	return g.read
}

// Stored returns all that is stored of the group.
func (g *Group) Stored() Backup {
	g.flush()
	return maps.Clone(g.state)
}

// Restore puts back what was stored earlier, and forgets all results.
func (g *Group) Restore(backup Backup) {
	g.state, g.writer, g.read, g.promises = maps.Clone(backup), nil, nil, promises{}
	g.restored = true
	clear(g.Results)
}

// checkStored fails if what is stored does not read back as the books that were saved.
func (g *Group) checkStored(saved *books.Books) {
	spell := func(b *books.Books) string {
		var described []events.Node
		var stories []string
		for _, node := range b.Fleet.All() {
			described, stories = append(described, node.Node), append(stories, fmt.Sprint(node.Stretch.UnixNano(), node.Price))
		}
		var text strings.Builder
		for _, part := range []any{
			b.Standing, b.Settings, b.Cloud, b.LastError, b.Demand, b.Fleet, b.Steps, b.Answers, b.Lists, b.Bookings, b.Demand.Target(),
			b.Chronicle, b.Chronicle.Waiting, b.Shares, b.Shares.All, stories, described, b.Fleet.All(), b.Fleet.Tombs, b.Demand.Claims(), b.Demand.Pauses, b.Answers.Undecided, b.Answers.Open, b.Answers.Outbox,
		} {
			if err := json.NewEncoder(&text).Encode(part); err != nil {
				g.fatalf("%v", err)
			}
		}
		return strings.ReplaceAll(text.String(), "[]", "null")
	}
	if want, got := spell(saved), spell(g.Record()); want != got {
		g.fatalf("the record was saved as\n%s\nand reads back as\n%s", want, got)
	}
}
