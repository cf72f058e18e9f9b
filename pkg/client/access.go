package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaler/scaler/internal/broker/jsapi"
)

// denialMemory is how long optional reads are left out after NATS has refused one.
const denialMemory = time.Hour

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
	case jsapi.Denied(err):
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
