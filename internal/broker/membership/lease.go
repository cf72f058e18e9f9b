package membership

import (
	"cmp"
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
	// A worker that listens writes a heartbeat each briskBeat. Each lets it act for leastTerm, or longer while NATS is slow.
	briskBeat = 500 * time.Millisecond
	leastTerm = 1250 * time.Millisecond
	// afterlife is how long a heartbeat is kept once it has run out.
	afterlife = time.Minute
	// A catalog is written again well before it would lapse.
	catalogLife    = 24 * time.Hour
	catalogRefresh = time.Hour
)

// ErrLapsed means that a worker's heartbeat was overdue, so that others may have its groups.
var ErrLapsed = errors.New("the worker's heartbeat is overdue")

var errOusted = errors.New("another worker found this one out of reach and took its groups, or the stream of records was purged, deleted or replaced")

// Options describe the worker that joins.
type Options struct {
	Store  *store.Store
	Clock  *clock.Clock
	ID     string
	Lease  time.Duration
	Format int
	// Listens is set if the worker has subscribed to its Subject, so that it can be ousted before its lease has run out.
	Listens bool
	// Catalog returns what the worker serves now.
	Catalog func() Catalog
	// Prepare, if set, runs once NATS has taken a write. If it fails, the other workers never hear of this one.
	Prepare func(context.Context) error
}

// Lease is one unbroken run of a worker's heartbeats. Once it has lapsed it stays so, and the worker joins anew.
type Lease struct {
	Options
	announce chan struct{}

	mu sync.Mutex
	// The worker may start things until sure, and has lost its groups at until. It last came to be sure again at resumed.
	sure, until, resumed time.Time
	// renewed is closed and replaced when those change.
	renewed chan struct{}
	// stamp is NATS's time of the last heartbeat, which was stored by stampedBy on the local clock.
	stamp, stampedBy time.Time
	digest           string
	catalog          Catalog

	// The rest belongs to Join, and then to Keep.
	catalogWritten time.Time
	beats          uint64
	revision       store.Revision
}

// Join writes a worker's first heartbeat.
func Join(ctx context.Context, options Options) (*Lease, error) {
	lease := &Lease{Options: options, announce: make(chan struct{}, 1), renewed: make(chan struct{})}
	if err := lease.writeCatalog(ctx); err != nil {
		return nil, err
	}
	if options.Prepare != nil {
		if err := options.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	// An earlier try may have left a heartbeat, so this one is no swap. Having no term, it cannot have been ousted.
	if err := lease.beat(ctx, 0); err != nil {
		return nil, err
	}
	return lease, lease.syncClock(ctx, time.Now())
}

// Listed reports whether the stream still has the worker's catalog, without which no other worker can join.
func (l *Lease) Listed(ctx context.Context) (bool, error) {
	digest, _ := l.served()
	names, err := l.Store.Names(ctx, store.Configs)
	return slices.Contains(names, digest), err
}

// Valid reports whether the lease has yet to run out. It reads the monotonic clock, so a worker that was frozen knows at once.
func (l *Lease) Valid() bool { return l.left() > 0 }

// Sure reports whether no other worker can have taken this one's groups, so that it may act on them.
func (l *Lease) Sure() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.sure)
}

// Await returns nil once the worker is Sure, and ErrLapsed if it never will be again.
func (l *Lease) Await(ctx context.Context) error {
	for {
		l.mu.Lock()
		sure, left, renewed := time.Now().Before(l.sure), time.Until(l.until), l.renewed
		l.mu.Unlock()
		if sure {
			return nil
		} else if left <= 0 {
			return ErrLapsed
		}
		select {
		case <-renewed:
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Lease) lastResumed() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.resumed
}

func (l *Lease) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.until)
}

