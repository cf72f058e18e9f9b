package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/scaler/scaler/internal/broker/store"
	"github.com/scaler/scaler/internal/runtime/accounts"
	"github.com/scaler/scaler/internal/runtime/loop"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/pkg/providers"
)

// A cloud's warning reaches any one worker. That stores it, and so tells the group's owner, now or after a takeover.

// watching is a session's watch of one configuration's accounts.
type watching struct {
	accounts *accounts.Accounts
	stop     context.CancelFunc
}

// watchClouds follows the configuration, and reports whether any of its accounts can warn.
func (s *session) watchClouds() (bool, error) {
	open := s.accounts.Load()
	watchers := open.Watchers()
	if s.watching.accounts == open {
		return len(watchers) > 0, nil
	}
	if s.watching.stop != nil {
		s.watching.stop()
	}
	ctx, stop := context.WithCancel(s.ctx)
	if s.watching = (watching{open, stop}); len(watchers) == 0 {
		return false, nil
	}
	told, err := s.Store.Conn.Subscribe(s.Store.Subject(store.Warnings, "*"), func(message *nats.Msg) { s.warn(message.Data) })
	if err != nil {
		return false, fmt.Errorf("listen for warnings: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = told.Unsubscribe() })
	for account, watcher := range watchers {
		// Like any call of a provider, it is not waited for.
		go s.watch(ctx, account, watcher)
	}
	return true, nil
}

func (s *session) watch(ctx context.Context, account string, watcher providers.Watcher) {
	tell := func(ctx context.Context, warning providers.Interruption) error {
		data, err := json.Marshal(warning)
		if err == nil {
			_, err = s.Store.Put(ctx, store.Warnings, events.Token(warning.Group+"/"+warning.ID), data, loop.WarningLife)
		}
		return err
	}
	pace := backoff.NewExponentialBackOff(backoff.WithMaxInterval(3*complainEvery), backoff.WithMaxElapsedTime(0))
	_ = backoff.RetryNotify(func() error { return watcher.Watch(ctx, tell) }, backoff.WithContext(pace, ctx), func(err error, _ time.Duration) {
		s.Logger.Warn().Str("account", account).Err(err).Msg("cannot read the cloud's warnings of interruptions")
	})
}

// replayWarnings is for the groups that this worker has just been given.
func (s *session) replayWarnings() {
	stored, err := s.Store.LoadAll(s.ctx, store.Warnings)
	if err != nil && s.ctx.Err() == nil {
		s.Logger.Warn().Err(err).Msg("cannot read the stored warnings of interruptions")
	}
	for _, record := range stored {
		s.warn(record.Data)
	}
}

func (s *session) warn(data []byte) {
	var warning providers.Interruption
	if json.Unmarshal(data, &warning) == nil {
		s.loops.Warn(warning.Group, warning.ID)
	}
}
