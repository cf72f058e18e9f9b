package client

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// denialCheckInterval is how often a call that has no answer yet looks for a refusal.
	denialCheckInterval   = 20 * time.Millisecond
	checksBeforeInboxTest = 25
	// denialMemory is how long optional reads are left out after NATS has refused one.
	denialMemory = time.Hour
)

// unlessDenied ends a call as soon as NATS refuses a subject that contains mention, or the connection's inbox.
// A refusal is no reply: it shows only as the connection's last error, and the call would wait in vain.
func (c *Client) unlessDenied(ctx context.Context, mention string, call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	earlier := c.conn.LastError()
	// Most calls are answered before the first check, and so cost no goroutine.
	lookout := time.AfterFunc(denialCheckInterval, func() {
		for checks := 1; ctx.Err() == nil; checks++ {
			last := c.conn.LastError()
			if denied(last) && (c.concernsInbox(last) || !errors.Is(last, earlier) && strings.Contains(last.Error(), mention)) {
				cancel(last)
			} else if denied(last) && checks == checksBeforeInboxTest {
				c.testInbox()
			}
			time.Sleep(denialCheckInterval)
		}
	})
	defer lookout.Stop()
	err := call(ctx)
	if cause := context.Cause(ctx); err != nil && denied(cause) {
		return cause
	}
	return err
}

// testInbox has NATS refuse the inbox again, if it does: a later refusal may have displaced that one.
func (c *Client) testInbox() {
	if subscription, err := c.conn.ChanSubscribe(c.conn.NewRespInbox(), make(chan *nats.Msg)); err == nil {
		_ = subscription.Unsubscribe()
	}
}

func (c *Client) concernsInbox(denial error) bool {
	return strings.Contains(denial.Error(), `Subscription to "`+cmp.Or(c.conn.Opts.InboxPrefix, "_INBOX")+".")
}

func denied(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }

// access remembers whether NATS permits a kind of read that the client can do without, so that a user who
// lacks the permission causes one refusal, not one for each request.
type access struct {
	firstTry    sync.Mutex
	granted     atomic.Bool
	deniedUntil atomic.Pointer[time.Time]
}

// learn takes note of how a read ended.
func (a *access) learn(err error) {
	switch {
	case denied(err):
		a.deniedUntil.Store(new(time.Now().Add(denialMemory)))
		a.granted.Store(false)
	case err == nil, errors.Is(err, ErrNoResult), errors.Is(err, ErrUnknownGroup):
		a.granted.Store(true)
	}
}

// try makes a read unless such reads are denied. They go one at a time until one is known to be permitted.
func (a *access) try(ctx context.Context, read func() error) {
	if !a.granted.Load() {
		a.firstTry.Lock()
		if !a.granted.Load() {
			defer a.firstTry.Unlock()
			if until := a.deniedUntil.Load(); until != nil && time.Now().Before(*until) {
				return
			}
		} else {
			a.firstTry.Unlock()
		}
	}
	if ctx.Err() == nil {
		a.learn(read())
	}
}

// maxRememberedSources bounds the memory of a client that is handed ever new sources.
const maxRememberedSources = 10_000

// accessBySource is for reads that NATS may permit for one source and refuse for another.
type accessBySource struct {
	mu      sync.Mutex
	sources map[string]*access
}

func (a *accessBySource) of(source string) *access {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sources[source] == nil {
		if a.sources == nil || len(a.sources) >= maxRememberedSources {
			a.sources = map[string]*access{}
		}
		a.sources[source] = &access{}
	}
	return a.sources[source]
}
