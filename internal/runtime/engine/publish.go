package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/group"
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
	clearAt    = maxBatch
	// burstSize requests in one turn are a burst.
	burstSize   = 4
	acceptDelay = time.Second
)

var cloudEventHeader = nats.Header{"Content-Type": {events.ContentType}}

// progress returns the events to publish now. A burst's accepted events wait for acceptDelay, and are dropped for the
// requests that have their results by then.
func (t *tenure) progress(now time.Time, effects group.Effects) []events.Event {
	var due []events.Event
	if effects.Consumed >= burstSize {
		t.unannounced = slices.Grow(t.unannounced, len(effects.Events))
	}
	for _, event := range effects.Events {
		if event.Kind == events.Accepted && effects.Consumed >= burstSize {
			t.unannounced = append(t.unannounced, event)
		} else if due = append(due, event); event.ID != "" {
			// What is said of a request must not overtake its acceptance.
			t.announceAt = now
		}
	}
	if len(t.unannounced) > 0 {
		open := make(map[[2]string]bool, len(t.record.Open))
		for _, request := range t.record.Open {
			open[[2]string{cmp.Or(request.Source, request.Key.Source), cmp.Or(request.ID, request.Key.ID)}] = true
		}
		t.unannounced = slices.DeleteFunc(t.unannounced, func(e events.Event) bool { return !open[[2]string{e.Source, e.ID}] })
	}
	switch {
	case len(t.unannounced) == 0:
	case t.announceAt.IsZero():
		t.announceAt = now.Add(acceptDelay)
		return due
	case t.announceAt.After(now):
		return due
	default:
		due = append(t.unannounced, due...)
	}
	t.unannounced, t.announceAt = nil, time.Time{}
	return due
}

// announce publishes progress without waiting for it to be stored.
func (l *loop) announce(progress []events.Event) {
	for _, event := range progress {
		level := zerolog.InfoLevel
		if event.Kind == events.Conflict || event.Kind == events.Drift {
			level = zerolog.WarnLevel
		}
		entry := l.log(level)
		if event.ID != "" {
			entry = entry.Str("id", event.ID).Str("source", event.Source)
		}
		if event.Message != "" {
			entry = entry.Str("detail", event.Message)
		}
		entry.Int("ready", event.Ready).Int("target", event.Target).Msg(string(event.Kind))

		if err := l.publishEvent(event); err != nil {
			l.log(zerolog.DebugLevel).Err(err).Msg("a progress event was lost")
		}
	}
}

// publishEvent spreads the nodes over several events if they outgrow the server's max_payload.
func (l *loop) publishEvent(event events.Event) error {
	body, err := event.Encode()
	if err != nil {
		return err
	}
	subject := l.s.Store.Namespace.EventSubject(l.token, event.Kind)
	err = l.s.Store.Conn.PublishMsg(&nats.Msg{Subject: subject, Header: cloudEventHeader, Data: body})
	if half := len(event.Nodes) / 2; half > 0 && errors.Is(err, nats.ErrMaxPayload) {
		rest := event
		event.Nodes, rest.Nodes = event.Nodes[:half], event.Nodes[half:]
		return errors.Join(l.publishEvent(event), l.publishEvent(rest))
	}
	return err
}

// handOutResults gives the publisher the saved outbox's new results.
func (l *loop) handOutResults(t *tenure, input group.Input, consumed int) {
	for _, key := range input.Stored {
		delete(t.handedOut, key)
	}
	justRead := func(key events.Key, sequence uint64) json.RawMessage {
		i, found := sort.Find(consumed, func(i int) int { return cmp.Compare(sequence, input.Requests[i].Sequence) })
		if !found || input.Requests[i].Key != key {
			return nil
		}
		return input.Requests[i].Echo
	}
	for _, open := range t.record.Open {
		if echo := justRead(open.Key, open.Sequence); echo != nil && len(echo) <= maxEchoBytes {
			t.echoes[open.Key] = echo
		}
	}

	outbox := t.record.Outbox
	batch := make([]group.Outgoing, 0, max(len(outbox)-len(t.handedOut), 0))
	for i := range outbox {
		key := outbox[i].Key
		if t.handedOut[key] {
			continue
		}
		t.handedOut[key], batch = true, append(batch, outbox[i])
		outgoing := &batch[len(batch)-1]
		result := &outgoing.Result
		if result.Request = t.echoes[key]; result.Request == nil {
			result.Request = justRead(key, result.Sequence)
		}
		delete(t.echoes, key)
		result.Time, result.TraceParent = outgoing.Time, l.s.Telemetry.TraceResult(outgoing)
	}
	if len(batch) == 0 {
		return
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.unpublished) > 0 {
		batch = append(t.unpublished, batch...)
	}
	t.unpublished = batch
	if !t.publishing && l.ctx.Err() == nil {
		t.publishing = true
		l.s.tasks.Go(func() { l.publish(t) })
	}
}