// Alive asks the stream's leader whether another worker's heartbeat is current. For one that was ousted, it also
// returns when its lease would have run out, on NATS's clock.
func (l *Lease) Alive(ctx context.Context, id string) (alive bool, lapses time.Time, err error) {
	asked := time.Now()
	record, err := l.Store.Load(ctx, store.Workers, id)
	var beat heartbeat
	if err != nil || json.Unmarshal(record.Data, &beat) != nil {
		return false, lapses, err
	}
	if beat.Ousted {
		lapses = record.Time.Add(beat.Lease)
	}
	return !beat.gone() && l.localTime(record.Time).Add(beat.Lease).After(asked), lapses, nil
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
	defer l.end()
	interval := l.Lease / beatsPerLease
	if l.Listens {
		interval = min(interval, briskBeat)
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for term := leastTerm; ; {
		began := time.Now()
		valid, cancel := context.WithTimeout(ctx, l.left())
		err := backoff.Retry(func() error { return l.renew(valid, term) }, backoff.WithContext(jsapi.Backoff(), valid))
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errOusted):
			return err
		case err != nil:
			return ErrLapsed
		}
		// A term must see the next heartbeat land.
		stored := time.Now()
		term = leastTerm + 2*stored.Sub(began)
		if l.Sure() && stored.Sub(l.stampedBy) >= l.Lease/beatsPerLease {
			// The last reading serves if this one fails, and the next heartbeat must not wait for it.
			reading, cancel := context.WithTimeout(ctx, min(term/2, l.Lease/beatsPerLease))
			_ = l.syncClock(reading, stored)
			cancel()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-l.announce:
			l.catalogWritten = time.Time{}
		}
	}
}

func (l *Lease) renew(ctx context.Context, term time.Duration) error {
	if !l.Valid() {
		return backoff.Permanent(ErrLapsed)
	}
	if time.Since(l.catalogWritten) > catalogRefresh {
		if err := l.writeCatalog(ctx); err != nil {
			return err
		}
	}
	if !l.Listens {
		term = 0
	}
	return l.beat(ctx, min(term, l.Lease))
}

// beat writes a heartbeat that lets the worker act for a term, or for the whole lease if that is zero.
func (l *Lease) beat(ctx context.Context, term time.Duration) (err error) {
	l.beats++
	sent, data := time.Now(), l.encode(heartbeat{Number: l.beats, Term: term})
	sure := sent.Add(cmp.Or(term, l.Lease))
	l.mu.Lock()
	// It may land without saying so, and cut a longer term short.
	if sure.Before(l.sure) {
		l.sure = sure
	}
	l.mu.Unlock()

	var revision store.Revision
	if term == 0 {
		// A beat that is lost must leave time for another.
		try, cancel := context.WithTimeout(ctx, l.Lease/3)
		defer cancel()
		revision, err = l.Store.Put(try, store.Workers, l.ID, data, l.Lease+afterlife)
	} else {
		revision, err = l.Store.Swap(ctx, store.Workers, l.ID, l.revision, data, l.Lease+afterlife)
	}
	if errors.Is(err, store.ErrLost) {
		return backoff.Permanent(errOusted)
	} else if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !l.until.IsZero() && now.After(l.sure) {
		// Others may have found the last beat overdue before this one landed.
		if l.resumed = now; now.After(l.until) {
			return backoff.Permanent(ErrLapsed)
		}
	}
	l.revision = revision
	l.setLocked(sure, sent.Add(l.Lease))
	return nil
}

func (l *Lease) setLocked(sure, until time.Time) {
	close(l.renewed)
	l.sure, l.until, l.renewed = sure, until, make(chan struct{})
}

func (l *Lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLocked(time.Now(), time.Now())
}

// syncClock reads NATS's time from the last heartbeat, which was stored by a local time.
func (l *Lease) syncClock(ctx context.Context, stored time.Time) error {
	record, err := l.Store.Load(ctx, store.Workers, l.ID)
	if err != nil || record.Revision != l.revision {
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
	l.end()
	// The mark of an ousting says as much, and also how long its calls may yet land.
	if _, lapses, err := l.Alive(ctx, l.ID); err != nil || !lapses.IsZero() {
		return err
	}
	_, err := l.Store.Put(ctx, store.Workers, l.ID, l.encode(heartbeat{Left: true}), l.Lease+afterlife)
	return err
}

func (l *Lease) encode(beat heartbeat) []byte {
	beat.ID, beat.Lease, beat.Format = l.ID, l.Lease, l.Format
	beat.Catalog, _ = l.served()
	// Text and numbers always encode.
	data, _ := json.Marshal(beat)
	return data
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
