package kit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scaler/scaler/pkg/providers"
)

// Coalescer shares reads among concurrent callers, yet gives none a read that began before its call did.
// Callers that arrive during a fetch share the next one, or that fetch itself if [Transport] has not yet let its
// first request go. A fetch must therefore read only through Transport or a Coalescer, under the context that it
// is given, which ends once all its callers have left.
//
// Any one caller's fetch may run for all, and they get the same value: they must not change it.
// The zero Coalescer is ready for use.
type Coalescer[K comparable, V any] struct {
	mu    sync.Mutex
	lanes map[laneID[K]]*lane[K, V]
}

// Do returns the value of one key. Fetches of different keys run side by side.
func (c *Coalescer[K, V]) Do(ctx context.Context, key K, fetch func(context.Context) (V, error)) (V, error) {
	return c.wait(ctx, laneID[K]{key: key}, key, func(ctx context.Context, _ []K) (map[K]V, error) {
		value, err := fetch(ctx)
		return map[K]V{key: value}, err
	})
}

// DoBatch is Do for an API that describes many keys in one call: one fetch runs at a time, for all the distinct
// keys that wait. A key that it leaves out gets the zero value, and its error goes to every caller.
func (c *Coalescer[K, V]) DoBatch(ctx context.Context, key K, fetch func(ctx context.Context, keys []K) (map[K]V, error)) (V, error) {
	return c.wait(ctx, laneID[K]{batch: true}, key, fetch)
}

type laneID[K comparable] struct {
	key   K
	batch bool
}

// lane is one fetch under way and the callers that came too late for it.
type lane[K comparable, V any] struct {
	riding, queued []*caller[K, V]
	flight         *flight
}

type caller[K comparable, V any] struct {
	ctx   context.Context
	key   K
	fetch func(context.Context, []K) (map[K]V, error)
	done  chan struct{}
	value V
	err   error
}

// flight is what a fetch's context tells the transport.
type flight struct {
	cancel context.CancelFunc
	// depart takes on the queued callers. Only its first call, before anything is read, does so.
	depart    func()
	admitting atomic.Int32
}

type flightKey struct{}

// admit is Account.Admit, which also keeps the fetch that the request belongs to informed.
func admit(ctx context.Context, account providers.Account) error {
	if f, ok := ctx.Value(flightKey{}).(*flight); ok {
		f.admitting.Add(1)
		defer f.admitting.Add(-1)
		defer f.depart()
	}
	return account.Admit(ctx)
}

func (c *Coalescer[K, V]) wait(ctx context.Context, id laneID[K], key K, fetch func(context.Context, []K) (map[K]V, error)) (none V, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if outer, ok := ctx.Value(flightKey{}).(*flight); ok {
		outer.depart()
	}
	me := &caller[K, V]{ctx: ctx, key: key, fetch: fetch, done: make(chan struct{})}
	c.mu.Lock()
	if c.lanes == nil {
		c.lanes = map[laneID[K]]*lane[K, V]{}
	}
	l := c.lanes[id]
	if l == nil {
		l = &lane[K, V]{}
		c.lanes[id] = l
	}
	l.queued = append(l.queued, me)
	if l.flight == nil {
		c.advance(id, l)
	}
	c.mu.Unlock()

	select {
	case <-me.done:
		return me.value, me.err
	case <-ctx.Done():
		return none, c.leave(id, l, me)
	}
}

// leave takes out a caller whose context has ended, and returns its error.
func (c *Coalescer[K, V]) leave(id laneID[K], l *lane[K, V], me *caller[K, V]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	isMe := func(other *caller[K, V]) bool { return other == me }
	l.riding, l.queued = slices.DeleteFunc(l.riding, isMe), slices.DeleteFunc(l.queued, isMe)
	err := me.ctx.Err()
	if l.flight == nil {
		return err
	}
	if l.flight.admitting.Load() > 0 {
		err = providers.Errorf(providers.Busy, "waiting for the account's API budget: %w", err)
	}
	if len(l.riding) == 0 {
		c.advance(id, l)
	}
	return err
}

// advance ends the lane's fetch and starts the next, if anybody waits for one. The lock is held.
func (c *Coalescer[K, V]) advance(id laneID[K], l *lane[K, V]) {
	if l.flight != nil {
		l.flight.cancel()
	}
	l.riding, l.queued, l.flight = l.queued, nil, nil
	if len(l.riding) == 0 {
		delete(c.lanes, id)
		return
	}
	var keys []K
	wanted := map[K]bool{}
	for _, rider := range l.riding {
		if !wanted[rider.key] {
			wanted[rider.key], keys = true, append(keys, rider.key)
		}
	}
	first := l.riding[0]
	ctx, cancel := context.WithCancel(context.WithoutCancel(first.ctx))
	f := &flight{cancel: cancel}
	f.depart = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.flight != f {
			return
		}
		queued := l.queued
		l.queued = nil
		for _, late := range queued {
			if wanted[late.key] {
				l.riding = append(l.riding, late)
			} else {
				l.queued = append(l.queued, late)
			}
		}
	})
	l.flight = f

	go func() {
		values, err := first.run(context.WithValue(ctx, flightKey{}, f), keys)
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.flight != f {
			return
		}
		for _, rider := range l.riding {
			rider.value, rider.err = values[rider.key], err
			close(rider.done)
		}
		c.advance(id, l)
	}()
}

// run fetches on a goroutine where nothing else would stop a panic, whose value may quote a credential.
func (c *caller[K, V]) run(ctx context.Context, keys []K) (values map[K]V, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the provider panicked while reading from its cloud")
		}
	}()
	return c.fetch(ctx, keys)
}