// publish stores a tenure's results in order, for as long as there are any.
func (l *loop) publish(t *tenure) {
	var complained time.Time
	for {
		l.mu.Lock()
		batch := t.unpublished
		t.unpublished, t.publishing = nil, len(batch) > 0
		l.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		err := backoff.RetryNotify(func() (err error) {
			batch, err = l.store(t, batch)
			return err
		}, backoff.WithContext(jsapi.Backoff(), t.ctx), func(err error, _ time.Duration) {
			if time.Since(complained) > complainEvery {
				complained = time.Now()
				l.log(zerolog.ErrorLevel).Err(err).Msg("cannot store results; they wait in the record")
			}
		})
		if err != nil {
			return
		}
	}
}

// store tries once, and returns the results that are not stored yet.
func (l *loop) store(t *tenure, batch []group.Outgoing) ([]group.Outgoing, error) {
	if err := l.fetchEchoes(t, batch); err != nil {
		return batch, err
	}
	entries := make([]idempotency.Entry, len(batch))
	for i := range batch {
		entries[i] = idempotency.Entry{Key: batch[i].Key, Result: batch[i].Result}
	}
	stored, err := l.s.results.Put(t.ctx, entries)
	if len(stored) == 0 {
		return batch, err
	}

	keys := make([]events.Key, 0, len(stored))
	rest := batch[:0]
	for i := range batch {
		// Put keeps the order, so the next stored entry is either this one or a later one.
		outgoing := &batch[i]
		if len(keys) == len(stored) || stored[len(keys)].Key != outgoing.Key {
			rest = append(rest, *outgoing)
			continue
		}
		keys = append(keys, outgoing.Key)
		l.s.Telemetry.Answered(outgoing)
		l.logResult(&outgoing.Result)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.mail.Stored) == 0 {
		time.AfterFunc(clearDelay, func() { l.pokeIfUncleared(t) })
	}
	if t.mail.Stored = append(t.mail.Stored, keys...); len(t.mail.Stored) >= clearAt {
		l.pokeLocked()
	}
	return rest, err
}

func (l *loop) pokeIfUncleared(t *tenure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(t.mail.Stored) > 0 {
		l.pokeLocked()
	}
}

func (l *loop) logResult(result *events.Result) {
	entry := l.log(zerolog.InfoLevel).Str("id", result.ID).Str("source", result.Source).Str("action", string(result.Action))
	if result.Reason != "" {
		entry = entry.Str("reason", string(result.Reason))
	}
	entry.Str("detail", result.Message).Msg(string(result.Outcome))
}

// fetchEchoes reads from the stream the requests that results repeat and that memory does not have.
func (l *loop) fetchEchoes(t *tenure, batch []group.Outgoing) error {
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
		requests, err := l.s.Store.RequestsAt(t.ctx, sequences...)
		if err != nil {
			return err
		}
		echoes := map[string]json.RawMessage{}
		for _, request := range requests {
			envelope := l.s.Store.Decode(request, l.s.feed.Generations)
			echoes[idempotency.FingerprintOf(envelope)] = envelope.Echo
		}
		for _, result := range results {
			if result.Request = echoes[result.Fingerprint]; result.Request == nil {
				result.Request = json.RawMessage(`"the requests stream no longer has this request"`)
			}
		}
	}
	return nil
}
