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

// AsRead is a subject as a read from the stream returns it: JetStream's API speaks JSON, which replaces each byte
// that is not UTF-8. A request must have one subject, and so one identity, however it reaches a worker.
func AsRead(subject string) string {
	if utf8.ValidString(subject) {
		return subject
	}
	return string([]rune(subject))
}

func asRequest(message *jsapi.Message) Request {
	return Request{Sequence: message.Sequence, Time: message.Time, Subject: message.Subject, Header: message.Header(), Body: message.Data}
}
