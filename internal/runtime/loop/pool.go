package loop

import (
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/hear"
	"github.com/scaler/scaler/internal/core/plan"
	"github.com/scaler/scaler/internal/core/spill"
)

// sight reads a pool's members in the background.
func (l *Loop) sight(t *tenure, look *plan.Look) {
	l.s.Clock.Go(func() {
		listing := &hear.Listing{Began: look.Began}
		if listing.Sight.Results, listing.Err = l.s.Broker.Results(t.ctx, look.Results); listing.Err == nil {
			listing.Sight.Members, listing.Err = t.members.Read(t.ctx, l.s.Broker, l.Group, look.Members)
		}
		l.post(t, func(mail *group.Input) { mail.List = listing })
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
			if len(round) == 0 || l.persist(t.ctx, "cannot send requests to the pool's members; the pool waits", func() error {
				return l.s.Broker.Forward(t.ctx, round)
			}) != nil {
				return
			}
		}
	})
}
