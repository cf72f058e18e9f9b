package membership

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/pkg/events"
)

// askTimeout is how long NATS has to say that nobody listens, and the time between two askings.
const askTimeout = 250 * time.Millisecond

// Subject is where a worker listens for as long as it is connected. It never answers: all that counts is whether NATS
// says "no responders".
func Subject(n events.Namespace, id string) string { return string(n) + ".worker." + id }

// overdue is when a peer's last heartbeat has stopped letting it act, or never for one that does not listen. After an
// outage that this worker met too, the others get as long again to come back.
func (w *watcher) overdue(p peer, term time.Duration) (at time.Time, ever bool) {
	at = w.lease.lastResumed()
	if p.heard.After(at) {
		at = p.heard
	}
	return at.Add(term), term > 0 && !p.gone() && p.ID != w.lease.ID && !w.refused
}

// oust replaces a stored heartbeat if its term is over and its worker has no connection, and reports whether it did.
//
// That worker may live. But it starts nothing until another heartbeat has landed, and each is a swap, which it now loses.
func (w *watcher) oust(ctx context.Context, p peer, beat heartbeat, revision store.Revision) (bool, error) {
	if at, ever := w.overdue(p, beat.Term); !ever || time.Now().Before(at) {
		return false, nil
	}
	s := w.lease.Store
	subject := Subject(s.Namespace, p.ID)
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err := s.Conn.UnlessDenied(asking, subject, func(ctx context.Context) error {
		_, err := s.Conn.RequestWithContext(ctx, subject, nil)
		return err
	})
	if w.refused = jsapi.Denied(err); !errors.Is(err, nats.ErrNoResponders) {
		return false, nil
	}
	// To a release that knows no ousting, this is a heartbeat that runs out when the last one would have.
	beat.Ousted, beat.Lease = true, max(time.Until(p.expires), 0)
	data, err := json.Marshal(beat)
	if err == nil {
		_, err = s.Swap(ctx, store.Workers, p.ID, revision, data, beat.Lease+afterlife)
	}
	return err == nil, err
}
