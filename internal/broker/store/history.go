package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// DefaultHistoryRetention is how long the history is kept.
const DefaultHistoryRetention = 400 * 24 * time.Hour

// ErrNoHistory means that NATS has refused this worker a permission that the history needs, and is not asked again.
var ErrNoHistory = errors.New("the history is off")

// ensureHistory never fails, since scaling does not need the history. What is wrong with it is advice.
func (u *upkeep) ensureHistory(ctx context.Context) {
	var err error
	if u.historyDenied.Load() == nil {
		u.found.History, err = u.ensure(ctx, cmp.Or(u.options.HistoryRetention, keepAge), jetstream.StreamConfig{
			Name: u.Namespace.HistoryStream(), Subjects: []string{u.Namespace.HistorySubject("*")}, Description: "scaler: the lives of machines",
			MaxAge: cmp.Or(u.options.HistoryRetention, DefaultHistoryRetention), Discard: jetstream.DiscardOld,
		})
		err = u.noteHistoryDenial(err)
	}
	if denial := u.historyDenied.Load(); denial != nil {
		u.found.Advice = append(u.found.Advice, fmt.Sprintf("the history is off until this worker is restarted with permission to publish to %s, "+
			"and to $JS.API.STREAM.{INFO,CREATE,UPDATE,MSG.GET}.%s: %v", u.Namespace.HistorySubject("*"), u.Namespace.HistoryStream(), *denial))
	} else if err != nil && ctx.Err() == nil {
		u.found.Advice = append(u.found.Advice, fmt.Sprint("the history may not be kept: ", Explain(err)))
	}
}

func (s *Store) noteHistoryDenial(err error) error {
	if jsapi.Denied(err) {
		s.historyDenied.CompareAndSwap(nil, &err)
		return ErrNoHistory
	}
	return err
}

func (s *Store) historyCall(ctx context.Context, mention string, call func(context.Context) error) error {
	if s.historyDenied.Load() != nil {
		return ErrNoHistory
	}
	return s.noteHistoryDenial(s.Conn.UnlessDenied(ctx, mention, call))
}

// AppendHistory adds a message to a group's history if the last one there has a sequence, and returns ErrLost if not.
func (s *Store) AppendHistory(ctx context.Context, group string, last uint64, body []byte) (sequence uint64, err error) {
	message := &nats.Msg{
		Subject: s.Namespace.HistorySubject(group), Data: body,
		Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(last, 10)}},
	}
	err = s.historyCall(ctx, s.Namespace.HistorySubject(""), func(ctx context.Context) error {
		sequence, err = jsapi.Publish(ctx, s.Conn, message)
		return err
	})
	if errors.Is(err, jsapi.ErrMismatch) {
		err = ErrLost
	}
	return sequence, err
}

// LastHistory returns the last message of a group's history, or a sequence of zero.
func (s *Store) LastHistory(ctx context.Context, group string) (sequence uint64, body []byte, err error) {
	stream := s.Namespace.HistoryStream()
	err = s.historyCall(ctx, stream, func(ctx context.Context) error {
		message, err := jsapi.Get(ctx, s.Conn, stream, jsapi.Query{LastFor: s.Namespace.HistorySubject(group)})
		if message != nil {
			sequence, body = message.Sequence, message.Data
		}
		return err
	})
	return sequence, body, err
}
