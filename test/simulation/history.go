package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// This file is the history stream, and the checks on it.

func (k *worker) PartSize() int { return k.w.partSize }

func (k *worker) AppendHistory(_ context.Context, name string, last uint64, body []byte) (sequence uint64, err error) {
	g, w := k.w.group(name), k.w
	if err := k.pass(beforePublish); err != nil || w.HistoryDown {
		return 0, cmp.Or(err, nats.ErrNoResponders)
	}
	w.checkDiscreet("the history", body)
	land := func() {
		if sequence, err = 0, store.ErrLost; last == uint64(len(g.chronicle)) {
			g.chronicle = append(g.chronicle, body)
			sequence, err = uint64(len(g.chronicle)), nil
		}
	}
	if !w.calm && w.oneIn(20) {
		w.after(pick(w, 0, 5*time.Second, time.Minute), land)
		return 0, nats.ErrTimeout
	}
	land()
	return sequence, cmp.Or(k.pass(afterPublish), err)
}

func (k *worker) LastHistory(_ context.Context, name string) (uint64, []byte, error) {
	messages := k.w.group(name).chronicle
	if len(messages) == 0 {
		return 0, nil, k.err()
	}
	return uint64(len(messages)), messages[len(messages)-1], k.err()
}

// Lines is what the history stream has of the group.
func (g *Group) Lines() (lines []status.HistoryLine) {
	for text := range bytes.Lines(bytes.Join(g.chronicle, nil)) {
		var line status.HistoryLine
		if err := json.Unmarshal(text, &line); err != nil {
			g.fatalf("the history has %s: %v", text, err)
		}
		lines = append(lines, line)
	}
	return lines
}

// Entries are those of the lines.
func (g *Group) Entries() (all []events.HistoryEntry) {
	for _, line := range g.Lines() {
		var entries []events.HistoryEntry
		text, err := packed.Unpack(line.Entries)
		if err = cmp.Or(err, json.Unmarshal(text, &entries)); err != nil || len(entries) != line.Count {
			g.fatalf("a line of %d entries has %s: %v", line.Count, text, err)
		}
		all = append(all, entries...)
	}
	return all
}

// follows has the changes that may come after each, and after none.
var follows = map[events.Change][]events.Change{
	"":                   {events.ChangeCreated},
	events.ChangeCreated: {events.ChangeReady, events.ChangeHeld, events.ChangeRemoved},
	events.ChangeReady:   {events.ChangeHeld, events.ChangeRemoved},
	events.ChangeHeld:    {events.ChangeFreed},
	events.ChangeFreed:   {events.ChangeHeld, events.ChangeRemoved},
}

// checkHistory is for a group at rest: each change is there once, and each life is whole.
func (g *Group) checkHistory() {
	if g.restored {
		return
	}
	next := status.HistoryLine{First: 1}
	for _, line := range g.Lines() {
		if line.First != next.First || !line.After.Equal(next.After) {
			g.fatalf("Accounted: the history goes on with entry %d where %d is next", line.First, next.First)
		}
		next.First, next.After, next.Target = line.First+uint64(line.Count), line.At, line.Target
	}
	if r := g.Record(); len(r.Chronicle.Waiting) > 0 || next.Target != r.Demand.Target() {
		g.fatalf("%d lines of history wait, and the last has a target of %d", len(r.Chronicle.Waiting), next.Target)
	}
	last, stretch := map[string]events.Change{}, map[string]time.Time{}
	for _, entry := range g.Entries() {
		was, m := last[entry.Node], g.Cloud.Machine(entry.Node)
		// A node that was forgotten, or that lists lost sight of for longer than they may, can be found again.
		if was == events.ChangeRemoved && (g.fresh > 0 || g.hadLateCall) {
			was = ""
		}
		if entry.Kind == events.ChangeReady && was != events.ChangeCreated && was != "" && was != events.ChangeRemoved {
			// A node that a failed removal gave to the base can boot there.
			continue
		}
		if !slices.Contains(follows[was], entry.Kind) || (entry.Cause == "" && (entry.Kind == events.ChangeFreed || entry.Kind == events.ChangeRemoved)) {
			g.fatalf("Accounted: in the history, %+v comes after %q", entry, was)
		}
		if last[entry.Node] = entry.Kind; entry.Kind == events.ChangeReady {
			continue
		}
		if entry.Kind != events.ChangeCreated && (!entry.Since.Equal(stretch[entry.Node]) || entry.Time.Before(entry.Since)) {
			g.fatalf("Accounted: %+v does not end the stretch from %s", entry, stretch[entry.Node])
		}
		stretch[entry.Node] = entry.Time
		if ownDoing := !m.lost && !m.replaced && !m.Dud && !m.foreign && g.fresh == 0 && !g.hadLateCall; ownDoing && entry.Cause == events.CauseOutside &&
			entry.Kind == events.ChangeRemoved && !g.Cloud.counts() {
			g.fatalf("Accounted: scaler deleted %s, and the history says that somebody else did", m.ID)
		}
	}
	for _, m := range g.Cloud.Machines {
		if kind := last[m.ID]; m.Live() != (kind != "" && kind != events.ChangeRemoved) {
			g.fatalf("Accounted: %s is live: %t, and its history ends with %q", m.ID, m.Live(), kind)
		}
	}
}

// stopHistory has the history stream take nothing for a while.
func (w *World) stopHistory() {
	w.note("the history stream is away")
	w.HistoryDown = true
	w.after(pick(w, 5*time.Second, 2*time.Minute), func() { w.HistoryDown = false })
}
