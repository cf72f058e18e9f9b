package kit

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/scaler/scaler/pkg/providers"
)

// source is an API whose every read waits first for budget and then for its reply, which is the read's number.
type source struct {
	Coalescer[string, int]
	budget, reply chan struct{}
	reads         [][]string
}

type answer struct {
	read int
	err  error
}

func withSource(t *testing.T, test func(*testing.T, *source)) {
	synctest.Test(t, func(t *testing.T) { test(t, &source{budget: make(chan struct{}), reply: make(chan struct{})}) })
}

func await(ctx context.Context, event chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func allow(events ...chan struct{}) {
	for _, event := range events {
		event <- struct{}{}
		synctest.Wait()
	}
}

func (s *source) fetch(ctx context.Context, keys []string) (map[string]int, error) {
	if err := admit(ctx, providers.Account{Gate: func(ctx context.Context) error { return await(ctx, s.budget) }}); err != nil {
		return nil, err
	}
	s.reads = append(s.reads, keys)
	values := map[string]int{}
	for _, key := range keys {
		values[key] = len(s.reads)
	}
	return values, await(ctx, s.reply)
}

func start(call func() (int, error)) <-chan answer {
	done := make(chan answer, 1)
	go func() {
		read, err := call()
		done <- answer{read, err}
	}()
	synctest.Wait()
	return done
}

func (s *source) ask(ctx context.Context, key string) <-chan answer {
	return start(func() (int, error) { return s.DoBatch(ctx, key, s.fetch) })
}

func expectRead(t *testing.T, want int, callers ...<-chan answer) {
	t.Helper()
	for i, caller := range callers {
		if got := <-caller; got != (answer{read: want}) {
			t.Errorf("caller %d got %+v, want read %d", i, got, want)
		}
	}
}

func TestCallersJoinAReadOnlyBeforeItIsSent(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		first, joined, other := s.ask(t.Context(), "a"), s.ask(t.Context(), "a"), s.ask(t.Context(), "b")
		allow(s.budget)
		late, later := s.ask(t.Context(), "a"), s.ask(t.Context(), "a")
		allow(s.reply, s.budget, s.reply)
		expectRead(t, 1, first, joined)
		expectRead(t, 2, other, late, later)
		if !slices.Equal(s.reads[1], []string{"b", "a"}) || len(s.lanes) > 0 {
			t.Errorf("reads %v, lanes %v", s.reads, s.lanes)
		}
	})
}

func TestLeavingFailsNobodyElse(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		ctx, cancel := context.WithCancel(t.Context())
		leader, joined := s.ask(ctx, "a"), s.ask(t.Context(), "a")
		allow(s.budget)
		cancel()
		if got := <-leader; !errors.Is(got.err, context.Canceled) {
			t.Errorf("the leader got %+v", got)
		}
		allow(s.reply)
		expectRead(t, 1, joined)

		ctx, cancel = context.WithCancel(t.Context())
		leader, queued := s.ask(ctx, "a"), s.ask(t.Context(), "b")
		cancel()
		expectKind(t, (<-leader).err, providers.Busy)
		synctest.Wait()
		allow(s.budget, s.reply)
		expectRead(t, 2, queued)
	})
}

func TestAFetchThatReadThroughAnotherTakesOnNobody(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		var outer Coalescer[string, int]
		ask := func() (int, error) {
			return outer.Do(t.Context(), "a", func(ctx context.Context) (int, error) {
				read, err := s.DoBatch(ctx, "a", s.fetch)
				return read, errors.Join(err, admit(ctx, providers.Account{}))
			})
		}
		first := start(ask)
		allow(s.budget)
		late := start(ask)
		allow(s.reply, s.budget, s.reply)
		expectRead(t, 1, first)
		expectRead(t, 2, late)
	})
}

func TestKeysAreIndependentAndAPanicIsAnError(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		hung := start(func() (int, error) {
			return s.Do(t.Context(), "a", func(ctx context.Context) (int, error) { return 1, await(ctx, s.reply) })
		})
		_, err := s.Do(t.Context(), "b", func(context.Context) (int, error) { panic("hunter2") })
		expectKind(t, err, providers.Unknown)
		allow(s.reply)
		expectRead(t, 1, hung)
	})
}
