package engine

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/pkg/providers"
)

// joinRecheck is how often a reload that found no session looks for one.
const joinRecheck = 50 * time.Millisecond

// Reloader replaces an engine's configuration.
type Reloader struct {
	engine *Engine
	mu     sync.Mutex
	// changed holds a token while a session has yet to be told.
	changed chan struct{}
}

// NewReloader returns a Reloader whose changes reach the other workers only while its Run runs.
func NewReloader(e *Engine) *Reloader { return &Reloader{engine: e, changed: make(chan struct{}, 1)} }

// Reload takes cfg over and opens the accounts that changed. After an error the engine is as it was.
func (r *Reloader) Reload(cfg *config.Config) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.engine
	keepUnchanged(e.accounts.Load(), cfg)
	opened, err := accounts.Open(cfg, e.admit)
	if err != nil {
		return err
	}
	e.accounts.Store(opened)
	select {
	case r.changed <- struct{}{}:
	default:
	}
	return nil
}

// keepUnchanged has cfg use the old groups and providers wherever they are the same. Loops compare groups
// by pointer, so only those that changed are woken. A provider may remember what its unfinished steps have made.
func keepUnchanged(old *accounts.Accounts, cfg *config.Config) {
	inUse := map[string]providers.Provider{}
	for name, g := range old.Config.Groups {
		if link, served := old.Link(name, g.Settings); served && link.Provider != nil {
			inUse[g.Settings.Account] = link.Provider
		}
		if reflect.DeepEqual(g, cfg.Groups[name]) {
			cfg.Groups[name] = g
		}
	}
	for name, provider := range inUse {
		was, is := old.Config.Accounts[name], cfg.Accounts[name]
		if is != nil && is.Driver.Name == was.Driver.Name && is.Endpoint == was.Endpoint && is.SettleTime == was.SettleTime &&
			reflect.DeepEqual(is.Values, was.Values) {
			is.Driver.Open = func(providers.Account) (providers.Provider, error) { return provider, nil }
		}
	}
}

// Run tells the engine's session of each reload, until ctx ends.
func (r *Reloader) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		}
		// While there is no session, one may be joining with the old catalog. A session that has ended will do:
		// it is cleared before the next one reads the catalog.
		s := r.engine.session.Load()
		for ; s == nil; s = r.engine.session.Load() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(joinRecheck):
			}
		}
		s.reconfigure()
	}
}

// reconfigure does not leave it to the next roster to wake the groups: a change that is undone before it is
// announced brings no new roster, though a loop may have acted on it.
func (s *session) reconfigure() {
	s.lease.Announce()
	// The first roster does all of this, if it is still to come.
	if s.loops.Reconsider() {
		s.searchForGroups()
	}
}
