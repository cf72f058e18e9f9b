package idempotency

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// The server drops API requests once 10,000 are queued, so a process keeps well below that.
const (
	maxInFlight = 1024
	maxRound    = 256
	// A few at a time are read singly and skip the queue, so that a quiet group never waits behind a flooded one.
	few = 4
)

// Store is the results stream, as the memory of which ids have ended.
type Store struct {
	conn      jsapi.Conn
	namespace events.Namespace
	inFlight  *semaphore.Weighted

	noBatchesUntil atomic.Pointer[time.Time]
}

// NewStore returns the store of one namespace.
func NewStore(conn *nats.Conn, namespace events.Namespace) *Store {
	return NewStoreInDomain(conn, "", namespace)
}

// NewStoreInDomain is [NewStore] for streams in a JetStream domain.
func NewStoreInDomain(conn *nats.Conn, domain string, namespace events.Namespace) *Store {
	return &Store{conn: jsapi.Conn{Conn: conn, Domain: domain}, namespace: namespace, inFlight: semaphore.NewWeighted(maxInFlight)}
}

// Lookup returns the fingerprint of each key that has a result, as the stream's leader has it. A key that it
// leaves out has none: a failed read is an error. The fingerprint is empty if the result cannot be read.
func (s *Store) Lookup(ctx context.Context, keys []events.Key) (map[events.Key]string, error) {
	ended := map[events.Key]string{}
	err := s.inRounds(ctx, len(keys), func(from, to int) error {
		filters := make([]string, to-from)
		for i, key := range keys[from:to] {
			filters[i] = s.namespace.ResultFilter(key)
		}
		found, err := s.read(ctx, filters)
		for _, message := range found {
			if message == nil {
				continue
			}
			if i := slices.Index(filters, message.Subject[:strings.LastIndexByte(message.Subject, '.')]+".*"); i >= 0 {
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

// read finds the results that match the filters, and perhaps others. Many are read in one batch where that works.
func (s *Store) read(ctx context.Context, filters []string) ([]*jsapi.Message, error) {
	stream := s.namespace.ResultsStream()
	if len(filters) > few && s.batches() {
		found, err := jsapi.LastOfEach(ctx, s.conn, stream, string(s.namespace)+".result.>", filters)
		if err == nil {
			return found, nil
		}
		if errors.Is(err, nats.ErrTimeout) {
			// That is how a missing permission shows, and each try would cost the whole timeout.
			s.noBatchesUntil.Store(new(time.Now().Add(time.Minute)))
		}
	}
	queries := make([]jsapi.Query, len(filters))
	for i, filter := range filters {
		queries[i].LastFor = filter
	}
	return jsapi.GetAll(ctx, s.conn, stream, queries)
}

// batches reports whether to try a batched read. A result that one missed would be a duplicate machine,
// so they are kept to the servers that they are tested on and later ones.
func (s *Store) batches() bool {
	until := s.noBatchesUntil.Load()
	return (until == nil || time.Now().After(*until)) && jsapi.AtLeast(s.conn.ConnectedServerVersion(), 2, 15)
}

// Entry is a result and the identity that it answers.
type Entry struct {
	Key    events.Key
	Result events.Result
	// Requested is when the requests stream stored the request, if that is known.
	Requested time.Time
}

// Put stores each result, in order, unless its key has one already, whether completed or failed. It returns
// the entries whose keys now have a result and, if that is not all of them, why. A result that outgrows the server's
// max_payload is stored with fewer nodes listed, or without its request; its counts stay.
func (s *Store) Put(ctx context.Context, entries []Entry) (stored []Entry, err error) {
	// It shares the entries' memory until one of them fails.
	stored = entries[:0:0]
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
			switch n := from + i; {
			case ack.Err != nil && !errors.Is(ack.Err, jsapi.ErrMismatch):
				failure = fmt.Errorf("store the result of %s: %w", entries[n].Key, ack.Err)
			case failure == nil:
				stored = entries[: n+1 : n+1]
			default:
				stored = append(stored, entries[n])
			}
		}
		return failure
	})
	return stored, err
}

func (s *Store) inRounds(ctx context.Context, total int, round func(from, to int) error) error {
	for from := 0; from < total; from += maxRound {
		to := min(from+maxRound, total)
		weight := int64(to - from)
		if weight <= few {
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
