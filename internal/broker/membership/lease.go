package membership

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
)

const (
	beatsPerLease = 5
	// A catalog is written again well before it would lapse.
	catalogLife    = 24 * time.Hour
	catalogRefresh = time.Hour
)

// ErrLapsed means that a worker's heartbeat was overdue, so that others may have its groups.
var ErrLapsed = errors.New("the worker's heartbeat is overdue")

// Options describe the worker that joins.
type Options struct {
	Store  *store.Store
	Clock  *clock.Clock
	ID     string
	Lease  time.Duration
	Format int
	// Catalog returns what the worker serves now.
	Catalog func() Catalog
	// Prepare, if set, runs once NATS has taken a write. If it fails, the other workers never hear of this one.
	Prepare func(context.Context) error
}

// Lease is one unbroken run of a worker's heartbeats. Once it has lapsed it stays so, and the worker joins anew.
type Lease struct {
	Options
	announce chan struct{}

	mu    sync.Mutex
	until time.Time
	// stamp is NATS's time of the last heartbeat, which was stored by stampedBy on the local clock.
	stamp, stampedBy time.Time
	digest           string
	catalog          Catalog

	catalogWritten time.Time
}

// Join writes a worker's first heartbeat.
func Join(ctx context.Context, options Options) (*Lease, error) {
	lease := &Lease{Options: options, announce: make(chan struct{}, 1)}
	if err := lease.writeCatalog(ctx); err != nil {
		return nil, err
	}
	if options.Prepare != nil {
		if err := options.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	return lease, lease.beat(ctx)
}

// Listed reports whether the stream still has the worker's catalog, without which no other worker can join.
func (l *Lease) Listed(ctx context.Context) (bool, error) {
	digest, _ := l.served()
	names, err := l.Store.Names(ctx, store.Configs)
	return slices.Contains(names, digest), err
}

// Valid reports whether the worker may start a provider call. It reads the monotonic clock, so a worker that
// was frozen knows at once.
func (l *Lease) Valid() bool { return l.left() > 0 }

func (l *Lease) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.until)
}

// Alive asks the stream's leader whether another worker's heartbeat is current.
func (l *Lease) Alive(ctx context.Context, id string) (bool, error) {
	asked := time.Now()
	record, err := l.Store.Load(ctx, store.Workers, id)
	var beat heartbeat
	if err != nil || json.Unmarshal(record.Data, &beat) != nil {
		return false, err
	}
	return !beat.Left && l.localTime(record.Time).Add(beat.Lease).After(asked), nil
}

// Announce tells the other workers that the catalog has changed.
func (l *Lease) Announce() {
	select {
	case l.announce <- struct{}{}:
	default:
	}
}

// Keep renews the lease until ctx ends or it lapses.
func (l *Lease) Keep(ctx context.Context) error {
	ticker := time.NewTicker(l.Lease / beatsPerLease)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-l.announce:
			l.catalogWritten = time.Time{}
		}
		valid, cancel := context.WithTimeout(ctx, l.left())
		err := backoff.Retry(func() error { return l.renew(valid) }, backoff.WithContext(jsapi.Backoff(), valid))
		cancel()
		if err != nil && ctx.Err() == nil {
			return ErrLapsed
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	if !l.Valid() {
		return backoff.Permanent(ErrLapsed)
	}
	// A beat that is lost must leave time for another.
	ctx, cancel := context.WithTimeout(ctx, l.Lease/3)
	defer cancel()
	if time.Since(l.catalogWritten) > catalogRefresh {
		if err := l.writeCatalog(ctx); err != nil {
			return err
		}
	}
	return l.beat(ctx)
}

func (l *Lease) beat(ctx context.Context) error {
	sent := time.Now()
	if err := l.put(ctx, false); err != nil {
		return err
	}
	stored := time.Now()
	l.mu.Lock()
	// Others may have found the last beat overdue before this one landed.
	lapsed := !l.until.IsZero() && stored.After(l.until)
	if !lapsed {
		l.until = sent.Add(l.Lease)
	}
	l.mu.Unlock()
	if lapsed {
		return backoff.Permanent(ErrLapsed)
	}

	record, err := l.Store.Load(ctx, store.Workers, l.ID)
	if err != nil || record.Data == nil {
		return errors.Join(errors.New("read the heartbeat back"), err)
	}
	l.Clock.Sync(record.Time)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stamp, l.stampedBy = record.Time, stored
	return nil
}

// Leave tells the other workers to take the groups now. The worker must have stopped its provider calls.
func (l *Lease) Leave(ctx context.Context) error {
	l.mu.Lock()
	l.until = time.Now()
	l.mu.Unlock()
	return l.put(ctx, true)
}

func (l *Lease) put(ctx context.Context, left bool) error {
	digest, _ := l.served()
	data, err := json.Marshal(heartbeat{ID: l.ID, Lease: l.Lease, Format: l.Format, Catalog: digest, Left: left})
	if err == nil {
		_, err = l.Store.Put(ctx, store.Workers, l.ID, data, l.Lease+time.Minute)
	}
	return err
}

func (l *Lease) served() (string, Catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.digest, l.catalog
}

func (l *Lease) writeCatalog(ctx context.Context) error {
	catalog := l.Catalog()
	digest, data := catalog.encode()
	record, err := l.Store.Load(ctx, store.Configs, digest)
	if err == nil {
		_, err = l.Store.Swap(ctx, store.Configs, digest, record.Revision, data, catalogLife)
	}
	// A catalog is named by its content, so whoever won the swap wrote the same.
	if err != nil && !errors.Is(err, store.ErrLost) {
		return err
	}
	l.catalogWritten = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.digest, l.catalog = digest, catalog
	return nil
}

// localTime converts a timestamp of the state stream to the local clock, erring late.
func (l *Lease) localTime(stamp time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stampedBy.Add(stamp.Sub(l.stamp))
}
