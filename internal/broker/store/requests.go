package store

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// maxBatchBytes ends a read of a group's requests early.
const maxBatchBytes = 4 << 20

// Request is a message of the requests stream.
type Request struct {
	Sequence uint64
	Time     time.Time
	Subject  string
	Header   nats.Header
	Body     []byte
}

// Decode reads a request of the stream that has had these generations.
func (s *Store) Decode(request Request, generations Generations) events.Envelope {
	return s.Namespace.Decode(events.Message{
		Subject: request.Subject, Header: request.Header, Body: request.Body,
		FallbackID: idempotency.SequenceID(generations.at(request.Time), request.Sequence),
	})
}

// RequestSubjects lists every subject that holds a request.
func (s *Store) RequestSubjects(ctx context.Context) ([]string, error) {
	return s.subjects(ctx, s.Namespace.RequestsStream(), s.AllRequests())
}

// GroupsAskedBy lists the groups, real or not, for which the stream holds a request on a source's subject.
func (s *Store) GroupsAskedBy(ctx context.Context, source string) ([]string, error) {
	subjects, err := s.subjects(ctx, s.Namespace.RequestsStream(), s.Namespace.RequestSubject("*", source))
	for i, subject := range subjects {
		tokens := strings.Split(subject, ".")
		subjects[i] = tokens[len(tokens)-2]
	}
	return subjects, err
}

// AllRequests is the filter that matches every request.
func (s *Store) AllRequests() string { return string(s.Namespace) + ".request.>" }

// RequestsAt reads requests by sequence. Those that the stream no longer has are left out.
func (s *Store) RequestsAt(ctx context.Context, sequences ...uint64) ([]Request, error) {
	queries := make([]jsapi.Query, len(sequences))
	for i, sequence := range sequences {
		queries[i].Sequence = sequence
	}
	found, err := jsapi.GetAll(ctx, s.Conn, s.Namespace.RequestsStream(), queries)
	var requests []Request
	for _, message := range found {
		if message != nil {
			requests = append(requests, asRequest(message))
		}
	}
	return requests, err
}

// RequestFrom reads the first request from a sequence on, of any group. It returns the zero Request if there is none.
func (s *Store) RequestFrom(ctx context.Context, sequence uint64) (Request, error) {
	message, err := jsapi.Get(ctx, s.Conn, s.Namespace.RequestsStream(), jsapi.Query{Sequence: sequence, NextFor: ">"})
	if message == nil {
		return Request{}, err
	}
	return asRequest(message), nil
}

// Requests reads a group's next requests after a sequence from the leader, in order and with none left out.
// It returns at most limit, and none only if there were none when it began. The group is as its subject spells it.
//
// It uses single gets, because a batched get holds a lock that stalls every publisher.
func (s *Store) Requests(ctx context.Context, group string, after uint64, limit int) ([]Request, error) {
	stream := s.Namespace.RequestsStream()
	subject := string(s.Namespace) + ".request." + searchable(group)
	filters := []string{subject}
	if !strings.Contains(group, ".") && group != ">" {
		filters = append(filters, subject+".*")
	}

	// The filters are read at different moments, so "no more" from one holds only up to where the stream ended
	// before it was asked. Anything later waits for the next call.
	last, err := jsapi.Newest(ctx, s.Conn, stream, s.AllRequests())
	if err != nil || last == nil || last.Sequence <= after {
		return nil, err
	}
	queries := make([]jsapi.Query, len(filters))
	for i, filter := range filters {
		queries[i] = jsapi.Query{Sequence: after + 1, NextFor: filter}
	}
	heads, err := jsapi.GetAll(ctx, s.Conn, stream, queries)
	if err != nil {
		return nil, err
	}

	var requests []Request
	for size := 0; len(requests) < limit && size < maxBatchBytes; {
		first := earliest(heads)
		if first < 0 || heads[first].Sequence > last.Sequence {
			break
		}
		head := heads[first]
		// A malformed group may spell a wildcard, and its filters then match other groups too.
		if _, spelled := s.Namespace.GroupOf(head.Subject); spelled == group {
			requests = append(requests, asRequest(head))
			size += len(head.Data)
		}
		heads[first], err = jsapi.Get(ctx, s.Conn, stream, jsapi.Query{Sequence: head.Sequence + 1, NextFor: filters[first]})
		if err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// AsRead is a subject as a read from the stream returns it: JetStream's API speaks JSON, which replaces each byte
// that is not UTF-8. A request must have one subject, and so one identity, however it reaches a worker.
func AsRead(subject string) string {
	if utf8.ValidString(subject) {
		return subject
	}
	return string([]rune(subject))
}

// searchable puts a wildcard for each token whose bytes may have been replaced.
func searchable(group string) string {
	tokens := strings.Split(group, ".")
	for i, token := range tokens {
		if strings.ContainsRune(token, utf8.RuneError) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}

func earliest(heads []*jsapi.Message) int {
	first := -1
	for i, head := range heads {
		if head != nil && (first < 0 || head.Sequence < heads[first].Sequence) {
			first = i
		}
	}
	return first
}

func asRequest(message *jsapi.Message) Request {
	return Request{Sequence: message.Sequence, Time: message.Time, Subject: message.Subject, Header: message.Header(), Body: message.Data}
}
