// Package engine is one worker. It joins the others, follows the requests, and gives its groups' loops the real NATS
// and the real clouds.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/broker/clock"
	"github.com/scaler/scaler/internal/broker/jsapi"
	"github.com/scaler/scaler/internal/broker/membership"
	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/budget"
	"github.com/scaler/scaler/internal/runtime/drain"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/idempotency"
	"github.com/scaler/scaler/pkg/providers"
)

// complainEvery keeps a long outage from flooding the log.
const complainEvery = 10 * time.Second

// Options configure an Engine. All are set, except that Cluster may be nil.
type Options struct {
	Store     *store.Store
	Streams   store.StreamOptions
	Lease     time.Duration
	MaxCalls  int
	Logger    zerolog.Logger
	Telemetry *telemetry.Telemetry
	Cluster   drain.Cluster
}

// Engine is one worker.
type Engine struct {
	Options
	clock   clock.Clock
	results *idempotency.Store
	budgets *budget.Budgets
	// callPlaces is nil when calls are unlimited.
	callPlaces chan struct{}

	accounts atomic.Pointer[accounts.Accounts]
	session  atomic.Pointer[session]
	// nextID is kept between failed tries to join, whose heartbeats may have landed.
	nextID string
	// unheard is set once NATS has refused what an early takeover needs.
	unheard bool
	// hindrance is why the last session ended or could not begin. It is nil once another has begun.
	hindrance atomic.Pointer[error]
	// advised is what the last look at the streams warned of.
	advised atomic.Pointer[[]string]

	firstReady     chan struct{}
	firstReadyOnce sync.Once
}

// New opens the configuration's accounts. It contacts nothing.
func New(cfg *config.Config, options Options) (*Engine, error) {
	e := &Engine{
		Options: options, firstReady: make(chan struct{}),
		results: idempotency.NewStoreInDomain(options.Store.Conn.Conn, options.Store.Conn.Domain, options.Store.Namespace),
	}
	e.budgets = budget.New(options.Store, e.clock.Now)
	if options.MaxCalls > 0 {
		e.callPlaces = make(chan struct{}, options.MaxCalls)
	}
	opened, err := accounts.Open(cfg, e.admit)
	e.accounts.Store(opened)
	return e, err
}

// Run takes work until ctx ends, and then hands its groups over. It sits out any outage of NATS,
// and fails only if the connection is closed.
func (e *Engine) Run(ctx context.Context) error {
	defer e.budgets.Close()
	policy := jsapi.Backoff()
	var complained time.Time
	err := backoff.RetryNotify(func() error {
		err := e.runSession(ctx, func() { policy.Reset(); e.hindrance.Store(nil) })
		if e.Store.Conn.IsClosed() {
			return backoff.Permanent(nats.ErrConnectionClosed)
		}
		return err
	}, backoff.WithContext(policy, ctx), func(err error, _ time.Duration) {
		err = store.Explain(err)
		if last := e.hindrance.Swap(&err); last == nil || time.Since(complained) > complainEvery || gist(*last) != gist(err) {
			complained = time.Now()
			e.Logger.Warn().Err(err).Msg("not taking work; trying again")
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("worker stopped: %w", err)
}

// gist leaves out of an error the quoted subject, which may differ from try to try.
func gist(err error) string {
	words, _, _ := strings.Cut(err.Error(), `"`)
	return words
}

// Hindrance is why the worker takes no work, as far as it knows.
func (e *Engine) Hindrance() error {
	if err := e.hindrance.Load(); err != nil {
		return *err
	}
	return nil
}

// Ready reports whether the streams exist and the worker takes work.
func (e *Engine) Ready() bool {
	s := e.session.Load()
	return s != nil && s.ready.Load() && s.lease.Valid() && e.Store.Conn.IsConnected()
}

// FirstReady is closed once the worker has been ready.
func (e *Engine) FirstReady() <-chan struct{} { return e.firstReady }

// fence waits while the worker's heartbeat is overdue, and fails if it may start no provider call. Its errors are Busy,
// since nothing was sent.
func (e *Engine) fence(ctx context.Context) error {
	err := membership.ErrLapsed
	if s := e.session.Load(); s != nil {
		err = s.lease.Await(ctx)
	}
	if err != nil {
		return &providers.Error{Kind: providers.Busy, Err: err}
	}
	// A call from before a lapse must not run on the next lease. Its context ended before that lease began.
	return ctx.Err()
}

// admit is the gate that providers pass before each request to their cloud.
func (e *Engine) admit(ctx context.Context, account *config.Account) error {
	for {
		if err := e.fence(ctx); err != nil {
			return err
		}
		err := e.budgets.Admit(ctx, account.Name, func() providers.RateLimit {
			// The provider may have been opened under an earlier configuration.
			return cmp.Or(e.accounts.Load().Config.Accounts[account.Name], account).RateLimit
		})
		// A place in the budget does not keep through a wait at the fence.
		if s := e.session.Load(); err != nil || s != nil && s.lease.Sure() {
			return cmp.Or(err, ctx.Err())
		}
	}
}
