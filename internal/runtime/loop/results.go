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

// handOutResults gives the publisher the saved outbox's new results. The turn has read some requests, and has taken
// the results that are stored out of the outbox.
func (l *Loop) handOutResults(t *tenure, read []answers.Message, stored []events.Key) {
	for _, key := range stored {
		delete(t.handedOut, key)
	}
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
	batch := make([]answers.Outgoing, 0, max(len(t.Answers.Outbox)-len(t.handedOut), 0))
	for _, outgoing := range t.Answers.Outbox {
		key := outgoing.Key
		if t.handedOut[key] {
			continue
		}
		t.handedOut[key], batch = true, append(batch, *outgoing)
		result := &batch[len(batch)-1].Result
		if result.Request = t.echoes[key]; result.Request == nil {
			result.Request = justRead(key, result.Sequence)
		}
		delete(t.echoes, key)
		result.Time, result.TraceParent = outgoing.Time, l.s.Meter.TraceResult(outgoing)
	}
	if len(batch) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.unpublished) > 0 {
		batch = append(t.unpublished, batch...)
	}
	if t.unpublished = batch; !t.publishing && l.ctx.Err() == nil {
		t.publishing = true
		l.s.goWrite(func() { l.publish(t) })
	}
}

// publish stores a tenure's results in order, for as long as there are any.
func (l *Loop) publish(t *tenure) {
	for {
		l.mu.Lock()
		batch := t.unpublished
		t.unpublished, t.publishing = nil, len(batch) > 0
		l.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if l.persist(t.ctx, "cannot store results; they wait in the record", func() (err error) {
			batch, err = l.store(t, batch)
			return err
		}) != nil {
			return
		}
	}
}

// store tries once, and returns the results that are not stored yet.
func (l *Loop) store(t *tenure, batch []answers.Outgoing) ([]answers.Outgoing, error) {
	if err := l.fetchEchoes(t, batch); err != nil {
		return batch, err
	}
	entries := make([]idempotency.Entry, len(batch))
	for i := range batch {
		entries[i] = idempotency.Entry{Key: batch[i].Key, Result: batch[i].Result}
	}
	stored, err := l.s.Broker.Put(t.ctx, entries)
	if len(stored) == 0 {
		return batch, err
	}
	keys, rest := make([]events.Key, 0, len(stored)), batch[:0]
	for i := range batch {
		// Put keeps the order, so the next stored entry is either this one or a later one.
		outgoing := &batch[i]
		if len(keys) == len(stored) || stored[len(keys)].Key != outgoing.Key {
			rest = append(rest, *outgoing)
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
func (l *Loop) fetchEchoes(t *tenure, batch []answers.Outgoing) error {
	var lacking []*events.Result
	for i := range batch {
		if batch[i].Result.Request == nil {
			lacking = append(lacking, &batch[i].Result)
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
