package engine

import (
	"context"
	"sync"

	"github.com/scaler/scaler/pkg/events"
)

// So many shared reads run at once. A lookup of more keys than sharedKeys is a batch by itself, and would only hold others up.
const sharedReads, sharedKeys = 2, 16

// lookups lets groups that ask at the same moment share one read of the results, which costs the server little more
// than each one's would. A lookup joins only a read that has yet to begin.
type lookups struct {
	// ctx is the session's, so that a group which is let go fails no other.
	ctx    context.Context
	read   func(context.Context, []events.Key) (map[events.Key]string, error)
	places chan struct{}

	mu   sync.Mutex
	next *sharedRead
}

type sharedRead struct {
	keys []events.Key
	// done is closed once the rest is set.
	done  chan struct{}
	ended map[events.Key]string
	err   error
}

// Lookup may return other groups' keys too.
func (l *lookups) Lookup(ctx context.Context, keys []events.Key) (map[events.Key]string, error) {
	if len(keys) > sharedKeys {
		return l.read(ctx, keys)
	}
	l.mu.Lock()
	first := l.next == nil
	if first {
		l.next = &sharedRead{done: make(chan struct{})}
	}
	shared := l.next
	shared.keys = append(shared.keys, keys...)
	l.mu.Unlock()
	if first {
		l.run(shared)
	}
	if <-shared.done; shared.err != nil && len(shared.keys) > len(keys) {
		// The fault may be in another group's result.
		return l.read(ctx, keys)
	}
	return shared.ended, shared.err
}

func (l *lookups) run(shared *sharedRead) {
	defer close(shared.done)
	// Every read ends with the session, so this wait does too.
	l.places <- struct{}{}
	defer func() { <-l.places }()
	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()
	// A panic must not read as a miss.
	shared.err = context.Canceled
	shared.ended, shared.err = l.read(l.ctx, shared.keys)
}
