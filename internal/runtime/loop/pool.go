package loop

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/spill"
	"github.com/scaler/scaler/pkg/providers"
)

const (
	cannotForward = "cannot send requests to the pool's members; the pool waits"
	deniedPause   = time.Minute
)

// sight reads a pool's members in the background.
func (l *Loop) sight(t *tenure, look *plan.Look) {
	l.s.Clock.Go(func() {
		listing := &hear.Listing{Began: look.Began}
		if denial := t.denied.Load(); denial != nil {
			// So it reaches status and results, and nothing more is asked meanwhile.
			listing.Err = *denial
		} else if listing.Sight.Results, listing.Err = l.s.Broker.Results(t.ctx, look.Results); listing.Err == nil {
			listing.Sight.Members, listing.Err = t.members.Read(t.ctx, l.s.Broker, l.Group, look.Members)
		}
		l.post(t, listed(listing))
	})
}

// forward sends a pool's saved requests to its members, in the background. None is sent before those that it follows are stored.
func (l *Loop) forward(t *tenure, forwards []spill.Forward) {
	l.s.goWrite(func() {
		for place := 0; ; place++ {
			var round []Forwarded
			for _, f := range forwards {
				if place < len(f.Bodies) {
					round = append(round, Forwarded{f.Group, f.Source, f.Bodies[place]})
				}
			}
			if len(round) == 0 || l.persist(t.ctx, cannotForward, func() error { return l.forwardOnceAllowed(t, round) }) != nil {
				return
			}
		}
	})
}

// forwardOnceAllowed says once that a permission is missing, and then waits quietly for it.
func (l *Loop) forwardOnceAllowed(t *tenure, round []Forwarded) error {
	for {
		err := l.s.Broker.Forward(t.ctx, round)
		if err == nil || providers.KindOf(err) != providers.Auth {
			t.denied.Store(nil)
			return err
		}
		if t.denied.Swap(&err) == nil {
			l.log(zerolog.ErrorLevel).Err(err).Msg(cannotForward)
		}
		if err := l.s.Clock.Sleep(t.ctx, deniedPause); err != nil {
			return err
		}
	}
}
