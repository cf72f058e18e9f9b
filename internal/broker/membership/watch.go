package membership

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
)

// peer is another worker, or this one.
type peer struct {
	heartbeat
	// These are on the local clock, so that no other can shorten a term. Heard is when its Number was first seen.
	heard, expires time.Time
}

// watcher keeps the roster. Heartbeats overheard on their way to the stream can add a worker or keep it alive, which
// is always safe. Only a read from the stream's leader can find one dead.
type watcher struct {
	lease    *Lease
	peers    map[string]peer
	catalogs map[string]Catalog
	// shown is the heartbeats behind the last roster.
	shown   []heartbeat
	scanned time.Time
	// refused is set once NATS has forbidden asking after a worker.
	refused bool
}

// Watch calls changed with the first roster and with every new one, until ctx ends.
func (l *Lease) Watch(ctx context.Context, changed func(Roster)) error {
	overheard := make(chan *nats.Msg, 1024)
	subscription, err := l.Store.Conn.ChanSubscribe(l.Store.Subject(store.Workers, "*"), overheard)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()

	w := &watcher{lease: l, peers: map[string]peer{}, catalogs: map[string]Catalog{}}
	for scan := true; ; {
		err := backoff.Retry(func() error {
			if scan {
				if err := w.scan(ctx); err != nil {
					return err
				}
			}
			// A worker whose catalog cannot be read may be dead by the next try.
			scan = true
			return w.publish(ctx, changed)
		}, backoff.WithContext(jsapi.Backoff(), ctx))
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case message := <-overheard:
			w.overhear(message.Data)
			scan = false
		case <-time.After(w.untilNextScan()):
		}
	}
}

func (w *watcher) overhear(data []byte) {
	var beat heartbeat
	// An ousting is a swap, which may yet be lost.
	if json.Unmarshal(data, &beat) == nil && beat.ID != "" && !beat.Ousted {
		w.learn(beat, time.Now().Add(beat.Lease))
	}
}

// learn takes in a heartbeat. One that is older than the last changes nothing, and nothing brings back a worker that is gone.
func (w *watcher) learn(beat heartbeat, expires time.Time) peer {
	p := w.peers[beat.ID]
	if !p.gone() && (beat.gone() || beat.Number > p.Number || beat.Number == p.Number && expires.After(p.expires)) {
		if beat.Number > p.Number {
			p.heard = time.Now()
		}
		p.heartbeat = beat
	}
	if expires.After(p.expires) {
		p.expires = expires
	}
	w.peers[beat.ID] = p
	return p
}

func (w *watcher) scan(ctx context.Context) error {
	began := time.Now()
	records, err := w.lease.Store.LoadAll(ctx, store.Workers)
	if err != nil {
		return err
	}
	for _, record := range records {
		var beat heartbeat
		if json.Unmarshal(record.Data, &beat) != nil {
			continue
		}
		p := w.learn(beat, w.lease.localTime(record.Time).Add(beat.Lease))
		if p.Ousted, err = w.oust(ctx, p, beat, record.Revision); err != nil {
			return err
		} else if p.Ousted {
			w.peers[p.ID] = p
		}
	}
	maps.DeleteFunc(w.peers, func(_ string, p peer) bool { return p.expires.Before(began) })
	w.scanned = time.Now()
	return nil
}

func (w *watcher) untilNextScan() time.Duration {
	wait := w.lease.Lease
	for _, p := range w.peers {
		wait = min(wait, time.Until(p.expires)+time.Millisecond)
		if at, ever := w.overdue(p, p.Term); ever {
			wait = min(wait, max(time.Until(at), askTimeout-time.Since(w.scanned)))
		}
	}
	return wait
}

func (w *watcher) publish(ctx context.Context, changed func(Roster)) error {
	self := w.lease
	digest, own := self.served()
	beats := []heartbeat{{ID: self.ID, Format: self.Format, Catalog: digest}}
	for _, id := range slices.Sorted(maps.Keys(w.peers)) {
		if p := w.peers[id]; id != self.ID && !p.gone() {
			beats = append(beats, heartbeat{ID: id, Format: p.Format, Catalog: p.Catalog})
		}
	}
	if slices.Equal(beats, w.shown) {
		return nil
	}

	catalogs := map[string]Catalog{digest: own}
	roster := make(Roster, len(beats))
	for i, beat := range beats {
		if catalogs[beat.Catalog] == nil {
			catalogs[beat.Catalog] = w.catalogs[beat.Catalog]
		}
		if catalogs[beat.Catalog] == nil {
			catalog, err := loadCatalog(ctx, self.Store, beat.Catalog)
			if err != nil {
				return err
			}
			catalogs[beat.Catalog] = catalog
		}
		roster[i] = Member{ID: beat.ID, Format: beat.Format, Catalog: catalogs[beat.Catalog]}
	}
	w.shown, w.catalogs = beats, catalogs
	changed(roster)
	return nil
}
