package hetzner

import (
	"context"
	"time"

	"github.com/scaler/scaler/pkg/providers/internal/memory"
	"github.com/scaler/scaler/pkg/providers/kit"
)

// lookupLife is how long a name stands for the same id, and so how late a new snapshot is noticed.
const lookupLife = time.Minute

// lookups spares the budget repeated questions about what seldom changes. Failures are not kept.
type lookups[V any] struct {
	known  memory.Map[string, V]
	shared kit.Coalescer[string, V]
}

func (l *lookups[V]) get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	return l.shared.Do(ctx, key, func(ctx context.Context) (V, error) {
		if value, found := l.known.Get(key); found {
			return value, nil
		}
		value, err := fetch(ctx)
		if err == nil {
			l.known.Put(key, value, lookupLife)
		}
		return value, err
	})
}
