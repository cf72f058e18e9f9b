package jsapi

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	probeInterval = time.Second
	// A connection moves once JetStream has been out of reach for firstPatience. If that does not help, the cause is
	// probably an election, so further moves keep an election's time apart.
	firstPatience = time.Second
	movesApart    = 6 * time.Second
	// persistence is how long a read is tried again: two moves, and the election that a lost server may start.
	persistence = 30 * time.Second
)

// traffic is a kind of call. The kinds are judged apart, since a leader that is cut off still answers reads for a while.
type traffic int

const (
	reads traffic = iota
	writes
)

// roamer moves a connection off a server that has lost its routes. Such a server keeps its clients and answers their pings.
type roamer struct {
	log zerolog.Logger
	// blind says that the user may not ask a leader.
	blind atomic.Bool

	mu sync.Mutex
	// answered is when a call last reached JetStream, and failingSince when the first one after that began.
	answered, failingSince [writes + 1]time.Time
	moved                  time.Time
}

// Roam has the connection go to its next server whenever JetStream stops answering through the present one, until ctx or
// the connection ends. So that an idle connection notices too, it reads the stream each second, if this user may.
func (c Conn) Roam(ctx context.Context, stream string, log zerolog.Logger) {
	r := &roamer{log: log}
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
			if !r.blind.Load() && c.roamer() != nil {
				r.blind.Store(Denied(c.UnlessDenied(ctx, "MSG.GET."+stream, func(ctx context.Context) error {
					_, err := askLeader(ctx, c, stream, []Query{{Sequence: math.MaxInt64}})
					return err
				})))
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

func (c Conn) noteOutcome(kind traffic, began time.Time, err error) {
	r := c.notes().roamer.Load()
	// A call that was refused, called off or never sent says nothing of the server.
	if r == nil || Denied(err) || errors.Is(err, context.Canceled) || !c.IsConnected() {
		return
	}
	r.mu.Lock()
	if !Unreachable(err) {
		r.answered[kind], r.failingSince[kind] = time.Now(), time.Time{}
	} else if r.failingSince[kind].IsZero() {
		r.failingSince[kind] = began
	}
	lost := Unreachable(err) && min(time.Since(r.failingSince[kind]), time.Since(r.answered[kind])) >= firstPatience
	r.mu.Unlock()
	if lost {
		c.moveOn()
	}
}

// MoveOnIfBlind is for a caller whose wait is long. A user who may ask no leader cannot tell whether that is the server's fault.
func (c Conn) MoveOnIfBlind() {
	if r := c.roamer(); r != nil && r.blind.Load() {
		c.moveOn()
	}
}

// moveOn takes a roaming connection to its next server, unless it has just moved.
func (c Conn) moveOn() {
	r := c.roamer()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.moved) >= movesApart {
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
