package store

import (
	"context"
	"slices"
	"strings"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// LoadAll reads every record of one kind. It misses none that exists throughout the call.
func (s *Store) LoadAll(ctx context.Context, kind Kind) ([]Record, error) {
	heads, err := s.heads(ctx, s.Subject(kind, "*"))
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(heads))
	for i, head := range heads {
		if records[i], err = s.open(ctx, kind, strings.TrimPrefix(head.Subject, s.Subject(kind, "")), head); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// heads returns the last message of each subject that matches a filter. It walks the stream, which takes the fewest
// permissions. But a walk never ends while heartbeats come faster than it reads, so once it meets a subject again it
// asks for all of them by name.
func (s *Store) heads(ctx context.Context, filter string) (heads []*jsapi.Message, err error) {
	for next, repeats, askAt := uint64(1), 0, 1; ; {
		head, err := jsapi.Get(ctx, s.Conn, s.StateStream(), jsapi.Query{Sequence: next, NextFor: filter})
		if err != nil || head == nil {
			return heads, err
		}
		next = head.Sequence + 1
		met := slices.IndexFunc(heads, func(m *jsapi.Message) bool { return m.Subject == head.Subject })
		if met < 0 {
			heads = append(heads, head)
			continue
		}
		heads[met] = head
		if repeats++; repeats < askAt {
			continue
		}
		// Where no list can be had, asking must not slow the walk much.
		askAt *= 8
		subjects, whole, err := jsapi.Subjects(ctx, s.Conn, s.StateStream(), filter)
		if err != nil {
			return nil, err
		} else if whole {
			return s.lastOfEach(ctx, subjects)
		}
	}
}

func (s *Store) lastOfEach(ctx context.Context, subjects []string) ([]*jsapi.Message, error) {
	queries := make([]jsapi.Query, len(subjects))
	for i, subject := range subjects {
		queries[i].LastFor = subject
	}
	found, err := jsapi.GetAll(ctx, s.Conn, s.StateStream(), queries)
	return slices.DeleteFunc(found, func(m *jsapi.Message) bool { return m == nil }), err
}
