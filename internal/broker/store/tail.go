package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// Tail reads what is new on some subjects of a stream, from its leader. Unlike a consumer's silence, its finding
// nothing proves that there was nothing. It keeps its place when it is interrupted.
type Tail struct {
	store          *Store
	stream, filter string
	created        time.Time
	// next is the first sequence not looked at. It is zero until the tail has a place.
	next uint64
}

// Tail contacts nothing.
func (s *Store) Tail(stream, filter string) Tail {
	return Tail{store: s, stream: stream, filter: filter}
}

// Info describes the tail's stream.
func (t *Tail) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	return t.store.Info(ctx, t.stream)
}

// SkipAll puts the tail after all that a stream held.
func (t *Tail) SkipAll(info *jetstream.StreamInfo) {
	t.created, t.next = info.Created, info.State.LastSeq+1
}

// Lost reports whether the stream was made again, or restored from a backup, since the tail got its place.
func (t *Tail) Lost(info *jetstream.StreamInfo) bool {
	return t.next != 0 && (!info.Created.Equal(t.created) || info.State.LastSeq+1 < t.next)
}

// Seek gives a tail that has no place one at the first message stored since a time.
func (t *Tail) Seek(ctx context.Context, info *jetstream.StreamInfo, since time.Time) error {
	if t.next != 0 {
		return nil
	}
	low, high := max(info.State.FirstSeq, 1), info.State.LastSeq+1
	for low < high {
		middle := low + (high-low)/2
		message, err := jsapi.Get(ctx, t.store.Conn, t.stream, jsapi.Query{Sequence: middle, NextFor: ">"})
		switch {
		case err != nil:
			return err
		case message != nil && message.Time.Before(since):
			low = message.Sequence + 1
		default:
			high = middle
		}
	}
	t.created, t.next = info.Created, low
	return nil
}

// ReadTo visits every message up to a sequence that the stream has reached.
func (t *Tail) ReadTo(ctx context.Context, last uint64, visit func(*jsapi.Message)) error {
	for t.next <= last {
		found, err := t.step(ctx, visit)
		if err != nil {
			return err
		}
		if !found {
			// Other subjects' messages need not be searched again.
			t.next = last + 1
		}
	}
	return nil
}

// ReadAll visits every message that is stored when it is called.
func (t *Tail) ReadAll(ctx context.Context, visit func(*jsapi.Message)) error {
	for {
		if found, err := t.step(ctx, visit); err != nil || !found {
			return err
		}
	}
}

func (t *Tail) step(ctx context.Context, visit func(*jsapi.Message)) (found bool, err error) {
	message, err := jsapi.Get(ctx, t.store.Conn, t.stream, jsapi.Query{Sequence: t.next, NextFor: t.filter})
	if err != nil || message == nil {
		return false, err
	}
	visit(message)
	t.next = message.Sequence + 1
	return true, nil
}
