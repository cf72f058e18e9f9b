// Package memory keeps, for a while, what a provider has learnt.
package memory

import (
	"maps"
	"sync"
	"time"
)

// Map is a map whose entries lapse.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]remembered[V]
	swept   time.Time
}

type remembered[V any] struct {
	value V
	until time.Time
}

// Get also returns a value that has lapsed, while it is still there.
func (m *Map[K, V]) Get(key K) (value V, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.entries[key]
	return entry.value, time.Now().Before(entry.until)
}

// Put keeps a value for its life.
func (m *Map[K, V]) Put(key K, value V, life time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]remembered[V]{}
	}
	now := time.Now()
	if now.Sub(m.swept) > time.Minute {
		m.swept = now
		maps.DeleteFunc(m.entries, func(_ K, entry remembered[V]) bool { return now.After(entry.until) })
	}
	m.entries[key] = remembered[V]{value, now.Add(life)}
}

// Forget ends it early.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
