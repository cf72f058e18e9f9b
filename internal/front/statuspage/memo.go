package statuspage

import (
	"context"
	"sync"
	"time"
)

const (
	// A reading is used for restFactor times as long as it took, so polling keeps the gateway busy for at most that part of its time.
	restFactor = 20
	// unchangedFor is how long a reading is used while its version stays the same: streams drop messages without a word.
	unchangedFor = time.Minute
	readWithin   = 2 * time.Minute
	// refreshWait is how long a browser waits for a new reading before it gets the last.
	refreshWait = time.Second
	// These hold for each memo.
	keptReadings, concurrentReadings = 256, 2
)

// memo shares readings of one kind among browsers, and bounds what they cost however long the streams are.
type memo[T any] struct {
	// ctx is the page's: a reading outlasts the request that began it, for the next.
	ctx      context.Context
	slots    chan struct{}
	mu       sync.Mutex
	readings map[string]*reading[T]
}

type reading[T any] struct {
	value   T
	err     error
	version int64
	// at is zero until the first has ended, and underWay is closed when the next has.
	at, restsUntil, asked time.Time
	underWay              chan struct{}
}

func newMemo[T any](ctx context.Context) *memo[T] {
	return &memo[T]{ctx: ctx, slots: make(chan struct{}, concurrentReadings), readings: map[string]*reading[T]{}}
}

// get returns errSlow if ctx ends before there is a reading. A version that is not zero changes whenever what is read does.
// The value is shared, and must not be changed.
func (m *memo[T]) get(ctx context.Context, key string, version int64, read func(context.Context) (T, error)) (value T, err error) {
	m.mu.Lock()
	r := m.find(key)
	unchanged := version != 0 && version == r.version && r.err == nil && time.Since(r.at) < unchangedFor
	if r.asked = time.Now(); r.underWay == nil && !unchanged && r.asked.After(r.restsUntil) {
		r.underWay = make(chan struct{})
		go m.refresh(r, version, read)
	}
	underWay, known := r.underWay, !r.at.IsZero()
	m.mu.Unlock()

	if underWay != nil {
		var enough <-chan time.Time
		if known {
			enough = time.After(refreshWait)
		}
		select {
		case <-underWay:
		case <-enough:
		case <-ctx.Done():
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.at.IsZero() {
		return value, errSlow
	}
	return r.value, r.err
}

// find makes room by forgetting the reading that was asked for longest ago.
func (m *memo[T]) find(key string) *reading[T] {
	if m.readings[key] != nil {
		return m.readings[key]
	}
	if len(m.readings) >= keptReadings {
		oldest, asked := "", time.Now()
		for other, r := range m.readings {
			if r.asked.Before(asked) {
				oldest, asked = other, r.asked
			}
		}
		delete(m.readings, oldest)
	}
	m.readings[key] = &reading[T]{}
	return m.readings[key]
}

// refresh gives up if it gets no slot while its browser waits, so that no queue builds up. The next request asks again.
func (m *memo[T]) refresh(r *reading[T], version int64, read func(context.Context) (T, error)) {
	select {
	case m.slots <- struct{}{}:
		ctx, cancel := context.WithTimeout(m.ctx, readWithin)
		defer cancel()
		began := time.Now()
		value, err := read(ctx)
		<-m.slots
		m.mu.Lock()
		r.value, r.err, r.version, r.at = value, err, version, time.Now()
		// A failure is often a wait for NATS, which cost nothing.
		rest := r.at.Sub(began)
		if err == nil {
			rest *= restFactor
		}
		r.restsUntil = r.at.Add(max(freshFor, rest))
	case <-time.After(answerWithin):
		m.mu.Lock()
	}
	defer m.mu.Unlock()
	close(r.underWay)
	r.underWay = nil
}
