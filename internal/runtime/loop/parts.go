// Package loop runs groups. For each it gathers what has happened, has the core decide, saves that, and only then acts.
//
// It reaches the world through Parts alone. A worker gives it NATS and clouds; the simulation gives it models of those.
package loop

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/answers"
	"github.com/scaler/scaler/internal/core/bookings"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/settings"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/ledger"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/idempotency"
)

// Parts is all that a worker's loops need.
type Parts struct {
	// ID is the session's own, so that the records that an earlier one owned are plainly free.
	ID      string
	Clock   Clock
	Broker  Broker
	Outside Outside
	Meter   Meter
	Logger  zerolog.Logger
	// Audit, if set, sees each decision before it is saved.
	Audit func(*books.Books, group.Input, group.Effects)
}

// Clock is time, chance and concurrency.
type Clock interface {
	// Now is the time on NATS's clock.
	Now() time.Time
	AfterFunc(wait time.Duration, do func()) (stop func() bool)
	Sleep(ctx context.Context, wait time.Duration) error
	Go(task func())
	Seed() uint64
	// Secret fills a slice with bytes that nobody can guess.
	Secret(into []byte)
	// Backoff paces the tries of a call to NATS.
	Backoff() backoff.BackOff
}

// Broker is NATS. All its reads are from a stream's leader.
type Broker interface {
	Open(ctx context.Context, group string) (Record, error)
	// Alive reports whether a worker's heartbeat stands and, if it was ousted, when its lease would have run out.
	Alive(ctx context.Context, worker string) (alive bool, lapses time.Time, err error)

	// Requests reads a group's requests after a sequence, RequestFrom any group's first from one on, and RequestsAt
	// those that the stream still has of some sequences.
	Requests(ctx context.Context, spelled string, after uint64, limit int) ([]store.Request, error)
	RequestFrom(ctx context.Context, sequence uint64) (store.Request, error)
	RequestsAt(ctx context.Context, sequences ...uint64) ([]store.Request, error)
	// Verify fails, and ends the session, if the requests stream has been made again.
	Verify(ctx context.Context) error
	Decode(store.Request) answers.Message

	// Lookup returns the fingerprints of those of the keys that have a result.
	Lookup(ctx context.Context, keys []events.Key) (map[events.Key]string, error)
	// Put stores results, and returns those that are now stored, in order.
	Put(ctx context.Context, entries []idempotency.Entry) ([]idempotency.Entry, error)
	Announce(events.Event) error
	// AppendHistory adds a message to a group's history if the last one there has a sequence, and fails with
	// store.ErrLost if not. LastHistory returns that message. PartSize is the most that one should hold.
	AppendHistory(ctx context.Context, group string, last uint64, body []byte) (uint64, error)
	LastHistory(ctx context.Context, group string) (uint64, []byte, error)
	PartSize() int
	// A pool reads its members' records and the results of its requests, by id, and forwards requests to them.
	status.Loader
	Results(ctx context.Context, keys []events.Key) (map[string]events.Result, error)
	Forward(ctx context.Context, requests []Forwarded) error
	// Probe fails unless a gateway passes on the calls of a group's nodes, all the way to this worker.
	Probe(ctx context.Context, group string) error

	// Take waits for a place among the turns of a kind, and returns how to give it back. It waits while the
	// heartbeat is overdue, and fails once the lease is lost: whoever has the group by then would not notice a save.
	Take(ctx context.Context, kind TurnKind) (release func(), err error)
}

// Forwarded is a pool's request to a member. Its source is a token.
type Forwarded struct {
	Group, Source string
	Body          []byte
}

// TurnKind says which turns queue together. Without a bound on what a worker asks of NATS at once, thousands of busy
// groups make calls time out, heartbeats among them.
type TurnKind int

// The kinds of turn. Those that read a backlog, and those of groups that were never served, hold up no others.
const (
	Usual TurnKind = iota
	Backlog
	Stray
)

// Record is a group's stored books, as records.Record has them.
type Record interface {
	Books() *books.Books
	Exists() bool
	Save(ctx context.Context, force bool) (wrote bool, err error)
	Found(ctx context.Context) error
}

// Outside is the worker's configuration, and all that it reaches besides NATS.
type Outside interface {
	// Local returns a group as this worker has it configured, or nil.
	Local(group string) *config.Group
	// Link returns the way to a group whose record has the given settings, if this worker has one.
	Link(group string, recorded *settings.Settings) (accounts.Link, bool)
	// Call makes one provider call, within the account's budget and only while the worker's lease holds.
	Call(ctx context.Context, call telemetry.Call, timeout time.Duration, do func(context.Context) error) error
	// Report tells an account's budget of a refusal that did not fail its call.
	Report(ctx context.Context, account string, refusal error)
	// Ask puts a question about a node's drain, while the lease holds.
	Ask(ctx context.Context, group string, ask fleet.Ask, drain settings.Drain) (events.DrainReply, error)
	// Joined tells which of some provider ids are Ready in the cluster.
	Joined(ctx context.Context, providerIDs []string) (map[string]bool, error)
	Book(recorded *settings.Settings, request ledger.Request) bookings.Booked
}

// Meter is told what the loops do, as telemetry.Telemetry is.
type Meter interface {
	TookOver()
	LookedUp()
	Saved()
	Turned(ctx context.Context, group string, turn telemetry.Turn)
	TraceResult(*answers.Outgoing) (traceParent string)
	Answered(*answers.Outgoing)
	Forget(group string)
}
