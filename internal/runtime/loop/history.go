package loop

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/history"
)

const (
	// historyDelay lets the lines of several decisions share a message. Readers find them in the record meanwhile.
	historyDelay = time.Second
	// The wait doubles with each failure, up to maxHistoryDelay.
	maxHistoryDelay = time.Minute
)

// chronicle is a tenure's storing of history. It runs beside the turns, and no turn waits for it.
type chronicle struct {
	// lines are the saved record's, and running is set from when there are any. Both are guarded by the loop's mutex.
	lines   []*history.Line
	running bool
	// stored is the time of the stream's last line, and last the sequence of its message, as far as is known.
	stored time.Time
	last   uint64
}

// handOutHistory has the saved record's lines stored.
func (l *Loop) handOutHistory(t *tenure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.chronicle.lines = slices.Clone(t.Chronicle.Waiting); len(t.chronicle.lines) > 0 && !t.chronicle.running {
		t.chronicle.running = true
		l.storeHistoryAfter(t, historyDelay)
	}
}

// storeHistoryAfter is called with the loop's mutex held.
func (l *Loop) storeHistoryAfter(t *tenure, wait time.Duration) {
	l.s.Clock.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		// close takes the mutex after it cancels, so no goroutine starts once the session waits for them.
		if lines := t.chronicle.lines; t.ctx.Err() == nil {
			l.s.goWrite(func() { l.storeHistory(t, lines, wait) })
		}
	})
}

func (l *Loop) storeHistory(t *tenure, lines []*history.Line, waited time.Duration) {
	c := &t.chronicle
	err := l.appendLines(t, lines)
	if err != nil && t.ctx.Err() == nil && !errors.Is(err, store.ErrNoHistory) {
		l.complain(zerolog.WarnLevel, store.Explain(err), "cannot store the history; it waits in the record, and scaling goes on")
	}
	receipt := &history.Receipt{UpTo: c.stored, Failed: err != nil}
	l.post(t, func(mail *group.Input) { mail.History = receipt })

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, store.ErrNoHistory):
	case err != nil:
		l.storeHistoryAfter(t, min(2*waited, maxHistoryDelay))
	case len(c.lines) > 0 && c.lines[len(c.lines)-1].At.After(c.stored):
		l.storeHistoryAfter(t, historyDelay)
	default:
		c.running = false
	}
}

// appendLines writes each message on the condition that it follows the last one known, so that no line is stored twice,
// whoever else has the group's record and whichever earlier write lands late.
func (l *Loop) appendLines(t *tenure, lines []*history.Line) error {
	c := &t.chronicle
	for {
		var body []byte
		var upTo time.Time
		for _, line := range lines {
			if len(body) > 0 && len(body)+len(line.JSON) >= l.s.Broker.PartSize() {
				break
			}
			if line.At.After(c.stored) {
				body, upTo = append(append(body, line.JSON...), '\n'), line.At
			}
		}
		if body == nil {
			return nil
		}
		sequence, err := l.s.Broker.AppendHistory(t.ctx, l.Group, c.last, body)
		if errors.Is(err, store.ErrLost) {
			sequence, body, err = l.s.Broker.LastHistory(t.ctx, l.Group)
			if upTo = lastLineOf(body); err == nil && sequence == c.last {
				err = errors.New("the stream refuses a message that follows its last")
			}
		}
		if err != nil {
			return err
		}
		if c.last = sequence; upTo.After(c.stored) {
			c.stored = upTo
		}
	}
}

// lastLineOf is zero for a message that no worker wrote.
func lastLineOf(body []byte) time.Time {
	var line history.Line
	body = bytes.TrimSpace(body)
	_ = json.Unmarshal(body[bytes.LastIndexByte(body, '\n')+1:], &line)
	return line.At
}
