package loop

import (
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/scaler/scaler/internal/core/group"
	"github.com/scaler/scaler/pkg/events"
)

const (
	// burstSize requests in one turn are a burst.
	burstSize   = 4
	acceptDelay = time.Second
)

// progress returns the events to publish now. A burst's accepted events wait for acceptDelay, and are dropped for the
// requests that have their results by then.
func (t *tenure) progress(effects group.Effects) (due []events.Event) {
	if effects.Consumed >= burstSize {
		t.unannounced = slices.Grow(t.unannounced, len(effects.Events))
	}
	for _, event := range effects.Events {
		if event.Kind == events.Accepted && effects.Consumed >= burstSize {
			t.unannounced = append(t.unannounced, event)
		} else if due = append(due, event); event.ID != "" {
			// What is said of a request must not overtake its acceptance.
			t.announceAt = t.Now
		}
	}
	if len(t.unannounced) > 0 {
		open := make(map[[2]string]bool, len(t.Answers.Open))
		for _, request := range t.Answers.Open {
			open[[2]string{request.Source(), request.ID()}] = true
		}
		t.unannounced = slices.DeleteFunc(t.unannounced, func(e events.Event) bool { return !open[[2]string{e.Source, e.ID}] })
	}
	if t.announceAt.IsZero() {
		t.announceAt = t.Now.Add(acceptDelay)
	}
	if len(t.unannounced) == 0 || !t.announceAt.After(t.Now) {
		due, t.unannounced, t.announceAt = append(t.unannounced, due...), nil, time.Time{}
	}
	return due
}

// announce publishes progress without waiting for it to be stored.
func (l *Loop) announce(progress []events.Event) {
	for _, event := range progress {
		level := zerolog.InfoLevel
		if event.Kind == events.Conflict || event.Kind == events.Drift || (event.Kind == events.Waiting && event.ID == "") {
			level = zerolog.WarnLevel
		}
		entry := l.log(level)
		if event.ID != "" {
			entry = entry.Str("id", event.ID).Str("source", event.Source)
		}
		if event.Message != "" {
			entry = entry.Str("detail", event.Message)
		}
		entry.Int("ready", event.Ready).Int("target", event.Target).Msg(string(event.Kind))
		if err := l.s.Broker.Announce(event); err != nil {
			l.log(zerolog.DebugLevel).Err(err).Msg("a progress event was lost")
		}
	}
}
