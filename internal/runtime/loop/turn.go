package loop

import (
	"slices"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/fleet"
	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/internal/core/shares"
	"github.com/scaler/scaler/internal/core/turn"
	"github.com/scaler/scaler/internal/runtime/telemetry"
	"github.com/scaler/scaler/pkg/events"
)

// turn is the order of side effects: gather, decide, save, act. A crash before the save loses nothing, as the
// requests are still after the cursor. After it, the next owner finds the steps and the outbox in the record.
func (l *Loop) turn() error {
	if l.tenure == nil {
		if err := l.load(); err != nil {
			return err
		}
	}
	t := l.tenure
	input, err := l.gather(t)
	if err != nil {
		return err
	}
	link := l.setUp(t, &input)
	if !t.record.Exists() && input.Setup.Settings != nil && len(input.Requests)+len(t.Answers.Undecided) > 0 {
		// Since these requests were looked up, a worker that takes the group for a stray may have refused them and
		// deleted its record, which no swap would show. So the group gets a record first, and starts again from that.
		l.endTenure()
		return l.again(t.record.Found(l.ctx))
	}

	results := len(t.Answers.Outbox)
	effects := l.decide(t, input)
	if effects.Look != nil {
		l.list(t, link, effects.Look)
		if t.record.Exists() && len(t.Answers.Outbox) == results && onlyLists(input, effects) {
			// The list's answer brings another turn, which saves whatever this one changed.
			l.planNextTurn(t, input, effects)
			return nil
		}
	}

	// A resend may change nothing in the record, but only a swap shows that the record is still this worker's.
	sends := len(effects.Calls) > 0 || slices.ContainsFunc(effects.Asks, func(a fleet.Ask) bool { return a.Action == events.Undrain })
	// A worker that cannot call the provider owns nothing: its loop may end without letting go.
	if err := l.save(t, t.Engaged() && (input.Setup.Served || t.calls > 0), sends); err != nil {
		l.endTenure()
		return err
	}

	for _, call := range effects.Calls {
		l.call(t, link, call)
	}
	for _, ask := range effects.Asks {
		l.ask(t, ask)
	}
	if effects.Booking != nil {
		l.book(t, *effects.Booking)
	}
	if len(effects.Forwards) > 0 {
		l.forward(t, effects.Forwards)
	}
	l.announce(t.progress(effects))
	l.handOutResults(t, input.Requests[:effects.Consumed], len(input.Stored))
	l.handOutHistory(t)
	l.fetchTemplates(t, link)
	l.measure(t, input, effects)
	l.planNextTurn(t, input, effects)
	return nil
}

func (l *Loop) again(err error) error {
	if err == nil {
		l.Poke()
	}
	return err
}

func (l *Loop) decide(t *tenure, input group.Input) group.Effects {
	effects := group.Decide(t.Books, input)
	if l.s.Audit != nil {
		l.s.Audit(t.Books, input, effects)
	}
	if !t.Held {
		t.hold = ""
	} else if t.hold != t.LastError.Message {
		t.hold = t.LastError.Message
		l.log(zerolog.WarnLevel).Msg(t.hold)
	}
	return effects
}

// onlyLists reports whether a turn took in nothing that cannot be had again, and asks for nothing but a list.
func onlyLists(input group.Input, effects group.Effects) bool {
	return len(input.Requests)+len(input.Receipts)+len(input.Replies)+len(input.Stored) == 0 && input.List == nil && !input.Awaited.IsZero() &&
		len(effects.Calls)+len(effects.Forwards)+len(effects.Asks)+len(effects.Events)+len(effects.History) == 0 && effects.Booking == nil
}

// save writes the record if it has changed. It goes on trying while NATS is away or full, because the answers
// that were folded into the record cannot be had again.
func (l *Loop) save(t *tenure, own, force bool) error {
	if t.Owner = ""; own {
		t.Owner, l.claimed = l.s.ID, true
	}
	changed := t.Fleet.Changes.Items()
	err := l.persist(l.ctx, "cannot save the record; the group does nothing until it can", func() error {
		wrote, err := t.record.Save(l.ctx, force)
		if wrote {
			l.s.Meter.Saved()
		}
		return err
	})
	if err == nil {
		l.followNodes(t, changed)
	}
	return err
}

func (l *Loop) planNextTurn(t *tenure, input group.Input, effects group.Effects) {
	if t.queue, t.due = t.queue[effects.Consumed:], effects.Due; len(t.queue) == 0 {
		t.queue = nil
	}
	now, next := l.now(), turn.Earliest(effects.Wake, t.announceAt)
	unread := l.hasUnread(t)
	switch {
	case effects.Consumed < len(input.Requests):
		// Whatever unblocks the core wakes it, and no timer can pass the request that it is stuck on.
	case len(t.queue) > 0:
		next = turn.Earliest(next, group.DecideAt(t.Books, &t.queue[0], now))
	case unread && (l.behind(t) || !l.lingering()):
		next = now
	default:
		next = turn.Earliest(next, effects.Due)
	}
	idle := len(t.queue)+len(t.Answers.Undecided)+len(t.Answers.Open)+len(t.Answers.Outbox)+t.calls == 0 && !unread &&
		(len(t.Chronicle.Waiting) == 0 || t.Chronicle.Stuck) && !slices.ContainsFunc(t.Shares.All, (*shares.Spread).Pending)
	if idle && l.basis.local == nil && l.s.remove(l, true) {
		return
	}
	if !next.IsZero() {
		l.pokeAt(next)
	}
}

// measure tells of a turn that was saved.
func (l *Loop) measure(t *tenure, input group.Input, effects group.Effects) {
	saved := telemetry.Turn{
		Books: t.Books, History: effects.History, ReadTo: t.readTo, Consumed: input.Requests[:effects.Consumed], Queued: t.queue[effects.Consumed:],
	}
	l.mu.Lock()
	saved.Configured, saved.Agreed = l.basis.local != nil, l.basis.agreed
	saved.Unread, saved.Overflowed = l.inbox.unread(t.readTo)
	l.mu.Unlock()
	l.s.Meter.Turned(l.ctx, l.Group, saved)
}
