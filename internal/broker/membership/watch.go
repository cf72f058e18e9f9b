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
	// expires is on the local clock.
	expires time.Time
}

// watcher keeps the roster. Heartbeats overheard on their way to the stream can add a worker or keep it alive, which
// is always safe. Only a read from the stream's leader can find one dead.
type watcher struct {
	lease    *Lease
	peers    map[string]peer
	catalogs map[string]Catalog
	// shown is the heartbeats behind the last roster.
	shown []heartbeat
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
		case <-time.After(w.untilNextExpiry()):
		}
	}
}

func (w *watcher) overhear(data []byte) {
	var beat heartbeat
	if json.Unmarshal(data, &beat) == nil && beat.ID != "" && !w.peers[beat.ID].Left {
		w.peers[beat.ID] = peer{beat, time.Now().Add(beat.Lease)}
	}
}

func (w *watcher) scan(ctx context.Context) error {
	began := time.Now()
	records, err := w.lease.Store.LoadAll(ctx, store.Workers)
	if err != nil {
		return err
	}
	for _, record := range records {
		var beat heartbeat
		if json.Unmarshal(record.Data, &beat) != nil || w.peers[beat.ID].Left {
			continue
		}
		if expires := w.lease.localTime(record.Time).Add(beat.Lease); beat.Left || expires.After(w.peers[beat.ID].expires) {
			w.peers[beat.ID] = peer{beat, expires}
		}
	}
	maps.DeleteFunc(w.peers, func(_ string, p peer) bool { return p.expires.Before(began) })
	return nil
}

func (w *watcher) untilNextExpiry() time.Duration {
	wait := w.lease.Lease
	for _, p := range w.peers {
		wait = min(wait, time.Until(p.expires)+time.Millisecond)
	}
	return wait
}

func (w *watcher) publish(ctx context.Context, changed func(Roster)) error {
	self := w.lease
	digest, own := self.served()
	beats := []heartbeat{{ID: self.ID, Format: self.Format, Catalog: digest}}
	for _, id := range slices.Sorted(maps.Keys(w.peers)) {
		if p := w.peers[id]; id != self.ID && !p.Left {
			beats = append(beats, p.heartbeat)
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
