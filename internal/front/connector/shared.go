package connector

import (
	"context"
	"sync"
)

// Shared is a read that callers share. Each gets one that began after its call, so none sees an older world than its
// own read would have, and a thousand machines that ask together cost a few reads.
type Shared[T any] struct {
	read func(context.Context) (T, error)
	turn sync.Mutex

	mu   sync.Mutex
	next *reading[T]
}

type reading[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Share makes a read shared. Callers must not change what it returns.
func Share[T any](read func(context.Context) (T, error)) *Shared[T] { return &Shared[T]{read: read} }

// Get waits for the next read.
func (s *Shared[T]) Get(ctx context.Context) (value T, err error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &reading[T]{done: make(chan struct{})}
		go s.run(context.WithoutCancel(ctx), s.next)
	}
	r := s.next
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (s *Shared[T]) run(ctx context.Context, r *reading[T]) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	s.next = nil
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r.value, r.err = s.read(ctx)
	close(r.done)
}
