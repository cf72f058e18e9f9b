package loop

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

const (
	// maxEchoBytes is the largest open request that is kept in memory.
	maxEchoBytes = 1 << 10
	// echoesPerRound keeps a round of the largest messages below the 64 MB at which the server drops a client.
	echoesPerRound = 32
	// A few stored results leave the outbox after clearDelay, or with whatever is saved before then.
	clearDelay = 100 * time.Millisecond
)

// batch is results as they are to be stored, each beside its place in the outbox, which no decision changes.
type batch struct {
	entries  []idempotency.Entry
	outgoing []*answers.Outgoing
}

// handOutResults gives the publisher the saved outbox's new results. The turn has read some requests, and has taken
// so many results that are stored out of the outbox.
func (l *Loop) handOutResults(t *tenure, read []answers.Message, stored int) {
	justRead := func(key events.Key, sequence uint64) json.RawMessage {
		i, found := sort.Find(len(read), func(i int) int { return cmp.Compare(sequence, read[i].Sequence) })
		if !found || read[i].Key != key {
			return nil
		}
		return read[i].Echo
	}
	for _, open := range t.Answers.Open {
		if echo := justRead(open.Key, open.Sequence); echo != nil && len(echo) <= maxEchoBytes {
			t.echoes[open.Key] = echo
		}
	}
	fresh := t.Answers.Outbox[t.handedOut-stored:]
	if t.handedOut = len(t.Answers.Outbox); len(fresh) == 0 {
		return
	}
	entries := make([]idempotency.Entry, len(fresh))
	for i, outgoing := range fresh {
		entries[i] = idempotency.Entry{Key: outgoing.Key, Result: outgoing.Result, Requested: outgoing.Stored}
		result := &entries[i].Result
		if result.Request = t.echoes[outgoing.Key]; result.Request == nil {
			result.Request = justRead(outgoing.Key, result.Sequence)
		}
		delete(t.echoes, outgoing.Key)
		result.Time, result.TraceParent = outgoing.Time, l.s.Meter.TraceResult(outgoing)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.unpublished.entries) > 0 {
		entries = append(t.unpublished.entries, entries...)
	}
	if t.unpublished = (batch{entries, append(t.unpublished.outgoing, fresh...)}); !t.publishing && l.ctx.Err() == nil {
		t.publishing = true
		l.s.goWrite(func() { l.publish(t) })
	}
}

// publish stores a tenure's results in order, for as long as there are any.
func (l *Loop) publish(t *tenure) {
	for {
		l.mu.Lock()
		left := t.unpublished
		t.unpublished, t.publishing = batch{}, len(left.entries) > 0
		l.mu.Unlock()
		if len(left.entries) == 0 {
			return
		}
		if l.persist(t.ctx, "cannot store results; they wait in the record", func() (err error) {
			left, err = l.store(t, left)
			return err
		}) != nil {
			return
		}
	}
}

// store tries once, and returns the results that are not stored yet.
func (l *Loop) store(t *tenure, all batch) (rest batch, err error) {
	if err := l.fetchEchoes(t, all.entries); err != nil {
		return all, err
	}
	stored, err := l.s.Broker.Put(t.ctx, all.entries)
	if len(stored) == 0 {
		return all, err
	}
	keys := make([]events.Key, 0, len(stored))
	for i, outgoing := range all.outgoing {
		// Put keeps the order, so the next stored entry is either this one or a later one.
		if len(keys) == len(stored) || stored[len(keys)].Key != outgoing.Key {
			rest = batch{append(rest.entries, all.entries[i]), append(rest.outgoing, outgoing)}
			continue
		}
		keys = append(keys, outgoing.Key)
		l.s.Meter.Answered(outgoing)
		l.logResult(&outgoing.Result)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.mail.Stored) == 0 {
		l.s.Clock.AfterFunc(clearDelay, func() { l.pokeIfUncleared(t) })
	}
	if t.mail.Stored = append(t.mail.Stored, keys...); len(t.mail.Stored) >= maxBatch {
		l.pokeLocked()
	}
	return rest, err
}

func (l *Loop) pokeIfUncleared(t *tenure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.mail.Stored) > 0 {
		l.pokeLocked()
	}
}

func (l *Loop) logResult(result *events.Result) {
	entry := l.log(zerolog.InfoLevel).Str("id", result.ID).Str("source", result.Source).Str("action", string(result.Action))
	if result.Reason != "" {
		entry = entry.Str("reason", string(result.Reason))
	}
	entry.Str("detail", result.Message).Msg(string(result.Outcome))
}

// fetchEchoes reads from the stream the requests that results repeat and that memory does not have.
func (l *Loop) fetchEchoes(t *tenure, entries []idempotency.Entry) error {
	var lacking []*events.Result
	for i := range entries {
		if entries[i].Result.Request == nil {
			lacking = append(lacking, &entries[i].Result)
		}
	}
	for results := range slices.Chunk(lacking, echoesPerRound) {
		sequences := make([]uint64, len(results))
		for i, result := range results {
			sequences[i] = result.Sequence
		}
		requests, err := l.s.Broker.RequestsAt(t.ctx, sequences...)
		if err != nil {
			return err
		}
		echoes := map[string]json.RawMessage{}
		for _, request := range requests {
			message := l.s.Broker.Decode(request)
			echoes[message.Fingerprint] = message.Echo
		}
		for _, result := range results {
			if result.Request = echoes[result.Fingerprint]; result.Request == nil {
				result.Request = json.RawMessage(`"the requests stream no longer has this request"`)
			}
		}
	}
	return nil
}
