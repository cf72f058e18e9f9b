package idempotency

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/scaler/scaler/internal/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// The server drops API requests once 10,000 are queued, so a process keeps well below that.
const (
	maxInFlight = 1024
	maxRound    = 256
)

// Store is the results stream, as the memory of which ids have ended.
type Store struct {
	conn      *nats.Conn
	namespace events.Namespace
	inFlight  *semaphore.Weighted
}

// NewStore returns the store of one namespace.
func NewStore(conn *nats.Conn, namespace events.Namespace) *Store {
	return &Store{conn: conn, namespace: namespace, inFlight: semaphore.NewWeighted(maxInFlight)}
}

// Lookup returns the fingerprint of each key that has a result, as read from the stream's leader. A key that it
// leaves out has none: a failed read is an error. The fingerprint is empty if the result cannot be read.
func (s *Store) Lookup(ctx context.Context, keys []events.Key) (map[events.Key]string, error) {
	ended := map[events.Key]string{}
	err := s.inRounds(ctx, len(keys), func(from, to int) error {
		queries := make([]jsapi.Query, 0, to-from)
		for _, key := range keys[from:to] {
			queries = append(queries, jsapi.Query{LastFor: s.namespace.ResultFilter(key)})
		}
		found, err := jsapi.GetAll(ctx, s.conn, s.namespace.ResultsStream(), queries)
		for i, message := range found {
			if message != nil {
				result, _ := events.DecodeResult(message.Data)
				ended[keys[from+i]] = result.Fingerprint
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return ended, nil
}

// Entry is a result and the identity that it answers.
type Entry struct {
	Key    events.Key
	Result events.Result
}

// Put stores each result, in order, unless its key has one already, whether completed or failed. It returns
// the entries whose keys now have a result and, if that is not all of them, why.
func (s *Store) Put(ctx context.Context, entries []Entry) (stored []Entry, err error) {
	err = s.inRounds(ctx, len(entries), func(from, to int) error {
		messages := make([]*nats.Msg, 0, to-from)
		for _, entry := range entries[from:to] {
			message, err := s.message(entry)
			if err != nil {
				return err
			}
			messages = append(messages, message)
		}
		var failure error
		for i, ack := range jsapi.PublishAll(ctx, s.conn, messages) {
			if ack.Err == nil || errors.Is(ack.Err, jsapi.ErrMismatch) {
				stored = append(stored, entries[from+i])
			} else {
				failure = fmt.Errorf("store the result of %s: %w", entries[from+i].Key, ack.Err)
			}
		}
		return failure
	})
	return stored, err
}

func (s *Store) message(entry Entry) (*nats.Msg, error) {
	body, err := entry.Result.Encode()
	return &nats.Msg{
		Subject: s.namespace.ResultSubject(entry.Key, entry.Result.Outcome),
		Data:    body,
		Header: nats.Header{
			"Content-Type":                          {events.ContentType},
			jetstream.ExpectedLastSubjSeqHeader:     {"0"},
			jetstream.ExpectedLastSubjSeqSubjHeader: {s.namespace.ResultFilter(entry.Key)},
		},
	}, err
}

func (s *Store) inRounds(ctx context.Context, total int, round func(from, to int) error) error {
	for from := 0; from < total; from += maxRound {
		to := min(from+maxRound, total)
		// A few at a time skip the queue, so that a quiet group never waits behind a flooded one.
		weight := int64(to - from)
		if weight <= 4 {
			weight = 0
		} else if err := s.inFlight.Acquire(ctx, weight); err != nil {
			return err
		}
		err := round(from, to)
		s.inFlight.Release(weight)
		if err != nil {
			return err
		}
	}
	return nil
}
