// Package store keeps scaler's streams and the records in them.
package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/pkg/events"
)

// infoTimeout is how long a description may take, unless its caller has a deadline.
const infoTimeout = 5 * time.Second

// Kind is a kind of record. A record's subject is <namespace>.state.<kind>.<name>.
type Kind string

// The kinds of record.
const (
	Groups  Kind = "group"
	Workers Kind = "worker"
	Configs Kind = "config"
	Budgets Kind = "budget"
	Usages  Kind = "usage"
	// Bookmarks are the cursors of groups that have no record.
	Bookmarks Kind = "bookmark"
	// Warnings are those of interruptions, for a few minutes.
	Warnings Kind = "warning"
	// Pages are the parts of the tables of groups.
	Pages Kind = "page"
	parts Kind = "part"
)

// Store is one namespace's streams.
type Store struct {
	Conn      jsapi.Conn
	Namespace events.Namespace
	js        jetstream.JetStream
	// refused holds the updates that NATS would not have and that scaler can do without, so that each is tried once.
	refused sync.Map
	// roomChecked is set once the account's limit has been compared with the streams'.
	roomChecked atomic.Bool
	// historyDenied is the refusal that has turned the history off.
	historyDenied atomic.Pointer[error]
}

// New contacts nothing.
func New(conn jsapi.Conn, namespace events.Namespace) *Store {
	return &Store{Conn: conn, Namespace: namespace, js: conn.JetStream()}
}

// StateStream is the name of the stream that holds the records.
func (s *Store) StateStream() string {
	return strings.TrimSuffix(s.Namespace.RequestsStream(), "REQUESTS") + "STATE"
}

// Subject is where a record is kept. The name may be a wildcard.
func (s *Store) Subject(kind Kind, name string) string {
	return string(s.Namespace) + ".state." + string(kind) + "." + name
}

// Names lists the records of one kind.
func (s *Store) Names(ctx context.Context, kind Kind) ([]string, error) {
	subjects, err := s.subjects(ctx, s.StateStream(), s.Subject(kind, "*"))
	for i, subject := range subjects {
		subjects[i] = strings.TrimPrefix(subject, s.Subject(kind, ""))
	}
	return subjects, err
}

func (s *Store) subjects(ctx context.Context, stream, filter string) ([]string, error) {
	info, err := s.Info(ctx, stream, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	subjects := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

// Info describes one of the streams.
func (s *Store) Info(ctx context.Context, name string, options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo, err error) {
	patience := infoTimeout
	if deadline, set := ctx.Deadline(); set {
		patience = time.Until(deadline)
	}
	var stream jetstream.Stream
	err = s.Conn.Within(ctx, patience, func(ctx context.Context) (err error) {
		if stream, err = s.js.Stream(ctx, name); err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	if err == nil && len(options) > 0 {
		err = s.Conn.Within(ctx, patience, func(ctx context.Context) (err error) {
			info, err = stream.Info(ctx, options...)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	return info, nil
}

// Roam has the connection keep to a server that reaches the streams which work waits for: see [jsapi.Conn.Roam].
func (s *Store) Roam(ctx context.Context, log zerolog.Logger) {
	s.Conn.Roam(ctx, []string{s.StateStream(), s.Namespace.RequestsStream(), s.Namespace.ResultsStream()}, log)
}
