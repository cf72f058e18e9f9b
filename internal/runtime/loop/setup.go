package loop

import (
	"time"

	"github.com/scaler/scaler/internal/config"
	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/pkg/providers"
)

// basis is what a group's setup depends on.
type basis struct {
	loaded bool
	local  *config.Group
	agreed bool
}

func (l *Loop) currentBasis() basis {
	local := l.s.Outside.Local(l.Group)
	return basis{loaded: true, local: local, agreed: local != nil && l.s.Roster().Agreed(l.Group, local.Digest)}
}

// stale reports whether a new roster or configuration could change what the loop does.
func (l *Loop) stale() bool {
	current := l.currentBasis()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running || l.basis != current
}

// setUp says which settings apply: this worker's if all agree or there are no others, else the record's.
func (l *Loop) setUp(t *tenure, input *group.Input) accounts.Link {
	current := l.currentBasis()
	l.mu.Lock()
	l.basis = current
	l.mu.Unlock()

	applied := t.Settings
	if current.local != nil && (current.agreed || applied == nil) {
		applied = current.local.Settings
	}
	if applied != t.Settings {
		t.nextTemplate = time.Time{}
	}
	link, served := l.s.Outside.Link(l.Group, applied)
	_, templated := link.Provider.(providers.Templater)
	input.Setup = books.Setup{
		Settings: applied, Agreed: current.agreed, Served: served, Counted: link.Can.KeepsCount, Templated: templated, Started: l.s.Started, Seed: &t.seed,
		MaxLine: l.s.Broker.PartSize() / 2,
	}
	return link
}
