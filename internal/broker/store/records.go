package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// A record is one message of plain JSON. A large one is compressed, but for a group's, which is public; one that still outgrows a message is written
// as parts first, and the swap then only names them.
const (
	writerHeader   = "Scaler-Writer"
	encodingHeader = "Scaler-Encoding"
	partsHeader    = "Scaler-Parts"

	compressFrom = 4 << 10
	maxPartBytes = 512 << 10
)

// ErrLost means that a swap found another revision than the one it expected.
var ErrLost = errors.New("the record was changed by another worker")

// Revision names one write of a record. The zero value stands for a record that does not exist.
type Revision struct {
	Sequence uint64
	parted   bool
}

// Record is a record as stored.
type Record struct {
	Name     string
	Data     []byte
	Revision Revision
	Time     time.Time
}

// Load reads a record from the leader. One that does not exist has no Data.
func (s *Store) Load(ctx context.Context, kind Kind, name string) (Record, error) {
	var previous uint64
	for {
		head, err := jsapi.Get(ctx, s.Conn, s.StateStream(), jsapi.Query{LastFor: s.Subject(kind, name)})
		if err != nil || head == nil {
			return Record{Name: name}, err
		}
		record, err := s.open(ctx, kind, name, head)
		// Parts go once a newer revision stands, so a missing one usually means: read again.
		if !errors.Is(err, errMissingPart) || head.Sequence == previous {
			return record, err
		}
		previous = head.Sequence
	}
}

var errMissingPart = errors.New("a part is missing")

func (s *Store) open(ctx context.Context, kind Kind, name string, head *jsapi.Message) (Record, error) {
	header := head.Header()
	count, _ := strconv.Atoi(header.Get(partsHeader))
	record := Record{Name: name, Data: head.Data, Time: head.Time, Revision: Revision{Sequence: head.Sequence, parted: count > 0}}
	for i := range count {
		subject := s.partSubject(kind, name, header.Get(writerHeader)+"."+strconv.Itoa(i))
		part, err := jsapi.Get(ctx, s.Conn, s.StateStream(), jsapi.Query{LastFor: subject})
		if err == nil && part == nil {
			err = errMissingPart
		}
		if err != nil {
			return Record{}, fmt.Errorf("read %s record %s: %w", kind, name, err)
		}
		record.Data = append(record.Data, part.Data...)
	}
	var err error
	switch encoding := header.Get(encodingHeader); encoding {
	case "":
	case "snappy":
		record.Data, err = s2.Decode(nil, record.Data)
	default:
		err = fmt.Errorf("encoding %q is from a newer release", encoding)
	}
	if err != nil {
		return Record{}, fmt.Errorf("read %s record %s: %w", kind, name, err)
	}
	return record, nil
}

func (s *Store) partSubject(kind Kind, name, tail string) string {
	return s.Subject(parts, string(kind)+"."+name+"."+tail)
}

// Swap writes a record if it is still at the expected revision, and returns ErrLost if it is not. A swap that gets
// no answer can land later, so it is resent until the answer is definite or ctx ends. A ttl of zero is for ever.
func (s *Store) Swap(ctx context.Context, kind Kind, name string, expected Revision, data []byte, ttl time.Duration) (Revision, error) {
	return s.SwapWhen(ctx, func(context.Context) error { return nil }, kind, name, expected, data, ttl)
}

