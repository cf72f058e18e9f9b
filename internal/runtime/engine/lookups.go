package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/scaler/scaler/pkg/events"
)

const (
	// So many small lookups run by themselves, and any more in so many shared reads.
	ownReads, sharedReads = 16, 2
	// A lookup of more keys than this is a batch already.
	smallLookup = 16
)

type lookUp func(context.Context, []events.Key) (map[events.Key]string, error)

// lookups lets groups share one read of the results when many ask at once, which costs the server little more than
// each one's would. A lookup joins only a read that has yet to begin.
type lookups struct {
	// ctx is the session's, so that a group which is let go fails no other.
	ctx context.Context
	// Shared reads have a reader of their own, so as not to queue behind a flooded group's batches.
	read, readShared lookUp
	own, shared      chan struct{}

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

func newLookups(ctx context.Context, read, readShared lookUp) *lookups {
	return &lookups{ctx: ctx, read: read, readShared: readShared, own: make(chan struct{}, ownReads), shared: make(chan struct{}, sharedReads)}
}

// Lookup may return other groups' keys too.
func (l *lookups) Lookup(ctx context.Context, keys []events.Key) (map[events.Key]string, error) {
	if len(keys) <= smallLookup {
		select {
		case l.own <- struct{}{}:
			defer func() { <-l.own }()
		default:
			// If that fails, the fault may be in another group's result.
			if shared := l.share(keys); shared.err == nil {
				return shared.ended, nil
			}
		}
	}
	return l.read(ctx, keys)
}

// share returns a read of some keys, and of whichever come while it waits for a place.
func (l *lookups) share(keys []events.Key) *sharedRead {
	l.mu.Lock()
	first := l.next == nil
	if first {
		// A read that panics must not pass for one that found nothing.
		l.next = &sharedRead{done: make(chan struct{}), err: errors.New("the read did not end")}
	}
	read := l.next
	read.keys = append(read.keys, keys...)
	l.mu.Unlock()
	if !first {
		<-read.done
		return read
	}

	defer close(read.done)
	// Every read ends with the session, so this wait does too.
	l.shared <- struct{}{}
	defer func() { <-l.shared }()
	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()
	read.ended, read.err = l.readShared(l.ctx, read.keys)
	return read
}
