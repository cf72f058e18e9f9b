package ec2

import (
	"maps"
	"sync"
	"time"
)

// memory is a map whose entries lapse.
type memory[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]remembered[V]
	swept   time.Time
}

type remembered[V any] struct {
	value V
	until time.Time
}

// get also returns a value that has lapsed, while it is still there.
func (m *memory[K, V]) get(key K) (value V, current bool) {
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
	if now.Sub(m.swept) > time.Minute {
		m.swept = now
		maps.DeleteFunc(m.entries, func(_ K, entry remembered[V]) bool { return now.After(entry.until) })
	}
	m.entries[key] = remembered[V]{value, now.Add(life)}
}

func (m *memory[K, V]) forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
