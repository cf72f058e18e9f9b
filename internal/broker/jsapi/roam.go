package jsapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	probeInterval = 500 * time.Millisecond
	// Patience is counted in probes, so that a stall of this process is not held against the server. A connection
	// moves after firstPatience. If that does not help, the cause is probably an election, which longPatience outlasts.
	firstPatience, longPatience = 3, 20
	// A user who may not probe moves once calls have failed for blindPatience, and then keeps an election's time apart.
	blindPatience = time.Second
	movesApart    = 6 * time.Second
	// persistence is how long a read is tried again: two moves, and the election that a lost server may start.
	persistence = 30 * time.Second
)

// roamer moves a connection off a server that is frozen or has lost its routes. Such a server keeps its clients.
type roamer struct {
	log zerolog.Logger
	// blind says that the user may not probe.
	blind atomic.Bool

	mu      sync.Mutex
	streams map[string]*leadership
	// server is the one that is being judged. It has shown no sign of being with the majority for silent rounds of
	// probes, and may do so for patience.
	server           string
	silent, patience int
	// failingSince is when calls began to fail.
	failingSince, moved time.Time
}

func newRoamer(streams []string, log zerolog.Logger) *roamer {
	r := &roamer{log: log, streams: map[string]*leadership{}, patience: firstPatience}
	for _, stream := range streams {
		r.streams[stream] = &leadership{}
	}
	return r
}

// Roam has the connection go to its next server whenever JetStream stops answering through the present one, until ctx or
// the connection ends. It probes the streams' leaders, if this user may, and so also ends the waits that an election has made vain.
func (c Conn) Roam(ctx context.Context, streams []string, log zerolog.Logger) {
	r := newRoamer(streams, log)
	c.notes().roamer.Store(r)
	go func() {
		defer c.notes().roamer.CompareAndSwap(r, nil)
		ticker := time.NewTicker(probeInterval)
		defer ticker.Stop()
		for !c.IsClosed() {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if c.roamer() == nil || !c.IsConnected() || r.blind.Load() {
				continue
			}
			if arrived, lost := r.round(c.ConnectedServerId()); arrived {
				c.hasten()
			} else if lost {
				c.moveOn(0)
				continue
			}
			for _, stream := range streams {
				go r.probe(ctx, c, stream)
			}
		}
	}()
}

// roamer is nil unless the connection roams and could find itself elsewhere. One name may lead to all of a cluster.
func (c Conn) roamer() *roamer {
	r := c.notes().roamer.Load()
	if r == nil || !c.Opts.AllowReconnect || c.ConnectedClusterName() == "" && len(c.Servers()) < 2 {
		return nil
	}
	return r
}

// noteOutcome is how a user who may not probe learns of a lost server. A write vouches for one that is too busy for probes.
func (c Conn) noteOutcome(began time.Time, wrote bool, err error) {
	r := c.notes().roamer.Load()
	// A call that was refused, called off or never sent says nothing of the server.
	if r == nil || Denied(err) || errors.Is(err, context.Canceled) || !c.IsConnected() {
		return
	}
	r.mu.Lock()
	if wrote {
		r.silent = 0
	}
	if !Unreachable(err) {
		r.failingSince = time.Time{}
	} else if r.failingSince.IsZero() {
		r.failingSince = began
	}
	lost := Unreachable(err) && time.Since(r.failingSince) >= blindPatience
	r.mu.Unlock()
	if lost {
		c.MoveOnIfBlind()
	}
}

// MoveOnIfBlind is for a caller whose wait is long. A user who may not probe cannot tell whether that is the server's fault.
func (c Conn) MoveOnIfBlind() {
	if r := c.roamer(); r != nil && r.blind.Load() {
		c.moveOn(movesApart)
	}
}

// moveOn takes a roaming connection to its next server, unless it has moved within some time.
func (c Conn) moveOn(apart time.Duration) {
	r := c.roamer()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.moved) >= apart {
		r.moved = time.Now()
		r.log.Warn().Str("server", c.ConnectedAddr()).Msg("JetStream does not answer through this server; trying the next")
		_ = c.ForceReconnect() // It fails only once the connection is closed.
	}
}

// Persist is [Conn.UnlessDenied] for a read that is tried again while a roaming connection looks for a server.
func (c Conn) Persist(ctx context.Context, mention string, read func(context.Context) error) error {
	roams, began := c.roamer() != nil, time.Now()
	return backoff.Retry(func() error {
		err := c.explainClosed(c.UnlessDenied(ctx, mention, read))
		if roams && Unreachable(err) && time.Since(began) < persistence {
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(Backoff(), ctx))
}

// Unreachable reports whether a call failed because it did not get to a stream's leader.
func Unreachable(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode == codeUnavailable
	}
	return errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrConnectionReconnecting) || errors.Is(err, nats.ErrDisconnected)
}

// explainClosed corrects nats.go, which tells the requests that a move cuts short that the connection is closed.
func (c Conn) explainClosed(err error) error {
	if errors.Is(err, nats.ErrConnectionClosed) && !c.IsClosed() {
		return nats.ErrConnectionReconnecting
	}
	return err
}
