package hetzner

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/scaler/scaler/pkg/providers/kit"
)

// lookupLife is how long a name stands for the same id, and so how late a new snapshot is noticed.
const lookupLife = time.Minute

// memory is a map whose entries lapse.
type memory[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]remembered[V]
}

type remembered[V any] struct {
	value V
	until time.Time
}

func (m *memory[K, V]) get(key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.entries[key]
	return entry.value, time.Now().Before(entry.until)
}

func (m *memory[K, V]) put(key K, value V, life time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]remembered[V]{}
	}
	now := time.Now()
	maps.DeleteFunc(m.entries, func(_ K, entry remembered[V]) bool { return now.After(entry.until) })
	m.entries[key] = remembered[V]{value, now.Add(life)}
}

// lookups spares the budget repeated questions about what seldom changes. Failures are not kept.
type lookups[V any] struct {
	known  memory[string, V]
	shared kit.Coalescer[string, V]
}

func (l *lookups[V]) get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	return l.shared.Do(ctx, key, func(ctx context.Context) (V, error) {
		if value, found := l.known.get(key); found {
			return value, nil
		}
		value, err := fetch(ctx)
		if err == nil {
			l.known.put(key, value, lookupLife)
		}
		return value, err
	})
}