// SwapWhen is Swap with a gate that each send must pass. The gate may wait.
func (s *Store) SwapWhen(ctx context.Context, gate func(context.Context) error, kind Kind, name string, expected Revision, data []byte, ttl time.Duration) (Revision, error) {
	writer := rand.Text()[:16]
	head := &nats.Msg{Subject: s.Subject(kind, name), Data: data, Header: ttlHeader(ttl)}
	head.Header.Set(writerHeader, writer)
	head.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expected.Sequence, 10))
	if len(data) >= compressFrom && kind != Groups {
		head.Data = compress(data)
		head.Header.Set(encodingHeader, "snappy")
	}
	// Each try has parts of its own, so those of failed tries would fill the stream.
	dropOwnParts := func() { s.purge(ctx, s.partSubject(kind, name, writer+".*"), 0) }
	firstPart, err := s.writeParts(ctx, kind, name, head, ttl)
	if err != nil {
		dropOwnParts()
		return Revision{}, err
	}

	unanswered := false
	sequence, err := backoff.RetryWithData(func() (uint64, error) {
		if err := gate(ctx); err != nil {
			return 0, backoff.Permanent(err)
		}
		sequence, err := jsapi.Publish(ctx, s.Conn, head)
		_, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case errors.Is(err, jsapi.ErrMismatch) && unanswered:
			return s.sequenceIfWrittenBy(ctx, head.Subject, writer)
		case errors.Is(err, jsapi.ErrMismatch):
			return 0, backoff.Permanent(ErrLost)
		case refused && !unanswered, s.Conn.IsClosed():
			return 0, backoff.Permanent(err)
		}
		unanswered = unanswered || !errors.Is(err, jsapi.ErrInFlight)
		return sequence, err
	}, backoff.WithContext(jsapi.Backoff(), ctx))
	if err != nil {
		if firstPart > 0 && !unanswered {
			dropOwnParts()
		}
		return Revision{}, fmt.Errorf("save %s record %s: %w", kind, name, err)
	}

	switch {
	case firstPart > 0:
		s.dropParts(ctx, kind, name, firstPart)
	case expected.parted:
		s.dropParts(ctx, kind, name, sequence)
	}
	return Revision{Sequence: sequence, parted: firstPart > 0}, nil
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// compress works in a shared buffer, since that must be as large as the data and the outcome is far smaller.
func compress(data []byte) []byte {
	buffer, _ := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	room := max(s2.MaxEncodedLen(len(data)), 0)
	*buffer = s2.EncodeSnappy(slices.Grow((*buffer)[:0], room)[:room], data)
	return slices.Clone(*buffer)
}

func (s *Store) sequenceIfWrittenBy(ctx context.Context, subject, writer string) (uint64, error) {
	head, err := jsapi.Get(ctx, s.Conn, s.StateStream(), jsapi.Query{LastFor: subject})
	if err != nil {
		return 0, err
	}
	if head == nil || head.Header().Get(writerHeader) != writer {
		return 0, backoff.Permanent(ErrLost)
	}
	return head.Sequence, nil
}

// writeParts moves the body of a head that is too large into parts, and returns the first one's sequence.
func (s *Store) writeParts(ctx context.Context, kind Kind, name string, head *nats.Msg, ttl time.Duration) (first uint64, err error) {
	size := s.PartSize()
	if len(head.Data) <= size {
		return 0, nil
	}
	count := 0
	for part := range slices.Chunk(head.Data, size) {
		subject := s.partSubject(kind, name, head.Header.Get(writerHeader)+"."+strconv.Itoa(count))
		sequence, err := jsapi.Publish(ctx, s.Conn, &nats.Msg{Subject: subject, Data: part, Header: ttlHeader(ttl)})
		if err != nil {
			return 0, fmt.Errorf("save %s record %s: %w", kind, name, err)
		}
		if count++; first == 0 {
			first = sequence
		}
	}
	head.Data = nil
	head.Header.Set(partsHeader, strconv.Itoa(count))
	return first, nil
}

// PartSize is the most that one message should hold.
func (s *Store) PartSize() int {
	return min(maxPartBytes, cmp.Or(int(s.Conn.MaxPayload())/2, maxPartBytes))
}

// Discard deletes, in the background, the records whose names match a filter and that were written before a sequence.
func (s *Store) Discard(kind Kind, names string, before uint64) {
	go s.purge(context.Background(), s.Subject(kind, names), before)
}

// dropParts deletes the parts written before a sequence. Whoever wrote them can no longer win a swap.
// Any that a failure leaves behind go with the next call.
func (s *Store) dropParts(ctx context.Context, kind Kind, name string, before uint64) {
	s.purge(ctx, s.partSubject(kind, name, ">"), before)
}

// purge deletes what matches a filter: all of it if before is zero.
func (s *Store) purge(ctx context.Context, filter string, before uint64) {
	_ = jsapi.Purge(ctx, s.Conn, s.StateStream(), filter, before)
}

// Put writes a small record whatever its revision, trying once.
func (s *Store) Put(ctx context.Context, kind Kind, name string, data []byte, ttl time.Duration) (Revision, error) {
	sequence, err := jsapi.Publish(ctx, s.Conn, &nats.Msg{Subject: s.Subject(kind, name), Data: data, Header: ttlHeader(ttl)})
	if err != nil {
		return Revision{}, fmt.Errorf("save %s record %s: %w", kind, name, err)
	}
	return Revision{Sequence: sequence}, nil
}

func ttlHeader(ttl time.Duration) nats.Header {
	if ttl == 0 {
		return nats.Header{}
	}
	return nats.Header{jetstream.MsgTTLHeader: {max(ttl, time.Second).String()}}
}
