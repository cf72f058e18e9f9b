package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/base/packed"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
)

// scan passes on runs of lines, undecoded, and the gaps between them that reach since or later. It begins with the run that has
// the last line before since. A run may end in lines that are [book.tooNew].
//
// A worker's message is a run: it never spans a gap. The record's waiting lines are another.
func (b *book) scan(ctx context.Context, since time.Time, visit func(run []byte) error, onGap func(gap) error) error {
	var previous []byte
	report := func(g gap) error {
		if g.Group = b.group; g.lastMissing.Before(since) {
			return nil
		}
		if g.Cause == events.GapLost && g.From.IsZero() {
			if old, err := b.outlived(ctx, g.lastMissing); err != nil {
				return err
			} else if old {
				g.Cause = events.GapExpired
			}
		}
		return onGap(g)
	}
	take := func(run []byte) error {
		run = bytes.TrimSpace(run)
		if first := firstLine(run); !plainlyFollows(previous, first) {
			next := head(first)
			if next.At.IsZero() || b.tooNew(next.At) {
				return nil // No worker wrote it, or not before the record was read.
			}
			if g, found := between(head(previous), next); found {
				if err := report(g); err != nil {
					return err
				}
			}
		}
		previous = run[bytes.LastIndexByte(run, '\n')+1:]
		return visit(run)
	}
	if err := b.stored(ctx, since, take); err != nil {
		return err
	}
	var waiting bytes.Buffer
	reached := head(previous).At
	for _, line := range b.record.Lines {
		if line.At.After(reached) {
			if err := json.NewEncoder(&waiting).Encode(line); err != nil {
				return err
			}
		}
	}
	if end := b.record.History.At; waiting.Len() == 0 && reached.Before(end) {
		return report(gap{HistoryGap: events.HistoryGap{Cause: events.GapLost, From: reached, To: end}, lastMissing: end})
	}
	return take(waiting.Bytes())
}

// outlived reports whether a line of this time is older than the stream's max age.
func (b *book) outlived(ctx context.Context, at time.Time) (old bool, err error) {
	stream := b.store.Namespace.HistoryStream()
	err = b.call(ctx, "INFO."+stream, func(ctx context.Context) error {
		info, err := b.store.Info(ctx, stream)
		old = err == nil && info.Config.MaxAge > 0 && cmp.Or(info.TimeStamp, time.Now()).Sub(at) >= info.Config.MaxAge
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return old, err
}

// tooNew is true of a line that was written after the record was read. What it ends is still open there.
func (b *book) tooNew(at time.Time) bool {
	return !b.record.History.At.IsZero() && at.After(b.record.History.At)
}

// stored visits the stream's messages, from the last that begins before since.
func (b *book) stored(ctx context.Context, since time.Time, visit func([]byte) error) error {
	if b.last == nil {
		return nil
	}
	stream, subject := b.store.Namespace.HistoryStream(), b.store.Namespace.HistorySubject(b.group)
	if beginsBefore(b.last, since) {
		return visit(b.last.Data)
	}
	start := uint64(1)
	for low, high := start, b.last.Sequence; low < high && !since.IsZero(); {
		middle := low + (high-low)/2
		message, err := b.get(ctx, stream, jsapi.Query{Sequence: middle, NextFor: subject, Unchecked: true})
		if err != nil {
			return err
		}
		if beginsBefore(message, since) {
			start, low = message.Sequence, message.Sequence+1
		} else {
			high = middle
		}
	}
	return b.replay(ctx, stream, subject, start, b.last.Sequence, func(_ uint64, message *nats.Msg) error { return visit(message.Data) })
}

// beginsBefore is false of what cannot be read: to start too early costs only time.
func beginsBefore(message *jsapi.Message, t time.Time) bool {
	if message == nil {
		return false
	}
	at := head(firstLine(message.Data)).At
	return !at.IsZero() && at.Before(t)
}

func firstLine(run []byte) []byte {
	line, _, _ := bytes.Cut(run, []byte("\n"))
	return line
}

// head is zero for what is no line.
func head(raw []byte) (line status.HistoryLine) {
	if json.Unmarshal(raw, &line) != nil {
		return status.HistoryLine{}
	}
	return line
}

// plainlyFollows spares the decoding of two lines when the second names the time that the first begins with.
func plainlyFollows(previous, next []byte) bool {
	at, _, _ := bytes.Cut(previous, []byte(","))
	at, usual := bytes.CutPrefix(at, []byte(`{"at":`))
	_, after, _ := bytes.Cut(next, []byte(","))
	after, linked := bytes.CutPrefix(after, []byte(`"after":`))
	return usual && linked && bytes.HasPrefix(after, at)
}

type gap struct {
	events.HistoryGap
	// lastMissing is the time of the last line that it may hide. Those of a gap that is sizesOnly had no entries.
	lastMissing time.Time
	sizesOnly   bool
}

// between compares a line with the one that was read before it, which is zero if there was none.
func between(previous, next status.HistoryLine) (g gap, found bool) {
	g.From, g.To, g.lastMissing = previous.At, next.At, cmp.Or(next.After, next.At)
	expected := max(previous.First+uint64(previous.Count), 1)
	switch {
	case next.After.Equal(previous.At):
		return g, false
	case next.After.Before(previous.At) || next.First < expected:
		g.Cause, g.lastMissing = events.GapRestarted, next.At
		return g, true
	default:
		g.Cause = events.GapLost
	}
	g.Missing, g.sizesOnly = next.First-expected, next.First == expected
	return g, true
}

var packedEntries = []byte(`"entries":"`)

// decodeRun visits the entries of those lines of a run whose text is wanted.
func decodeRun[Entry any](b *book, run []byte, wanted func(text []byte) bool, visit func(*Entry) error) error {
	mayBePacked := bytes.Contains(run, packedEntries)
	if !mayBePacked && !wanted(run) {
		return nil
	}
	for raw := range bytes.Lines(run) {
		var line struct {
			At      time.Time `json:"at"`
			Entries []Entry   `json:"entries"`
		}
		var err error
		if mayBePacked && bytes.Contains(raw, packedEntries) {
			var outer status.HistoryLine
			if err = json.Unmarshal(raw, &outer); err == nil {
				raw, err = packed.Unpack(outer.Entries)
			}
			if line.At = outer.At; err == nil && wanted(raw) {
				err = json.Unmarshal(raw, &line.Entries)
			}
		} else if wanted(raw) {
			err = json.Unmarshal(raw, &line)
		}
		if err != nil {
			return b.damaged(err)
		}
		if b.tooNew(line.At) {
			break
		}
		for i := range line.Entries {
			if err := visit(&line.Entries[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *book) damaged(err error) error {
	return fmt.Errorf("a line of the history of %s cannot be read: %w", b.group, err)
}
